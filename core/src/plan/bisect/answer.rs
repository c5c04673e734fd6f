//! Writes what a bisection knows into its report. Until a culprit is confirmed, that is a range.

use super::{lab::Lab, search::RULED_OUT};
use crate::{
    checks::{
        build,
        context::Side,
        ledger::{Ledger, Missing},
    },
    model::{
        Answer, Bisected, Bisection, Culprit, KernelChange, Origin, Report, Sighting, TriedPoint, Verdict,
        commands::shell_line,
        kernel,
        text::{counted, one_line},
    },
};

pub(super) fn bisected(report: &mut Report) -> &mut Bisected {
    report.bisection.as_mut().expect("a bisection's report starts with one")
}

/// "832 commits".
pub(super) fn counted_points(bisection: &Bisection, count: usize) -> String {
    counted(count, Bisected::noun(bisection))
}

/// Notes that the culprits lie in these ranges, each from a good point to a bad one.
pub(super) fn narrowed_to(
    lab: &Lab,
    ledger: &mut Ledger,
    ranges: &[(usize, usize)],
    confidence: f64,
    report: &mut Report,
) {
    let (priors, bisected) = (lab.priors(), bisected(report));
    let mut steps: Vec<_> = ranges.iter().flat_map(|&(good, bad)| good + 1..=bad).collect();
    if steps.iter().any(|&step| priors[step] > RULED_OUT) {
        steps.retain(|&step| priors[step] > RULED_OUT);
    }
    if lab.bisection.finds_fix {
        steps.reverse();
    }
    bisected.candidates = steps.iter().map(|&step| lab.point(lab.in_time(step)[1]).id()).collect();
    (bisected.outcome, bisected.confidence, bisected.probed) = (Answer::Range, confidence, lab.built.len());
    let likeliest = steps.iter().map(|&step| priors[step]).fold(0.0, f64::max);
    let left = steps.iter().filter(|&&step| priors[step] >= likeliest).count();
    ledger.progress = format!("{left} of {} left", counted_points(lab.bisection, lab.last()));
    bisected.repeat = repeat(lab);
}

/// Notes what was seen at each point that was tried, with its time if it was timed.
pub(super) fn probed(lab: &Lab, seen: impl Iterator<Item = (usize, Sighting, Option<f64>)>, report: &mut Report) {
    let probes = seen.map(|(index, seen, microseconds)| {
        let position = if lab.bisection.finds_fix { lab.last() - index } else { index };
        TriedPoint { position, label: lab.point(index).label(), seen, microseconds }
    });
    bisected(report).probes = probes.collect();
    bisected(report).probes.sort_by_key(|probe| probe.position);
}

/// Whether real builds of both sides of each step bear out what the search relied on.
pub(super) fn confirmed<'a>(
    lab: &Lab<'a>,
    ledger: &mut Ledger<'a>,
    steps: &[usize],
    were_run: bool,
    report: &mut Report,
) -> Result<bool, Missing<'a>> {
    let labels: Vec<_> = steps.iter().map(|&step| lab.point(lab.in_time(step)[1]).label()).collect();
    ledger.progress = format!("confirming {}", labels.join(" and "));
    let confirmed: Vec<_> = steps.iter().map(|&step| lab.confirm(ledger, step, were_run)).collect();
    // Asked for now, the disassembly is ready when the step is named.
    steps.iter().for_each(|&step| drop(kernel_changes(lab, ledger, step)));
    let all = confirmed.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().all(|confirmed| confirmed);
    if !all {
        narrowed_to(lab, ledger, &[(0, lab.last())], 1.0, report);
        bisected(report).message =
            format!("Real builds did not bear out {}: try again with --no-skip.", labels.join(" and "));
    }
    Ok(all)
}

fn kernel_changes<'a>(lab: &Lab<'a>, ledger: &mut Ledger<'a>, step: usize) -> Vec<KernelChange> {
    let sides =
        lab.in_time(step).map(|index| Some(Side { source: &lab.point(index).source, built: lab.built[&index]? }));
    let [Some(before), Some(after)] = sides else { return Vec::new() };
    let (Some(old), Some(new)) = (before.code(), after.code()) else { return Vec::new() };
    build::kernel_changes(ledger, &lab.target(step), [before, after], &kernel::changed(&old.kernels, &new.kernels))
}

/// Names a step's commit. `evidence` is of its good side and its bad side. The first one named is the culprit.
pub(super) fn name<'a>(
    lab: &Lab<'a>,
    ledger: &mut Ledger<'a>,
    step: usize,
    mut evidence: [String; 2],
    share: Option<f64>,
    report: &mut Report,
) {
    let [older, newer] = lab.in_time(step);
    let (parent, point) = (lab.point(older), lab.point(newer));
    report.changes.extend(kernel_changes(lab, ledger, step));
    if lab.bisection.finds_fix {
        evidence.reverse();
    }
    let (bisected, commit, [before, after]) = (bisected(report), point.commit.clone().unwrap_or_default(), evidence);
    bisected.steps.push(Culprit {
        id: point.id(),
        label: point.label(),
        parent: parent.label(),
        pull_request: commit.pull_request(),
        subject: one_line(&commit.subject, 200),
        author: one_line(&commit.author, 100),
        before,
        after,
        share,
    });
    bisected.candidates = bisected.steps.iter().map(|step| step.id.clone()).collect();
    (bisected.outcome, bisected.culprit) = (Answer::Found, bisected.candidates.first().cloned());
}

/// The command for the same bisection, with every name in it pinned down.
fn repeat(lab: &Lab) -> String {
    let (run, target, [good, bad]) = (lab.run, lab.target(0), [lab.point(0), lab.point(lab.last())]);
    let mut words = ["farmctl", "bisect", "--project", &run.project.name].map(String::from).to_vec();
    let mut flag = |name: &str, value: &str| words.extend([name.to_owned(), value.to_owned()]);
    if let Origin::Commit { repo, .. } = &bad.source.origin {
        flag("--repo", repo);
    }
    let mut wish = target.toolchain.choice();
    if good.toolchain.is_some() {
        wish.cuda = None;
        flag("--over", "cuda");
        flag("--rev", &bad.source.revision());
    }
    for (name, end) in [("--good", good), ("--bad", bad)] {
        flag(name, &if end.toolchain.is_some() { end.id() } else { end.source.revision() });
    }
    flag("--case", lab.selected.path.as_ref().unwrap_or(&lab.selected.case.name));
    flag("--arch", &target.arch.to_string());
    lab.bisection.pattern.iter().for_each(|pattern| flag("--match", pattern));
    shell_line([words, wish.flags()].concat())
}

pub(super) fn finish(mut report: Report) -> Report {
    report.sort_changes();
    let bisected = bisected(&mut report);
    if bisected.outcome == Answer::Invalid {
        bisected.confidence = 0.0;
    }
    report.verdict = match (bisected.outcome, bisected.finds_fix) {
        (Answer::Found, true) => Verdict::Clean,
        (Answer::Found, false) => Verdict::Regressed,
        _ => Verdict::Incomplete,
    };
    report
}
