//! GitHub's objects, with only the fields that the farm reads.

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};

#[derive(Clone, Debug, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    state: String,
    #[serde(default)]
    pub draft: bool,
    user: Option<User>,
    pub updated_at: Timestamp,
    pub merged_at: Option<Timestamp>,
    pub head: Head,
    pub base: Base,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Head {
    pub sha: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Base {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    pub repo: Repository,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Repository {
    pub clone_url: String,
    pub default_branch: String,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct User {
    pub login: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Comment {
    pub id: u64,
    pub html_url: String,
    issue_url: String,
    user: Option<User>,
    #[serde(default)]
    pub body: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Issue {
    pub title: String,
    pub body: Option<String>,
    pub updated_at: Timestamp,
    pull_request: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Reference {
    #[serde(rename = "ref")]
    pub name: String,
    pub object: Head,
}

/// Empty for an account that has been deleted.
fn login(user: &Option<User>) -> &str {
    user.as_ref().map_or("", |user| &user.login)
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn author(&self) -> &str {
        login(&self.user)
    }
}

impl Comment {
    pub fn author(&self) -> &str {
        login(&self.user)
    }

    /// Of its issue or pull request.
    pub fn number(&self) -> Option<u64> {
        self.issue_url.rsplit('/').next()?.parse().ok()
    }
}

impl Issue {
    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }
}
