//! Where a reproducer fails: a table of revisions by architectures.

use crate::{escape::plain, report::Report};
use farm_model::{Showing, text::one_line};

pub fn describe(showing: &Showing) -> String {
    match showing {
        Showing::Fails(title) => format!("fails: {}", one_line(title, 60)),
        Showing::Passes => "passes".into(),
        Showing::Compiles => "compiles, not run".into(),
        Showing::Unfinished => "did not finish".into(),
    }
}

impl Report {
    pub(crate) fn survey_headline(&self) -> Option<String> {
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
            .map(|cells| row(&cells[0].revision, cells.iter().map(|it| describe(&it.showing)).collect()));
        heading.into_iter().chain(rows).collect()
    }

    pub(crate) fn survey_as_markdown(&self) -> Option<String> {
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
