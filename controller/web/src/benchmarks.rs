//! How each benchmark has fared on the main branch, on each GPU, and what other runs have measured.

use crate::{
    layout::{Page, command, outside, table, time},
    links::{Links, Medium, to_benchmark},
    plots,
    problem::{Problem, Shown},
    site::{Shared, Site},
    timings::judged,
};
use axum::extract::{Path, Query, State};
use farm_model::RowVerdict;
use farm_report::{overview::LISTED, wording::duration};
use farm_store::{Benchmark, OtherTiming, Series, TimingRow};
use maud::{Markup, html};

const POINTS: u32 = 500;
const OTHER_TIMINGS: u32 = 100;

#[derive(serde::Deserialize)]
pub(crate) struct Filter {
    #[serde(default)]
    name: String,
}

pub(crate) async fn list(State(site): Shared, Query(Filter { name }): Query<Filter>) -> Shown {
    let all = site.store.series_named(&name, LISTED as u32 + 1).await?;
    let others = site.store.other_timings_named(&name, OTHER_TIMINGS).await?;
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
        form role="search" {
            label { "Find " input type="search" name="name" value=(name) placeholder="benchmark, case or GPU"; }
            button { "Find" }
        }
        h2 { "On the main branch" }
        @if !all.is_empty() {
            (table(&["Benchmark", "GPU", "Latest ", "Case"], rows))
        } @else if name.trim().is_empty() {
            (how_history_is_filled())
        } @else {
            p { "No benchmark of the main branch has all these words. " a href="/benchmarks" { "Show all" } }
        }
        @if all.len() > LISTED { p { "There are more: narrow the list by name." } }
        (off_main(&site, &others))
    };
    Ok(Page::new("Benchmarks", body))
}

fn how_history_is_filled() -> Markup {
    html! {
        p {
            "There is no history yet. A point is added whenever a benchmark is timed at a commit of a project's main branch. "
            "A farm that watches the project does that for each merge that changes the program. To add one by hand:"
        }
        (command("farmctl check --project NAME --base main~1 --head main"))
    }
}

pub(crate) async fn history(State(site): Shared, Path(id): Path<i64>) -> Shown {
    let on_each_gpu = site.store.series_like(id).await?;
    let Series { project, case, name, .. } =
        on_each_gpu.first().ok_or(Problem::Missing("There is no such benchmark."))?.clone();
    one(&site, &Benchmark { project, case, name }, &on_each_gpu).await
}

pub(crate) async fn by_name(State(site): Shared, Query(benchmark): Query<Benchmark>) -> Shown {
    one(&site, &benchmark, &site.store.series_of(&benchmark).await?).await
}

async fn one(site: &Site, benchmark: &Benchmark, on_each_gpu: &[Series]) -> Shown {
    let others = site.store.other_timings_of(benchmark, OTHER_TIMINGS).await?;
    let mut sections = Vec::new();
    for series in on_each_gpu {
        sections.push(on_one_gpu(site, series, &site.store.history(series.id, POINTS).await?));
    }
    let body = html! {
        p.quiet { "Of " (benchmark.case) " in " (benchmark.project) ". Commits that leave its kernels and host code as they were are not timed." }
        @if sections.is_empty() { h2 { "On the main branch" } (how_history_is_filled()) }
        @for section in sections { (section) }
        (off_main(site, &others))
    };
    Ok(Page::new(&benchmark.name, body))
}

fn change(verdict: RowVerdict, ratio: f64) -> Markup {
    judged(verdict, &format!("{:+.1}%", 100.0 * ratio))
}

fn off_main(site: &Site, timings: &[OtherTiming]) -> Markup {
    let rows = html! {
        @for timing in timings {
            @let links = Links { site, project: &timing.benchmark.project, medium: Medium::Dashboard };
            tr {
                td.wide { a href=(to_benchmark(&timing.benchmark)) { (timing.benchmark.name) } }
                td.short { (timing.gpu) }
                td.short { (links.revision(&timing.head)) }
                td.number { (duration(timing.head_us)) }
                td.short { @if timing.base_us > 0.0 { (change(timing.verdict, timing.change)) } }
                td data-label="run" { a href={ "/runs/" (timing.run) } { (timing.run) } }
            }
        }
    };
    html! {
        @if !timings.is_empty() {
            h2 { "Off the main branch" }
            p.quiet { "The newest timings of pull requests, releases, branches and working trees. They are no part of the history." }
            (table(&["Benchmark", "GPU", "Revision", "Time ", "Change", "Run"], rows))
        }
    }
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
                    td.short {
                        @match changes(point) {
                            Some(url) => (outside(Some(&url), range)),
                            None => a href={ "/commits/" (point.head) } { (range) },
                        }
                    }
                    td.short { (time(point.committed)) }
                    td.number { (duration(point.head_us)) }
                    td.short { @if point.base_us.is_some() { (change(point.verdict, point.change)) } }
                    td data-label="run" { a href={ "/runs/" (point.run) } { (point.run) } }
                }
            }
        };
        table(&["Commit", "Merged (UTC)", "Time ", "Change", "Run"], rows)
    };
    html! {
        h2 { "On the main branch, " (series.gpu) }
        @if !points.is_empty() { (plots::history(points)) }
        @if points.iter().any(TimingRow::is_step) { (rows(TimingRow::is_step)) } @else { p { "It has had no step up or down." } }
        details { summary { "All measurements that are drawn" } (rows(|_| true)) }
    }
}
