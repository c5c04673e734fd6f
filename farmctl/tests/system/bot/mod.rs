//! The controller watching GitHub.

mod commands;
mod conformance;
mod faults;
mod mainline;
mod pulls;
