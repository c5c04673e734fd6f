//! What a run has confirmed while it goes on.

use crate::{
    columns::{json, parse},
    error::Result,
    ids::RunId,
    store::Store,
    time::Millis,
};
use farm_model::{OutboxEntry, outbox::Announcement};
use farm_report::Report;
use sqlx::{AnyConnection, query, query_scalar};

impl Store {
    /// Replaces the run's early report. Only with the first is the announcement made.
    pub async fn report_early(
        &self,
        id: RunId,
        report: &Report,
        announcement: &Announcement,
        now: Millis,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        // The write keeps the run from ending meanwhile.
        let lock = "UPDATE runs SET state = state WHERE id = $1 AND state = 'running' RETURNING created_ms";
        let Some(created) = query_scalar(lock).bind(id.0).fetch_optional(&mut *tx).await? else { return Ok(()) };
        let earlier = query("DELETE FROM early_reports WHERE run_id = $1").bind(id.0).execute(&mut *tx).await?;
        let insert = query("INSERT INTO early_reports (run_id, report, if_stopped) VALUES ($1, $2, $3)");
        insert.bind(id.0).bind(json(report)?).bind(json(&announcement.if_stopped)?).execute(&mut *tx).await?;
        if earlier.rows_affected() == 0 {
            self.insert_outbox(&mut tx, &announcement.now, id, Millis(created), now).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn early_report(&self, id: RunId) -> Result<Option<Report>> {
        let select = query_scalar("SELECT report FROM early_reports WHERE run_id = $1").bind(id.0);
        let report: Option<String> = select.fetch_optional(&self.pool).await?;
        report.as_deref().map(parse).transpose()
    }
}

/// Removes the early report of a run that ends, and gives what is to be said if no report follows.
pub(crate) async fn take(db: &mut AnyConnection, id: RunId) -> Result<Vec<OutboxEntry>> {
    let delete = query_scalar("DELETE FROM early_reports WHERE run_id = $1 RETURNING if_stopped").bind(id.0);
    let entries: Option<String> = delete.fetch_optional(db).await?;
    entries.as_deref().map_or(Ok(Vec::new()), parse)
}
