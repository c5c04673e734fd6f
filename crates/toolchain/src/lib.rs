//! What the farm knows of compilers: their flags and steps, and the text and code that those give.

pub mod commands;
pub mod flags;
pub mod includes;
mod macro_includes;
pub mod marking;
pub mod nvcc_steps;
pub mod preprocessed;
pub mod ptx;
pub mod sass;
pub mod statements;
pub mod syntax;
pub mod target;
pub mod tokens;
