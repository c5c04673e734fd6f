//! The kinds of check. Each file says which jobs its check needs, and how their outcomes become evidence.
//! `model/check.rs` lists them.

pub mod attribution;
pub(crate) mod build;
mod changed_lines;
pub mod comparison;
pub(crate) mod context;
pub(crate) mod coverage;
pub(crate) mod ctest;
pub mod excuses;
pub(crate) mod harm;
pub mod ledger;
pub mod logs;
pub(crate) mod on_host;
pub(crate) mod repeats;
pub mod result_files;
mod run;
mod sanitizer;
pub(crate) mod suite_test;
mod time;
pub(crate) mod unreached;

use crate::model::{Check, Checked, check::with_every_check};
use context::Context;
use ledger::{Ledger, Missing};

macro_rules! declare_examine {
    ($($name:ident needs $equipment:ident => $examine:path,)*) => {
        /// Carries out one check of a cell whose builds have ended.
        pub(crate) fn examine<'a>(
            check: Check,
            cell: &Context,
            ledger: &mut Ledger<'a>,
        ) -> Result<Checked, Missing<'a>> {
            match check {
                $(Check::$name => $examine(check, cell, ledger),)*
            }
        }
    };
}
with_every_check!(declare_examine);
