//! Lays a bisection's result out as its report, and words its progress.

use super::{reproduce, wording::duration};
use crate::{
    model::{
        Answer, Attribution, Bisected, Bisection, Check, Commands, Culprit, Depth, Finding, Origin, PointKind,
        Progress, Report, Reported, Run, Status, Timing, TriedPoint, Verdict,
        commands::shell_line,
        text::{counted, one_line},
    },
    plan::bisect::{
        belief::Observation,
        result::{BisectionResult, CulpritStep, Difference, Record, SlowerStep, Stop, Symptom, Untried},
    },
};
use std::fmt;

pub(super) fn report(run: &Run, bisection: &Bisection, result: &BisectionResult) -> Report {
    let oldest = &bisection.points[0];
    let newest = &bisection.points[bisection.points.len() - 1];
    let mut report = Report::about(run, Some(&oldest.source), &newest.source);
    let mut bisected = nothing_found(bisection);
    if let Some(record) = &result.record {
        add_search(&mut bisected, run, bisection, record);
        add_evidence(&mut report, run, bisection, record);
    }
    if let Some(stop) = &result.stop {
        bisected.message = message(stop, run, bisection);
        if matches!(stop, Stop::GoodEndIsFlaky | Stop::EndsEquallyFast(_)) {
            // What the search made of such ends means nothing.
            bisected.candidates.clear();
        }
    } else if let Some(record) = &result.record {
        bisected.steps = record.culprits.iter().map(|step| culprit(bisection, step)).collect();
        bisected.culprit = bisected.candidates.first().cloned();
        bisected.files = record.files.clone();
    }
    if bisected.culprit.is_some() {
        bisected.outcome = Answer::Found;
        report.verdict = if bisection.finds_fix { Verdict::Clean } else { Verdict::Regressed };
    } else if bisected.candidates.is_empty() {
        bisected.confidence = 0.0;
    } else {
        bisected.outcome = Answer::Range;
    }
    Report { bisection: Some(bisected), ..report }
}

fn nothing_found(bisection: &Bisection) -> Bisected {
    Bisected {
        outcome: Answer::Invalid,
        culprit: None,
        candidates: Vec::new(),
        confidence: 0.0,
        finds_fix: bisection.finds_fix,
        looking_for: String::new(),
        message: String::new(),
        steps: Vec::new(),
        files: Vec::new(),
        over: bisection.point_kind().noun().into(),
        searched: bisection.bad_end(),
        probed: 2,
        probes: Vec::new(),
        repeat: String::new(),
    }
}

/// What was looked for, what was tried and what is left.
fn add_search(bisected: &mut Bisected, run: &Run, bisection: &Bisection, record: &Record) {
    let symptom = match &record.symptom {
        Symptom::Finding { title } => title.clone(),
        Symptom::Slowdown { row, good_us, bad_us } => {
            format!("{row} takes {} instead of {}", duration(*bad_us), duration(*good_us))
        }
    };
    bisected.looking_for = format!("{symptom} ({} on {})", record.selected.case.name, record.target.arch);
    let Some(suspects) = &record.suspects else { return };
    let mut steps: Vec<_> = record.culprits.iter().map(|culprit| culprit.step).collect();
    if steps.is_empty() {
        steps.clone_from(&suspects.steps);
        steps.sort_by_key(|&step| bisection.position(step));
    }
    bisected.candidates = steps.iter().map(|&step| bisection.made_by(step).id()).collect();
    bisected.confidence = suspects.confidence;
    bisected.probed = record.points_built;
    for probe in &record.probes {
        bisected.probes.push(TriedPoint {
            position: bisection.position(probe.point),
            label: bisection.point(probe.point).label(),
            subject: bisection.point(probe.point).commit.as_ref().map(|it| it.subject.clone()).unwrap_or_default(),
            seen: probe.seen,
            microseconds: probe.microseconds,
        });
    }
    bisected.probes.sort_by_key(|probe| probe.position);
    bisected.repeat = repeat(run, bisection, record);
}

/// The culprits' findings, timings and kernels, as a check would list them.
fn add_evidence(report: &mut Report, run: &Run, bisection: &Bisection, record: &Record) {
    if record.good_end_is_broken {
        let good = bisection.point(0).label();
        report.notes.push(format!("The good end {good} fails in another way, so the fault may be older still."));
    }
    for CulpritStep { step, target, difference, kernels, .. } in &record.culprits {
        let commands = |check| -> Option<Commands> {
            Some(reproduce::at(run, &record.selected, target, check, &bisection.point(*step).source))
        };
        let about = Attribution { algorithm: target.case.algorithm.clone(), ..Attribution::default() };
        let reported = |check, finding: &Finding| Reported {
            case: target.case.name.clone(),
            arch: Some(target.arch),
            check: Some(check),
            status: if bisection.finds_fix { Status::Fixed } else { Status::New },
            finding: finding.clone(),
            about: about.clone(),
            reproduce: commands(check),
        };
        match difference {
            Difference::InBuild(finding) => report.findings.push(reported(Check::Build, finding)),
            Difference::InRun { check, finding, .. } => report.findings.push(reported(*check, finding)),
            Difference::Slower(slower) => report.timings.push(Timing {
                case: target.case.name.clone(),
                arch: Some(target.arch),
                gpu: slower.gpu.short_name(),
                row: slower.row.clone(),
                about: about.clone(),
                reproduce: commands(Check::Time),
            }),
        }
        report.changes.extend_from_slice(kernels);
    }
    report.sort_changes();
}

fn culprit(bisection: &Bisection, culprit: &CulpritStep) -> Culprit {
    let point = bisection.made_by(culprit.step);
    let commit = point.commit.clone().unwrap_or_default();
    let [good, bad] = good_and_bad_side(culprit);
    let [before, after] = if bisection.finds_fix { [bad, good] } else { [good, bad] };
    Culprit {
        id: point.id(),
        label: point.label(),
        parent: bisection.point(bisection.older_side(culprit.step)).label(),
        pull_request: commit.pull_request(),
        subject: one_line(&commit.subject, 200),
        author: one_line(&commit.author, 100),
        before,
        after,
        share: if let Difference::Slower(slower) = &culprit.difference { Some(slower.share) } else { None },
    }
}

fn good_and_bad_side(culprit: &CulpritStep) -> [String; 2] {
    match &culprit.difference {
        Difference::InBuild(finding) => {
            let passes = match culprit.depth {
                Depth::Whole => "it builds",
                Depth::DeviceCode => "its device code builds",
                _ => "it passes the front end",
            };
            [format!("{passes} without the fault"), finding.title.clone()]
        }
        Difference::InRun { check, finding, good, bad } => [good, bad].map(|seen| match *seen {
            Observation::Tried { shown: 0, tries } => format!("no sign of it in {} of {check}", counted(tries, "run")),
            Observation::Tried { shown, tries } => {
                format!("{}, in {shown} of {} of {check}", finding.title, counted(tries, "run"))
            }
            Observation::Unbuilt | Observation::Broken => "it fails in another way".into(),
        }),
        Difference::Slower(SlowerStep { row, good_us, .. }) => [
            duration(*good_us),
            format!("{}, {:+.1}% over {} pairs", duration(row.head_us), 100.0 * row.change, row.pairs),
        ],
    }
}

fn message(stop: &Stop, run: &Run, bisection: &Bisection) -> String {
    let good = bisection.point(0).label();
    let bad = bisection.point(bisection.bad_end()).label();
    match stop {
        Stop::Waiting => "The search has not ended.".into(),
        Stop::FarmFault(reason) => format!("The search was cut short by this: a fault of the farm: {reason}."),
        Stop::OverBudget => format!("The search was cut short by this: {}.", run.options.budget_spent()),
        Stop::NoCaseForArchitectures => "None of the cases is for the architectures that --arch names.".into(),
        Stop::NothingMatches(title) => format!("Nothing that is wrong at {bad} alone matches --match. It has: {title}"),
        Stop::OnlyGoodEndHas(title) => {
            format!("The good end {good} has a fault that the bad end {bad} lacks: {title}. Are they swapped?")
        }
        Stop::BothEndsHave(title) => {
            format!("Both ends are bad: {good} and {bad} have the same fault, so choose another --good. {title}")
        }
        Stop::BothEndsGood(untried) => {
            let but = untried.as_ref().map(not_tried).unwrap_or_default();
            format!("Both ends are good: {bad} shows nothing that {good} does not.{but}")
        }
        Stop::NothingCouldRun(untried) => {
            format!("Nothing could be run at {good} and {bad}, and both build.{}", not_tried(untried))
        }
        Stop::GoodEndIsFlaky => format!("Both ends are bad: the program of {good} shows the fault too, now and then."),
        Stop::EndsEquallyFast(row) => {
            format!("{row} seemed slower at the bad end, but pairs of processes do not bear that out.")
        }
        Stop::TooFlaky => "The fault shows too seldom, or too much by chance, to tell them apart.".into(),
        Stop::HiddenByBroken(count) => {
            format!("They cannot be told apart: {count} of those tried failed in another way, and were skipped.")
        }
        Stop::HiddenByUntimed => "They cannot be told apart, because some of them cannot be built or timed.".into(),
        Stop::NoStepIsSlower => "No single step is slower than the one before by more than the threshold.".into(),
        Stop::Unconfirmed(steps) => {
            let labels: Vec<_> = steps.iter().map(|&step| bisection.made_by(step).label()).collect();
            format!("Real builds did not bear out {}: try again with --no-skip.", labels.join(" and "))
        }
    }
}

fn not_tried(untried: &Untried) -> String {
    match untried {
        Untried::NoGpu { check, arch } => format!(" Not tried: {check}, for want of a fit {arch} GPU."),
        Untried::NoRowMatches { example } => {
            format!(" Not tried: timing, since --match fits no row, such as {example}.")
        }
    }
}

/// The command for the same bisection, with every name in it pinned down.
fn repeat(run: &Run, bisection: &Bisection, record: &Record) -> String {
    let good = bisection.point(0);
    let bad = bisection.point(bisection.bad_end());
    let mut words = ["farmctl", "bisect", "--project", &run.project.name].map(String::from).to_vec();
    let mut flag = |name: &str, value: &str| words.extend([name.to_owned(), value.to_owned()]);
    if let Origin::Commit { repo, .. } = &bad.source.origin {
        flag("--repo", repo);
    }
    let mut toolchain = record.target.toolchain.choice();
    if good.toolchain.is_some() {
        toolchain.cuda = None;
        flag("--over", "cuda");
        flag("--rev", &bad.source.revision());
    }
    for (name, end) in [("--good", good), ("--bad", bad)] {
        flag(name, &if end.toolchain.is_some() { end.id() } else { end.source.revision() });
    }
    flag("--case", record.selected.path.as_ref().unwrap_or(&record.selected.case.name));
    flag("--arch", &record.target.arch.to_string());
    if let Some(pattern) = &bisection.pattern {
        flag("--match", pattern);
    }
    shell_line([words, toolchain.flags(), run.options.trailing_flags()].concat())
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::VerifyingEnds { over, searched } => {
                write!(f, "verifying both ends of {}", counted(*searched, over.noun()))
            }
            Self::Searching { over, searched, left } => write!(f, "{left} of {} left", counted(*searched, over.noun())),
            Self::Confirming { labels } => write!(f, "confirming {}", labels.join(" and ")),
            Self::Narrowing { label, files } => write!(f, "narrowing {label} to some of its {files} files"),
        }
    }
}

impl PointKind {
    fn noun(self) -> &'static str {
        match self {
            Self::Commit => "commit",
            Self::Release => "release",
            Self::Toolkit => "toolkit",
        }
    }
}
