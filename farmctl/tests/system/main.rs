//! The programs as users run them, with real git, nvcc, SQLite and sandbox. Only GitHub and the GPU are fakes.
//! The first run installs a CUDA toolkit under `target/tmp`, unless the machine has one.

mod bad_input;
mod bisect;
mod bot;
mod check;
mod dsl;
mod fake_github;
mod files;
mod gpu;
mod harness;
mod in_tree;
mod misbehaving;
mod pull_request;
mod recovery;
mod revisions;
mod skipping;
mod stage;
