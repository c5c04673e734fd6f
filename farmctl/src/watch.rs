//! Shows a run's progress, and prints its report.

use crate::{
    args::{Format, Save},
    farm::Farm,
    output,
    program::Incomplete,
    save,
};
use farm_model::{Request, text::one_line};
use farm_proto::{
    Client, from_json, to_json,
    v1::{CancelRunRequest, SubmitRunRequest, WatchRunRequest, WatchRunResponse},
};
use farm_report::Report;
use indicatif::{ProgressBar, ProgressStyle};
use std::{
    collections::HashSet,
    process::ExitCode,
    time::{Duration, Instant},
};
use tokio_util::sync::CancellationToken;
use tonic::Status;

/// How long a controller may be away before the command gives up on it.
const MAX_OUTAGE: Duration = Duration::from_secs(300);

pub struct Ended {
    pub report: Report,
    /// Where the report was posted, or why it was not. Both may be empty.
    comment_url: String,
    comment_error: String,
}

pub async fn submit(farm: &Farm, request: &Request, interrupted: &CancellationToken) -> anyhow::Result<i64> {
    let mut runs = farm.client.runs();
    let submitted =
        interrupted.run_until_cancelled(runs.submit_run(SubmitRunRequest { request_json: to_json(request) }));
    let answer = submitted.await.ok_or_else(|| Incomplete("cancelled".into()))?;
    Ok(answer.map_err(|status| farm.explain(status))?.into_inner().run)
}

pub async fn wait_or_cancel(farm: &Farm, run: i64, interrupted: &CancellationToken) -> anyhow::Result<Ended> {
    if let Some(ended) = interrupted.run_until_cancelled(wait(farm, run)).await {
        return ended;
    }
    let mut runs = farm.client.runs();
    let cancel = tokio::time::timeout(Duration::from_secs(5), runs.cancel_run(CancelRunRequest { run }));
    Err(Incomplete(match cancel.await {
        Ok(Ok(_)) => format!("run {run} is cancelled; the same command goes on from its finished jobs"),
        _ => format!("the controller did not answer: stop the run with `farmctl cancel {run}`"),
    })
    .into())
}

/// Waits for a run to end, through restarts of its controller.
pub async fn wait(farm: &Farm, run: i64) -> anyhow::Result<Ended> {
    let mut progress = Progress::new();
    let last = loop {
        match watch(&farm.client, run, &mut progress).await {
            Ok(last) => break last,
            Err(status)
                if Client::is_disconnect(&status) && progress.heard.is_some_and(|at| at.elapsed() < MAX_OUTAGE) =>
            {
                progress.bar.set_message("waiting for the controller to come back");
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            Err(status) => return Err(farm.explain(status)),
        }
    };
    drop(progress);
    if last.report_json.is_empty() {
        return Err(Incomplete(format!("run {run} has no report: {}", last.run.unwrap_or_default().summary)).into());
    }
    let report = from_json(&last.report_json).map_err(|status| farm.explain(status))?;
    Ok(Ended { report, comment_url: last.comment_url, comment_error: last.comment_error })
}

pub async fn print(farm: &Farm, run: i64, ended: Ended, format: Format, save: &Save) -> anyhow::Result<ExitCode> {
    let Ended { mut report, comment_url, comment_error } = ended;
    save::write_shrunk(save, &mut report)?;
    output::report(&report, format)?;
    save::write(save, farm, run, &report).await?;
    if !comment_error.is_empty() {
        return Err(Incomplete(format!("the report was not posted: {comment_error}")).into());
    } else if !comment_url.is_empty() {
        eprintln!("Posted: {comment_url}");
    }
    Ok(report.exit_status().into())
}

async fn watch(client: &Client, run: i64, progress: &mut Progress) -> Result<WatchRunResponse, Status> {
    let mut views = client.runs().watch_run(WatchRunRequest { run }).await?.into_inner();
    loop {
        let view = views.message().await;
        progress.heard = Some(Instant::now());
        match view?.ok_or_else(|| Status::unavailable("the controller hung up"))? {
            view if view.settled => return Ok(view),
            view => progress.show(&view),
        }
    }
}

/// A bar on a terminal, and otherwise a line for each job as it starts.
struct Progress {
    bar: ProgressBar,
    announced: HashSet<String>,
    heard: Option<Instant>,
}

impl Progress {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} [{bar:24}] {pos}/{prefix}{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(0).with_style(style.expect("it is well formed").progress_chars("=> "));
        Self { bar, announced: HashSet::new(), heard: None }
    }

    fn show(&mut self, view: &WatchRunResponse) {
        let title = view.run.as_ref().map(|run| format!("Run {}: {}", run.id, one_line(&run.title, 200)));
        let progress = view.run.as_ref().map(|run| one_line(&run.summary, 200)).filter(|text| !text.is_empty());
        let waiting = Some(one_line(&view.waits_for, 200)).filter(|text| !text.is_empty());
        for title in
            title.into_iter().chain(progress).chain(waiting).filter(|title| self.announced.insert(title.clone()))
        {
            self.bar.suspend(|| eprintln!("{title}"));
            self.bar.enable_steady_tick(Duration::from_millis(120));
        }
        self.show_faults(&view.early_report_json);
        // The estimate can lag behind the jobs that exist.
        let total = view.jobs.max(view.jobs_expected);
        let about = if total > view.jobs { "~" } else { "" };
        for label in view.running.iter().filter(|label| self.bar.is_hidden() && self.announced.insert((*label).clone()))
        {
            eprintln!("[{}/{about}{total}] {}", view.jobs_done, one_line(label, 200));
        }
        self.bar.set_prefix(about);
        self.bar.set_length(total.into());
        self.bar.set_position(view.jobs_done.into());
        self.bar.set_message(one_line(&view.running.join("; "), 400));
    }

    fn show_faults(&mut self, early_report: &str) {
        let Ok(report) = from_json::<Report>(early_report) else { return };
        for fault in report.faults(farm_model::Status::New) {
            if self.announced.insert(fault.about().id.clone()) {
                let seconds = self.bar.elapsed().as_secs();
                let text = report.fault_as_text(&fault).replace('\n', "\n  ");
                self.bar.suspend(|| eprintln!("Found after {seconds} s: {text}"));
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
