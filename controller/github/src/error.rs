//! Why a call to GitHub failed, and whether to try it again.

use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Asking again will not help.
    #[error("GitHub answered {status}: {message}")]
    Refused { status: u16, message: String },
    /// A write may have taken effect all the same.
    #[error("GitHub did not answer: {0}")]
    Unavailable(String),
    #[error("GitHub's rate limit allows no request for {} s", .0.as_secs() + 1)]
    Limited(Duration),
    #[error("{0}")]
    Settings(String),
}

pub type Result<T> = std::result::Result<T, Error>;
