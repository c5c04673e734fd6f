//! All wording: from a run's results to its report, and from that to text, Markdown and JUnit.

mod bisection;
mod bisection_report;
pub mod bot;
pub mod consequences;
mod coverage;
pub mod early;
pub mod escape;
mod expectations;
pub mod faults;
pub mod gaps;
pub mod guard;
mod headline;
mod junit;
mod kernels;
pub mod markdown;
mod notes;
pub mod project_file;
mod release_notes;
pub(crate) mod reproduce;
pub mod results;
mod shrunk;
mod suites;
mod survey;
mod sweep;
mod text;
pub mod wording;
