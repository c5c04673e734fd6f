//! Read-only pages, as plain text: the recent runs, and each run's report.

use crate::Controller;
use axum::{
    Router,
    extract::{Path, State},
    http::{StatusCode, header::X_CONTENT_TYPE_OPTIONS},
    response::IntoResponse,
    routing::get,
};
use farm_store::RunId;
use std::sync::Arc;
use tokio::net::TcpListener;

impl Controller {
    pub fn serve_http(self: &Arc<Self>, listener: TcpListener) {
        let pages = Router::new()
            .route("/", get(runs))
            .route("/runs/{id}", get(run))
            .route(
                "/metrics",
                get(async |State(controller): State<Arc<Controller>>| {
                    controller.measurements().await.unwrap_or_default()
                }),
            )
            .route(
                "/webhook",
                axum::routing::post(crate::watch::webhook::receive)
                    .layer(axum::extract::DefaultBodyLimit::max(farm_github::webhook::MAX_BYTES)),
            )
            .with_state(self.clone());
        self.spawn(async move { drop(axum::serve(listener, pages).await) });
    }
}

async fn runs(State(controller): State<Arc<Controller>>) -> impl IntoResponse {
    page(controller.store.runs(RunId(i64::MAX), 100).await.map(|runs| {
        let lines = runs.iter().map(|run| format!("/runs/{}  {}  {}\n", run.id, run.title, run.summary));
        Some(format!("Kernelfarm: recent runs\n\n{}", lines.collect::<String>()))
    }))
}

async fn run(State(controller): State<Arc<Controller>>, Path(id): Path<i64>) -> impl IntoResponse {
    page(controller.store.report(RunId(id)).await.map(|report| report.map(|report| report.to_text())))
}

fn page(text: farm_store::Result<Option<String>>) -> impl IntoResponse {
    let (status, text) = match text {
        Ok(Some(text)) => (StatusCode::OK, text),
        Ok(None) => (StatusCode::NOT_FOUND, "There is no report of that number.\n".into()),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
    };
    (status, [(X_CONTENT_TYPE_OPTIONS, "nosniff")], text)
}
