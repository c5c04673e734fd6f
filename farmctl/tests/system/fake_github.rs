//! As much of GitHub as the farm uses, with state, for the real octocrab to talk to.

use axum::{
    Json, Router,
    extract::{Path, Query, Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, patch},
};
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

pub const GITHUB_TOKEN: &str = "token-of-the-bot";
pub const BOT: &str = "farm-bot";

#[derive(Default)]
pub struct Hub {
    /// Pull request 1 of `acme/toy`.
    pub pull: Value,
    /// Authors and bodies. A comment's id is its index.
    pub comments: Vec<(String, String)>,
    /// How many writes take effect and are still answered with 502.
    pub lost_answers: u32,
    pub read_only: bool,
}

type Shared = Arc<Mutex<Hub>>;

pub struct FakeGitHub {
    pub url: String,
    pub hub: Shared,
    _runtime: tokio::runtime::Runtime,
}

impl FakeGitHub {
    pub fn start() -> Self {
        let (hub, runtime) = (Shared::default(), tokio::runtime::Runtime::new().unwrap());
        let routes = Router::new()
            .route("/user", get(async || Json(json!({ "login": BOT }))))
            .route(
                "/repos/acme/toy/pulls/1",
                get(async |State(hub): State<Shared>| Json(hub.lock().unwrap().pull.clone())),
            )
            .route("/repos/acme/toy/issues/1/comments", get(list).post(create))
            .route("/repos/acme/toy/issues/comments/{id}", patch(edit))
            .fallback(async || error(StatusCode::NOT_FOUND))
            .layer(middleware::from_fn_with_state(hub.clone(), gate))
            .with_state(hub.clone());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async { axum::serve(listener, routes).await });
        Self { url, hub, _runtime: runtime }
    }

    pub fn comments_of(&self, login: &str) -> Vec<String> {
        self.hub
            .lock()
            .unwrap()
            .comments
            .iter()
            .filter(|(author, _)| author == login)
            .map(|(_, body)| body.clone())
            .collect()
    }
}

fn error(status: StatusCode) -> Response {
    (status, Json(json!({ "message": status.canonical_reason() }))).into_response()
}

async fn gate(State(hub): State<Shared>, request: Request, next: Next) -> Response {
    let writes = !request.method().is_safe();
    if request.headers().get("authorization").is_none_or(|given| *given != format!("Bearer {GITHUB_TOKEN}")) {
        return error(StatusCode::UNAUTHORIZED);
    } else if writes && hub.lock().unwrap().read_only {
        return error(StatusCode::FORBIDDEN);
    }
    let response = next.run(request).await;
    let mut hub = hub.lock().unwrap();
    if writes && hub.lost_answers > 0 {
        hub.lost_answers -= 1;
        return error(StatusCode::BAD_GATEWAY);
    }
    response
}

fn comment(hub: &Hub, id: usize) -> Value {
    let (login, body) = &hub.comments[id];
    json!({ "id": id, "html_url": format!("https://example.com/comments/{id}"), "user": { "login": login }, "body": body })
}

async fn list(State(hub): State<Shared>, Query(query): Query<HashMap<String, usize>>) -> Json<Vec<Value>> {
    let (hub, size) = (hub.lock().unwrap(), query.get("per_page").map_or(30, |&size| size.min(100)));
    let ids = (0..hub.comments.len()).skip(size * (query.get("page").unwrap_or(&1) - 1)).take(size);
    Json(ids.map(|id| comment(&hub, id)).collect())
}

async fn create(State(hub): State<Shared>, Json(content): Json<HashMap<String, String>>) -> Response {
    let mut hub = hub.lock().unwrap();
    hub.comments.push((BOT.into(), content["body"].clone()));
    (StatusCode::CREATED, Json(comment(&hub, hub.comments.len() - 1))).into_response()
}

async fn edit(
    State(hub): State<Shared>,
    Path(id): Path<usize>,
    Json(content): Json<HashMap<String, String>>,
) -> Response {
    let mut hub = hub.lock().unwrap();
    if hub.comments[id].0 != BOT {
        return error(StatusCode::FORBIDDEN);
    }
    hub.comments[id].1.clone_from(&content["body"]);
    Json(comment(&hub, id)).into_response()
}
