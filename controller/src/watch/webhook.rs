//! Takes GitHub's webhooks, which bring the same errands as a poll, only sooner.

use super::pulls::COPIES;
use crate::{Controller, Result, signals::Signal};
use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use farm_core::model::{Digest, TaskKind};
use farm_github::webhook::{self, Event, Webhook};
use farm_store::Millis;
use std::sync::Arc;

#[tracing::instrument(name = "webhook", skip_all)]
pub(crate) async fn receive(
    State(controller): State<Arc<Controller>>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, String) {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let Some(secret) = &controller.settings.github.webhook_secret else {
        return (StatusCode::NOT_FOUND, "Webhooks are off: set GITHUB_WEBHOOK_SECRET.\n".into());
    };
    if !webhook::is_signed(secret, &body, header("x-hub-signature-256")) {
        return (StatusCode::UNAUTHORIZED, "The signature is wrong.\n".into());
    }
    match webhook::read(header("x-github-event"), &body) {
        Err(error) => (StatusCode::BAD_REQUEST, format!("Is the webhook's content type application/json? {error}\n")),
        Ok(None) => (StatusCode::OK, "Ignored.\n".into()),
        // The id of a delivery is not signed, so its content names it.
        Ok(Some(webhook)) => match controller.take_webhook(&webhook, Digest::of(&body)).await {
            Ok(()) => (StatusCode::ACCEPTED, "Taken.\n".into()),
            Err(error) => {
                tracing::warn!(%error, "cannot take a webhook");
                (StatusCode::SERVICE_UNAVAILABLE, "Not taken; the next poll makes up for it.\n".into())
            }
        },
    }
}

impl Controller {
    async fn take_webhook(&self, webhook: &Webhook, digest: Digest) -> Result<()> {
        let mut errands = Vec::new();
        let watches = self.settings.config.watch.iter();
        for (project, watch) in watches.filter(|(_, watch)| watch.repo.eq_ignore_ascii_case(&webhook.repo)) {
            let watcher = self.watcher(project).await?;
            let errand = |task| watcher.errand(format!("webhook {digest}"), task);
            errands.extend(match &webhook.event {
                Event::PullRequest { number } => Some(errand(TaskKind::Pull { number: *number })),
                Event::NewComment { comment, issue } => {
                    watcher.order(comment, Some(issue.body.clone().unwrap_or_default()))
                }
                Event::Push { branch } => match branch.strip_prefix(COPIES).and_then(|number| number.parse().ok()) {
                    Some(number) => Some(errand(TaskKind::Pull { number })),
                    None => watch.merged.then(|| errand(TaskKind::Branch)),
                },
            });
        }
        self.store.add_errands(&errands, &[], &farm_proto::trace::current(), Millis::now()).await?;
        self.signals.send(Signal::Mail);
        Ok(())
    }
}
