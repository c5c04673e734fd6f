//! Finds out, without writing, what the farm's credentials can do in a repository.

use crate::{
    client::GitHub,
    error::{Error, Result},
    reads::escaped,
};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// An App's permissions, with the least level that the farm needs of each.
const NEEDED: [(&str, &str); 4] =
    [("contents", "read"), ("checks", "write"), ("issues", "write"), ("pull_requests", "write")];

pub enum Access {
    /// Whether it may comment shows only when it does.
    Token { login: String, sees_who_may_write: bool },
    /// With what it lacks, such as `checks: write`.
    App { login: String, missing: Vec<String> },
}

impl GitHub {
    pub async fn access(&self, repo: &str) -> Result<Access> {
        #[derive(Clone, Deserialize)]
        struct Installation {
            permissions: BTreeMap<String, String>,
        }
        self.repository(repo).await?;
        let login = self.login().await?;
        if self.is_app {
            let granted = self.get_own::<Installation>(&format!("/repos/{repo}/installation")).await?.permissions;
            let lacks =
                |(name, level): &&(&str, &str)| granted.get(*name).is_none_or(|own| own == "read" && *level == "write");
            let missing = NEEDED.iter().filter(lacks).map(|(name, level)| format!("{name}: {level}")).collect();
            return Ok(Access::App { login, missing });
        }
        match self.get::<Value>(repo, &format!("/collaborators/{}/permission", escaped(&login))).await {
            Ok(_) => Ok(Access::Token { login, sees_who_may_write: true }),
            Err(Error::Refused { status: 403 | 404, .. }) => Ok(Access::Token { login, sees_who_may_write: false }),
            Err(error) => Err(error),
        }
    }
}
