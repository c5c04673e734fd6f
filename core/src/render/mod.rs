//! All wording: from a run's results to its report, and from that to text, Markdown and JUnit.

mod bisection;
mod bisection_report;
pub mod bot;
pub mod consequences;
pub mod escape;
mod expectations;
pub mod gaps;
mod junit;
mod kernels;
pub mod markdown;
pub(crate) mod reproduce;
pub mod results;
mod survey;
mod text;
pub mod wording;
