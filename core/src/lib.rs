//! Everything about the farm that needs no I/O: what a case is, what a log says, which jobs a run needs, what their
//! outcomes prove, and what its report looks like. Each module imports only those above it in this list.

pub mod model;

pub mod parse;

pub mod checks;

pub mod plan;

pub mod verdict;

pub mod render;
