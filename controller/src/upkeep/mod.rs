//! Who this controller is, whether it leads, and what has died or grown old.

mod identity;
mod leadership;
mod retention;
mod sweeper;

pub(crate) use identity::Identity;
pub(crate) use leadership::{Duties, Leadership};
pub(crate) use retention::Retention;
pub(crate) use sweeper::Sweeper;
