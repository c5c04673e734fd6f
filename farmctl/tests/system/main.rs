//! The programs as users run them, with real git, nvcc, databases and sandbox. Only GitHub and the GPU are fakes.
//! The first run installs a CUDA toolkit under `target/tmp`, unless the machine has one.

mod accepting;
mod access;
mod bad_input;
mod bisect;
mod blame;
mod bot;
mod browser;
mod check;
mod cluster;
mod coverage;
mod damage;
mod dashboard;
mod drivers;
mod dsl;
mod evidence;
mod fake_github;
mod files;
mod gpu;
mod harness;
mod health;
mod in_tree;
mod merging;
mod misbehaving;
mod operations;
mod publishing;
mod pull_request;
mod recovery;
mod released;
mod reports;
mod revisions;
mod skipping;
mod stage;
mod suites;
mod sweeps;
mod upheaval;
