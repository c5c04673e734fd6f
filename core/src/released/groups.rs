//! Findings grouped by case, as they were before a finding had one id across cases.

use crate::model::{Arch, Check, Kind, Report, Reported, Status, text::counted};
use std::collections::BTreeMap;

/// One fault of one case, with every architecture that shows it.
pub struct Group<'a> {
    pub first: &'a Reported,
    pub arches: Vec<Arch>,
}

impl Group<'_> {
    /// "cub-scan, sm_90, initcheck, 3,800 times".
    pub fn circumstances(&self) -> String {
        let Reported { case, check, finding, .. } = self.first;
        let arches: Vec<_> = self.arches.iter().map(Arch::to_string).collect();
        let mut parts = vec![case.clone(), arches.join(" ")];
        parts.extend(check.filter(|&check| check != Check::Build).map(|check| check.to_string()));
        let noun = if finding.kind == Kind::Resources { "kernel" } else { "time" };
        parts.extend((finding.count > 1).then(|| counted(finding.count, noun)));
        parts.retain(|part| !part.is_empty());
        parts.join(", ")
    }
}

#[doc(hidden)]
impl Report {
    pub fn groups(&self, status: Status) -> Vec<Group<'_>> {
        let mut groups: Vec<Group> = Vec::new();
        let mut index = BTreeMap::new();
        for found in self.findings.iter().filter(|found| found.status == status) {
            let at = *index.entry((&found.case, &found.finding.signature)).or_insert_with(|| {
                groups.push(Group { first: found, arches: Vec::new() });
                groups.len() - 1
            });
            groups[at].arches.extend(found.arch);
        }
        groups
    }
}
