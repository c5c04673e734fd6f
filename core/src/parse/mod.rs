//! Reads what compilers, sanitizers, programs and people write.

pub mod blame;
pub mod cmake;
pub mod comment;
pub mod compiler;
pub mod ctest;
pub mod dsl;
pub mod includes;
pub mod junit;
pub mod machine;
pub mod nvbench_axes;
pub mod program;
pub mod ptxas;
mod record;
pub mod samples;
pub mod sanitizer;
mod sanitizer_xml;
pub mod sass;
pub mod sweep_file;
pub mod triage;
