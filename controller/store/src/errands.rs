//! What the bot has to do, and how far it has read. An errand ends together with all that it brings about.

use crate::{Millis, Result, RunId, Store, json, parse};
use farm_core::model::{OutboxEntry, Run, Task};
use sqlx::{AnyConnection, query, query_as, query_scalar};

#[derive(Debug)]
pub struct ErrandRow {
    pub id: i64,
    pub errand: Task,
    pub tries: u32,
    pub created: Millis,
    /// A W3C `traceparent`, or nothing.
    pub trace: String,
}

#[derive(Default)]
pub struct Effects {
    pub run: Option<Run>,
    pub letters: Vec<OutboxEntry>,
    pub errands: Vec<Task>,
    /// An empty value removes the mark.
    pub marks: Vec<(String, String)>,
}

impl Store {
    /// Adds those errands whose keys are new, and moves the marks past what they came from.
    pub async fn add_errands(
        &self,
        errands: &[Task],
        marks: &[(String, String)],
        trace: &str,
        now: Millis,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        insert(&mut tx, errands, trace, now).await?;
        set_marks(&mut tx, marks).await?;
        Ok(tx.commit().await?)
    }

    pub async fn next_errand(&self, now: Millis) -> Result<Option<ErrandRow>> {
        let select = "SELECT id, errand, tries, created_ms, trace FROM errands WHERE state = 'pending' AND due_ms <= $1
                      ORDER BY priority, id LIMIT 1";
        let row: Option<(i64, String, i64, i64, String)> =
            query_as(select).bind(now.0).fetch_optional(&self.pool).await?;
        let row = row.map(|(id, errand, tries, created, trace)| {
            Ok(ErrandRow { id, errand: parse(&errand)?, tries: tries as u32, created: Millis(created), trace })
        });
        row.transpose()
    }

    pub async fn postpone_errand(&self, id: i64, due: Millis) -> Result<()> {
        query("UPDATE errands SET tries = tries + 1, due_ms = $2 WHERE id = $1")
            .bind(id)
            .bind(due.0)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Returns the run that was started. Nothing happens if the errand was done already.
    pub async fn finish_errand(
        &self,
        row: &ErrandRow,
        effects: &Effects,
        driver: &str,
        now: Millis,
    ) -> Result<Option<RunId>> {
        let mut tx = self.begin().await?;
        let finish = query("UPDATE errands SET state = 'done', errand = '' WHERE id = $1 AND state = 'pending'");
        if finish.bind(row.id).execute(&mut *tx).await?.rows_affected() == 0 {
            return Ok(None);
        }
        self.insert_letters(&mut tx, &effects.letters, RunId(0), now, now).await?;
        insert(&mut tx, &effects.errands, &row.trace, now).await?;
        set_marks(&mut tx, &effects.marks).await?;
        let run = match &effects.run {
            Some(run) => Some(self.insert_run(&mut tx, driver, run, now).await?),
            None => None,
        };
        tx.commit().await?;
        Ok(run)
    }

    pub async fn mark(&self, name: &str) -> Result<Option<String>> {
        Ok(query_scalar("SELECT value FROM marks WHERE name = $1").bind(name).fetch_optional(&self.pool).await?)
    }
}

pub(crate) async fn insert(db: &mut AnyConnection, errands: &[Task], trace: &str, now: Millis) -> Result<()> {
    for errand in errands {
        let insert = "INSERT INTO errands (key, priority, state, created_ms, due_ms, trace, errand)
                      VALUES ($1, $2, 'pending', $3, $3, $4, $5) ON CONFLICT (key) DO NOTHING";
        let insert =
            query(insert).bind(format!("{} {}", errand.project, errand.key)).bind(errand.kind.priority() as i64);
        insert.bind(now.0).bind(trace).bind(json(errand)?).execute(&mut *db).await?;
    }
    Ok(())
}

async fn set_marks(db: &mut AnyConnection, marks: &[(String, String)]) -> Result<()> {
    for (name, value) in marks {
        let upsert = "INSERT INTO marks (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        let change = match value.as_str() {
            "" => query("DELETE FROM marks WHERE name = $1").bind(name),
            value => query(upsert).bind(name).bind(value),
        };
        change.execute(&mut *db).await?;
    }
    Ok(())
}
