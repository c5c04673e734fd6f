//! One run: its progress, and then its report.

use super::{
    Farm, Problem, Shown, grid,
    layout::{Page, table, time},
    log, report, runs,
};
use crate::{Controller, Result};
use axum::extract::{Path, State};
use farm_core::model::{Report, Reported, Status, text::counted};
use farm_store::{JobRow, JobState, RunId, RunRow, RunState};
use maud::{Markup, html};

/// How many jobs are listed, and how many logs a saved page holds.
const JOBS: usize = 2000;
const SAVED_LOGS: usize = 40;
const SAVED_LOG_BYTES: u64 = 100_000;

pub(super) struct View<'a> {
    pub farm: &'a Controller,
    pub row: RunRow,
    pub jobs: Vec<JobRow>,
    pub report: Option<Report>,
    /// It is for a file, which has no other pages to link to.
    is_saved: bool,
}

pub(super) async fn page(State(farm): Farm, Path(id): Path<i64>) -> Shown {
    let row =
        farm.store.run(RunId(id)).await?.ok_or(Problem::Missing("There is no such run. Old ones are removed."))?;
    Ok(View::load(&farm, row, false).await?.page(html! {}))
}

impl Controller {
    /// A run's page as one file, with the logs of its findings.
    pub(crate) async fn saved_page(&self, row: RunRow) -> Result<String> {
        let (view, mut logs) = (View::load(self, row, true).await?, Vec::new());
        for job in view.saved_jobs() {
            let text = log::read(self, job, None, SAVED_LOG_BYTES).await?.text;
            logs.push(html! { details { summary { (job.label) } pre id={ "log-" (job.id) } { (text) } } });
        }
        Ok(view.page(html! { @if !logs.is_empty() { h2 { "Logs" } @for log in logs { (log) } } }).standalone())
    }
}

impl<'a> View<'a> {
    async fn load(farm: &'a Controller, row: RunRow, is_saved: bool) -> Result<Self> {
        let report = if row.state == RunState::Done { farm.store.report(row.id).await? } else { None };
        Ok(Self { farm, jobs: farm.store.jobs(row.id).await?, row, report, is_saved })
    }

    /// The job whose log shows it: of the side that has the fault.
    fn job_of(&self, found: &Reported) -> Option<&JobRow> {
        let (report, is_fixed) = (self.report.as_ref()?, found.status == Status::Fixed);
        let side = match report.bisection.as_ref() {
            Some(bisected) => bisected.steps.first().map(|step| if is_fixed { &step.parent } else { &step.label })?,
            None => &if is_fixed { &report.base } else { &report.head }.as_ref()?.label,
        };
        let start = format!("{} {} {} at ", found.check?, found.case, found.arch?);
        self.jobs.iter().find(|job| job.label.strip_prefix(&start) == Some(side))
    }

    fn saved_jobs(&self) -> Vec<&JobRow> {
        let findings = self.report.iter().flat_map(|report| &report.findings).take(SAVED_LOGS);
        let mut jobs: Vec<_> = findings.filter_map(|found| self.job_of(found)).collect();
        jobs.sort_by_key(|job| job.id);
        jobs.dedup_by_key(|job| job.id);
        jobs
    }

    pub fn log_of(&self, found: &Reported) -> Option<String> {
        let job = self.job_of(found)?.id;
        match self.is_saved {
            true => self.saved_jobs().iter().any(|saved| saved.id == job).then(|| format!("#log-{job}")),
            false => Some(format!("/runs/{}/jobs/{job}", self.row.id)),
        }
    }

    fn page(&self, more: Markup) -> Page {
        let (row, is_running) = (&self.row, self.row.state == RunState::Running);
        let done = self.jobs.iter().filter(|job| job.state == JobState::Done).count();
        let body = html! {
            p.headline role="status" { (runs::result(row)) }
            p.quiet {
                "Run " (row.id) ", started " (time(row.created)) " UTC. "
                @if let Some(report) = &self.report { (report.coverage().unwrap_or_default()) " Cost: " (report.spending()) "." }
            }
            @if is_running {
                p { label { progress value=(done) max=(self.jobs.len().max(1)) {} " " (done) " of " (counted(self.jobs.len(), "job")) " so far" } }
            }
            @match &self.report {
                Some(found) => (report::sections(self, found)),
                None => (grid::of_jobs(&self.jobs)),
            }
            (more)
            @if !self.is_saved && !self.jobs.is_empty() { (self.job_list()) }
        };
        Page::new(&row.title, body).live(is_running)
    }

    fn job_list(&self) -> Markup {
        let rows = html! {
            @for job in self.jobs.iter().take(JOBS) {
                tr {
                    td.wide { a href={ "/runs/" (self.row.id) "/jobs/" (job.id) } { (job.label) } }
                    td { @if job.state == JobState::Done && job.attempts == 0 { "needed no agent" } @else { (job.state.name()) } }
                    td.number data-label="attempts" { (job.attempts) }
                }
            }
        };
        html! {
            h2 { "Jobs" }
            details #jobs {
                summary { (counted(self.jobs.len(), "job")) ", with logs" }
                (table(&["Job", "State", "Attempts "], rows))
                (report::left_out(self.jobs.len(), JOBS, "farmctl logs"))
            }
        }
    }
}
