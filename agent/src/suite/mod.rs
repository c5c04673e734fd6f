//! What a suite's jobs share: the commands that configuring leaves for the others, and how its tests are run.
//! Its builds are in `build/suite`.

pub(crate) mod commands;
pub(crate) mod launch;
pub(crate) mod nvbench;
pub(crate) mod places;
