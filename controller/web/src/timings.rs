//! The rows that a run has timed.

use crate::{
    layout::{Mood, left_out, marked, table},
    links::{to_benchmark, to_jobs},
    plots,
    view::View,
};
use farm_model::{RowVerdict, Timing, text::counted};
use farm_report::{
    overview::LISTED,
    wording::{change_in, duration},
};
use farm_store::Benchmark;
use maud::{Markup, html};

const INTERVAL: &str = "Base and head ran in pairs of fresh processes, and the change is the median of the pairs. \
                        The range behind it, in percent, holds the true median 95 times in 100.";

/// `same_rows` counts those that the report has left out too.
pub(crate) fn section(view: &View, same_rows: usize) -> Markup {
    let report = view.report;
    let notable = report.notable_timings();
    let same: Vec<_> = report.rows(RowVerdict::Same).collect();
    html! {
        @if !report.timings.is_empty() { h2 { "Timings" } }
        @if !notable.is_empty() { (rows(view, &notable, notable.len())) }
        @if !same.is_empty() { details { summary { (counted(same_rows, "timing")) " the same" } (rows(view, &same, same_rows)) } }
        @if report.timings.iter().any(|timing| timing.row.interval.is_some()) { p.quiet { (INTERVAL) } }
    }
}

fn rows(view: &View, timings: &[&Timing], count: usize) -> Markup {
    let rows = html! {
        @for timing in timings.iter().take(LISTED) {
            @let row = &timing.row;
            @let (change, remark) = change_in(timing);
            @let benchmark = Benchmark { project: view.report.project.clone(), case: timing.case.clone(), name: row.name.clone() };
            tr {
                td.wide { (view.links.inside(&to_benchmark(&benchmark), html! { (row.name) })) }
                td.short { (view.links.inside(&to_jobs(view.run, &timing.case, "time"), html! { (timing.gpu) })) }
                td.number data-label=[row.base_us.map(|_| "from")] { (row.base_us.map(duration).unwrap_or_default()) }
                td.number data-label=[row.base_us.map(|_| "to")] { (duration(row.head_us)) }
                td.short { (judged(row.verdict, &change)) " " span.quiet { (remark) } }
                td { @if let Some(base) = row.base_us { (plots::base_against_head(base, row.head_us)) } }
            }
        }
    };
    html! {
        (table(&["Benchmark", "GPU", "Base ", "Head ", "Change", "□ base, ■ head"], rows))
        (left_out(count))
    }
}

pub(crate) fn judged(verdict: RowVerdict, change: &str) -> Markup {
    match verdict {
        RowVerdict::Slower => marked(Mood::Bad, change),
        RowVerdict::Faster => marked(Mood::Good, change),
        _ => html! { (change) },
    }
}
