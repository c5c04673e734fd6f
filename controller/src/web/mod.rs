//! The HTTP side: the dashboard, which only reads, and what probes, Prometheus and GitHub call.

mod benchmarks;
mod fleet;
mod grid;
mod known;
mod layout;
mod log;
mod outbox;
mod plots;
mod report;
mod run;
mod runs;

use crate::{Controller, watch::webhook};
use axum::{
    Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use layout::Page;
use std::{sync::Arc, time::Duration};
use tokio::net::TcpListener;

type Farm = State<Arc<Controller>>;
type Shown = Result<Page, Problem>;

enum Problem {
    Missing(&'static str),
    Store(crate::Error),
}

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

impl Controller {
    pub fn serve_http(self: &Arc<Self>, listener: TcpListener) {
        let file =
            |kind: &'static str, text: &'static str| get(move || async move { ([(header::CONTENT_TYPE, kind)], text) });
        let routes = Router::new()
            .route("/", get(runs::page))
            .route("/runs/{run}", get(run::page))
            .route("/runs/{run}/jobs/{job}", get(log::page))
            .route("/benchmarks", get(benchmarks::list))
            .route("/benchmarks/{series}", get(benchmarks::history))
            .route("/known", get(known::page))
            .route("/agents", get(fleet::page))
            .route("/outbox", get(outbox::page))
            .route_layer(middleware::from_fn_with_state(self.clone(), admit))
            .route("/style.css", file("text/css", layout::STYLE))
            .route("/live.js", file("text/javascript", include_str!("live.js")))
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .route("/webhook", post(webhook::receive).layer(DefaultBodyLimit::max(farm_github::webhook::MAX_BYTES)))
            .fallback(async || Problem::Missing("There is no such page."))
            .layer(middleware::map_response(guarded));
        let server = axum::serve(listener, routes.with_state(self.clone()));
        self.spawn(async move { drop(server.await) });
    }
}

async fn guarded(mut response: Response) -> Response {
    response.headers_mut().extend([
        (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY)),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-cache")),
    ]);
    response
}

/// A bearer token, or the password that a browser asked for.
fn presented(request: &Request) -> Option<String> {
    match request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')? {
        ("Bearer", token) => Some(token.into()),
        (_, basic) => Some(String::from_utf8(BASE64_STANDARD.decode(basic).ok()?).ok()?.split_once(':')?.1.into()),
    }
}

async fn admit(State(farm): Farm, request: Request, next: Next) -> Response {
    let (settings, given) = (&farm.settings, presented(&request).unwrap_or_default());
    let tokens: Vec<_> = settings.token.iter().chain(&settings.pages_token).collect();
    if settings.config.public_pages || tokens.is_empty() || tokens.iter().any(|token| token.is(&given)) {
        return next.run(request).await;
    }
    let advice = "Sign in with any name, and the farm's token as the password.\n";
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Basic realm=\"Kernelfarm\"")], advice).into_response()
}

async fn readiness(State(farm): Farm) -> (StatusCode, &'static str) {
    match tokio::time::timeout(Duration::from_secs(3), farm.store.ping()).await {
        Ok(Ok(())) => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n"),
    }
}

async fn metrics(State(farm): Farm) -> Result<impl IntoResponse, Problem> {
    let kind = "text/plain; version=0.0.4; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, kind)], farm.measurements().await?))
}

impl<E: Into<crate::Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        Self::Store(error.into())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (status, text) = match self {
            Problem::Missing(text) => (StatusCode::NOT_FOUND, text),
            Problem::Store(error) => {
                tracing::warn!(%error, "cannot show a page");
                (StatusCode::SERVICE_UNAVAILABLE, "The store does not answer. The controller's log says why.")
            }
        };
        (status, Page::new(status.canonical_reason().unwrap_or_default(), maud::html! { p { (text) } })).into_response()
    }
}
