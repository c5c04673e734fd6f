//! Plans `bisect`. Each pass replays the search from its start, round by round, up to the first round with jobs
//! outstanding. The same outcomes therefore always lead to the same probes, after a restart and from the cache alike.

mod answer;
mod ends;
mod fault;
mod files;
mod lab;
pub mod narrow;
pub mod search;
mod slowdown;

use crate::{
    checks::ledger::{Ledger, Missing},
    model::{Answer, Bisected, Bisection, Report, Run},
};
use ends::Symptom;

pub(super) fn report<'a>(run: &'a Run, bisection: &'a Bisection, ledger: &mut Ledger<'a>) -> Report {
    let (oldest, newest) = (&bisection.points[0], &bisection.points[bisection.points.len() - 1]);
    let mut report = Report::about(run, Some(&oldest.source), &newest.source);
    report.bisection = Some(Bisected::invalid(bisection));
    ledger.progress =
        format!("verifying both ends of {}", answer::counted_points(bisection, bisection.points.len() - 1));
    let result = ends::examine(run, bisection, ledger).and_then(|found| match found {
        Err(why) => {
            report.bisection.iter_mut().for_each(|bisected| bisected.message.clone_from(&why));
            Ok(())
        }
        Ok((mut lab, Symptom::Fault(fault))) => fault::bisect(&mut lab, ledger, &fault, &mut report),
        Ok((mut lab, Symptom::Slowdown(slowdown))) => slowdown::bisect(&mut lab, ledger, slowdown, &mut report),
    });
    if let (Err(missing), Some(bisected)) = (result, &mut report.bisection) {
        let reason = match missing {
            Missing::Pending => String::new(),
            Missing::Fault(reason) => format!("a fault of the farm: {reason}"),
            Missing::OverBudget => run.options.budget_spent(),
        };
        bisected.message = format!("The search was cut short by this: {reason}.");
        bisected.outcome = if bisected.candidates.is_empty() { Answer::Invalid } else { Answer::Range };
        (bisected.culprit, bisected.steps) = (None, Vec::new());
    }
    answer::finish(report)
}
