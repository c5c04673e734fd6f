//! A report's cases by architectures, in a few words for each cell.

use crate::report::{NotRun, Report};
use farm_model::{Arch, Cause, Check, Covered, RowVerdict, Run, State, Status, text::counted};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mood {
    Bad,
    Unsure,
    Busy,
    Good,
    Quiet,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mark {
    pub mood: Mood,
    pub text: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Grid {
    /// Thousands of cells say the same few things, so each is kept once.
    pub cells: Vec<GridCell>,
    /// By group, and then by case.
    pub rows: Vec<GridRow>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GridCell {
    pub arch: Arch,
    /// At least one.
    pub marks: Vec<Mark>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GridRow {
    /// Its algorithm, its suite, or the kind of case that the run made for itself.
    pub group: String,
    pub case: String,
    /// Places in [`Grid::cells`].
    pub cells: Vec<usize>,
}

/// A report's entries for one case on one architecture.
#[derive(Default)]
struct Entries<'a> {
    findings: Vec<Status>,
    rows: Vec<RowVerdict>,
    gaps: Vec<&'a NotRun>,
}

impl GridCell {
    pub fn mood(&self) -> Mood {
        self.marks.iter().map(|mark| mark.mood).min().unwrap_or(Mood::Quiet)
    }
}

impl Grid {
    /// `cells` has the case of each.
    pub fn new<'a>(cells: impl Iterator<Item = (&'a str, GridCell)>, group_of: impl Fn(&str) -> String) -> Self {
        let mut grid = Self::default();
        let mut places = HashMap::new();
        let mut by_case = BTreeMap::<_, Vec<_>>::new();
        for (case, cell) in cells {
            let place = places.entry(cell).or_insert_with_key(|cell| {
                grid.cells.push(cell.clone());
                grid.cells.len() - 1
            });
            by_case.entry(case).or_default().push(*place);
        }
        grid.rows = by_case
            .into_iter()
            .map(|(case, cells)| GridRow { group: group_of(case), case: case.into(), cells })
            .collect();
        grid.rows.sort_by(|one, other| one.group.cmp(&other.group));
        grid
    }

    pub fn of(run: &Run, report: &Report) -> Self {
        let mut entries: HashMap<_, Entries> = HashMap::new();
        for found in &report.findings {
            entries.entry((&found.case, found.arch)).or_default().findings.push(found.status);
        }
        for timing in &report.timings {
            let own = entries.entry((&timing.case, timing.arch)).or_default();
            match timing.about.excuse {
                Some(_) => own.findings.push(timing.status()),
                None => own.rows.push(timing.row.verdict),
            }
        }
        for gap in &report.not_run {
            entries.entry((&gap.case, gap.arch)).or_default().gaps.push(gap);
        }
        let cells = report.covered.iter().map(|covered| {
            let own = entries.remove(&(&covered.case, Some(covered.arch))).unwrap_or_default();
            (covered.case.as_str(), GridCell { arch: covered.arch, marks: marks(covered, &own) })
        });
        let cases = run.cases.iter().map(|selected| &selected.case);
        let algorithms: HashMap<_, _> =
            cases.filter_map(|it| Some((it.name.as_str(), it.algorithm.as_ref()?))).collect();
        Self::new(cells, |case| algorithms.get(case).map_or_else(|| group_by_name(case), |name| name.to_string()))
    }
}

/// `tests` for `tests:scan`, and `cub` for `cub-scan`.
pub fn group_by_name(case: &str) -> String {
    case.split_once(':').or(case.split_once('-')).map_or(case, |(start, _)| start).into()
}

fn marks(covered: &Covered, entries: &Entries) -> Vec<Mark> {
    let found = |status| entries.findings.iter().filter(|own| **own == status).count();
    let rows = |verdict| entries.rows.iter().filter(|own| **own == verdict).count();
    let counts = [
        (Mood::Bad, found(Status::New), "finding"),
        (Mood::Bad, rows(RowVerdict::Slower), "slowdown"),
        (Mood::Unsure, found(Status::Existing), "known failure"),
        (Mood::Quiet, found(Status::Accepted), "accepted finding"),
        (Mood::Quiet, found(Status::Muted), "muted finding"),
        (Mood::Good, found(Status::Fixed), "fixed finding"),
        (Mood::Good, rows(RowVerdict::Faster), "speedup"),
    ];
    let counts = counts.into_iter().filter(|(_, count, _)| *count > 0);
    let mut marks: Vec<_> = counts.map(|(mood, count, noun)| Mark { mood, text: counted(count, noun) }).collect();
    if covered.state == State::Incomplete || entries.gaps.iter().any(|gap| gap.leaves_the_run_incomplete()) {
        marks.push(Mark { mood: Mood::Unsure, text: "did not finish".into() });
    }
    let (mood, text) = match covered.state {
        _ if !marks.is_empty() => return marks,
        State::Blocked => (Mood::Unsure, "does not build"),
        State::Unchanged => (Mood::Quiet, "unchanged"),
        _ if covered.checks.iter().all(|check| *check == Check::Build) => (Mood::Quiet, "compiled only"),
        _ if entries.gaps.iter().any(|gap| gap.cause != Cause::NotApplicable) => (Mood::Unsure, "partly run"),
        _ => (Mood::Good, "passed"),
    };
    vec![Mark { mood, text: text.into() }]
}
