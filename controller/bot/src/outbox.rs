//! Delivers what the farm owes to GitHub, one write at a time and within GitHub's limits.

use crate::{
    backoff,
    config::Watch,
    connection::Connection,
    error::{Error, Result},
};
use farm_github::{CommentUpdate, Error as GitHubError};
use farm_model::{Action, Place};
use farm_report::bot as wording;
use farm_store::{Delivery, Millis, OutboxRow, Signal, Signals, Store};
use prometheus_client::metrics::counter::Counter;
use std::{collections::BTreeMap, sync::Arc, time::Duration};

/// GitHub asks for a second between writes, and allows 500 in an hour.
const PAUSE: Duration = Duration::from_secs(1);
const HOURLY_WRITES: u32 = 450;
/// A person waits for `check --post`. The bot's own entries are tried for about a day.
const TRIES_BY_HAND: u32 = 7;
const TRIES: u32 = 300;
/// GitHub gives up on a request after this long, so by then a write has landed or never will.
const LANDING: Duration = Duration::from_secs(10);

pub struct Outbox {
    pub store: Store,
    pub signals: Signals,
    pub github: Arc<Connection>,
    /// By project.
    pub watches: BTreeMap<String, Watch>,
    /// Counts the writes that fail.
    pub failures: Counter,
}

/// What came of one try.
struct Tried {
    delivery: Delivery,
    /// The URL of what was written, or why nothing was.
    result: String,
}

impl Tried {
    fn new(delivery: Delivery, result: impl Into<String>) -> Self {
        Self { delivery, result: result.into() }
    }
}

impl Outbox {
    pub async fn deliver_forever(self: Arc<Self>) {
        let mut news = self.signals.subscribe(Signal::BotWork);
        loop {
            match self.deliver_next().await {
                Ok(Some(Delivery::Shadow | Delivery::Silent)) => {}
                Ok(Some(_)) => tokio::time::sleep(PAUSE).await,
                Ok(None) => news.wait().await,
                Err(error) => {
                    tracing::warn!(%error, "cannot read the outbox");
                    news.wait().await;
                }
            }
        }
    }

    async fn deliver_next(&self) -> Result<Option<Delivery>> {
        let store = &self.store;
        let timeout = self.github.timeout;
        let now = Millis::now();
        let Some(row) = store.next_in_outbox(now).await? else { return Ok(None) };
        if store.posted_since(now.before(Duration::from_secs(3600))).await? >= HOURLY_WRITES
            || !store.begin_delivery(&row, now.after(3 * timeout)).await?
        {
            return Ok(None);
        }
        let late = |_| Err(GitHubError::Unavailable("it took too long".into()).into());
        let tried = tokio::time::timeout(2 * timeout, self.deliver(&row)).await.unwrap_or_else(late);
        let mut wait = backoff::after(row.tries).max(LANDING.min(timeout));
        let may_retry = row.tries + 1 < if row.entry.watch.is_some() { TRIES } else { TRIES_BY_HAND };
        let Tried { delivery, result } = match tried {
            Ok(settled) => settled,
            Err(error) => {
                tracing::warn!(%error, "cannot deliver the {}", row.entry.describe());
                self.failures.inc();
                match &error {
                    Error::GitHub(GitHubError::Limited(pause)) => {
                        wait = *pause;
                        Tried::new(Delivery::Pending, error.to_string())
                    }
                    // An operator can still replace a token that has expired.
                    Error::GitHub(GitHubError::Refused { status, .. })
                        if *status != 401 || row.entry.watch.is_none() =>
                    {
                        Tried::new(Delivery::Dropped, format!("{error}. May GITHUB_TOKEN write to pull requests?"))
                    }
                    _ => Tried::new(if may_retry { Delivery::Pending } else { Delivery::Dropped }, error.to_string()),
                }
            }
        };
        let due = Millis::now().after(if delivery == Delivery::Pending { wait } else { Duration::ZERO });
        store.end_delivery(row.id, delivery, &result, due).await?;
        tracing::info!(state = delivery.name(), result, "{}", row.entry.describe());
        row.run.iter().for_each(|run| self.signals.send(Signal::Progress(run.0)));
        Ok(Some(delivery))
    }

    async fn deliver(&self, row: &OutboxRow) -> Result<Tried> {
        let entry = &row.entry;
        let github = self.github.client().await?;
        let watch = |project| self.watches.get(project);
        let in_shadow = entry.watch.as_ref().is_some_and(|project| watch(project).is_none_or(|watch| !watch.post));
        Ok(match &entry.action {
            Action::Comment { quiet: true, .. } if in_shadow => {
                let would_exist = self.store.thread(row).await?.iter().any(|other| other.delivery == Delivery::Shadow);
                Tried::new(if would_exist { Delivery::Shadow } else { Delivery::Silent }, "")
            }
            _ if in_shadow => Tried::new(Delivery::Shadow, ""),
            Action::Comment { place, quiet, .. } => self.keep_comment(row, place, *quiet).await?,
            Action::CheckRun(check) => {
                let id = format!("{}-{}", row.id, row.as_of.0);
                Tried::new(Delivery::Posted, github.add_check_run(&entry.repo, &id, check).await?)
            }
            Action::React { comment, content } => {
                Tried::new(Delivery::Posted, github.react(&entry.repo, *comment, content).await?)
            }
        })
    }

    /// A `quiet` text edits the comment if there is one, and starts none.
    async fn keep_comment(&self, row: &OutboxRow, place: &Place, quiet: bool) -> Result<Tried> {
        let github = self.github.client().await?;
        let repo = &row.entry.repo;
        if let Some(head) = &place.head
            && github.pull_request(repo, place.number).await?.head.sha != *head
        {
            return Ok(Tried::new(Delivery::Dropped, "the pull request has been pushed to since this run began"));
        }
        let thread = self.store.thread(row).await?;
        // What one project said in shadow mode stays there when another posts.
        let sections = thread.iter().filter(|other| other.delivery != Delivery::Shadow).filter_map(|other| {
            let Action::Comment { place, body, .. } = &other.entry.action else { return None };
            Some((place.slot.clone(), body.clone()))
        });
        let body = wording::comment(place, &sections.collect::<Vec<_>>());
        Ok(match github.keep_comment(repo, place, &body, !quiet).await? {
            // An earlier try may still land beside it, so look once more.
            CommentUpdate::Created(url) if row.tries > 0 => Tried::new(Delivery::Pending, url),
            CommentUpdate::Created(url) | CommentUpdate::Current(url) => Tried::new(Delivery::Posted, url),
            CommentUpdate::Tidied => Tried::new(Delivery::Pending, "a second comment was removed"),
            CommentUpdate::Absent => Tried::new(Delivery::Silent, ""),
        })
    }
}
