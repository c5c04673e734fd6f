//! Writes that the farm owes to GitHub.

use crate::{Millis, Result, RunId, Store, json, parse, statement::Statement};
use farm_core::model::{Action, OutboxEntry};
use sqlx::{AnyConnection, query, query_scalar};

#[derive(Clone, Debug)]
pub struct LetterRow {
    pub id: i64,
    pub run: Option<RunId>,
    pub letter: OutboxEntry,
    pub as_of: Millis,
    pub tries: u32,
    pub delivery: Delivery,
    /// The URL of what was written, or why nothing was.
    pub result: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    Pending,
    Posted,
    /// There was nothing worth a new comment.
    Silent,
    /// It would have been posted.
    Shadow,
    Dropped,
}

impl Delivery {
    const ALL: [Self; 5] = [Self::Pending, Self::Posted, Self::Silent, Self::Shadow, Self::Dropped];

    pub fn name(self) -> &'static str {
        ["pending", "posted", "silent", "shadow", "dropped"][self as usize]
    }
}

fn thread_of(letter: &OutboxEntry) -> String {
    match &letter.action {
        Action::Comment { place, .. } => format!("{}#{} {:?}", letter.repo.to_lowercase(), place.number, place.thread),
        _ => String::new(),
    }
}

impl Store {
    pub(crate) async fn insert_letters(
        &self,
        db: &mut AnyConnection,
        letters: &[OutboxEntry],
        run: RunId,
        as_of: Millis,
        now: Millis,
    ) -> Result<()> {
        for letter in letters {
            let insert = "INSERT INTO outbox (owner, run_id, thread, as_of_ms, state, due_ms, letter)
                          VALUES ($1, $2, $3, $4, 'pending', $5, $6)";
            let insert = query(insert).bind(&*self.owner).bind(run.0).bind(thread_of(letter)).bind(as_of.0);
            insert.bind(now.0).bind(json(letter)?).execute(&mut *db).await?;
        }
        Ok(())
    }

    async fn letters_where(&self, condition: impl FnOnce(Statement) -> Statement) -> Result<Vec<LetterRow>> {
        let select = Statement::new("SELECT id, run_id, letter, as_of_ms, tries, state, result FROM outbox WHERE ");
        let rows: Vec<(i64, i64, String, i64, i64, String, String)> = condition(select).fetch(&self.pool).await?;
        let rows = rows.into_iter().map(|(id, run, letter, as_of, tries, state, result)| {
            let delivery = Delivery::ALL.into_iter().find(|known| known.name() == state).unwrap_or(Delivery::Dropped);
            let (run, letter) = ((run > 0).then_some(RunId(run)), parse(&letter)?);
            Ok(LetterRow { id, run, letter, as_of: Millis(as_of), tries: tries as u32, delivery, result })
        });
        rows.collect()
    }

    /// The oldest letter that is due. It waits for an earlier one to the same comment, whose write may yet land.
    pub async fn next_letter(&self, now: Millis) -> Result<Option<LetterRow>> {
        let due = |select: Statement| {
            (select.sql("state = 'pending' AND owner = ").bind(&*self.owner).sql(" AND due_ms <= ").bind(now.0))
                .sql(" AND NOT EXISTS (SELECT 1 FROM outbox earlier WHERE earlier.state = 'pending' AND earlier.thread <> ''")
                .sql(" AND (earlier.thread, earlier.owner) = (outbox.thread, outbox.owner) AND earlier.id < outbox.id)")
                .sql(" ORDER BY id LIMIT 1")
        };
        Ok(self.letters_where(due).await?.pop())
    }

    /// What makes up a letter's comment: itself and those that were settled before it, the oldest first.
    pub async fn thread(&self, row: &LetterRow) -> Result<Vec<LetterRow>> {
        self.letters_where(|select| {
            let select = select.sql("thread = ").bind(thread_of(&row.letter)).sql(" AND state <> 'dropped' AND id <= ");
            select.bind(row.id).sql(" ORDER BY as_of_ms, id")
        })
        .await
    }

    /// The newest letters, from `newest` down.
    pub async fn letters(&self, newest: i64, limit: u32) -> Result<Vec<LetterRow>> {
        self.letters_where(|select| {
            select.sql("id <= ").bind(newest).sql(" ORDER BY id DESC LIMIT ").bind(i64::from(limit))
        })
        .await
    }

    pub async fn letters_of(&self, run: RunId) -> Result<Vec<LetterRow>> {
        self.letters_where(|select| select.sql("run_id = ").bind(run.0).sql(" ORDER BY id")).await
    }

    /// Counts a try before its write is sent, so that a crash is known for one. False if another got there first.
    pub async fn begin_letter(&self, row: &LetterRow, due_again: Millis) -> Result<bool> {
        let update =
            "UPDATE outbox SET tries = tries + 1, due_ms = $3 WHERE id = $1 AND tries = $2 AND state = 'pending'";
        let update = query(update).bind(row.id).bind(i64::from(row.tries)).bind(due_again.0);
        Ok(update.execute(&self.pool).await?.rows_affected() == 1)
    }

    /// Notes how a try went. A pending letter is due again at `due`.
    pub async fn tried_letter(&self, id: i64, delivery: Delivery, result: &str, due: Millis) -> Result<()> {
        let update = "UPDATE outbox SET state = $2, result = $3, due_ms = $4 WHERE id = $1 AND state = 'pending'";
        query(update).bind(id).bind(delivery.name()).bind(result).bind(due.0).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn posted_since(&self, since: Millis) -> Result<u32> {
        let select = query_scalar::<_, i64>("SELECT count(*) FROM outbox WHERE state = 'posted' AND due_ms >= $1");
        Ok(select.bind(since.0).fetch_one(&self.pool).await? as u32)
    }
}
