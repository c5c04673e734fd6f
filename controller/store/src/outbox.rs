//! Comments that finished runs owe to GitHub.

use crate::{Millis, Result, RunId, Store, parse};
use farm_core::request::PullRequestRef;
use sqlx::{query, query_as};

pub struct Letter {
    pub run: RunId,
    pub to: PullRequestRef,
    pub body: String,
    pub tries: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Delivery {
    Pending,
    /// With the comment's URL.
    Posted(String),
    /// With the reason.
    Dropped(String),
}

impl Store {
    pub async fn next_letter(&self, owner: &str, now: Millis) -> Result<Option<Letter>> {
        let select = "SELECT run_id, pull_request, body, tries FROM outbox JOIN runs ON runs.id = run_id
                      WHERE outbox.state = 'pending' AND due_ms <= $2 AND owner = $1 ORDER BY run_id LIMIT 1";
        let row: Option<(i64, String, String, i64)> =
            query_as(select).bind(owner).bind(now.0).fetch_optional(&self.pool).await?;
        row.map(|(run, to, body, tries)| Ok(Letter { run: RunId(run), to: parse(&to)?, body, tries: tries as u32 }))
            .transpose()
    }

    /// Notes how a try went. A pending letter is due again at `due`.
    pub async fn tried_letter(&self, run: RunId, delivery: &Delivery, due: Millis) -> Result<()> {
        let (state, result) = match delivery {
            Delivery::Pending => ("pending", ""),
            Delivery::Posted(url) => ("posted", url.as_str()),
            Delivery::Dropped(reason) => ("dropped", reason.as_str()),
        };
        let update = "UPDATE outbox SET state = $2, result = $3, due_ms = $4, tries = tries + 1 WHERE run_id = $1";
        query(update).bind(run.0).bind(state).bind(result).bind(due.0).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn delivery(&self, run: RunId) -> Result<Option<Delivery>> {
        let row: Option<(String, String)> = query_as("SELECT state, result FROM outbox WHERE run_id = $1")
            .bind(run.0)
            .fetch_optional(&self.pool)
            .await?;
        Ok(row.map(|(state, result)| match state.as_str() {
            "pending" => Delivery::Pending,
            "posted" => Delivery::Posted(result),
            _ => Delivery::Dropped(result),
        }))
    }
}
