//! `build`: the case compiles and links, and its kernels keep to their resources.

use super::context::{Context, Side};
use crate::ledger::{Ledger, Missing};
use farm_model::{
    Built, Check, Checked, Evidence, Explain, Finding, Form, Gap, Kernel, KernelChange, Kind, Limits, Note, Reason,
    Target,
    finding::difference_after,
    kernel,
    symbols::{distinct_names, symbol_id},
};
use std::{cmp::Ordering, collections::HashMap};

/// How many kernels of one program are disassembled.
const EXPLAINED: usize = 16;

pub(super) fn examine<'a>(check: Check, cell: &Context, ledger: &mut Ledger<'a>) -> Result<Checked, Missing<'a>> {
    let limits = &cell.target.case.config.limits;
    let at_base = cell.base.map(|base| findings(base.built, limits)).unwrap_or_default();
    let mut checked = Checked::new(check, proof(cell));
    checked.findings = difference_after(&cell.run.review.renames, &at_base, &findings(cell.head.built, limits));
    if cell.head.code().is_none() {
        // Limits are checked only in a build that succeeds, so this one has not mended them.
        checked.findings.retain(|(_, finding)| finding.kind != Kind::Resources);
    }
    if let Some(base) = cell.base
        && let (Some(base_code), Some(head_code)) = (base.code(), cell.head.code())
        && cell.same_program().is_none()
    {
        let pairs = kernel::changed(&base_code.kernels, &head_code.kernels);
        let risen = kernel::regressions(&pairs, cell.target.arch.capability(), limits);
        checked.notes.extend(risen.into_iter().map(Note::Resources));
        checked.kernels = kernel_changes(ledger, &cell.target, [base, cell.head], &pairs);
    }
    checked.left_out.extend(cell.head.built.built_for_others.clone().map(|it| Reason::BuiltForOthers(it).into()));
    let added = &cell.head.built.added_flags;
    checked.notes.extend((!added.is_empty()).then(|| Note::AddedFlags(added.clone())));
    checked.notes.extend(compile_time(cell, ledger));
    Ok(checked)
}

/// A build's errors, and its kernels that exceed the case's limits. A cached build may have had other limits.
pub(crate) fn findings(built: &Built, limits: &Limits) -> Vec<Finding> {
    let errors = built.findings.iter().filter(|finding| finding.kind != Kind::Resources).cloned();
    errors.chain(built.code.iter().flat_map(|code| kernel::over_limits(&code.kernels, limits))).collect()
}

fn proof(cell: &Context) -> Result<Evidence, Gap> {
    if let Some(finding) = cell.head.built.findings.iter().find(|finding| finding.kind.cuts_short()) {
        return Err(Reason::CutShort(finding.title.clone()).into());
    }
    let Some(code) = cell.head.code() else {
        let worked_at_base = cell.base.is_some_and(|base| base.code().is_some());
        return Err(Gap { reason: Reason::DoesNotBuild, worked_at_base });
    };
    // Of a script that is run later, the build has only imported the project.
    let form = cell.target.case.config.form();
    if form == Form::Command || form == Form::Python && code.program.is_some() && cell.same_program().is_none() {
        return Err(Reason::NothingToBuild.into());
    }
    Ok(match cell.same_program() {
        Some(fingerprint) => Evidence::SameProgram(fingerprint.clone()),
        None => Evidence::Object(code.fingerprint.clone()),
    })
}

/// What changed in each pair of kernels. `sides` are base and head.
pub(crate) fn kernel_changes(
    ledger: &mut Ledger,
    target: &Target,
    sides: [Side; 2],
    pairs: &[(&Kernel, &Kernel)],
) -> Vec<KernelChange> {
    let mut explained = None;
    if let [Some(base), Some(head)] = sides.map(Side::cubins)
        && !pairs.is_empty()
    {
        let kernels = pairs.iter().take(EXPLAINED).map(|(old, new)| [old.symbol.clone(), new.symbol.clone()]).collect();
        // A disassembly only explains, so one that fails takes nothing from the verdict.
        explained = ledger.ask(Explain { target: target.clone(), sides: [base, head], kernels }).ok();
    }
    let all = sides[1].code().filter(|_| !pairs.is_empty()).map_or(&[][..], |code| &code.kernels);
    let symbols: Vec<_> = all.iter().map(|kernel| kernel.symbol.as_str()).collect();
    let names: HashMap<_, _> = symbols.iter().copied().zip(distinct_names(&symbols)).collect();
    let change = |(index, (old, new)): (usize, &(&Kernel, &Kernel))| KernelChange {
        case: target.case.name.clone(),
        arch: Some(target.arch),
        kernel: new.name(),
        instance: names.get(new.symbol.as_str()).cloned().unwrap_or_else(|| new.name()),
        symbol_id: symbol_id(&new.symbol),
        rows: None,
        base: old.uses,
        head: new.uses,
        sass: explained.and_then(|explained| explained.get(index)).cloned(),
    };
    pairs.iter().enumerate().map(change).collect()
}

/// A large change in the compiler's CPU time. The two builds may come from different machines, so it is believed only
/// if both are made again and show it too.
fn compile_time(cell: &Context, ledger: &mut Ledger) -> Option<Note> {
    let sides = [cell.base.filter(|_| cell.target.case.suite().is_none())?, cell.head];
    let seconds = |built: &Built| built.cpu_seconds.filter(|_| built.code.is_some());
    let first = large_change(seconds(sides[0].built)?, seconds(sides[1].built)?)?;
    let again = sides.map(|side| cell.run.build(&cell.target, side.source).repeated());
    // This gives only a note, so a repeat that fails takes nothing from the verdict.
    let repeats = ledger.ask_all(again).ok()?;
    let base_seconds = seconds(repeats[0])?;
    let head_seconds = seconds(repeats[1])?;
    (large_change(base_seconds, head_seconds)? == first).then_some(Note::CompileTime { base_seconds, head_seconds })
}

/// How head compares, if the two are far apart.
fn large_change(base: f64, head: f64) -> Option<Ordering> {
    let shorter = base.min(head);
    let longer = base.max(head);
    (longer - shorter > 5.0 && longer > 1.4 * shorter).then(|| head.total_cmp(&base))
}
