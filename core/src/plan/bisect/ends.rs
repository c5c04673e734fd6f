//! Verifies both ends, and picks the one thing to look for between them.

use super::{
    fault::{Fault, execute},
    lab::Lab,
    search::{Next, Search, Seen},
    slowdown::{self, Slowdown},
};
use crate::{
    checks::ledger::{Ledger, Missing},
    model::{Bisection, Check, Finding, Run, Status, bisection::pattern, finding::difference, kernel},
};
use regex::Regex;

/// How often the bad end is run, in all, before it counts as good. A fault of one run in ten escapes once in 850.
const PATIENCE: u32 = 64;

pub(super) enum Symptom {
    Fault(Fault),
    Slowdown(Slowdown),
}

type Found<'a> = Result<(Lab<'a>, Symptom), String>;

/// What the ends have shown so far.
struct Ends {
    pattern: Regex,
    /// Findings that both have.
    shared: Vec<String>,
    /// What the good end alone has, and what the bad end has that does not match.
    reversed: Vec<String>,
    unmatched: Vec<String>,
}

impl Ends {
    /// The first finding of the bad end that the good end lacks, preferring one that the case is known for.
    fn pick(&mut self, lab: &Lab, check: Check, good: &[Finding], bad: &[Finding]) -> Option<Fault> {
        let (mut candidates, mut background) = (Vec::new(), Vec::new());
        for (status, finding) in difference(good, bad) {
            let matches = self.pattern.is_match(&format!("{} {} {}", finding.title, finding.function, finding.file));
            match status {
                Status::New if matches => candidates.push(finding),
                Status::New => self.unmatched.push(finding.title),
                Status::Fixed => self.reversed.push(finding.title),
                Status::Existing => {
                    self.shared.extend(matches.then(|| finding.title.clone()));
                    background.push(finding);
                }
            }
        }
        candidates.sort_by_key(|finding| {
            lab.selected.case.config.expected.as_ref().is_some_and(|known| !known.describes(finding))
        });
        Some(Fault { check, finding: candidates.into_iter().next()?, background, tried: [0, 0], is_relative: false })
    }

    fn complaint(&self, lab: &Lab, ran: bool, gaps: &[String]) -> String {
        let (good, bad) = (lab.point(0).label(), lab.point(lab.last()).label());
        let but = gaps.first().map(|gap| format!(" Not tried: {gap}.")).unwrap_or_default();
        match (self.unmatched.first(), self.reversed.first(), self.shared.first()) {
            (Some(title), ..) => format!("Nothing that is wrong at {bad} alone matches --match. It has: {title}"),
            (_, Some(title), _) => {
                format!("The good end {good} has a fault that the bad end {bad} lacks: {title}. Are they swapped?")
            }
            (.., Some(title)) => {
                format!("Both ends are bad: {good} and {bad} have the same fault, so choose another --good. {title}")
            }
            _ if !ran && !gaps.is_empty() => format!("Nothing could be run at {good} and {bad}, and both build.{but}"),
            _ => format!("Both ends are good: {bad} shows nothing that {good} does not.{but}"),
        }
    }
}

/// Compile errors go before what a run shows, that before a slowdown, and that before a rise in resources.
pub(super) fn examine<'a>(
    run: &'a Run,
    bisection: &'a Bisection,
    ledger: &mut Ledger<'a>,
) -> Result<Found<'a>, Missing<'a>> {
    let targets = run
        .cases
        .iter()
        .flat_map(|selected| selected.case.arches(&run.options.arches).into_iter().map(move |arch| (selected, arch)));
    let mut labs: Vec<_> = targets.map(|(selected, arch)| Lab::new(run, bisection, selected, arch)).collect();
    labs.sort_by_key(|lab| lab.gpu().is_none());
    let (Ok(pattern), false) = (pattern(bisection.pattern.as_deref()), labs.is_empty()) else {
        return Ok(Err("None of the cases is for the architectures that --arch names.".into()));
    };
    let (mut ends, last) =
        (Ends { pattern, shared: Vec::new(), reversed: Vec::new(), unmatched: Vec::new() }, labs[0].last());
    let first_round = [vec![0, last], if let [only] = &labs[..] { guesses(only) } else { Vec::new() }].concat();
    let builds: Vec<_> = labs.iter_mut().map(|lab| lab.build(ledger, &first_round)).collect();
    builds.into_iter().collect::<Result<(), _>>()?;

    let both = |lab: &Lab<'a>| [0, last].map(|end| lab.built[&end].expect("a fault at an end is an error"));
    let (mut checks, mut gaps) = (Vec::new(), Vec::new());
    for (index, lab) in labs.iter().enumerate() {
        let [good, bad] = both(lab);
        if let Some(fault) = ends.pick(lab, Check::Build, &lab.findings(good), &lab.findings(bad)) {
            return Ok(Ok((labs.swap_remove(index), Symptom::Fault(fault))));
        }
        let Some(code) = bad.code.as_ref().filter(|code| code.program.is_some()) else { continue };
        for check in lab.selected.case.checks(Some(code.uses_gpu)) {
            match lab.gpu().filter(|gpu| check != Check::Time || !gpu.shared) {
                None if check.needs_gpu() => {
                    gaps.push(format!("{check}, for want of a fit {} GPU", lab.target(0).arch))
                }
                _ => checks.push((index, check)),
            }
        }
    }
    let (timed, checks): (Vec<_>, Vec<_>) = checks.into_iter().partition(|(_, check)| *check == Check::Time);
    let patience = (PATIENCE / checks.len().max(1) as u32).max(4);
    for tries in [1, 4, 16, 64].map(|tries: u32| tries.min(patience)) {
        let results: Vec<_> = (checks.iter())
            .map(|&(index, check)| {
                [(0, tries.min(4)), (last, tries)]
                    .map(|(end, tries)| execute(&labs[index], ledger, end, labs[index].program(end), check, 0..tries))
            })
            .collect();
        for (&(index, check), [good, bad]) in checks.iter().zip(results) {
            let [good, bad] =
                [good?, bad?].map(|tried| tried.iter().flat_map(|one| one.findings.clone()).collect::<Vec<_>>());
            if let Some(fault) = ends.pick(&labs[index], check, &good, &bad) {
                return Ok(Ok((
                    labs.swap_remove(index),
                    Symptom::Fault(Fault { tried: [tries.min(4), tries], ..fault }),
                )));
            }
        }
        if tries > 1 {
            continue;
        }
        match slowdown::largest(timed.iter().map(|&(index, _)| (index, &labs[index])), ledger, &ends.pattern)? {
            Ok((index, slowdown)) => return Ok(Ok((labs.swap_remove(index), Symptom::Slowdown(slowdown)))),
            Err(remark) => gaps.extend(remark),
        }
        if !ends.shared.is_empty() || !ends.reversed.is_empty() {
            break;
        }
    }
    for (index, lab) in labs.iter().enumerate() {
        let [Some(good), Some(bad)] = both(lab).map(|built| built.code.as_ref()) else { continue };
        let risen = kernel::regressions(
            &kernel::changed(&good.kernels, &bad.kernels),
            lab.target(0).arch.capability(),
            &lab.selected.case.config.limits,
        );
        // Without being asked for, such a rise must not stand in for a fault that needs a missing GPU.
        if let Some(fault) = ends
            .pick(lab, Check::Build, &[], &risen)
            .filter(|_| bisection.pattern.is_some() || lab.selected.case.checks(Some(true)).is_empty())
        {
            return Ok(Ok((labs.swap_remove(index), Symptom::Fault(Fault { is_relative: true, ..fault }))));
        }
    }
    Ok(Err(ends.complaint(&labs[0], !checks.is_empty() || !timed.is_empty(), &gaps)))
}

/// Points to build on the cores that the two ends leave idle.
fn guesses(lab: &Lab) -> Vec<usize> {
    let mut seen = vec![Seen::Unbuilt; lab.last() + 1];
    seen[lab.last()] = Seen::Tried { shown: 1, tries: 1 };
    let search = Search { priors: &lab.priors(), seen: &seen, flaky: None, slots: lab.slots().saturating_sub(2) };
    match search.next(&search.belief()) {
        Next::Try { points, .. } if search.slots > 0 => {
            points.into_iter().filter(|point| (1..lab.last()).contains(point)).collect()
        }
        _ => Vec::new(),
    }
}
