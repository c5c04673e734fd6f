//! A report as a GitHub comment: numbers first, a screenful at most, details folded.
//!
//! Whatever came from a log or a PR passes through [`plain`], `code` or `block`.

use super::{
    escape::{block, code, plain},
    gaps::GapLine,
    wording::{Group, duration},
};
use crate::model::{Arch, Cause, Report, RowVerdict, Status, Timing, text::counted};

/// GitHub refuses comments a little above this.
pub const MAX_BYTES: usize = 60_000;
/// How many findings and how many timings are shown unfolded.
const SCREENFUL: usize = 8;

impl Report {
    pub fn to_markdown(&self) -> String {
        self.to_markdown_within(MAX_BYTES)
    }

    pub fn to_markdown_within(&self, bytes: usize) -> String {
        let mut attempts = [50, 20, 5, 1, 0].into_iter().map(|limit| self.markdown(limit));
        attempts.find(|text| text.len() <= bytes).unwrap_or_else(|| self.opening() + "\n")
    }

    fn opening(&self) -> String {
        let revisions: Vec<_> = self.head.iter().chain(&self.base).map(|revision| code(&revision.label)).collect();
        let about = if revisions.is_empty() || self.bisection.is_some() || !self.survey.is_empty() {
            String::new()
        } else {
            format!(" · {}", revisions.join(" against "))
        };
        format!("**Kernelfarm: {}**{about}", self.headline())
    }

    /// `limit` bounds the entries of each folded list.
    fn markdown(&self, limit: usize) -> String {
        let mut blocks = vec![self.opening()];
        blocks.extend(self.bisection.iter().flat_map(|bisected| self.bisection_as_markdown(bisected)));
        blocks.extend(self.survey_as_markdown());
        blocks.extend(
            self.head.iter().filter(|_| !self.survey.is_empty()).map(|head| format!("At {}:", code(&head.label))),
        );
        let timings = self.notable_timings();
        let (shown_timings, more_timings) = timings.split_at(timings.len().min(SCREENFUL));
        blocks.extend(table(shown_timings, SCREENFUL));
        let [new, fixed, existing] = [Status::New, Status::Fixed, Status::Existing].map(|status| self.groups(status));
        let changed: Vec<_> = new.iter().chain(&fixed).collect();
        let (shown, more) = changed.split_at(changed.len().min(SCREENFUL));
        blocks.extend(shown.iter().map(|group| finding(group)));
        blocks.extend(self.news.iter().take(limit.min(SCREENFUL)).map(|news| format!("**News:** {}", plain(news))));
        let (urgent, minor): (Vec<_>, Vec<_>) =
            self.gap_lines().into_iter().partition(|gap| gap.leaves_the_run_incomplete);
        let lines = |gaps: Vec<GapLine>| gaps.into_iter().map(|gap| plain(&gap.text)).collect();
        blocks.extend(list(lines(urgent), limit.min(SCREENFUL)).map(|list| format!("**Did not finish**\n\n{list}")));
        blocks.extend(self.coverage().map(|sentence| plain(&sentence)));

        let mut fold = |summary: String, body: Option<String>| {
            blocks.extend(body.map(|body| format!("<details><summary>{summary}</summary>\n\n{body}\n\n</details>")));
        };
        fold(format!("{} more", counted(more_timings.len(), "timing")), table(more_timings, limit));
        fold(
            format!("{} more", counted(more.len(), "finding")),
            list(more.iter().map(|group| finding(group)).collect(), limit),
        );
        let excerpts = new.iter().map(|group| &group.first.finding.excerpt).filter(|excerpt| !excerpt.is_empty());
        fold(
            "From the logs".into(),
            paragraphs(excerpts.take(limit.min(SCREENFUL)).map(|excerpt| block("text", excerpt))),
        );
        let scripts = self.reproductions().into_iter().take(limit.min(SCREENFUL)).map(|(what, commands)| {
            format!(
                "{}:\n\n{}\n\nWithout the farm:\n\n{}",
                plain(&what),
                block("sh", &commands.farm),
                block("sh", &commands.plain)
            )
        });
        fold("Reproduce".into(), paragraphs(scripts));
        let changes = self.changes_as_markdown(limit.min(2 * SCREENFUL));
        fold(
            format!("What changed in {}", counted(self.changes.len(), "kernel")),
            paragraphs(changes).map(|text| text + &left_out(self.changes.len(), limit.min(2 * SCREENFUL))),
        );
        fold(counted(existing.len(), self.noun_for_existing()), list(existing.iter().map(finding).collect(), limit));
        let same: Vec<_> = self.rows(RowVerdict::Same).collect();
        let cost = self.toolchain.as_ref().map(|_| format!("Cost: {}.", self.spending()));
        fold(self.uneventful().unwrap_or("Cost".into()), paragraphs(table(&same, limit).into_iter().chain(cost)));
        let mut arches: Vec<_> = self
            .not_run
            .iter()
            .filter(|gap| gap.cause == Cause::Hardware)
            .map(|gap| Arch::name_or_empty(gap.arch))
            .collect();
        arches.dedup();
        let which = if arches.is_empty() { String::new() } else { format!(": {} (no GPU)", arches.join(", ")) };
        fold(format!("Not run{which}"), list(lines(minor), limit));
        fold("Notes".into(), list(self.notes.iter().map(|note| plain(note)).collect(), limit));
        blocks.join("\n\n") + "\n"
    }
}

fn finding(group: &Group) -> String {
    let finding = &group.first.finding;
    let mut text = match group.first.status {
        Status::New => format!("**{}**", plain(&finding.title)),
        Status::Fixed => format!("Fixed: {}", plain(&finding.title)),
        Status::Existing => format!("Known: {}", plain(&finding.title)),
    };
    for (word, value) in [("at", finding.place()), ("in", finding.function.clone())] {
        if !value.is_empty() {
            text += &format!(" {word} {}", code(&value));
        }
    }
    match group.circumstances().as_str() {
        "" => text,
        circumstances => format!("{text} · {}", plain(circumstances)),
    }
}

fn table(timings: &[&Timing], limit: usize) -> Option<String> {
    let rows = timings.iter().take(limit).map(|timing| {
        let (row, (change, remark)) = (&timing.row, timing.change());
        let change = if row.verdict == RowVerdict::Slower { format!("**{change}**") } else { change };
        let base = row.base_us.map(duration).unwrap_or_default();
        format!(
            "| {} | {} | {base} | {} | {change} {remark} |",
            plain(&row.name),
            plain(&timing.gpu),
            duration(row.head_us)
        )
    });
    let heading = "| Benchmark | GPU | Base | Head | Change |\n|---|---|--:|--:|--:|".to_owned();
    let table = [heading].into_iter().chain(rows).collect::<Vec<_>>().join("\n");
    (!timings.is_empty()).then(|| table + &left_out(timings.len(), limit))
}

fn list(entries: Vec<String>, limit: usize) -> Option<String> {
    let lines: Vec<_> = entries.iter().take(limit).map(|entry| format!("- {entry}")).collect();
    (!entries.is_empty()).then(|| lines.join("\n") + &left_out(entries.len(), limit))
}

fn left_out(count: usize, limit: usize) -> String {
    if count > limit {
        format!("\n\nAnd {} more: `farmctl show --format json` lists them all.", count - limit)
    } else {
        String::new()
    }
}

fn paragraphs(blocks: impl Iterator<Item = String>) -> Option<String> {
    blocks.reduce(|text, block| text + "\n\n" + &block)
}
