//! The steps that build a suite. CMake writes every command; a job runs one compile, or one target's link.

pub(super) mod configure;
mod ctest;
mod data;
mod downloads;
mod file_api;
mod files;
pub(super) mod link;
mod makefiles;
mod targets;
pub(super) mod unit;
