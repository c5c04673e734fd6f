//! Where a reproducer fails: a table of revisions by architectures.

use super::escape::plain;
use crate::model::{Check, Covered, Report, Showing, State, SurveyCell, Verdict, text::one_line};

/// Joins the reports of single revisions, the oldest first.
pub(super) fn report(reports: &[Report]) -> Report {
    let cells = reports.iter().flat_map(|report| report.covered.iter().map(move |covered| cell(report, covered)));
    // The details are those of the newest revision with something to show.
    let newest = |verdict| reports.iter().rfind(|report| report.verdict == verdict);
    let shown = newest(Verdict::Regressed).or(newest(Verdict::Incomplete)).or(reports.last());
    Report { survey: cells.collect(), ..shown.cloned().unwrap_or_default() }
}

fn cell(report: &Report, covered: &Covered) -> SurveyCell {
    let arch = Some(covered.arch);
    let has_gap = report.not_run.iter().any(|gap| gap.arch == arch && gap.leaves_the_run_incomplete());
    let showing = match report.findings.iter().find(|found| found.arch == arch) {
        Some(found) => Showing::Fails(found.finding.title.clone()),
        None if covered.state == State::Incomplete || has_gap => Showing::Unfinished,
        None if covered.checks.is_empty() => Showing::Unfinished,
        None if covered.checks == [Check::Build] => Showing::Compiles,
        None => Showing::Passes,
    };
    let revision = report.head.as_ref().map(|head| head.label.clone()).unwrap_or_default();
    SurveyCell { revision, arch: covered.arch, showing }
}

impl std::fmt::Display for Showing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Showing::Fails(title) => write!(f, "fails: {}", one_line(title, 60)),
            Showing::Passes => f.write_str("passes"),
            Showing::Compiles => f.write_str("compiles, not run"),
            Showing::Unfinished => f.write_str("did not finish"),
        }
    }
}

impl Report {
    pub(super) fn survey_headline(&self) -> Option<String> {
        let count = |wanted: fn(&Showing) -> bool| self.survey.iter().filter(|seen| wanted(&seen.showing)).count();
        let counts = [
            ("fails", count(|showing| matches!(showing, Showing::Fails(_)))),
            ("passes", count(|showing| *showing == Showing::Passes)),
            ("only compiled", count(|showing| *showing == Showing::Compiles)),
            ("did not finish", count(|showing| *showing == Showing::Unfinished)),
        ];
        let parts = counts.iter().filter(|part| part.1 > 0).map(|(what, count)| format!("{what} in {count}"));
        let parts = parts.collect::<Vec<_>>().join(", ");
        (!self.survey.is_empty()).then(|| format!("the reproducer {parts} of {} combinations", self.survey.len()))
    }

    /// The heading, then a row for each revision.
    pub fn survey_rows(&self) -> Vec<Vec<String>> {
        let row = |first: &str, cells: Vec<String>| [vec![first.to_owned()], cells].concat();
        let revisions: Vec<_> = self.survey.chunk_by(|a, b| a.revision == b.revision).collect();
        let heading =
            revisions.first().map(|cells| row("Revision", cells.iter().map(|it| it.arch.to_string()).collect()));
        let rows = revisions
            .iter()
            .map(|cells| row(&cells[0].revision, cells.iter().map(|it| it.showing.to_string()).collect()));
        heading.into_iter().chain(rows).collect()
    }

    pub(super) fn survey_as_markdown(&self) -> Option<String> {
        let rows = self.survey_rows();
        let cell = |text: &String| match text.strip_prefix("fails:") {
            Some(title) => format!("**fails:** {}", plain(title)),
            None => plain(text),
        };
        let mut lines: Vec<_> =
            rows.iter().map(|row| format!("| {} |", row.iter().map(cell).collect::<Vec<_>>().join(" | "))).collect();
        let columns = rows.first()?.len();
        lines.insert(1, format!("|{}", "---|".repeat(columns)));
        Some(lines.join("\n"))
    }
}
