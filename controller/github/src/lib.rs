//! The part of GitHub's API that the farm uses, read into small structs of its own.

mod access;
mod client;
mod error;
mod model;
mod reads;
mod settings;
pub mod webhook;
mod writes;

pub use access::Access;
pub use client::GitHub;
pub use error::{Error, Result};
pub use model::{Comment, Issue, PullRequest, Reference, Repository};
pub use settings::Settings;
pub use writes::CommentUpdate;

/// Whether a text is `OWNER/NAME`, and so safe in a route.
pub fn is_repo_name(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.trim_matches('.').is_empty()
            && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
