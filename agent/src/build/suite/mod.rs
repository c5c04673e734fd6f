//! The steps that build a suite. CMake writes every command; a job runs one compile, or one target's link. Only the
//! tests that need more are built by `make`, and run by CTest itself.

mod choice;
pub(super) mod configure;
mod ctest;
mod data;
mod downloads;
mod file_api;
mod files;
pub(super) mod link;
mod makefiles;
pub(crate) mod real_ctest;
mod targets;
pub(super) mod unit;
mod verdicts;
