//! Verdicts from result files that were made elsewhere.

use super::{FALSE_ALARM_RATE, Policy, Threshold, Verdict, comparison::Comparison, samples::Samples};
use crate::{
    Check, Finding, Report,
    finding::{Status, difference},
    report::{self, Cause, NotRun, Reported, Timing},
    text::counted,
};

/// `pairs` are base and head, one process each, and must not be empty.
pub fn compare(pairs: &[[Samples; 2]], threshold: Threshold) -> Report {
    let ([base, head], mut report) = (&pairs[0], Report::default());
    let mut comparison = Comparison::new(Policy { threshold, alarm_rate: FALSE_ALARM_RATE }, base, head);
    pairs[1..].iter().for_each(|[base, head]| comparison.add(base, head));
    let timing = |row| Timing { case: String::new(), arch: String::new(), gpu: String::new(), row, reproduce: None };
    report.timings = comparison.rows().into_iter().map(timing).collect();
    report.sort_timings();

    let [old, new] = [0, 1].map(|side| {
        let mut distinct = crate::logs::Distinct::default();
        pairs.iter().flat_map(|pair| &pair[side].failures).cloned().for_each(|failure| distinct.add(failure));
        distinct.into_findings()
    });
    let reported = |(status, finding): (Status, Finding)| Reported {
        case: String::new(),
        arch: String::new(),
        check: None,
        status,
        finding,
        reproduce: None,
    };
    report.findings = difference(&old, &new).into_iter().map(reported).collect();
    let gap = |name: &str, reason: &str, cause| NotRun {
        case: name.into(),
        arch: String::new(),
        check: Check::Time,
        reason: reason.into(),
        cause,
    };
    report.not_run.extend(comparison.lost.iter().map(|name| gap(name, "head has no time for it", Cause::Unfinished)));
    report
        .not_run
        .extend(head.skipped.iter().map(|(name, reason)| gap(name, &format!("skipped: {reason}"), Cause::Skipped)));
    if head.unverified > 0 {
        report.notes.push(format!("The profiler did not verify the results of {}.", counted(head.unverified, "row")));
    }

    let (open, (same, changed)) = (comparison.open().len(), comparison.pairs_needed());
    if open > 0 {
        report.notes.push(format!(
            "{} undecided after {} of files. One file is one observation: it takes at least {same} pairs to show that a \
             row is the same, and {changed} to show that it changed. Run base and head in turn, once for each file.",
            counted(open, "row"),
            counted(pairs.len(), "pair"),
        ));
    }
    let any_compared = report.timings.iter().any(|timing| timing.row.base_us.is_some());
    let is_worse = report.rows(Verdict::Slower).next().is_some()
        || report.findings.iter().any(|found| found.status == Status::New);
    report.verdict = match () {
        () if is_worse => report::Verdict::Regressed,
        () if open > 0 || !comparison.lost.is_empty() || !any_compared => report::Verdict::Incomplete,
        () => report::Verdict::Clean,
    };
    report
}
