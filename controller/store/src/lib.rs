//! Runs, jobs, attempts and blobs, on SQLite or PostgreSQL. Every rule about who may change what is a condition in
//! SQL here, so it holds across restarts and between processes. Time is an argument.

mod acceptances;
mod agents;
mod attempts;
mod blobs;
mod cache;
mod columns;
mod early;
mod error;
mod history;
mod ids;
mod job_lists;
mod jobs;
mod leases;
mod open;
mod other_timings;
mod outbox;
mod retention;
mod runs;
mod search;
mod signals;
mod statement;
mod store;
mod tasks;
mod time;
mod upload;

pub use agents::{AgentRow, AgentState, Pool};
pub use attempts::{Ending, Lease, MAX_ATTEMPTS};
pub use cache::{BuildInputs, CacheKey};
pub use error::{Error, Result};
pub use history::{Benchmark, Series, TimingRow};
pub use ids::{AttemptId, RunId};
pub use job_lists::JobFilter;
pub use jobs::{Backlog, JobCounts, JobRow, JobState, NewJob, StoredJob, Trees};
pub use leases::News;
pub use open::Places;
pub use other_timings::OtherTiming;
pub use outbox::{Delivery, OutboxRow};
pub use runs::{RunRow, RunState};
pub use search::{Paging, RunSearch, SHORTEST_COMMIT_ID};
pub use signals::{POLL, Relay, Signal, Signals, Waiter};
pub use statement::BATCH;
pub use store::Store;
pub use tasks::{Effects, Mark, TaskRow};
pub use time::Millis;
pub use upload::Upload;
