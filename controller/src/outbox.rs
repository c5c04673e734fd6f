//! Delivers what the farm owes to GitHub, one write at a time and within GitHub's limits.

use crate::{Controller, Error, Result, backoff, signals::Signal};
use farm_core::{
    model::{Action, Place},
    render::bot as wording,
};
use farm_github::{Error as GitHubError, Kept};
use farm_store::{Delivery, LetterRow, Millis};
use std::{sync::Arc, time::Duration};

/// GitHub asks for a second between writes, and allows 500 in an hour.
const PAUSE: Duration = Duration::from_secs(1);
const HOURLY_WRITES: u32 = 450;
/// A person waits for `check --post`. The bot's own letters are tried for about a day.
const TRIES_BY_HAND: u32 = 7;
const TRIES: u32 = 300;
/// GitHub gives up on a request after this long, so by then a write has landed or never will.
const LANDING: Duration = Duration::from_secs(10);

impl Controller {
    pub(crate) async fn deliver_letters(self: Arc<Self>) {
        let mut mail = self.signals.subscribe(Signal::Mail);
        loop {
            match self.deliver_next().await {
                Ok(Some(Delivery::Shadow | Delivery::Silent)) => {}
                Ok(Some(_)) => tokio::time::sleep(PAUSE).await,
                Ok(None) => mail.wait().await,
                Err(error) => {
                    tracing::warn!(%error, "cannot read the outbox");
                    mail.wait().await;
                }
            }
        }
    }

    async fn deliver_next(&self) -> Result<Option<Delivery>> {
        let (store, now, timeout) = (&self.store, Millis::now(), self.settings.config.github.timeout());
        let Some(row) = store.next_letter(now).await? else { return Ok(None) };
        if store.posted_since(now.before(Duration::from_secs(3600))).await? >= HOURLY_WRITES
            || !store.begin_letter(&row, now.after(3 * timeout)).await?
        {
            return Ok(None);
        }
        let late = |_| Err(GitHubError::Unavailable("it took too long".into()).into());
        let tried = tokio::time::timeout(2 * timeout, self.deliver(&row)).await.unwrap_or_else(late);
        let mut wait = backoff(row.tries).max(LANDING.min(timeout));
        let may_retry = row.tries + 1 < if row.letter.watch.is_some() { TRIES } else { TRIES_BY_HAND };
        let (delivery, result) = match tried {
            Ok(settled) => settled,
            Err(error) => {
                tracing::warn!(%error, "cannot deliver the {}", row.letter.describe());
                self.metrics.github_failures.inc();
                match &error {
                    Error::GitHub(GitHubError::Limited(pause)) => {
                        wait = *pause;
                        (Delivery::Pending, error.to_string())
                    }
                    // An operator can still replace a token that has expired.
                    Error::GitHub(GitHubError::Refused { status, .. })
                        if *status != 401 || row.letter.watch.is_none() =>
                    {
                        (Delivery::Dropped, format!("{error}. May GITHUB_TOKEN write to pull requests?"))
                    }
                    _ => (if may_retry { Delivery::Pending } else { Delivery::Dropped }, error.to_string()),
                }
            }
        };
        let due = Millis::now().after(if delivery == Delivery::Pending { wait } else { Duration::ZERO });
        store.tried_letter(row.id, delivery, &result, due).await?;
        tracing::info!(state = delivery.name(), result, "{}", row.letter.describe());
        row.run.iter().for_each(|run| self.signals.send(Signal::Progress(run.0)));
        Ok(Some(delivery))
    }

    async fn deliver(&self, row: &LetterRow) -> Result<(Delivery, String)> {
        let (letter, github) = (&row.letter, self.github().await?);
        let watch = |project| self.settings.config.watch.get(project);
        let in_shadow = letter.watch.as_ref().is_some_and(|project| watch(project).is_none_or(|watch| !watch.post));
        Ok(match &letter.action {
            Action::Comment { quiet: true, .. } if in_shadow => {
                let would_exist = self.store.thread(row).await?.iter().any(|other| other.delivery == Delivery::Shadow);
                (if would_exist { Delivery::Shadow } else { Delivery::Silent }, String::new())
            }
            _ if in_shadow => (Delivery::Shadow, String::new()),
            Action::Comment { place, quiet, .. } => self.keep_comment(row, place, !quiet).await?,
            Action::CheckRun(check) => {
                let id = format!("{}-{}", row.id, row.as_of.0);
                (Delivery::Posted, github.add_check_run(&letter.repo, &id, check).await?)
            }
            Action::React { comment, content } => {
                (Delivery::Posted, github.react(&letter.repo, *comment, content).await?)
            }
        })
    }

    async fn keep_comment(&self, row: &LetterRow, place: &Place, may_start: bool) -> Result<(Delivery, String)> {
        let (github, repo) = (self.github().await?, &row.letter.repo);
        if let Some(head) = &place.head
            && github.pull_request(repo, place.number).await?.head.sha != *head
        {
            return Ok((Delivery::Dropped, "the pull request has been pushed to since this run began".into()));
        }
        let thread = self.store.thread(row).await?;
        // What one project said in shadow mode stays there when another posts.
        let sections = thread.iter().filter(|other| other.delivery != Delivery::Shadow).filter_map(|other| {
            let Action::Comment { place, body, .. } = &other.letter.action else { return None };
            Some((place.slot.clone(), body.clone()))
        });
        let body = wording::comment(place.thread, &sections.collect::<Vec<_>>());
        Ok(match github.keep_comment(repo, place.number, place.thread, &body, may_start).await? {
            // An earlier try may still land beside it, so look once more.
            Kept::Created(url) if row.tries > 0 => (Delivery::Pending, url),
            Kept::Created(url) | Kept::Current(url) => (Delivery::Posted, url),
            Kept::Tidied => (Delivery::Pending, "a second comment was removed".into()),
            Kept::Absent => (Delivery::Silent, String::new()),
        })
    }
}
