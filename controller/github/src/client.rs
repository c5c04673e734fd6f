//! Sends requests through octocrab: as a token or an App, conditionally, and never into a rate limit.

use crate::{
    error::{Error, Result},
    settings::Settings,
};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use octocrab::{Octocrab, service::middleware::retry::RetryConfig};
use secrecy::ExposeSecret;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use std::{
    any::Any,
    collections::{HashMap, HashSet},
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

/// How many answers are kept for conditional requests.
const MAX_CACHED_ANSWERS: usize = 10_000;

pub struct GitHub {
    /// The token's client, or the App's own.
    root: Octocrab,
    pub(crate) is_app: bool,
    timeout: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    installations: HashMap<String, Octocrab>,
    answers: HashMap<String, (HeaderValue, Box<dyn Any + Send>)>,
    paused_until: Option<Instant>,
    /// Each doubles the pause that GitHub leaves unstated.
    limits_in_a_row: u32,
    quota: Option<u32>,
    /// The repositories of which the log has said that their permissions cannot be read.
    warned_of: HashSet<String>,
}

struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    body: String,
}

impl GitHub {
    pub fn new(settings: &Settings, timeout: Duration) -> Result<Self> {
        let bad = |what: &str, error: octocrab::Error| Error::Settings(format!("{what}: {}", root_cause(&error)));
        // A repeated POST would be a second comment.
        let builder = Octocrab::builder().add_retry_config(RetryConfig::None).base_uri(settings.api());
        let builder = builder.map_err(|error| bad("GITHUB_API_URL is no URL", error))?;
        let builder = match (&settings.app_id, &settings.app_key_file, &settings.token) {
            (None, None, None) => builder,
            (None, None, Some(token)) => builder.personal_token(token.clone()),
            (Some(id), Some(file), _) if let Ok(id) = id.parse::<u64>() => {
                let key = std::fs::read(file)
                    .map_err(|error| Error::Settings(format!("cannot read GITHUB_APP_KEY_FILE {file}: {error}")))?;
                builder
                    .app_from_rsa_pem(id.into(), key)
                    .map_err(|error| bad("the App's key is no RSA key in PEM", error))?
            }
            _ => return Err(Error::Settings("an App needs GITHUB_APP_ID, a number, and GITHUB_APP_KEY_FILE".into())),
        };
        // reqwest reads HTTPS_PROXY. A proxy for plain HTTP would see the token.
        let http = reqwest::Client::builder();
        let http = if settings.api().starts_with("https://") { http } else { http.no_proxy() };
        let http =
            http.build().map_err(|error| Error::Settings(format!("cannot make a client for GitHub: {error}")))?;
        let root = builder.build_with_reqwest(http).map_err(|error| bad("cannot make a client for GitHub", error))?;
        Ok(Self { root, is_app: settings.is_app(), timeout, state: Mutex::default() })
    }

    /// How many requests were left at the last answer.
    pub fn quota(&self) -> Option<u32> {
        self.state().quota
    }

    pub(crate) fn warn_of_unreadable_permissions(&self, repo: &str) {
        if self.state().warned_of.insert(repo.into()) {
            tracing::warn!("the token cannot read who may write to {repo}: see `farmctl doctor`");
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while it is held")
    }

    /// An App's token for git, good for ten minutes at least.
    pub async fn installation_token(&self, repo: &str) -> Result<String> {
        let client = self.client_for(repo).await?;
        let margin = Duration::from_mins(10).try_into().expect("it is short");
        let token = self.with_timeout(client.installation_token_with_buffer(margin)).await?;
        Ok(token.expose_secret().to_owned())
    }

    async fn client_for(&self, repo: &str) -> Result<Octocrab> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
        }
        if !self.is_app {
            return Ok(self.root.clone());
        } else if let Some(client) = self.state().installations.get(repo) {
            return Ok(client.clone());
        }
        let found = self.send(&self.root, Method::GET, &format!("/repos/{repo}/installation"), None, None).await;
        let found = found.map_err(|error| match error {
            Error::Refused { status: 404, .. } => Error::Settings(format!("the App is not installed on {repo}")),
            other => other,
        })?;
        let client = self.root.installation(read::<Installation>(&found.body)?.id.into());
        let client = client.map_err(|error| Error::Settings(root_cause(&error)))?;
        self.state().installations.insert(repo.into(), client.clone());
        Ok(client)
    }

    /// `route` follows the repository's own. An answer that has not changed costs no quota.
    pub(crate) async fn get<T: DeserializeOwned + Clone + Send + 'static>(&self, repo: &str, route: &str) -> Result<T> {
        self.get_as(&self.client_for(repo).await?, format!("/repos/{repo}{route}")).await
    }

    pub(crate) async fn get_own<T: DeserializeOwned + Clone + Send + 'static>(&self, route: &str) -> Result<T> {
        self.get_as(&self.root, route.into()).await
    }

    async fn get_as<T: DeserializeOwned + Clone + Send + 'static>(
        &self,
        client: &Octocrab,
        route: String,
    ) -> Result<T> {
        let known = (self.state().answers.get(&route))
            .and_then(|(etag, value)| Some((etag.clone(), value.downcast_ref::<T>()?.clone())));
        let answer = self.send(client, Method::GET, &route, known.as_ref().map(|(etag, _)| etag), None).await?;
        if let (StatusCode::NOT_MODIFIED, Some((_, value))) = (answer.status, known) {
            return Ok(value);
        }
        let (value, mut state) = (read::<T>(&answer.body)?, self.state());
        if state.answers.len() >= MAX_CACHED_ANSWERS {
            state.answers.clear();
        }
        if let Some(etag) = answer.headers.get(header::ETAG) {
            state.answers.insert(route, (etag.clone(), Box::new(value.clone())));
        }
        Ok(value)
    }

    /// Returns the URL of the page of what was written, if it has one.
    pub(crate) async fn write(&self, method: Method, repo: &str, route: &str, body: Option<&Value>) -> Result<String> {
        let client = self.client_for(repo).await?;
        let answer = self.send(&client, method, &format!("/repos/{repo}{route}"), None, body).await?;
        // The answer to a deletion has no body.
        Ok(read::<Value>(&answer.body).unwrap_or_default()["html_url"].as_str().unwrap_or_default().into())
    }

    async fn send(
        &self,
        client: &Octocrab,
        method: Method,
        route: &str,
        etag: Option<&HeaderValue>,
        body: Option<&Value>,
    ) -> Result<Answer> {
        if let Some(left) = self.state().paused_until.and_then(|until| until.checked_duration_since(Instant::now())) {
            return Err(Error::Limited(left));
        }
        let mut request = http::Request::builder().method(method).uri(route);
        if let Some(etag) = etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        let exchange = async {
            let response = client.execute(client.build_request(request, body)?).await?;
            let (status, headers) = (response.status(), response.headers().clone());
            Ok(Answer { status, headers, body: client.body_to_string(response).await? })
        };
        self.check_status(self.with_timeout(exchange).await?)
    }

    async fn with_timeout<T>(&self, exchange: impl Future<Output = octocrab::Result<T>>) -> Result<T> {
        let late = |_| Error::Unavailable(format!("nothing came for {} s", self.timeout.as_secs()));
        tokio::time::timeout(self.timeout, exchange).await.map_err(late)?.map_err(|error| {
            // The App may have been installed anew, under another number.
            self.state().installations.clear();
            Error::Unavailable(root_cause(&error))
        })
    }

    fn check_status(&self, answer: Answer) -> Result<Answer> {
        let number = |name| answer.headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
        let (status, remaining, mut state) = (answer.status.as_u16(), number("x-ratelimit-remaining"), self.state());
        state.quota = remaining.map(|remaining| remaining as u32).or(state.quota);
        if status < 400 {
            state.limits_in_a_row = 0;
            return Ok(answer);
        }
        // A proxy's error page is no JSON, and then the status alone tells.
        let message =
            read::<Value>(&answer.body).unwrap_or_default()["message"].as_str().unwrap_or_default().to_owned();
        let now = jiff::Timestamp::now().as_second() as u64;
        let reset = number("x-ratelimit-reset").filter(|_| remaining == Some(0)).map(|at| at.saturating_sub(now) + 1);
        let is_too_fast = status == 422 && says_too_fast(&answer.body);
        let is_a_limit = status == 429 || is_too_fast || message.contains("rate limit");
        let unstated = is_a_limit.then_some(60 << state.limits_in_a_row.min(5));
        match (status, number("retry-after").or(reset).or(unstated)) {
            (_, Some(seconds)) if is_too_fast || matches!(status, 403 | 429) => {
                let pause = Duration::from_secs(seconds.min(7200));
                (state.paused_until, state.limits_in_a_row) = (Some(Instant::now() + pause), state.limits_in_a_row + 1);
                Err(Error::Limited(pause))
            }
            (500.., _) => Err(Error::Unavailable(format!("{status} {message}"))),
            _ => Err(Error::Refused { status, message }),
        }
    }
}

/// GitHub's limit on new content looks like invalid input.
fn says_too_fast(body: &str) -> bool {
    let body = read::<Value>(body).unwrap_or_default();
    let mut errors = body["errors"].as_array().into_iter().flatten();
    errors.any(|error| error["code"] == "abuse" || error.to_string().contains("submitted too quickly"))
}

fn read<T: DeserializeOwned>(body: &str) -> Result<T> {
    serde_json::from_str(body).map_err(|error| Error::Unavailable(format!("its answer is unreadable: {error}")))
}

/// octocrab appends a backtrace to its own messages.
fn root_cause(error: &octocrab::Error) -> String {
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    causes.last().map_or("an unknown error".into(), ToString::to_string)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_422_that_means_too_fast_is_waited_out_and_no_other() {
        let answered = |error: &str| {
            let body = format!(r#"{{"message": "Validation Failed", "errors": [{error}]}}"#);
            let answer = Answer { status: StatusCode::UNPROCESSABLE_ENTITY, headers: HeaderMap::new(), body };
            GitHub::new(&Settings::default(), Duration::ZERO).unwrap().check_status(answer).err().unwrap()
        };
        for error in [
            r#"{"resource": "PullRequestReview", "code": "abuse", "field": "base"}"#,
            r#"{"resource": "IssueComment", "code": "unprocessable", "message": "was submitted too quickly"}"#,
        ] {
            assert!(matches!(answered(error), Error::Limited(pause) if pause.as_secs() == 60), "{error}");
        }
        assert!(matches!(answered(r#"{"message": "Body is too long"}"#), Error::Refused { status: 422, .. }));
    }
}
