//! Tells whether a batch reads the change. Where the text of the headers does not lead there, the preprocessor has
//! the last word.

use super::screen::Screen;
use crate::{
    cell::Revisions,
    ledger::{Ledger, Missing, side_by_side},
    oracle,
};
use farm_model::{Case, Dialect, Reads, Sweep};
use farm_probes::{probe::Probe, probe_case};
use std::collections::BTreeSet;

/// So many distant headers are preprocessed together.
const HEADERS_IN_A_SCAN: usize = 32;

pub(super) fn is_affected<'a>(
    head: Screen<'a>,
    probes: &[Probe<'a>],
    revisions: Revisions,
    ledger: &mut Ledger<'a>,
) -> Result<bool, Missing<'a>> {
    let run = head.run;
    if revisions.are_the_same(run) {
        return Ok(false);
    }
    let can_tell = run.fleet.toolchain.dialect() == Dialect::Nvcc && !probes[0].sweep.is_python;
    let may_skip = can_tell && !run.options.no_skip && !run.review.change.is_empty();
    if may_skip && run.review.change.iter().all(|file| file.is_only_in_comments) {
        return Ok(false);
    }
    if !may_skip || probes.iter().any(|probe| probe.entry.reaches_the_change) {
        return Ok(true);
    }
    let distant = DistantHeaders {
        sweep: probes[0].sweep,
        head: Screen { arch: oracle::arch_of(run), ..head },
        wanted: probes.iter().flat_map(Probe::includes).collect(),
    };
    if distant.are_all_unaffected(ledger)? {
        return Ok(false);
    }
    may_read_the_change(head, probe_case::of_all_includes(&run.project.name, probes), ledger)
}

/// Only a header from outside the library can lead from these to the change. So one scan serves all flags and
/// architectures.
struct DistantHeaders<'a> {
    sweep: &'a Sweep,
    head: Screen<'a>,
    /// Those that a batch includes.
    wanted: BTreeSet<&'a String>,
}

impl<'a> DistantHeaders<'a> {
    fn are_all_unaffected(&self, ledger: &mut Ledger<'a>) -> Result<bool, Missing<'a>> {
        let all = &self.sweep.distant_headers;
        if !self.wanted.iter().all(|name| all.binary_search(name).is_ok()) {
            return Ok(false);
        }
        self.are_unaffected_in_groups(all, HEADERS_IN_A_SCAN, ledger)
    }

    /// A group that fails, or reads the change, is split.
    fn are_unaffected_in_groups(
        &self,
        names: &[String],
        size: usize,
        ledger: &mut Ledger<'a>,
    ) -> Result<bool, Missing<'a>> {
        let mut answers = Vec::new();
        for group in names.chunks(size).filter(|group| group.iter().any(|name| self.wanted.contains(name))) {
            let scan = probe_case::of_headers(&self.head.run.project.name, self.sweep, group);
            answers.push(match may_read_the_change(self.head, scan, ledger) {
                Ok(true) if group.len() > 1 => self.are_unaffected_in_groups(group, group.len().div_ceil(2), ledger),
                answer => answer.map(|may_read| !may_read),
            });
        }
        Ok(side_by_side(answers)?.into_iter().all(|is_unaffected| is_unaffected))
    }
}

fn may_read_the_change<'a>(head: Screen<'a>, scan: Case, ledger: &mut Ledger<'a>) -> Result<bool, Missing<'a>> {
    let built = head.build(scan, ledger)?;
    let reads = built.reads.as_ref().and_then(|blob| ledger.reads(blob)).filter(|_| built.code.is_some());
    Ok(reads.is_none_or(|reads| *reads != Reads::default()))
}
