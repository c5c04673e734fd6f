//! The part of GitHub's API that the farm uses, read into small structs of its own.

mod client;
mod model;
mod reads;
mod settings;
pub mod webhook;
mod writes;

pub use client::GitHub;
pub use model::{Comment, Issue, PullRequest, Reference, Repository};
pub use settings::Settings;
pub use writes::Kept;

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

/// Whether a text is `OWNER/NAME`, and so safe in a route.
pub fn is_repo_name(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.trim_matches('.').is_empty()
            && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
