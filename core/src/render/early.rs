//! What a check says before its end: the faults that it has confirmed, and nothing of what it has looked at.

use super::results;
use crate::{
    model::{Action, Cell, Cost, FollowUp, OutboxEntry, Place, Report, Run, Status},
    plan::planner::Results,
};

/// The writes to GitHub that an early report leads to.
#[derive(Default)]
pub struct Announcement {
    pub now: Vec<OutboxEntry>,
    /// For a run that then ends without a report.
    pub if_stopped: Vec<OutboxEntry>,
}

/// `None` unless the cells have a fault that counts.
pub fn report(run: &Run, failed: Vec<Cell>) -> Option<Report> {
    let all = results::report(
        run,
        Results::Check { cells: failed, read_outside: run.review.outside.iter().cloned().collect() },
        Cost::default(),
    );
    let Report { project, base, head, verdict, findings, timings, changes, .. } = all;
    let report = Report { project, base, head, verdict, findings, timings, changes, ..Report::default() };
    (!report.faults(Status::New).is_empty()).then_some(report)
}

/// `link` is the run's page.
pub fn announcement(run: &Run, report: &Report, link: Option<&str>) -> Announcement {
    let FollowUp::Post(posting) = &run.purpose.follow_up else { return Announcement::default() };
    let link = link.map(|link| format!("\n[Logs and plots]({link})\n")).unwrap_or_default();
    let comment = |place: Place, state: &str, quiet| {
        let body = format!("{}\n\n{state}\n{link}", report.faults_as_markdown());
        let action = Action::Comment { place, body, quiet };
        vec![OutboxEntry { watch: posting.watch.clone(), repo: posting.repo.clone(), action }]
    };
    // A push may be what stopped it.
    let whatever_the_head = Place { head: None, ..posting.place.clone() };
    Announcement {
        now: comment(posting.place.clone(), "*The run goes on. This comment will be edited when it ends.*", false),
        if_stopped: comment(whatever_the_head, "*The run was stopped before its end, so there may be more.*", true),
    }
}
