//! The part of GitHub's API that the farm uses, read into small structs of its own.

use octocrab::{Octocrab, service::middleware::retry::RetryConfig};
use serde::{Deserialize, de::DeserializeOwned};
use std::time::Duration;

/// Starts the farm's comment. Anyone can type it, so the author is checked too.
pub const MARKER: &str = "<!-- kernelfarm -->";
const PUBLIC_API: &str = "https://api.github.com";
const PAGE: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Asking again will not help.
    #[error("GitHub answered {status}: {message}")]
    Refused { status: u16, message: String },
    #[error("GitHub did not answer: {0}")]
    Unavailable(String),
}

impl From<octocrab::Error> for Error {
    fn from(error: octocrab::Error) -> Self {
        let octocrab::Error::GitHub { source, .. } = &error else {
            // octocrab appends a backtrace to its own messages.
            let causes = std::iter::successors(std::error::Error::source(&error), |cause| cause.source());
            return Self::Unavailable(causes.last().map_or("an unknown error".into(), ToString::to_string));
        };
        let (status, message) = (source.status_code.as_u16(), source.message.clone());
        if status >= 500 || status == 429 || message.contains("rate limit") {
            Self::Unavailable(format!("{status} {message}"))
        } else {
            Self::Refused { status, message }
        }
    }
}

/// `GITHUB_API_URL` and `GITHUB_TOKEN`, as GitHub Actions sets them.
#[derive(Clone, Default)]
pub struct Settings {
    pub api_url: Option<String>,
    pub token: Option<String>,
}

impl Settings {
    pub fn from_env() -> Self {
        let var =
            |name| std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        Self { api_url: var("GITHUB_API_URL"), token: var("GITHUB_TOKEN") }
    }

    fn api(&self) -> &str {
        self.api_url.as_deref().unwrap_or(PUBLIC_API).trim_end_matches('/')
    }

    /// Where this API's repositories are cloned from, such as `https://github.com/`.
    pub fn server(&self) -> String {
        format!("{}/", self.api().trim_end_matches("/api/v3").replacen("://api.", "://", 1))
    }
}

#[derive(Debug, Deserialize)]
pub struct PullRequest {
    pub head: Head,
    pub base: Base,
}

#[derive(Debug, Deserialize)]
pub struct Head {
    pub sha: String,
}

#[derive(Debug, Deserialize)]
pub struct Base {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    pub repo: Repository,
}

#[derive(Debug, Deserialize)]
pub struct Repository {
    pub clone_url: String,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    html_url: String,
    user: Option<User>,
    body: Option<String>,
}

pub struct GitHub(Octocrab);

impl GitHub {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let timeout = Some(Duration::from_secs(30));
        // A repeated POST would be a second comment.
        let mut builder = Octocrab::builder().add_retry_config(RetryConfig::None).base_uri(settings.api())?;
        if let Some(token) = &settings.token {
            builder = builder.personal_token(token.clone());
        }
        Ok(Self(builder.set_connect_timeout(timeout).set_read_timeout(timeout).set_write_timeout(timeout).build()?))
    }

    async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, Error> {
        Ok(self.0.get(route, None::<&()>).await?)
    }

    pub async fn pull_request(&self, repo: &str, number: u64) -> Result<PullRequest, Error> {
        self.get(&format!("/repos/{repo}/pulls/{number}")).await
    }

    /// Makes `body` the farm's one comment on a pull request, and returns its URL. Safe to repeat.
    pub async fn keep_comment(&self, repo: &str, number: u64, body: &str) -> Result<String, Error> {
        let body = format!("{MARKER}\n{body}");
        let content = serde_json::json!({ "body": body });
        let comment: Comment = match self.own_comment(repo, number).await? {
            Some(old) if old.body.as_ref() == Some(&body) => old,
            Some(old) => self.0.patch(format!("/repos/{repo}/issues/comments/{}", old.id), Some(&content)).await?,
            None => self.0.post(format!("/repos/{repo}/issues/{number}/comments"), Some(&content)).await?,
        };
        Ok(comment.html_url)
    }

    async fn own_comment(&self, repo: &str, number: u64) -> Result<Option<Comment>, Error> {
        let login = match self.get::<User>("/user").await {
            Ok(user) => user.login,
            // The token of a workflow may not ask who it is.
            Err(Error::Refused { status: 403, .. }) => "github-actions[bot]".into(),
            Err(error) => return Err(error),
        };
        let is_own = |comment: &Comment| {
            comment.user.as_ref().is_some_and(|user| user.login == login)
                && comment.body.as_ref().is_some_and(|body| body.starts_with(MARKER))
        };
        for page in 1.. {
            let route = format!("/repos/{repo}/issues/{number}/comments?per_page={PAGE}&page={page}");
            let comments: Vec<Comment> = self.get(&route).await?;
            let last_page = comments.len() < PAGE;
            match comments.into_iter().find(is_own) {
                None if !last_page => {}
                found => return Ok(found),
            }
        }
        unreachable!("the last page returns")
    }
}

/// Whether a text is `OWNER/NAME`, and so safe in a route.
pub fn is_repo_name(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.trim_matches('.').is_empty()
            && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
