//! As much of GitHub as the farm uses, with state, for the real octocrab to talk to. It has one repository.

mod objects;
mod routes;

pub use objects::{Comment, Item};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Query, State},
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

pub const GITHUB_TOKEN: &str = "token-of-the-bot";
/// Who has that token, and who the App is.
pub const BOT: &str = "farm-bot";
pub const APP: &str = "farm-app[bot]";
pub const MAINTAINER: &str = "maintainer";

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub method: Method,
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub body: Value,
    pub status: u16,
    pub answer: Value,
}

#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    /// With `Retry-After`, if that is not zero.
    Refused(u16, u64),
    /// It takes effect, and is answered with 502.
    AnswerLost,
    /// It takes effect after so many seconds, whether or not the caller still waits.
    Late(f64),
}

type Meddler = Box<dyn FnMut(&Call) -> Option<Mishap> + Send>;

#[derive(Default)]
pub struct Hub {
    /// The git repository behind it.
    pub folder: PathBuf,
    /// What it calls that repository, if not by its path.
    pub clone_url: Option<String>,
    /// Pull requests and issues.
    pub items: BTreeMap<u64, Item>,
    pub comments: Vec<Comment>,
    pub check_runs: Vec<Value>,
    pub app_public_key: Vec<u8>,
    /// Only the App's tokens of this generation are good.
    pub app_tokens: u32,
    /// The token's account has no write access, as with one that may only comment.
    pub token_cannot_push: bool,
    pub calls: Vec<Call>,
    pub meddler: Option<Meddler>,
    last_comment: u64,
}

pub struct FakeGitHub {
    pub url: String,
    pub hub: Arc<Mutex<Hub>>,
    pub runtime: tokio::runtime::Runtime,
}

impl FakeGitHub {
    pub fn start(folder: PathBuf) -> Self {
        let hub = Arc::new(Mutex::new(Hub { folder, ..Hub::default() }));
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, routes) = (format!("http://{}", listener.local_addr().unwrap()), Router::new().fallback(receive));
        runtime.spawn(axum::serve(listener, routes.with_state(hub.clone())).into_future());
        Self { url, hub, runtime }
    }

    pub fn hub(&self) -> MutexGuard<'_, Hub> {
        self.hub.lock().unwrap()
    }

    pub fn meddle(&self, meddler: impl FnMut(&Call) -> Option<Mishap> + Send + 'static) {
        self.hub().meddler = Some(Box::new(meddler));
    }

    /// The farm's own.
    pub fn comments_on(&self, number: u64) -> Vec<String> {
        let is_own = |comment: &&Comment| comment.number == number && [BOT, APP].contains(&&*comment.author);
        self.hub().comments.iter().filter(is_own).map(|comment| comment.body.clone()).collect()
    }

    pub fn writes(&self) -> usize {
        self.hub().calls.iter().filter(|call| call.is_write()).count()
    }
}

impl Call {
    pub fn is_write(&self) -> bool {
        !self.method.is_safe() && self.path.starts_with("/repos/")
    }
}

impl Hub {
    pub fn add_comment(&mut self, number: u64, author: &str, body: &str) -> Comment {
        self.last_comment += 1;
        let (id, now) = (self.last_comment, objects::now());
        self.items.get_mut(&number).unwrap().updated = now;
        let (author, body) = (author.into(), body.into());
        self.comments.push(Comment { id, number, author, body, created: now, updated: now, reactions: Vec::new() });
        self.comments.last().unwrap().clone()
    }

    fn caller(&self, headers: &HeaderMap, call: &Call) -> Option<&'static str> {
        let token = headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")?;
        if call.path.starts_with("/app") || call.path.ends_with("/installation") {
            let key = jsonwebtoken::DecodingKey::from_rsa_pem(&self.app_public_key).ok()?;
            let rules = jsonwebtoken::Validation::new(jsonwebtoken::Algorithm::RS256);
            return jsonwebtoken::decode::<Value>(token, &key, &rules).ok().map(|_| APP);
        }
        (token == GITHUB_TOKEN).then_some(BOT).or((token == self.app_token()).then_some(APP))
    }

    pub fn app_token(&self) -> String {
        format!("token-of-the-app-{}", self.app_tokens)
    }

    fn answer(&mut self, mut call: Call, headers: &HeaderMap, mishap: Option<Mishap>) -> Response {
        let (status, answer) = match (mishap, self.caller(headers, &call)) {
            (Some(Mishap::Refused(status, _)), _) => routes::error(status),
            (_, None) => routes::error(401),
            (_, Some(caller)) => self.route(&call, caller).unwrap_or(routes::error(404)),
        };
        let etag = format!("W/\"{}\"", farm_model::Digest::of_value(&answer));
        (call.status, call.answer) = match mishap {
            Some(Mishap::AnswerLost) => routes::error(502),
            _ if status == 200 && headers.get("if-none-match").is_some_and(|known| *known == etag) => {
                (304, json!(null))
            }
            _ => (status, answer),
        };
        let status = StatusCode::from_u16(call.status).unwrap();
        let mut response =
            if call.answer.is_null() { status.into_response() } else { (status, Json(&call.answer)).into_response() };
        self.calls.push(call);
        response.headers_mut().insert("etag", etag.parse().unwrap());
        response.headers_mut().insert("x-ratelimit-remaining", 4321.into());
        if let Some(Mishap::Refused(_, seconds @ 1..)) = mishap {
            response.headers_mut().insert("retry-after", seconds.into());
        }
        response
    }
}

async fn receive(
    State(hub): State<Arc<Mutex<Hub>>>,
    Query(query): Query<BTreeMap<String, String>>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    body: Bytes,
) -> Response {
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let call = Call { method, path: uri.path().into(), query, body, ..Call::default() };
    // In a task of its own, it goes on when the caller hangs up.
    let answered = tokio::spawn(async move {
        let mishap = hub.lock().unwrap().meddler.as_mut().and_then(|meddle| meddle(&call));
        if let Some(Mishap::Late(seconds)) = mishap {
            tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
        }
        hub.lock().unwrap().answer(call, &headers, mishap)
    });
    answered.await.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR.into_response())
}
