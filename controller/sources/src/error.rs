//! Whose fault it is that a revision cannot be had.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request names something that is not there.
    #[error("{0}")]
    Unknown(String),
    /// A tool or a server failed.
    #[error("{0}")]
    Failed(String),
    #[error("cannot keep mirrors and wheels: {0}")]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;
