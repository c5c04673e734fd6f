//! Writes that the farm owes to GitHub.

use crate::{
    columns::{Json, json, stored_by_name},
    error::Result,
    ids::RunId,
    statement::Statement,
    store::Store,
    time::Millis,
};
use farm_model::{Action, OutboxEntry};
use sqlx::{AnyConnection, query, query_scalar};

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct OutboxRow {
    pub id: i64,
    #[sqlx(rename = "run_id", try_from = "RunColumn")]
    pub run: Option<RunId>,
    #[sqlx(try_from = "Json<OutboxEntry>")]
    pub entry: OutboxEntry,
    #[sqlx(rename = "as_of_ms", try_from = "i64")]
    pub as_of: Millis,
    #[sqlx(try_from = "i64")]
    pub tries: u32,
    #[sqlx(rename = "state", try_from = "String")]
    pub delivery: Delivery,
    /// The URL of what was written, or why nothing was.
    pub result: String,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Delivery {
    Pending,
    Posted,
    /// There was nothing worth a new comment.
    Silent,
    /// It would have been posted.
    Shadow,
    Dropped,
}

stored_by_name!(Delivery);

/// Zero if no run caused the entry.
#[derive(sqlx::Type)]
#[sqlx(transparent, no_pg_array)]
struct RunColumn(i64);

impl From<RunColumn> for Option<RunId> {
    fn from(RunColumn(id): RunColumn) -> Self {
        (id > 0).then_some(RunId(id))
    }
}

fn thread_of(entry: &OutboxEntry) -> String {
    match &entry.action {
        Action::Comment { place, .. } => {
            format!("{}#{} {:?}{}", entry.repo.to_lowercase(), place.number, place.thread, place.comment_name)
        }
        _ => String::new(),
    }
}

impl Store {
    pub(crate) async fn insert_outbox(
        &self,
        db: &mut AnyConnection,
        entries: &[OutboxEntry],
        run: RunId,
        as_of: Millis,
        now: Millis,
    ) -> Result<()> {
        for entry in entries {
            let insert = "INSERT INTO outbox (owner, run_id, thread, as_of_ms, state, due_ms, entry)
                          VALUES ($1, $2, $3, $4, 'pending', $5, $6)";
            let insert = query(insert).bind(&*self.owner).bind(run.0).bind(thread_of(entry)).bind(as_of.0);
            insert.bind(now.0).bind(json(entry)?).execute(&mut *db).await?;
        }
        Ok(())
    }

    async fn outbox_where(&self, condition: impl FnOnce(Statement) -> Statement) -> Result<Vec<OutboxRow>> {
        let select = Statement::new("SELECT id, run_id, entry, as_of_ms, tries, state, result FROM outbox WHERE ");
        condition(select).fetch(&self.pool).await
    }

    /// The oldest entry that is due. It waits for an earlier one to the same comment, whose write may yet land.
    pub async fn next_in_outbox(&self, now: Millis) -> Result<Option<OutboxRow>> {
        let due = |select: Statement| {
            (select.sql("state = 'pending' AND owner = ").bind(&*self.owner).sql(" AND due_ms <= ").bind(now.0))
                .sql(" AND NOT EXISTS (SELECT 1 FROM outbox earlier WHERE earlier.state = 'pending' AND earlier.thread <> ''")
                .sql(" AND (earlier.thread, earlier.owner) = (outbox.thread, outbox.owner) AND earlier.id < outbox.id)")
                .sql(" ORDER BY id LIMIT 1")
        };
        Ok(self.outbox_where(due).await?.pop())
    }

    /// What makes up an entry's comment: itself and those that were settled before it, the oldest first.
    pub async fn thread(&self, row: &OutboxRow) -> Result<Vec<OutboxRow>> {
        self.outbox_where(|select| {
            let select = select.sql("thread = ").bind(thread_of(&row.entry)).sql(" AND state <> 'dropped' AND id <= ");
            select.bind(row.id).sql(" ORDER BY as_of_ms, id")
        })
        .await
    }

    /// The newest entries, from `newest` down.
    pub async fn outbox(&self, newest: i64, limit: u32) -> Result<Vec<OutboxRow>> {
        self.outbox_where(|select| {
            select.sql("id <= ").bind(newest).sql(" ORDER BY id DESC LIMIT ").bind(i64::from(limit))
        })
        .await
    }

    pub async fn outbox_of(&self, run: RunId) -> Result<Vec<OutboxRow>> {
        self.outbox_where(|select| select.sql("run_id = ").bind(run.0).sql(" ORDER BY id")).await
    }

    /// Counts a try before its write is sent, so that a crash is known for one. False if another got there first.
    pub async fn begin_delivery(&self, row: &OutboxRow, due_again: Millis) -> Result<bool> {
        let update =
            "UPDATE outbox SET tries = tries + 1, due_ms = $3 WHERE id = $1 AND tries = $2 AND state = 'pending'";
        let update = query(update).bind(row.id).bind(i64::from(row.tries)).bind(due_again.0);
        Ok(update.execute(&self.pool).await?.rows_affected() == 1)
    }

    /// Notes how a try went. A pending entry is due again at `due`.
    pub async fn end_delivery(&self, id: i64, delivery: Delivery, result: &str, due: Millis) -> Result<()> {
        let update = "UPDATE outbox SET state = $2, result = $3, due_ms = $4 WHERE id = $1 AND state = 'pending'";
        query(update).bind(id).bind(delivery.name()).bind(result).bind(due.0).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn posted_since(&self, since: Millis) -> Result<u32> {
        let select = query_scalar::<_, i64>("SELECT count(*) FROM outbox WHERE state = 'posted' AND due_ms >= $1");
        Ok(select.bind(since.0).fetch_one(&self.pool).await? as u32)
    }
}
