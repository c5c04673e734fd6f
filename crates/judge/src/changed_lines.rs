//! Points from a fault to the changed lines that bear on it.

use farm_model::{CellReach, ChangedFile, ChangedLines, Finding, Relation, change::file_in, text::file_name};
use regex::Regex;
use std::{collections::BTreeSet, sync::LazyLock};

/// A longer list points nowhere.
const MAX_PLACES: usize = 12;

/// Those on the finding's stack if there are any, else those that became code in its cell, else those that it read.
pub(crate) fn of(finding: Option<&Finding>, reach: &[CellReach], change: &[ChangedFile]) -> Option<ChangedLines> {
    let on_the_stack = finding.map(|finding| on_the_stack(finding, change)).unwrap_or_default();
    let files = || reach.iter().filter_map(|own| Some((own, file_in(change, &own.file)?)));
    let (relation, mut places) = if !on_the_stack.is_empty() {
        (Relation::OnTheStack, on_the_stack)
    } else if reach.iter().any(|own| !own.added.is_empty() || !own.removed.is_empty()) {
        (Relation::Exercised, files().flat_map(|(own, file)| exercised_hunks(own, file)).collect())
    } else {
        let hunks = files().flat_map(|(_, file)| file.hunks.iter().map(|hunk| place(&file.path, hunk.head.clone())));
        (Relation::Read, hunks.take(MAX_PLACES + 1).collect())
    };
    if places.len() > MAX_PLACES {
        let is_meant =
            |own: &&CellReach| relation == Relation::Read || !own.added.is_empty() || !own.removed.is_empty();
        places = reach.iter().filter(is_meant).map(|own| own.file.clone()).collect();
    }
    let is_named = |own: &&CellReach| places.iter().any(|place| place.split(':').next() == Some(&own.file));
    let other_files =
        if relation == Relation::OnTheStack { 0 } else { reach.len() - reach.iter().filter(is_named).count() };
    (1..=MAX_PLACES).contains(&places.len()).then_some(ChangedLines { relation, places, other_files })
}

fn on_the_stack(finding: &Finding, change: &[ChangedFile]) -> Vec<String> {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?<file>[\w./+-]+)[:(](?<line>[0-9]+)|at line (?<at>[0-9]+) of \W?(?<of>[\w./+-]+)").unwrap()
    });
    let mut frames = BTreeSet::from([(finding.file.as_str(), finding.line)]);
    for found in FRAME.captures_iter(&finding.excerpt) {
        let file = found.name("file").or(found.name("of")).map_or("", |file| file.as_str());
        let line = found.name("line").or(found.name("at")).and_then(|line| line.as_str().parse().ok());
        frames.extend(line.map(|line| (file, line)));
    }
    let mut places = BTreeSet::new();
    for (named, line) in frames {
        // A sanitizer's stack has file names alone.
        let is_named = |file: &&ChangedFile| named.ends_with(&file.path) || named == file_name(&file.path);
        let changed =
            change.iter().filter(is_named).find(|file| file.hunks.iter().any(|hunk| hunk.head.contains(&line)));
        places.extend(changed.map(|file| format!("{}:{line}", file.path)));
    }
    places.into_iter().take(MAX_PLACES).collect()
}

fn exercised_hunks(reach: &CellReach, file: &ChangedFile) -> Vec<String> {
    let hunks = file.hunks.iter().filter(|hunk| {
        reach.added.iter().any(|line| hunk.head.contains(line))
            || reach.removed.iter().any(|line| hunk.base.contains(line))
    });
    hunks.map(|hunk| place(&file.path, hunk.head.clone())).collect()
}

/// Lines that were only removed are named by the line that follows them.
fn place(path: &str, lines: std::ops::Range<u32>) -> String {
    if lines.len() > 1 {
        format!("{path}:{}-{}", lines.start, lines.end - 1)
    } else {
        format!("{path}:{}", lines.start)
    }
}
