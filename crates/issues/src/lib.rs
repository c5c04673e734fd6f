//! Makes a case of the code and the build line in a bug report.

mod blocks;
pub mod build_line;
pub mod issue;
pub mod reported;
