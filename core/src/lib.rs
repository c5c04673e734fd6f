//! Everything about the farm that needs no I/O: what a case is, what a log says,
//! which jobs a run needs and what its report looks like.

pub mod arch;
pub mod bisect;
pub mod bot;
pub mod case;
pub mod commands;
pub mod digest;
pub mod finding;
pub mod fleet;
pub mod job;
pub mod kernel;
pub mod logs;
pub mod plan;
pub mod project;
pub mod reads;
pub mod report;
pub mod request;
pub mod sass;
pub mod source;
pub mod symbols;
pub mod text;
pub mod timing;
pub mod toolchain;

pub use arch::{Arch, Capability};
pub use case::{Case, Check};
pub use digest::Digest;
pub use finding::{Finding, Kind};
pub use project::Project;
pub use report::Report;
pub use source::Source;
