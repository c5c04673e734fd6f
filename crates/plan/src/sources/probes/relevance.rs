//! Fits a sweep to a change: adds the public headers, and says how near each entry point is to what changed.
//!
//! Until clang has mapped the change, that goes by the `#include`s between the two. From then on it goes by the
//! declarations between them.
use farm_model::{
    Capability, ChangedFile, Files, Project, Sweep,
    derived::{ChangeMap, Reaching, rivals},
    sweep::Entry,
    text::{decoded, is_within},
};
use farm_probes::change::{headers::PublicHeaders, surroundings::conditions};
use farm_toolchain::includes::IncludeGraph;
use regex::Regex;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

/// The way is taken to be this long where the text shows none. An `#include` of a macro may hide one.
const FAR: i32 = 14;
/// A header by itself shows less than a use of it.
const SHARE_OF_HEADERS: f64 = 0.5;

/// So many headers are compiled by themselves, where only declarations have changed.
const NEAREST_HEADERS: usize = 16;
/// How much farther from the change a member is taken to be than its class.
const OTHER_MEMBER: u32 = 4;

/// `files` are the library's at head.
pub fn fit(sweep: &mut Sweep, project: &Project, files: &Files, change: &[ChangedFile]) {
    let headers = PublicHeaders::new(project, files);
    let graph = &headers.graph;
    let is_absent = |name: &String| {
        let is_own = project.headers.iter().any(|prefix| is_within(name, prefix));
        is_own && graph.path_of(name).is_none() && !change.iter().any(|file| file.path.ends_with(&format!("/{name}")))
    };
    let paths = change.iter().filter(|file| !file.is_only_in_comments).filter_map(|it| files.get_key_value(&it.path));
    let near: BTreeSet<_> = paths.flat_map(|(path, _)| graph.distances_within(path, 1).into_keys()).collect();
    for value in sweep.kinds.values_mut().chain(sweep.entries.iter_mut().flat_map(|it| it.kinds.values_mut())).flatten()
    {
        value.is_absent = value.include.iter().any(is_absent);
        value.has_changed = value.include.iter().filter_map(|name| graph.path_of(name)).any(|it| near.contains(it));
    }
    for entry in &mut sweep.entries {
        entry.is_absent = entry.include.iter().any(is_absent);
    }
    sweep.chips_in_the_change = chips_in(change, files);
    share_out(&mut sweep.entries, graph, change, 1.0);
    if !sweep.is_python {
        let mut alone: Vec<_> = headers.names().map(Entry::for_header).collect();
        share_out(&mut alone, graph, change, SHARE_OF_HEADERS);
        // A header that includes much is near many files, and hides what each lacks by itself.
        let mut own_files: BTreeMap<&str, f64> = BTreeMap::new();
        for file in change {
            let own = files.get_key_value(&file.path).and_then(|(path, _)| headers.best_for(path));
            // A file that has only gained lines lacks nothing.
            let weight = if file.removed_lines().next().is_some() { 1.0 } else { 0.2 };
            own.into_iter().for_each(|name| *own_files.entry(name).or_default() += weight);
        }
        for entry in &mut alone {
            let of_its_own = own_files.get(entry.name.as_str()).map_or(0.0, |weight| 1.0 + weight.ln_1p());
            entry.relevance = entry.relevance.min(1.0) + of_its_own;
        }
        sweep.entries.extend(alone);
        sweep.distant_headers = distant_headers(sweep, graph, files, change);
    }
}

fn distant_headers(sweep: &Sweep, graph: &IncludeGraph, files: &Files, change: &[ChangedFile]) -> Vec<String> {
    let paths = change.iter().map(|file| Some(files.get_key_value(&file.path)?.0.as_str()));
    // Head does not show the ways to a file that has been removed.
    let Some(paths) = paths.collect::<Option<Vec<_>>>() else { return Vec::new() };
    let leading = graph.that_may_lead_to(paths);
    let entries = sweep.entries.iter().filter(|entry| !entry.is_absent);
    let values = entries.clone().flat_map(|entry| entry.kinds.values()).chain(sweep.kinds.values()).flatten();
    let of_values = values.filter(|value| !value.is_absent).flat_map(|value| &value.include);
    let names: BTreeSet<_> = entries.flat_map(|entry| &entry.include).chain(of_values).collect();
    names.into_iter().filter(|name| graph.path_of(name).is_none_or(|path| !leading.contains(path))).cloned().collect()
}

fn share_out(entries: &mut [Entry], graph: &IncludeGraph, change: &[ChangedFile], total: f64) {
    let roots: Vec<Vec<_>> =
        entries.iter().map(|entry| entry.include.iter().filter_map(|name| graph.path_of(name)).collect()).collect();
    for entry in entries.iter_mut() {
        entry.relevance = if change.is_empty() { total } else { 0.0 };
    }
    for file in change {
        let distances = graph.distances_to(&file.path);
        let mut shares = Vec::new();
        for (index, entry) in entries.iter_mut().enumerate() {
            let distance = roots[index].iter().filter_map(|root| distances.get(root)).min();
            entry.reaches_the_change |= distance.is_some();
            let steps = distance.map_or(FAR, |&steps| FAR.min(steps as i32));
            shares.push(if entry.is_absent { 0.0 } else { 0.5_f64.powi(steps) });
        }
        let lines = file.added_lines().count() + file.removed_lines().count();
        // With the 1, a file that nothing is near does not hand its whole weight to those that are least far.
        let scale = total * (2.0 + lines as f64).ln() / shares.iter().sum::<f64>().max(1.0);
        entries.iter_mut().zip(shares).for_each(|(entry, share)| entry.relevance += share * scale);
    }
}

/// For each entry point, what it is worth. `None` for one that does not lead to the change.
pub(super) fn by_declarations(sweep: &Sweep, map: &ChangeMap, reaching: &Reaching) -> Vec<Option<f64>> {
    let distance_of = |entry: &Entry| {
        let name = entry.subject();
        let of_its_class = || Some(map.distances.get(name.rsplit_once("::")?.0)? + OTHER_MEMBER);
        map.distances.get(name).copied().or_else(of_its_class)
    };
    let nearest = sweep.entries.iter().filter_map(distance_of).min().unwrap_or(0);
    let mut of_headers: Vec<_> = sweep.entries.iter().filter(|it| it.is_a_header()).map(|it| it.relevance).collect();
    of_headers.sort_by(|a, b| b.total_cmp(a));
    let least_of_a_header = of_headers.get(NEAREST_HEADERS).copied().unwrap_or(0.0);
    let leaves_doubt = map.changes_directives || !map.unparsed.is_empty() || map.subjects.is_empty();
    let worth = |entry: &Entry| match distance_of(entry) {
        _ if entry.is_a_header() => (leaves_doubt || entry.reaches_the_change && entry.relevance >= least_of_a_header)
            .then_some(entry.relevance),
        Some(distance) => {
            let guessed = 0.5_f64.powf(f64::from(distance - nearest) / 2.0) + entry.relevance.min(1.0) / 10.0;
            let name = entry.subject();
            Some(match reaching.get(name).or_else(|| reaching.get(name.rsplit_once("::")?.0)) {
                Some(reached) if reached.is_empty() => guessed / 8.0,
                Some(reached) => 0.5 + 1.0 / rivals(reached, reaching.values()) + guessed / 4.0,
                None => guessed / 2.0,
            })
        }
        None => leaves_doubt.then_some(entry.relevance.min(1.0) / 8.0),
    };
    sweep.entries.iter().map(worth).collect()
}

/// Those that the changed lines, their guards or their paths name, as in `SM_100` or `__CUDA_ARCH__ >= 1200`.
fn chips_in(change: &[ChangedFile], files: &Files) -> BTreeSet<Capability> {
    let hunks = change.iter().flat_map(|file| &file.hunks).flat_map(|hunk| &hunk.text);
    let guards_of = |file: &ChangedFile| Some(conditions(file, &decoded(files.get(&file.path)?)));
    let guards: Vec<_> = change.iter().filter_map(guards_of).flatten().collect();
    let lines = hunks.flat_map(|text| text.before.iter().chain(&text.added).chain(&text.removed));
    let texts = lines.chain(&guards).chain(change.iter().map(|file| &file.path));
    texts.flat_map(|text| chips_named_in(text)).collect()
}

pub(crate) fn chips_named_in(text: &str) -> impl Iterator<Item = Capability> {
    static CHIP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)sm_?([0-9]{2,3})(?:[^0-9]|$)|(?:policy|ARCH[_() <>=]*)([0-9]{2,3})0\b").unwrap()
    });
    let numbers = CHIP.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2)));
    numbers.filter_map(|number| number.as_str().parse().ok()).map(Capability)
}
