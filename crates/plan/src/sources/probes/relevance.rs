//! Fits a sweep to a change: adds the public headers, and says how near each entry point is to what changed.
//!
//! Each changed file shares its weight out among the entry points. Those get most that include it by a short way, and
//! that have a rare word of their name in common with it.

use crate::sources::headers::choice::public_headers;
use farm_model::{
    Capability, ChangedFile, Files, Project, Sweep,
    sweep::Entry,
    text::{file_name, is_within, words_of},
};
use farm_toolchain::includes::IncludeGraph;
use regex::Regex;
use std::{
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};

/// The way is taken to be this long where the text shows none. An `#include` of a macro may hide one.
const FAR: i32 = 14;
/// The most that common words can multiply a share by.
const LIKEST: f64 = 32.0;
/// A header by itself shows less than a use of it.
const SHARE_OF_HEADERS: f64 = 0.5;

/// `files` are the library's at head.
pub fn fit(sweep: &mut Sweep, project: &Project, files: &Files, change: &[ChangedFile]) {
    let graph = IncludeGraph::new(project, files);
    let is_absent = |name: &String| {
        let is_own = project.headers.iter().any(|prefix| is_within(name, prefix));
        is_own && graph.path_of(name).is_none() && !change.iter().any(|file| file.path.ends_with(&format!("/{name}")))
    };
    for value in sweep.kinds.values_mut().chain(sweep.entries.iter_mut().flat_map(|it| it.kinds.values_mut())).flatten()
    {
        value.is_absent = value.include.iter().any(is_absent);
    }
    for entry in &mut sweep.entries {
        entry.is_absent = entry.include.iter().any(is_absent);
    }
    sweep.chips_in_the_change = chips_in(change);
    share_out(&mut sweep.entries, &graph, change, 1.0);
    if !sweep.is_python {
        let mut headers: Vec<_> = public_headers(&graph, files).into_iter().map(Entry::for_header).collect();
        share_out(&mut headers, &graph, change, SHARE_OF_HEADERS);
        sweep.entries.extend(headers);
    }
}

fn share_out(entries: &mut [Entry], graph: &IncludeGraph, change: &[ChangedFile], total: f64) {
    let words: Vec<_> = entries.iter().map(|entry| words_of(file_name(&entry.name))).collect();
    let mut entries_with: HashMap<&String, f64> = HashMap::new();
    words.iter().flatten().for_each(|word| *entries_with.entry(word).or_default() += 1.0);
    let all = entries.len() as f64;
    let roots: Vec<Vec<_>> =
        entries.iter().map(|entry| entry.include.iter().filter_map(|name| graph.path_of(name)).collect()).collect();
    for entry in entries.iter_mut() {
        entry.relevance = if change.is_empty() { total } else { 0.0 };
    }
    for file in change {
        let distances = graph.distances_to(&file.path);
        let stem = file.path.rsplit_once('.').map_or(&*file.path, |(stem, _)| stem);
        let own_words: BTreeSet<_> = stem.rsplit('/').take(2).flat_map(words_of).collect();
        let mut shares = Vec::new();
        for (index, entry) in entries.iter_mut().enumerate() {
            let distance = roots[index].iter().filter_map(|root| distances.get(root)).min();
            entry.reaches_the_change |= distance.is_some();
            let likeness: f64 = words[index].intersection(&own_words).map(|word| all / entries_with[word]).product();
            let steps = distance.map_or(FAR, |&steps| FAR.min(steps as i32));
            shares.push(if entry.is_absent { 0.0 } else { likeness.min(LIKEST) * 0.5_f64.powi(steps) });
        }
        let lines = file.added_lines().count() + file.removed_lines().count();
        // With the 1, a file that nothing is near does not hand its whole weight to those that are least far.
        let scale = total * (2.0 + lines as f64).ln() / shares.iter().sum::<f64>().max(1.0);
        entries.iter_mut().zip(shares).for_each(|(entry, share)| entry.relevance += share * scale);
    }
}

/// Those that the changed lines or their paths name, as in `SM_100`, `Policy900` or `__CUDA_ARCH__ >= 1200`.
fn chips_in(change: &[ChangedFile]) -> BTreeSet<Capability> {
    static CHIP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)sm_?([0-9]{2,3})(?:[^0-9]|$)|(?:policy|ARCH[_() <>=]*)([0-9]{2,3})0\b").unwrap()
    });
    let hunks = change.iter().flat_map(|file| &file.hunks).flat_map(|hunk| &hunk.text);
    let texts =
        hunks.flat_map(|text| text.added.iter().chain(&text.removed)).chain(change.iter().map(|file| &file.path));
    let numbers = texts.flat_map(|text| CHIP.captures_iter(text)).filter_map(|found| found.get(1).or(found.get(2)));
    numbers.filter_map(|number| number.as_str().parse().ok()).map(Capability).collect()
}
