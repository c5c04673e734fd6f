//! The parts of a report.

use super::{
    diff, grid,
    layout::{Mood, marked, outside, table},
    plots,
    view::View,
};
use farm_core::{
    model::{
        Answer, Arch, Bisected, Commands, Fault, KernelChange, Lead, Report, Reported, RowVerdict, Status, Timing,
        text::counted,
    },
    render::wording::duration,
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
    let faults = |statuses: &[Status]| Vec::from_iter(statuses.iter().flat_map(|&status| report.faults(status)));
    let counting = faults(&[Status::New, Status::Fixed, Status::Existing]);
    let excused = faults(&[Status::Accepted, Status::Muted]);
    let notable = report.notable_timings();
    let same: Vec<_> = report.rows(RowVerdict::Same).collect();
    let timings = html! {
        @if !notable.is_empty() { (timings(&notable)) }
        @if !same.is_empty() { details { summary { (counted(same.len(), "timing")) " the same" } (timings(&same)) } }
    };
    let changes = html! { @for (index, change) in report.changes.iter().take(LISTED).enumerate() { (kernel(change, index == 0)) } };
    html! {
        @if let Some(bisected) = &report.bisection { (bisection(view, report, bisected)) }
        @if let Some(shrunk) = &report.shrunk {
            p { (shrunk.message) }
            @for (name, text) in &shrunk.files { h2 { (name) } pre { (text) } }
        }
        @if let [headings, rows @ ..] = &report.survey_rows()[..] {
            (table(headings, html! { @for row in rows { tr { @for cell in row { td { (cell) } } } } }))
        }
        (section("Timings", &report.timings, timings))
        (section("Findings", &counting, listed(&counting, |fault| finding(view, report, fault))))
        @if !excused.is_empty() {
            details { summary { (counted(excused.len(), "accepted or muted finding")) } (listed(&excused, |fault| finding(view, report, fault))) }
        }
        (sentences("News", &report.news))
        (grid::of_report(report))
        (diff::section(&view.change, report))
        (section("What changed in the kernels", &report.changes, changes))
        (left_out(report.changes.len(), LISTED, "farmctl show --format json"))
        (sentences("Not run", &Vec::from_iter(report.gap_lines().into_iter().map(|gap| gap.text))))
        (sentences("Notes", &report.notes))
    }
}

fn finding(view: &View, report: &Report, fault: &Fault) -> Markup {
    let title = fault.title();
    let title = match fault.status {
        Status::New => marked(Mood::Bad, &title),
        Status::Fixed => marked(Mood::Good, &format!("Fixed: {title}")),
        Status::Existing => marked(Mood::Unsure, &format!("Known: {title}")),
        Status::Accepted | Status::Muted => marked(Mood::Quiet, &title),
    };
    let (found, commands) = match fault.lead() {
        Lead::Finding(found) => (Some(found), &found.reproduce),
        Lead::Slowdown(timing) => (None, &timing.reproduce),
    };
    let about = fault.about();
    let others = fault.other_findings();
    html! {
        article {
            h3 { (title) @if !about.id.is_empty() { " " code.quiet { (about.id) } } }
            p {
                @if let Some(Reported { finding, .. }) = found {
                    @if !finding.file.is_empty() { "At " code { (finding.place()) } " " }
                    @if !finding.function.is_empty() { "in " code { (finding.function) } " " }
                }
                span.quiet { (fault.circumstances()) }
                @if let Some(log) = found.and_then(|found| view.log_of(found)) { " · " a href=(log) { "Log" } }
            }
            @if let Some(found) = found.filter(|found| !found.finding.excerpt.is_empty()) { pre { (found.finding.excerpt) } }
            @for sentence in [fault.companions(report)].iter().filter(|text| !text.is_empty()) { p { (sentence) } }
            @if let Some((relation, places)) = fault.pointer() { p { (relation) @for place in places { " " code { (place) } } } }
            @if let Some(excuse) = &about.excuse { p { (excuse.describe()) } }
            @if others.len() > 1 {
                details { summary { "All symptoms" } (listed(&others, |other| html! { p { (other.finding.title) " " code { (other.finding.place()) } } })) }
            }
            @if let Some(commands) = commands { (reproduce(commands)) }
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
            p { code { (change.instance) } @if let Some(rows) = change.rows.as_ref().filter(|rows| !rows.is_empty()) { ", launched by " (rows.join(", ")) } }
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
