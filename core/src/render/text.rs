//! A report for the terminal.

use super::wording::{Group, duration, section};
use crate::model::{Kind, Report, Status};
use comfy_table::{CellAlignment, Table, presets::NOTHING};

impl Report {
    pub fn to_text(&self) -> String {
        if let Some(bisected) = &self.bisection {
            return self.bisection_as_text(bisected);
        }
        let mut opening = format!("Kernelfarm: {}", self.headline());
        match (&self.head, &self.base) {
            (Some(head), Some(base)) => {
                opening += &format!(" · {} {} against {}", self.project, head.label, base.label)
            }
            (Some(head), None) => opening += &format!(" · {} {}", self.project, head.label),
            _ => {}
        }
        let mut blocks = vec![[opening].into_iter().chain(self.coverage()).collect::<Vec<_>>().join("\n")];
        blocks.extend(
            (!self.survey.is_empty())
                .then(|| Table::new().load_preset(NOTHING).add_rows(self.survey_rows()).trim_fmt()),
        );
        blocks.extend(self.timing_table());
        let compared = [(Status::New, "New"), (Status::Fixed, "Fixed"), (Status::Existing, "Existing")];
        let alone = [(Status::New, "Findings"), (Status::Existing, "Known failures")];
        for (status, heading) in if self.compares() { &compared[..] } else { &alone[..] } {
            blocks.extend(section(heading, self.groups(*status).iter().map(finding)));
        }
        blocks.extend(section("News", self.news.iter().cloned()));
        blocks.extend(section("What changed in the kernels", self.changes_as_text()));
        blocks.extend(section("Not run", self.gap_lines().into_iter().map(|gap| gap.text)));
        blocks.extend(section("Notes", self.notes.iter().cloned()));
        let repeats = self.reproductions().into_iter().map(|(_, commands)| commands.farm.clone());
        blocks.extend(section("Repeat (--format markdown or json has the plain nvcc commands)", repeats));
        let spending = self.toolchain.as_ref().map(|_| format!("Cost: {}.", self.spending()));
        let closing: Vec<_> = self.uneventful().map(|text| text + ".").into_iter().chain(spending).collect();
        blocks.extend((!closing.is_empty()).then(|| closing.join("\n")));
        blocks.join("\n\n") + "\n"
    }

    fn timing_table(&self) -> Option<String> {
        let timings = self.notable_timings();
        let mut table = Table::new();
        table.load_preset(NOTHING);
        let heading = if self.compares() {
            ["Benchmark", "GPU", "Base", "Head", "Change"]
        } else {
            ["Benchmark", "GPU", "", "Time", ""]
        };
        table.set_header(heading);
        for timing in &timings {
            let (row, (change, remark)) = (&timing.row, timing.change());
            let base = row.base_us.map(duration).unwrap_or_default();
            table.add_row([row.name.clone(), timing.gpu.clone(), base, duration(row.head_us), change, remark]);
        }
        table.column_iter_mut().skip(2).take(3).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        (!timings.is_empty()).then(|| table.trim_fmt())
    }
}

fn finding(group: &Group) -> String {
    let finding = &group.first.finding;
    let mut text = finding.title.clone();
    for (word, value) in [("at", finding.place()), ("in", finding.function.clone())] {
        if !value.is_empty() {
            text += &format!(" {word} {value}");
        }
    }
    // An error's own line and a sanitizer's headline say no more than the title.
    let evidence = finding.excerpt.lines().skip(usize::from(!finding.function.is_empty() || finding.line > 0));
    let is_telling = group.first.status == Status::New
        && finding.excerpt.lines().count() > 1 + usize::from(!finding.function.is_empty())
        || finding.kind == Kind::Failure;
    let evidence = evidence.take(if is_telling { 4 } else { 0 }).map(|line| format!("| {line}"));
    [text, group.circumstances()]
        .into_iter()
        .chain(evidence)
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}
