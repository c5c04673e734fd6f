//! Suites: CMake configures each revision, the compiler says which units read a change, and only the targets with such
//! a unit are built and run.

mod affected;
mod configure;
mod ctest;
pub(super) mod progress;
mod steps;
mod target;
pub(super) mod whole;
