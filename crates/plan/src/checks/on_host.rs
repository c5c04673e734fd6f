//! Tries a case that is taken to need a GPU without one. Only a program that looks for the driver has shown that it
//! needs one: a header may bring along a kernel that nothing launches.

use super::{
    context::{Context, Programs, Start},
    repeats::Tries,
    run,
};
use crate::ledger::{Ledger, Missing};
use farm_model::{Check, Checked, Executed, Form, Kind};

pub(crate) enum OnHost {
    /// The checks on a GPU stand as they are.
    NeedsItsGpu,
    /// Nobody has said that it needs one, and it does not. This is its only check.
    Instead(Checked),
    /// It fails, or no longer does, before it looks for one.
    Also(Checked),
}

pub(crate) fn examine<'a>(cell: &Context, ledger: &mut Ledger<'a>) -> Result<OnHost, Missing<'a>> {
    if !is_in_doubt(cell, ledger) {
        return Ok(OnHost::NeedsItsGpu);
    }
    let Start::With(programs) = cell.start(Check::HostRun) else { return Ok(OnHost::NeedsItsGpu) };
    let first = Tries::once(Check::HostRun, cell, &programs, ledger)?;
    if !first.head[0].stayed_on_host {
        return Ok(OnHost::NeedsItsGpu);
    }
    // What base shows for want of a GPU is nothing to compare with.
    let base_asks = first.base.iter().any(|base| !base.stayed_on_host);
    let programs = Programs { base: programs.base.filter(|_| !base_asks), ..*programs };
    let checked = run::with(Check::HostRun, cell, programs, ledger)?;
    Ok(if cell.target.case.config.checks.is_none() && !base_asks {
        OnHost::Instead(checked)
    } else if checked.findings.is_empty() && checked.left_out.is_empty() {
        OnHost::NeedsItsGpu
    } else {
        OnHost::Also(checked)
    })
}

fn is_in_doubt(cell: &Context, ledger: &mut Ledger) -> bool {
    let case = &cell.target.case;
    let checks = cell.later_checks();
    let is_for_a_gpu =
        !checks.contains(&Check::HostRun) && checks.iter().any(|&check| check.needs_gpu() && check != Check::Time);
    if !is_for_a_gpu
        || case.config.form() != Form::Source
        || case.generated().is_some()
        || cell.same_program().is_some()
    {
        return false;
    }
    let Start::With(programs) = cell.start(Check::Run) else {
        // Where some GPU runs the case, that shows a failure on the host too.
        return !case
            .arches(&cell.run.options.arches)
            .into_iter()
            .any(|arch| cell.run.fleet.gpu_to_run(arch).is_some());
    };
    let left_it_idle = |tried: &Executed| tried.findings.iter().any(|finding| finding.kind == Kind::NothingRan);
    case.config.checks.is_none()
        && Tries::once(Check::Run, cell, &programs, ledger).is_ok_and(|tries| left_it_idle(tries.head[0]))
}
