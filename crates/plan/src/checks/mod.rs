//! The kinds of check. Each file says which jobs its check needs, and how their outcomes become evidence.

pub(crate) mod build;
pub(crate) mod context;
pub(crate) mod coverage;
pub(crate) mod ctest;
pub(crate) mod harm;
pub(crate) mod on_host;
pub(crate) mod repeats;
mod run;
mod sanitizer;
pub(crate) mod suite_test;
mod time;

use crate::ledger::{Ledger, Missing};
use context::Context;
use farm_model::{Check, Checked};

/// Carries out one check of a cell whose builds have ended.
pub(crate) fn examine<'a>(check: Check, cell: &Context, ledger: &mut Ledger<'a>) -> Result<Checked, Missing<'a>> {
    match check {
        Check::Build => build::examine(check, cell, ledger),
        Check::HostRun | Check::Run => run::examine(check, cell, ledger),
        Check::Memcheck | Check::Initcheck | Check::Racecheck | Check::Synccheck => {
            sanitizer::examine(check, cell, ledger)
        }
        Check::Time => time::examine(check, cell, ledger),
    }
}
