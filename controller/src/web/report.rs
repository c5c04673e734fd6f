//! The parts of a report.

use super::{
    grid,
    layout::{Mood, marked, outside, table},
    plots,
    view::View,
};
use farm_core::{
    model::{Answer, Arch, Bisected, Commands, KernelChange, Report, RowVerdict, Status, Timing, text::counted},
    render::wording::{Group, duration},
};
use maud::{Markup, html};

/// How many entries each list shows.
const LISTED: usize = 300;

pub(super) fn left_out(count: usize, limit: usize, command: &str) -> Markup {
    html! { @if count > limit { p { "And " (count - limit) " more: " code { (command) } " lists them all." } } }
}

fn listed<T>(entries: &[T], show: impl Fn(&T) -> Markup) -> Markup {
    html! { @for entry in entries.iter().take(LISTED) { (show(entry)) } (left_out(entries.len(), LISTED, "farmctl show --format json")) }
}

fn section<T>(heading: &str, entries: &[T], body: Markup) -> Markup {
    html! { @if !entries.is_empty() { h2 { (heading) } (body) } }
}

fn sentences(heading: &str, entries: &[String]) -> Markup {
    section(heading, entries, listed(entries, |entry| html! { p { (entry) } }))
}

pub(super) fn sections(view: &View, report: &Report) -> Markup {
    let groups: Vec<_> =
        [Status::New, Status::Fixed, Status::Existing].into_iter().flat_map(|status| report.groups(status)).collect();
    let notable = report.notable_timings();
    let same: Vec<_> = report.rows(RowVerdict::Same).collect();
    let timings = html! {
        @if !notable.is_empty() { (timings(&notable)) }
        @if let Some(commands) = report.rows(RowVerdict::Slower).find_map(|timing| timing.reproduce.as_ref()) { (reproduce(commands)) }
        @if !same.is_empty() { details { summary { (counted(same.len(), "timing")) " the same" } (timings(&same)) } }
    };
    let changes = html! { @for (index, change) in report.changes.iter().take(LISTED).enumerate() { (kernel(change, index == 0)) } };
    html! {
        @if let Some(bisected) = &report.bisection { (bisection(view, report, bisected)) }
        @if let [headings, rows @ ..] = &report.survey_rows()[..] {
            (table(headings, html! { @for row in rows { tr { @for cell in row { td { (cell) } } } } }))
        }
        (section("Timings", &report.timings, timings))
        (section("Findings", &groups, listed(&groups, |group| finding(view, group))))
        (sentences("News", &report.news))
        (grid::of_report(report))
        (section("What changed in the kernels", &report.changes, changes))
        (left_out(report.changes.len(), LISTED, "farmctl show --format json"))
        (sentences("Not run", &Vec::from_iter(report.gap_lines().into_iter().map(|gap| gap.text))))
        (sentences("Notes", &report.notes))
    }
}

fn finding(view: &View, group: &Group) -> Markup {
    let found = group.first;
    let finding = &found.finding;
    let title = match found.status {
        Status::New => marked(Mood::Bad, &finding.title),
        Status::Fixed => marked(Mood::Good, &format!("Fixed: {}", finding.title)),
        Status::Existing => marked(Mood::Unsure, &format!("Known: {}", finding.title)),
    };
    html! {
        article {
            h3 { (title) }
            p {
                @if !finding.file.is_empty() { "At " code { (finding.place()) } " " }
                @if !finding.function.is_empty() { "in " code { (finding.function) } " " }
                span.quiet { (group.circumstances()) }
                @if let Some(log) = view.log_of(found) { " · " a href=(log) { "Log" } }
            }
            @if !finding.excerpt.is_empty() { pre { (finding.excerpt) } }
            @if let Some(commands) = &found.reproduce { (reproduce(commands)) }
        }
    }
}

fn reproduce(commands: &Commands) -> Markup {
    html! { details { summary { "Reproduce" } pre { (commands.farm) } p { "Without the farm:" } pre { (commands.plain) } } }
}

fn timings(timings: &[&Timing]) -> Markup {
    let rows = html! {
        @for timing in timings.iter().take(LISTED) {
            @let row = &timing.row;
            @let (change, remark) = timing.change();
            tr {
                td.wide { (row.name) }
                td.short { (timing.gpu) }
                td.number data-label=[row.base_us.map(|_| "from")] { (row.base_us.map(duration).unwrap_or_default()) }
                td.number data-label=[row.base_us.map(|_| "to")] { (duration(row.head_us)) }
                td.short { (judged(row.verdict, &change)) " " span.quiet { (remark) } }
                td { @if let Some(base) = row.base_us { (plots::base_against_head(base, row.head_us)) } }
            }
        }
    };
    html! {
        (table(&["Benchmark", "GPU", "Base ", "Head ", "Change", "□ base, ■ head"], rows))
        (left_out(timings.len(), LISTED, "farmctl show --format json"))
    }
}

pub(super) fn judged(verdict: RowVerdict, change: &str) -> Markup {
    match verdict {
        RowVerdict::Slower => marked(Mood::Bad, change),
        RowVerdict::Faster => marked(Mood::Good, change),
        _ => html! { (change) },
    }
}

fn kernel(change: &KernelChange, is_open: bool) -> Markup {
    html! {
        details open[is_open] {
            summary { code { (change.kernel) } " " span.quiet { (change.case) ", " (Arch::name_or_empty(change.arch)) ": " } (change.summary()) }
            p { code { (change.instance) } }
            @if let Some(diff) = change.diff() {
                pre { @for line in diff.lines() { span.good[line.starts_with('+')].bad[line.starts_with('-')] { (line) "\n" } } }
            }
        }
    }
}

fn bisection(view: &View, report: &Report, bisected: &Bisected) -> Markup {
    let link = |page: String, text| {
        outside(view.site.upstream(&report.project, &page).filter(|_| bisected.over == "commit").as_deref(), text)
    };
    let commit = |id: &String| link(format!("commit/{id}"), html! { code { (format!("{id:.12}")) } });
    let probes = html! {
        @for probe in &bisected.probes {
            tr { td.number { (probe.position) } td { code { (probe.label) } } td { (probe.describe()) } }
        }
    };
    html! {
        @for text in [&bisected.looking_for, &bisected.message, &bisected.effort().unwrap_or_default()] {
            @if !text.is_empty() { p { (text) } }
        }
        @if !bisected.probes.is_empty() { (plots::bisection(bisected)) }
        @for step in &bisected.steps {
            article {
                h3 { (commit(&step.id)) " " (step.subject) }
                p.quiet { (step.credits()) }
                p { "At " code { (step.parent) } ": " (step.before) br; "At " code { (step.label) } ": " (step.after) }
            }
        }
        @if bisected.outcome == Answer::Range {
            h2 { "Candidates" } (listed(&bisected.candidates, |id| html! { (commit(id)) " " }))
        }
        (sentences(&bisected.files_heading(), &bisected.files))
        @if !bisected.probes.is_empty() {
            details { summary { "What was tried" } (table(&["Position ", "Point", "Result"], probes)) }
            details { summary { "Repeat the bisection" } pre { (bisected.repeat) } }
        }
    }
}
