//! What the farm asks GitHub. Routes hold no cursor, so that their ETags serve from one poll to the next.

use crate::{
    client::GitHub,
    error::{Error, Result},
    model::{Comment, Issue, PullRequest, Reference, Repository, User},
};
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};

const PAGE: usize = 100;

impl GitHub {
    /// The items of a list up to the first that is not `wanted`. `route` ends in `?` or `&`.
    async fn list<T: DeserializeOwned + Clone + Send + 'static>(
        &self,
        repo: &str,
        route: &str,
        wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for page in 1.. {
            let next: Vec<T> = self.get(repo, &format!("{route}per_page={PAGE}&page={page}")).await?;
            items.extend(next.into_iter().take_while(&wanted));
            if items.len() < page * PAGE {
                break;
            }
        }
        Ok(items)
    }

    /// Open and closed ones, the last changed first.
    pub async fn pulls_changed_since(&self, repo: &str, since: Timestamp) -> Result<Vec<PullRequest>> {
        let route = "/pulls?state=all&sort=updated&direction=desc&";
        self.list(repo, route, |pull: &PullRequest| pull.updated_at >= since).await
    }

    /// On issues and pull requests alike, the last changed first.
    pub async fn comments_changed_since(&self, repo: &str, since: Timestamp) -> Result<Vec<Comment>> {
        let route = "/issues/comments?sort=updated&direction=desc&";
        self.list(repo, route, |comment: &Comment| comment.updated_at >= since).await
    }

    pub(crate) async fn comments(&self, repo: &str, number: u64) -> Result<Vec<Comment>> {
        self.list(repo, &format!("/issues/{number}/comments?"), |_| true).await
    }

    pub async fn pull_request(&self, repo: &str, number: u64) -> Result<PullRequest> {
        self.get(repo, &format!("/pulls/{number}")).await
    }

    /// The pull request that merged a commit of the main branch.
    pub async fn merged_by(&self, repo: &str, commit: &str) -> Result<Option<PullRequest>> {
        let pulls: Vec<PullRequest> = self.get(repo, &format!("/commits/{commit}/pulls")).await?;
        Ok(pulls.into_iter().filter(|pull| pull.merged_at.is_some()).min_by_key(|pull| pull.merged_at))
    }

    pub async fn issue(&self, repo: &str, number: u64) -> Result<Issue> {
        self.get(repo, &format!("/issues/{number}")).await
    }

    pub async fn repository(&self, repo: &str) -> Result<Repository> {
        self.get(repo, "").await
    }

    /// The branches whose names start so.
    pub async fn branches(&self, repo: &str, start: &str) -> Result<Vec<Reference>> {
        self.get(repo, &format!("/git/matching-refs/heads/{}", escaped(start))).await
    }

    pub async fn may_write(&self, repo: &str, login: &str) -> Result<bool> {
        #[derive(Clone, Deserialize)]
        struct Access {
            permission: String,
        }
        match self.get::<Access>(repo, &format!("/collaborators/{}/permission", escaped(login))).await {
            Ok(access) => Ok(matches!(access.permission.as_str(), "admin" | "write")),
            // Only those who may push can ask. For any other token, the allow-list decides alone.
            Err(Error::Refused { status: 403, .. }) => {
                self.warn_of_unreadable_permissions(repo);
                Ok(false)
            }
            Err(Error::Refused { status: 404, .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Who the farm's comments are by.
    pub(crate) async fn login(&self) -> Result<String> {
        #[derive(Clone, Deserialize)]
        struct App {
            slug: String,
        }
        if self.is_app {
            return Ok(format!("{}[bot]", self.get_own::<App>("/app").await?.slug));
        }
        match self.get_own::<User>("/user").await {
            // The token of a workflow may not ask who it is.
            Err(Error::Refused { status: 403, .. }) => Ok("github-actions[bot]".into()),
            user => Ok(user?.login),
        }
    }
}

/// For a path or a query. Slashes stay, as in a branch's name.
pub(crate) fn escaped(text: &str) -> String {
    const KEPT: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(text, KEPT).to_string()
}
