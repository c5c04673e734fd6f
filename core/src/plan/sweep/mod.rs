//! Sweeps: generated uses of a library, with the base as their oracle.
//!
//! A batch only looks for suspects. A suspect is then examined by itself, as any case is, and only that gives a finding.

mod batches;
pub mod census;
mod confirm;
mod examine;
pub mod nearness;
mod programs;
pub(super) mod progress;
mod reference;
mod screen;
mod summary;
