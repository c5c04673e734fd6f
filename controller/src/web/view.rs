//! What a run's page shows, and how its findings lead to their logs.

use super::site::Site;
use crate::error::Result;
use farm_core::model::{ChangedFile, Report, Reported, Status};
use farm_store::{JobRow, RunRow, RunState};

/// How many logs a saved page holds.
const SAVED_LOGS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Medium {
    Dashboard,
    /// It has no other pages to link to.
    File,
}

pub(super) struct View<'a> {
    pub site: &'a Site,
    pub row: RunRow,
    pub jobs: Vec<JobRow>,
    pub report: Option<Report>,
    /// The changed lines, once there is a report.
    pub change: Vec<ChangedFile>,
    /// While it is running.
    pub expected_jobs: usize,
    pub medium: Medium,
}

impl<'a> View<'a> {
    pub async fn load(site: &'a Site, row: RunRow, medium: Medium) -> Result<Self> {
        let report = if row.state == RunState::Done { site.store.report(row.id).await? } else { None };
        let has_change = report.as_ref().is_some_and(|report| !report.coverage.is_empty());
        let change = if has_change { site.store.request(row.id).await?.review.change } else { Vec::new() };
        let jobs = site.store.jobs(row.id).await?;
        let expected_jobs = jobs.len().max(site.store.expected_jobs(row.id).await? as usize);
        Ok(Self { site, jobs, row, report, change, expected_jobs, medium })
    }

    /// The job whose log shows it: of the side that has the fault.
    fn job_of(&self, found: &Reported) -> Option<&JobRow> {
        let report = self.report.as_ref()?;
        let is_fixed = found.status == Status::Fixed;
        let side = match report.bisection.as_ref() {
            Some(bisected) => bisected.steps.first().map(|step| if is_fixed { &step.parent } else { &step.label })?,
            None => &if is_fixed { &report.base } else { &report.head }.as_ref()?.label,
        };
        let start = format!("{} {} {} at ", found.check?, found.case, found.arch?);
        self.jobs.iter().find(|job| job.label.strip_prefix(&start) == Some(side))
    }

    pub fn saved_jobs(&self) -> Vec<&JobRow> {
        let findings = self.report.iter().flat_map(|report| &report.findings).take(SAVED_LOGS);
        let mut jobs: Vec<_> = findings.filter_map(|found| self.job_of(found)).collect();
        jobs.sort_by_key(|job| job.id);
        jobs.dedup_by_key(|job| job.id);
        jobs
    }

    pub fn log_of(&self, found: &Reported) -> Option<String> {
        let job = self.job_of(found)?.id;
        match self.medium {
            Medium::File => self.saved_jobs().iter().any(|saved| saved.id == job).then(|| format!("#log-{job}")),
            Medium::Dashboard => Some(format!("/runs/{}/jobs/{job}", self.row.id)),
        }
    }
}
