//! What the bot has to do, and how far it has read. A task ends together with all that it brings about.

use crate::{
    columns::{Json, json},
    error::Result,
    ids::RunId,
    store::Store,
    time::Millis,
};
use farm_model::{OutboxEntry, Run, Task};
use sqlx::{AnyConnection, query, query_as, query_scalar};

#[derive(Debug, sqlx::FromRow)]
pub struct TaskRow {
    pub id: i64,
    #[sqlx(try_from = "Json<Task>")]
    pub task: Task,
    #[sqlx(try_from = "i64")]
    pub tries: u32,
    #[sqlx(rename = "created_ms", try_from = "i64")]
    pub created: Millis,
    /// A W3C `traceparent`, or nothing.
    pub trace: String,
}

/// Something that the bot keeps in mind, such as how far it has read.
pub struct Mark {
    pub name: String,
    /// An empty one removes the mark.
    pub value: String,
}

#[derive(Default)]
pub struct Effects {
    pub run: Option<Run>,
    pub outbox: Vec<OutboxEntry>,
    pub tasks: Vec<Task>,
    pub marks: Vec<Mark>,
}

impl Store {
    /// Adds those tasks whose keys are new, and moves the marks past what they came from.
    pub async fn add_tasks(&self, tasks: &[Task], marks: &[Mark], trace: &str, now: Millis) -> Result<()> {
        let mut tx = self.begin().await?;
        insert(&mut tx, tasks, trace, now).await?;
        set_marks(&mut tx, marks).await?;
        Ok(tx.commit().await?)
    }

    /// The most urgent first.
    pub async fn due_tasks(&self, now: Millis, limit: u32) -> Result<Vec<TaskRow>> {
        let select = "SELECT id, task, tries, created_ms, trace FROM tasks WHERE state = 'pending' AND due_ms <= $1
                      ORDER BY priority, id LIMIT $2";
        Ok(query_as(select).bind(now.0).bind(i64::from(limit)).fetch_all(&self.pool).await?)
    }

    pub async fn postpone_task(&self, id: i64, due: Millis) -> Result<()> {
        query("UPDATE tasks SET tries = tries + 1, due_ms = $2 WHERE id = $1")
            .bind(id)
            .bind(due.0)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Returns the run that was started. Nothing happens if the task was done already.
    pub async fn finish_task(
        &self,
        row: &TaskRow,
        effects: &Effects,
        driver: &str,
        now: Millis,
    ) -> Result<Option<RunId>> {
        let mut tx = self.begin().await?;
        let finish = query("UPDATE tasks SET state = 'done', task = '' WHERE id = $1 AND state = 'pending'");
        if finish.bind(row.id).execute(&mut *tx).await?.rows_affected() == 0 {
            return Ok(None);
        }
        self.insert_outbox(&mut tx, &effects.outbox, RunId(0), now, now).await?;
        insert(&mut tx, &effects.tasks, &row.trace, now).await?;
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

pub(crate) async fn insert(db: &mut AnyConnection, tasks: &[Task], trace: &str, now: Millis) -> Result<()> {
    for task in tasks {
        let insert = "INSERT INTO tasks (key, priority, state, created_ms, due_ms, trace, task)
                      VALUES ($1, $2, 'pending', $3, $3, $4, $5) ON CONFLICT (key) DO NOTHING";
        let insert = query(insert).bind(format!("{} {}", task.project, task.key)).bind(task.kind.priority() as i64);
        insert.bind(now.0).bind(trace).bind(json(task)?).execute(&mut *db).await?;
    }
    Ok(())
}

async fn set_marks(db: &mut AnyConnection, marks: &[Mark]) -> Result<()> {
    for Mark { name, value } in marks {
        let upsert = "INSERT INTO marks (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        let change = match value.as_str() {
            "" => query("DELETE FROM marks WHERE name = $1").bind(name),
            value => query(upsert).bind(name).bind(value),
        };
        change.execute(&mut *db).await?;
    }
    Ok(())
}
