//! How the store fails.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
    #[error("cannot migrate the database; was it written by a newer Kernelfarm? {0}")]
    Migration(sqlx::migrate::MigrateError),
    #[error("the blob store failed: {0}")]
    Blobs(object_store::Error),
    #[error("a stored document is unreadable: {0}")]
    Document(serde_json::Error),
    #[error("cannot use the store's folder: {0}")]
    Folder(io::Error),
    #[error("{0}")]
    Address(&'static str),
    #[error("the disk is full where the farm keeps its state (No space left on device): make room there")]
    DiskFull,
}

pub type Result<T> = std::result::Result<T, Error>;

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

/// SQLite's `FULL` and `IOERR_SHMSIZE`, and PostgreSQL's `disk_full`.
const DISK_FULL_CODES: [&str; 3] = ["13", "4874", "53100"];

fn is_disk_full(error: &(dyn std::error::Error + 'static)) -> bool {
    if let Some(sqlx::Error::Database(error)) = error.downcast_ref() {
        return error.code().is_some_and(|code| DISK_FULL_CODES.contains(&&*code));
    }
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(kind, Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
        || error.source().is_some_and(is_disk_full)
}

/// Each library words a full disk in its own way, and some not at all.
macro_rules! from {
    ($source:ty, $variant:ident) => {
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                if is_disk_full(&error) { Self::DiskFull } else { Self::$variant(error) }
            }
        }
    };
}
from!(sqlx::Error, Database);
from!(sqlx::migrate::MigrateError, Migration);
from!(object_store::Error, Blobs);
from!(io::Error, Folder);
from!(serde_json::Error, Document);
