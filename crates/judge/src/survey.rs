//! Where a reproducer fails, and where it has begun to.

use crate::{
    check,
    judgement::{About, Judgement},
};
use farm_model::{
    Cell, Check, Checked, Covered, Gap, Run, Source, State, Verdict,
    arch::Arch,
    report::{Showing, SurveyCell},
};
use std::collections::BTreeSet;

/// `cells` are those of each revision, the oldest first.
pub(crate) fn judge(run: &Run, sources: &[Source], cells: impl Iterator<Item = Vec<Cell>>) -> Judgement {
    let mut all: Vec<_> =
        sources.iter().zip(cells).map(|(source, cells)| check::judge(run, None, source, cells)).collect();
    let mut cells = Vec::new();
    for (source, judgement) in sources.iter().zip(&all) {
        let cell = |covered: &Covered| SurveyCell {
            revision: source.label(),
            arch: covered.arch,
            showing: showing(judgement, covered),
        };
        cells.extend(judgement.covered.iter().map(cell));
    }
    // The details are those of the newest revision with something to show.
    let newest = |verdict| all.iter().rposition(|judgement| judgement.verdict == verdict);
    let shown = newest(Verdict::Regressed).or(newest(Verdict::Incomplete)).unwrap_or(all.len() - 1);
    Judgement { about: About::Survey { shown: sources[shown].clone(), cells }, ..all.swap_remove(shown) }
}

fn showing(judgement: &Judgement, covered: &Covered) -> Showing {
    let arch = Some(covered.arch);
    let checks = judgement.cells.iter().filter(|cell| cell.arch == arch).flat_map(|cell| &cell.checks);
    let has_gap = checks.flat_map(Checked::gaps).any(Gap::leaves_the_run_incomplete);
    match judgement.findings.iter().find(|found| found.arch == arch) {
        Some(found) => Showing::Fails(found.finding.title.clone()),
        None if covered.state == State::Incomplete || has_gap || covered.checks.is_empty() => Showing::Unfinished,
        None if covered.checks == [Check::Build] => Showing::Compiles,
        None => Showing::Passes,
    }
}

/// Revisions are known by their labels.
#[derive(Debug, PartialEq)]
pub struct Turn {
    pub arch: Arch,
    /// The last that passes before it fails. Absent if none does.
    pub good: Option<String>,
    pub first_bad: String,
    /// The newest of those that fail in the same way from there on.
    pub last_bad: String,
}

impl Turn {
    /// That of an architecture on which it once passed, if there is one. `None` if it fails nowhere.
    pub fn in_survey(cells: &[SurveyCell]) -> Option<Self> {
        let arches: BTreeSet<_> = cells.iter().map(|cell| cell.arch).collect();
        arches.into_iter().filter_map(|arch| Self::on(arch, cells)).min_by_key(|turn| turn.good.is_none())
    }

    fn on(arch: Arch, cells: &[SurveyCell]) -> Option<Self> {
        let own: Vec<_> =
            cells.iter().filter(|cell| cell.arch == arch && cell.showing != Showing::Unfinished).collect();
        let last = own.iter().rposition(|cell| matches!(cell.showing, Showing::Fails(_)))?;
        let first =
            own[..last].iter().rposition(|cell| cell.showing != own[last].showing).map_or(0, |before| before + 1);
        let good = own[..first].iter().rfind(|cell| !matches!(cell.showing, Showing::Fails(_)));
        Some(Self {
            arch,
            good: good.map(|cell| cell.revision.clone()),
            first_bad: own[first].revision.clone(),
            last_bad: own[last].revision.clone(),
        })
    }
}
