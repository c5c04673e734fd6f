//! Carries runs along: plan, queue what is new, wait for outcomes, and plan again.

mod builds;
mod drivers;
mod early;
mod one_run;
mod outstanding;
mod parts;
mod repair;
#[cfg(test)]
mod tests;
mod trees;

pub(crate) use drivers::Drivers;
pub(crate) use parts::Parts;
pub(crate) use trees::Trees;
