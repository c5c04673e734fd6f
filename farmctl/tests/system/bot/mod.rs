//! The controller watching GitHub.

mod commands;
mod conformance;
mod credentials;
mod faults;
mod mainline;
mod pulls;
