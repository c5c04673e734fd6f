//! Posts the comments that finished runs owe, one at a time.

use crate::{Controller, Result, next_change};
use farm_github::Error::{Refused, Unavailable};
use farm_store::{Delivery, Letter, Millis};
use std::{sync::Arc, time::Duration};

const TRIES: u32 = 7;

impl Controller {
    pub(crate) async fn deliver_comments(self: Arc<Self>) {
        let mut changes = self.changes.subscribe();
        loop {
            match self.deliver_next().await {
                // GitHub asks for a second between writes.
                Ok(true) => tokio::time::sleep(Duration::from_secs(1)).await,
                Ok(false) => next_change(&mut changes).await,
                Err(error) => {
                    tracing::warn!(%error, "cannot read the outbox");
                    next_change(&mut changes).await;
                }
            }
        }
    }

    async fn deliver_next(&self) -> Result<bool> {
        let Some(letter) = self.store.next_letter(&self.owner.name, Millis::now()).await? else { return Ok(false) };
        let delivery = match self.post(&letter).await {
            Ok(delivery) => delivery,
            Err(error @ Unavailable(_)) if letter.tries + 1 < TRIES => {
                tracing::warn!(run = %letter.run, %error, "the comment will be tried again");
                Delivery::Pending
            }
            Err(error @ Refused { .. }) => {
                Delivery::Dropped(format!("{error}. May GITHUB_TOKEN write to pull requests?"))
            }
            Err(error) => Delivery::Dropped(error.to_string()),
        };
        self.store
            .tried_letter(letter.run, &delivery, Millis::now().after(Duration::from_secs(1 << letter.tries)))
            .await?;
        self.changed();
        Ok(true)
    }

    async fn post(&self, letter: &Letter) -> std::result::Result<Delivery, farm_github::Error> {
        let (github, to) = (self.github().await?, &letter.to);
        if github.pull_request(&to.repo, to.number).await?.head.sha != to.head {
            return Ok(Delivery::Dropped("the pull request has been pushed to since this run began".into()));
        }
        github.keep_comment(&to.repo, to.number, &letter.body).await.map(Delivery::Posted)
    }
}
