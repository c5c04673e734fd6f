//! The HTTP side: the dashboard, which only reads, and what probes, Prometheus and GitHub call.

mod admission;
mod benchmarks;
mod bisection;
mod coverage;
mod diff;
mod fleet;
mod grid;
mod jobs;
mod kernels;
mod known;
mod layout;
mod links;
mod log;
mod outbox;
mod plots;
mod problem;
mod report;
mod routes;
mod run;
mod runs;
mod site;
mod timings;
mod view;

pub(crate) use admission::Visitor;
pub(crate) use routes::routes;
pub(crate) use run::saved_page;
pub(crate) use site::Site;
