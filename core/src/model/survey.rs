//! Where a survey has seen a reproducer begin to fail.

use super::{
    arch::Arch,
    report::{Showing, SurveyCell},
};
use std::collections::BTreeSet;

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
