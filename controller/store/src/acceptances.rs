//! The findings that people have accepted.

use crate::{
    columns::{json, parse},
    error::Result,
    ids::RunId,
    store::Store,
    time::Millis,
};
use farm_model::Acceptance;
use sqlx::{query, query_scalar};

/// How many of a project's acceptances are looked at.
const NEWEST: i64 = 2000;

impl Store {
    pub async fn accept(&self, project: &str, acceptance: &Acceptance, now: Millis) -> Result<()> {
        let insert = query("INSERT INTO acceptances (project, created_ms, document) VALUES ($1, $2, $3)");
        insert.bind(project).bind(now.0).bind(json(acceptance)?).execute(&self.pool).await?;
        Ok(())
    }

    /// The newest first.
    pub async fn acceptances(&self, project: &str) -> Result<Vec<Acceptance>> {
        let select = query_scalar("SELECT document FROM acceptances WHERE project = $1 ORDER BY id DESC LIMIT $2");
        let documents: Vec<String> = select.bind(project).bind(NEWEST).fetch_all(&self.pool).await?;
        documents.iter().map(|document| parse(document)).collect()
    }

    /// The newest runs whose reports hold a finding's id, which must be hexadecimal.
    pub async fn runs_naming(&self, finding: &str) -> Result<Vec<RunId>> {
        let select = query_scalar("SELECT id FROM runs WHERE report LIKE $1 ORDER BY id DESC LIMIT 50");
        let ids: Vec<i64> = select.bind(format!(r#"%"id":"{finding}"%"#)).fetch_all(&self.pool).await?;
        Ok(ids.into_iter().map(RunId).collect())
    }
}
