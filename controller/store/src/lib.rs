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
mod jobs;
mod leases;
mod open;
mod outbox;
mod released;
mod retention;
mod runs;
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
pub use history::{Series, TimingRow};
pub use ids::{AttemptId, RunId};
pub use jobs::{Backlog, JobCounts, JobRow, JobState, NewJob, StoredJob, Trees};
pub use leases::News;
pub use open::Places;
pub use outbox::{Delivery, OutboxRow};
pub use released::{ErrandRow, LetterRow, Timed};
pub use runs::{RunRow, RunState};
pub use signals::{POLL, Relay, Signal, Signals, Waiter};
pub use statement::BATCH;
pub use store::Store;
pub use tasks::{Effects, Mark, TaskRow};
pub use time::Millis;
pub use upload::Upload;
