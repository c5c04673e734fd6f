//! Takes GitHub's webhooks, which bring the same tasks as a poll, only sooner.

use crate::{bot::Bot, commands, error::Result, merge_queue, trust::COPIES, watcher::Watcher};
use axum::{
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode},
    routing::{MethodRouter, post},
};
use farm_github::webhook::{self, Event, Webhook};
use farm_model::{Digest, TaskKind};
use farm_store::{Millis, Signal};
use std::sync::Arc;

pub fn webhook_route<S>(bot: Arc<Bot>) -> MethodRouter<S> {
    post(receive).layer(DefaultBodyLimit::max(webhook::MAX_BYTES)).with_state(bot)
}

#[tracing::instrument(name = "webhook", skip_all)]
async fn receive(State(bot): State<Arc<Bot>>, headers: HeaderMap, body: Bytes) -> (StatusCode, String) {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let Some(secret) = &bot.github.settings.webhook_secret else {
        return (StatusCode::NOT_FOUND, "Webhooks are off: set GITHUB_WEBHOOK_SECRET.\n".into());
    };
    if !webhook::is_signed(secret, &body, header("x-hub-signature-256")) {
        return (StatusCode::UNAUTHORIZED, "The signature is wrong.\n".into());
    }
    match webhook::read(header("x-github-event"), &body) {
        Err(error) => (StatusCode::BAD_REQUEST, format!("Is the webhook's content type application/json? {error}\n")),
        Ok(None) => (StatusCode::OK, "Ignored.\n".into()),
        // The id of a delivery is not signed, so its content names it.
        Ok(Some(webhook)) => match add_tasks(&bot, &webhook, Digest::of(&body)).await {
            Ok(()) => (StatusCode::ACCEPTED, "Taken.\n".into()),
            Err(error) => {
                tracing::warn!(%error, "cannot take a webhook");
                (StatusCode::SERVICE_UNAVAILABLE, "Not taken; the next poll makes up for it.\n".into())
            }
        },
    }
}

async fn add_tasks(bot: &Bot, webhook: &Webhook, digest: Digest) -> Result<()> {
    let mut tasks = Vec::new();
    for (project, watch) in &bot.settings.watches {
        if !watch.repo.eq_ignore_ascii_case(&webhook.repo) {
            continue;
        }
        let watcher = Watcher::new(bot, project).await?;
        let task = |kind| watcher.task(format!("webhook {digest}"), kind);
        tasks.extend(match &webhook.event {
            Event::PullRequest { number } => Some(task(TaskKind::Pull { number: *number })),
            Event::NewComment { comment, issue } => {
                commands::task_of(&watcher, comment, Some(issue.body.clone().unwrap_or_default()))
            }
            Event::MergeGroup { head_ref, head_sha } => merge_queue::task_for(&watcher, head_ref, head_sha),
            Event::Push { branch } => match branch.strip_prefix(COPIES).and_then(|number| number.parse().ok()) {
                Some(number) => Some(task(TaskKind::Pull { number })),
                None => watch.merged.then(|| task(TaskKind::Branch)),
            },
        });
    }
    bot.store.add_tasks(&tasks, &[], &farm_proto::trace::current(), Millis::now()).await?;
    bot.signals.send(Signal::BotWork);
    Ok(())
}
