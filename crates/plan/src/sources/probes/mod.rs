//! Sweeps: generated uses of a library, with the base as their oracle.
//!
//! A batch only looks for suspects. A suspect is then examined by itself, as any case is, and only that gives a finding.

mod affected;
mod batches;
mod confirm;
mod examine;
mod old_faults;
mod programs;
mod progress;
pub mod public_functions;
mod reference;
pub mod relevance;
mod screen;
pub(super) mod steering;
mod summary;

pub(super) use progress::sources;
