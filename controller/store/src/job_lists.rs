//! A run's jobs as people look through them, and the logs of those that did not end.

use crate::{
    error::Result,
    ids::{AttemptId, RunId},
    jobs::JobRow,
    statement::{BATCH, Statement},
    store::Store,
    time::Millis,
};
use farm_model::Digest;
use sqlx::{query, query_scalar};
use std::collections::HashMap;

const SELECT: &str = "SELECT id, key, label, case_name, arch, state, attempts FROM jobs WHERE run_id = ";

/// An empty text leaves nothing out.
#[derive(Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct JobFilter {
    pub case: String,
    /// Each must be in a job's label.
    pub words: String,
    /// The job before the first.
    pub after: i64,
}

impl Store {
    pub async fn job(&self, run: RunId, id: i64) -> Result<Option<JobRow>> {
        Ok(Statement::new(SELECT).bind(run.0).sql(" AND id = ").bind(id).fetch(&self.pool).await?.pop())
    }

    /// The oldest first.
    pub async fn find_jobs(&self, run: RunId, filter: &JobFilter, limit: usize) -> Result<Vec<JobRow>> {
        let mut select = Statement::new(SELECT).bind(run.0).sql(" AND id > ").bind(filter.after);
        if !filter.case.is_empty() {
            select = select.sql(" AND case_name = ").searched(&filter.case);
        }
        let select = select.containing("lower(label)", filter.words.split_whitespace());
        select.sql(" ORDER BY id LIMIT ").bind(limit as i64).fetch(&self.pool).await
    }

    pub async fn jobs_of_cases(&self, run: RunId, cases: &[&str]) -> Result<Vec<JobRow>> {
        let mut jobs: Vec<JobRow> = Vec::new();
        for batch in cases.chunks(BATCH) {
            let select = Statement::new(SELECT).bind(run.0).sql(" AND case_name IN ").list(batch.iter().copied());
            jobs.extend(select.fetch::<JobRow>(&self.pool).await?);
        }
        jobs.sort_by_key(|job| job.id);
        Ok(jobs)
    }

    /// Keeps what an attempt had logged, if it is that agent's and has no log yet.
    pub async fn keep_unfinished_log(&self, agent: &str, attempt: AttemptId, log: Vec<u8>, now: Millis) -> Result<()> {
        let select = query_scalar::<_, i64>("SELECT id FROM attempts WHERE id = $1 AND agent = $2 AND log = ''");
        if select.bind(attempt.0).bind(agent).fetch_optional(&self.pool).await?.is_some() {
            let blob = self.put_blob(log, now).await?;
            query("UPDATE attempts SET log = $2 WHERE id = $1")
                .bind(attempt.0)
                .bind(blob.as_str())
                .execute(&self.pool)
                .await?;
        }
        Ok(())
    }

    /// By job, that of its last attempt that left one.
    pub async fn unfinished_logs(&self, jobs: &[i64]) -> Result<HashMap<i64, Digest>> {
        let mut logs = HashMap::new();
        for batch in jobs.chunks(BATCH) {
            let select = Statement::new("SELECT job_id, log FROM attempts WHERE log <> '' AND job_id IN ");
            let rows: Vec<(i64, String)> =
                select.list(batch.iter().copied()).sql(" ORDER BY id").fetch(&self.pool).await?;
            logs.extend(rows.into_iter().filter_map(|(job, log)| Some((job, log.try_into().ok()?))));
        }
        Ok(logs)
    }
}
