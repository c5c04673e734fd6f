//! How a request fails.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller can mend this.
    #[error("{0}")]
    BadInput(String),
    #[error(transparent)]
    NoFleet(#[from] farm_model::NoFleet),
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    GitHub(#[from] farm_github::Error),
    #[error(transparent)]
    Store(#[from] farm_store::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<farm_sources::Error> for Error {
    fn from(error: farm_sources::Error) -> Self {
        match error {
            farm_sources::Error::Unknown(message) => Self::BadInput(message),
            other => Self::Failed(other.to_string()),
        }
    }
}

impl From<Error> for farm_bot::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::BadInput(message) => Self::BadInput(message),
            Error::NoFleet(error) => Self::NoFleet(error),
            Error::Failed(message) => Self::Failed(message),
            Error::GitHub(error) => Self::GitHub(error),
            Error::Store(error) => Self::Store(error),
        }
    }
}
