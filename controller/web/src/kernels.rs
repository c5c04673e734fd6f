//! What changed in a run's kernels, and the whole diff of one.

use crate::{
    layout::{Page, diff_text, left_out},
    links::Medium,
    problem::{Problem, Shown},
    site::Shared,
    view::View,
};
use axum::extract::{Path, State};
use farm_model::{Arch, Digest, KernelChange};
use farm_report::kernels::EXCERPT;
use farm_report::kernels::{diff, summary};
use farm_store::RunId;
use maud::{Markup, html};

/// `count` has those that the report has left out too.
pub(crate) fn section(view: &View, count: usize) -> Markup {
    html! {
        @if count > 0 { h2 { "What changed in the kernels" } }
        @for (index, change) in view.report.changes.iter().enumerate() {
            details open[index == 0] {
                summary { code { (change.kernel) } " " span.quiet { (place(change)) ": " } (summary(change)) }
                p { code { (change.instance) } @if let Some(rows) = change.rows.as_ref().filter(|rows| !rows.is_empty()) { ", launched by " (rows.join(", ")) } }
                @if let Some(diff) = diff(change) { p.quiet { (EXCERPT) } (diff_text(diff)) }
                @if whole_diff(change).is_some() && view.links.medium == Medium::Dashboard {
                    p { a href={ "/runs/" (view.run) "/kernels/" (index) } { "The whole diff" } }
                }
            }
        }
        (left_out(count))
    }
}

fn place(change: &KernelChange) -> String {
    format!("{}, {}", change.case, Arch::name_or_empty(change.arch))
}

fn whole_diff(change: &KernelChange) -> Option<&Digest> {
    change.sass.as_ref()?.whole_diff.as_ref()
}

pub(crate) async fn page(State(site): Shared, Path((run, index)): Path<(i64, usize)>) -> Shown {
    let changes = site.store.overview(RunId(run)).await?.map(|overview| overview.report.changes).unwrap_or_default();
    let change = changes.get(index).ok_or(Problem::Missing("There is no such kernel. Old runs are removed."))?;
    let blob = whole_diff(change).ok_or(Problem::Missing("This kernel was not disassembled."))?;
    let diff = site.store.blob(blob).await?.ok_or(Problem::Missing("The diff has been removed, to make room."))?;
    let body = html! {
        p { a href={ "/runs/" (run) } { "Run " (run) } " · " (place(change)) ": " (summary(change)) }
        p { code { (change.instance) } }
        p.quiet { "All of its SASS: - is only at base, + only at head, and ~ differs only in registers or numbers." }
        div.scroll.wide-text tabindex="0" { (diff_text(&String::from_utf8_lossy(&diff))) }
    };
    Ok(Page::new(&change.kernel, body))
}
