//! How each benchmark has fared on the main branch, on each GPU.

use super::{
    layout::{Page, outside, table, time},
    plots,
    problem::{Problem, Shown},
    report::judged,
    site::{Shared, Site},
};
use axum::extract::{Path, Query, State};
use farm_core::render::wording::duration;
use farm_store::{Series, TimingRow};
use maud::{Markup, html};

const LISTED: usize = 300;
const POINTS: u32 = 500;

#[derive(serde::Deserialize)]
pub(super) struct Filter {
    #[serde(default)]
    name: String,
}

pub(super) async fn list(State(site): Shared, Query(Filter { name }): Query<Filter>) -> Shown {
    let all = site.store.series_named(name.trim(), LISTED as u32 + 1).await?;
    let rows = html! {
        @for (series, latest) in all.iter().take(LISTED) {
            tr {
                td.wide { a href={ "/benchmarks/" (series.id) } { (series.name) } }
                td.short { (series.gpu) }
                td.number { (duration(*latest)) }
                td.short { (series.project) " " (series.case) }
            }
        }
    };
    let body = html! {
        form { p { label { "Benchmark, case or GPU " input type="search" name="name" value=(name); } " " button { "Find" } } }
        @if all.is_empty() {
            p { "None is known. A benchmark comes here when it is timed at a commit of the main branch." }
        } @else {
            (table(&["Benchmark", "GPU", "Latest ", "Case"], rows))
        }
        @if all.len() > LISTED { p { "There are more: narrow the list by name." } }
    };
    Ok(Page::new("Benchmarks", body))
}

pub(super) async fn history(State(site): Shared, Path(id): Path<i64>) -> Shown {
    let on_each_gpu = site.store.series_like(id).await?;
    let mut sections = Vec::new();
    let first = on_each_gpu.first().ok_or(Problem::Missing("There is no such benchmark."))?;
    for series in &on_each_gpu {
        sections.push(on_one_gpu(&site, series, &site.store.history(series.id, POINTS).await?));
    }
    let body = html! {
        p.quiet { "Of " (first.case) " in " (first.project) ", on the main branch. Commits that leave its program as it was are not timed." }
        @for section in sections { (section) }
    };
    Ok(Page::new(&first.name, body))
}

fn on_one_gpu(site: &Site, series: &Series, points: &[TimingRow]) -> Markup {
    // Against a release, the step lies somewhere in between.
    let changes = |point: &TimingRow| match point.base.as_str() {
        "" => site.upstream(&series.project, &format!("commit/{}", point.head)),
        base => site.upstream(&series.project, &format!("compare/{base}...{}", point.head)),
    };
    let rows = |wanted: fn(&TimingRow) -> bool| {
        let rows = html! {
            @for point in points.iter().rev().filter(|point| wanted(point)) {
                @let range = html! { code { @if !point.base.is_empty() { (format!("{:.8}..", point.base)) } (format!("{:.8}", point.head)) } };
                tr {
                    td.short { (outside(changes(point).as_deref(), range)) }
                    td.short { (time(point.committed)) }
                    td.number { (duration(point.head_us)) }
                    td.short { @if point.base_us.is_some() { (judged(point.verdict, &format!("{:+.1}%", 100.0 * point.change))) } }
                    td data-label="run" { a href={ "/runs/" (point.run) } { (point.run) } }
                }
            }
        };
        table(&["Commit", "Merged (UTC)", "Time ", "Change", "Run"], rows)
    };
    html! {
        h2 { (series.gpu) }
        @if !points.is_empty() { (plots::history(points, |point| changes(point).unwrap_or(format!("/runs/{}", point.run)))) }
        @if points.iter().any(TimingRow::is_step) { (rows(TimingRow::is_step)) } @else { p { "It has had no step up or down." } }
        details { summary { "All measurements that are drawn" } (rows(|_| true)) }
    }
}
