//! Finds the units of a target that a change can affect, without compiling any.

use super::steps::TargetSteps;
use crate::ledger::{Ledger, Missing};
use farm_model::{Build, Digest, Unit};
use std::collections::BTreeSet;

/// By their object files. `None` while a scan is outstanding.
pub(super) fn units(base: TargetSteps, head: TargetSteps, ledger: &mut Ledger) -> Option<BTreeSet<String>> {
    let mut affected = BTreeSet::new();
    let mut waits = false;
    for unit in &head.target.units {
        match is_the_same(base, head, unit, ledger) {
            Ok(true) => {}
            Err(Missing::Pending) => waits = true,
            // What cannot be scanned is compiled, and any trouble is reported from there.
            Ok(false) | Err(_) => drop(affected.insert(unit.object.clone())),
        }
    }
    (!waits).then_some(affected)
}

fn is_the_same<'a>(
    base: TargetSteps,
    head: TargetSteps,
    unit: &Unit,
    ledger: &mut Ledger<'a>,
) -> Result<bool, Missing<'a>> {
    let Some(old) = base.counterpart(unit).filter(|old| old.command == unit.command && old.content == unit.content)
    else {
        return Ok(false);
    };
    // Head waits for base, whose list of files lets the cache answer for it.
    let Some(at_base) = inputs(base.scan(old), ledger)? else { return Ok(false) };
    Ok(inputs(head.scan(unit), ledger)? == Some(at_base))
}

fn inputs<'a>(scan: Build, ledger: &mut Ledger<'a>) -> Result<Option<&'a Digest>, Missing<'a>> {
    Ok(ledger.ask(scan)?.code.as_ref().map(|code| &code.fingerprint))
}
