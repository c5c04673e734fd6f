//! Whose fault it is that a revision cannot be had.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request names something that is not there.
    #[error("{0}")]
    Unknown(String),
    /// The revision is there, but not all of it.
    #[error("the submodule {path} cannot be had: {why}. Fetch it, or name the folders that are needed under `tree`")]
    Submodule { path: String, why: String },
    /// A tool or a server failed.
    #[error("{0}")]
    Failed(String),
    #[error("cannot keep mirrors and wheels: {0}")]
    Io(std::io::Error),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error)
    }
}

pub type Result<T> = std::result::Result<T, Error>;
