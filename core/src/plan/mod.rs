//! Which jobs a run needs. That is a pure function of the run and the outcomes so far, so a controller that
//! restarts only has to tell a new planner what has been done.

pub mod bisect;
mod budget;
pub mod case_order;
mod cell;
mod header_cell;
pub mod headers;
pub mod planner;
mod shared_host;
pub mod shrink;
mod suite;
pub mod sweep;
