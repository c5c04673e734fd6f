//! Runs, jobs, attempts and blobs. Every rule about who may change what is a condition in SQL here,
//! so it holds across restarts and between processes. Time is an argument.

mod agents;
mod attempts;
mod blobs;
mod cache;
mod jobs;
mod outbox;
mod runs;

pub use agents::AgentRow;
pub use attempts::{Lease, MAX_ATTEMPTS};
pub use cache::CacheKey;
pub use jobs::{JobRow, JobState, NewJob, Trees};
pub use outbox::{Delivery, Letter};
pub use runs::{RunRow, RunState};

use object_store::{ObjectStore, local::LocalFileSystem};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, AnyPool, Transaction, any::AnyPoolOptions};
use std::{fmt, fs, path::Path, sync::Arc, time::Duration};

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
}

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    objects: Arc<dyn ObjectStore>,
}

impl Store {
    /// Opens, or creates, a SQLite database and a folder of blobs in `home`.
    pub async fn open(home: &Path) -> Result<Self> {
        fs::create_dir_all(home.join("blobs"))?;
        // sqlx does not lock SQLite's migrations, and two commands may start at once.
        let migrating = fs::File::create(home.join("farm.db.lock"))?;
        migrating.lock()?;
        sqlx::any::install_default_drivers();
        let mut url = url::Url::from_file_path(home.canonicalize()?.join("farm.db")).expect("the path is absolute");
        url.set_query(Some("mode=rwc"));
        let pool = AnyPoolOptions::new()
            .max_connections(1)
            .test_before_acquire(false)
            .after_connect(|connection, _| {
                let pragmas = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL";
                Box::pin(async move { sqlx::Executor::execute(connection, pragmas).await.map(drop) })
            })
            .connect(&url.as_str().replacen("file", "sqlite", 1))
            .await?;
        sqlx::migrate!("migrations/sqlite").run(&pool).await?;
        Ok(Self { pool, objects: Arc::new(LocalFileSystem::new_with_prefix(home.join("blobs"))?) })
    }

    /// A transaction that holds the write lock from its start, so that it never fails halfway.
    async fn begin(&self) -> Result<Transaction<'static, Any>> {
        Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?)
    }
}

fn json(document: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(document)?)
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    Ok(serde_json::from_str(text)?)
}
