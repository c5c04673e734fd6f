//! Runs, jobs, attempts and blobs, on SQLite or PostgreSQL. Every rule about who may change what is a condition in
//! SQL here, so it holds across restarts and between processes. Time is an argument.

mod agents;
mod attempts;
mod blobs;
mod cache;
mod errands;
mod history;
mod jobs;
mod leases;
mod open;
mod outbox;
mod retention;
mod runs;
mod statement;

pub use agents::{AgentRow, AgentState, Pool};
pub use attempts::{Ending, Lease, MAX_ATTEMPTS};
pub use cache::CacheKey;
pub use errands::{Effects, ErrandRow};
pub use history::{Series, Timed};
pub use jobs::{JobRow, JobState, NewJob, Trees};
pub use leases::News;
pub use open::Places;
pub use outbox::{Delivery, LetterRow};
pub use runs::{RunRow, RunState};
pub use statement::BATCH;

use object_store::ObjectStore;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, AnyPool, Transaction};
use std::{fmt, sync::Arc, time::Duration};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("cannot migrate the database; was it written by a newer Kernelfarm? {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("the blob store failed: {0}")]
    Blobs(#[from] object_store::Error),
    #[error("a stored document is unreadable: {0}")]
    Document(#[from] serde_json::Error),
    #[error("cannot use the store's folder: {0}")]
    Folder(#[from] std::io::Error),
    #[error("{0}")]
    Address(&'static str),
}

impl Error {
    /// Whether the database is away or contended, so that the same call will succeed later.
    pub fn is_outage(&self) -> bool {
        match self {
            // The classes for connections, rolled back transactions, and a server that starts or stops.
            Error::Database(sqlx::Error::Database(error)) => {
                error.code().is_some_and(|code| code.len() == 5 && ["08", "40", "57"].contains(&&code[..2]))
            }
            Error::Database(error) => {
                matches!(error, sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::Protocol(_))
            }
            _ => false,
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

macro_rules! id {
    ($name:ident) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub i64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}
id!(RunId);
id!(AttemptId);

/// Unix time in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Millis(pub i64);

impl Millis {
    pub fn now() -> Self {
        Self(std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64)
    }

    pub fn after(self, duration: Duration) -> Self {
        Self(self.0 + duration.as_millis() as i64)
    }

    pub fn before(self, duration: Duration) -> Self {
        Self(self.0 - duration.as_millis() as i64)
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0) as u64)
    }
}

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    /// The URL, on PostgreSQL.
    postgres: Option<Arc<str>>,
    objects: Arc<dyn ObjectStore>,
    /// Empty for a server. Runs, agents and letters of other owners are left alone.
    owner: Arc<str>,
}

impl Store {
    /// Whether other controllers may be using it, and tell of their changes.
    pub fn is_shared(&self) -> bool {
        self.postgres.is_some()
    }

    /// On SQLite the transaction holds the write lock from its start, so that it never fails halfway.
    async fn begin(&self) -> Result<Transaction<'static, Any>> {
        Ok(self.pool.begin_with(if self.is_shared() { "BEGIN" } else { "BEGIN IMMEDIATE" }).await?)
    }

    /// Keeps the queues of owners apart.
    fn queue(&self, queue: &str) -> String {
        format!("{}/{queue}", self.owner)
    }

    pub async fn ping(&self) -> Result<()> {
        Ok(sqlx::query("SELECT 1").execute(&self.pool).await.map(drop)?)
    }
}

fn json(document: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(document)?)
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    Ok(serde_json::from_str(text)?)
}
