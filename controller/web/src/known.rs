//! The faults that the catalogue knows of, and what the main branch last showed.

use crate::{
    layout::{Mood, Page, marked, outside, table},
    links::{Links, Medium},
    problem::Shown,
    site::Shared,
};
use axum::extract::State;
use farm_model::{Expectation, Status};
use farm_report::{faults, overview::Overview};
use maud::html;

pub(crate) async fn page(State(site): Shared) -> Shown {
    let mut on_main = Vec::new();
    for project in site.projects.keys() {
        let Some(run) = site.store.latest_on_main(project).await? else { continue };
        let Some(Overview { report, coverage, .. }) = site.store.overview(run).await? else { continue };
        let faults = [Status::New, Status::Existing].into_iter().flat_map(|status| report.faults(status)).take(300);
        let rows = html! { @for fault in faults { tr { td.wide { a href={ "/runs/" (run) } { (faults::title(&fault)) } } td.wide { (faults::circumstances(&fault)) } } } };
        on_main.push(html! {
            h2 { "On the main branch of " (project) }
            p.quiet { "As " a href={ "/runs/" (run) } { "run " (run) } " saw it. " (coverage.unwrap_or_default()) }
            @if rows.0.is_empty() { p { "It had no finding." } } @else { (table(&["Finding", "Where"], rows)) }
        });
    }
    let mut cases: Vec<_> = site.cases.iter().filter_map(|case| Some((case, case.config.expected.as_ref()?))).collect();
    cases.sort_by_key(|(_, expected)| expected.state == Expectation::Fixed);
    let rows = html! {
        @for (case, expected) in cases {
            tr {
                td.short { (outside(case.config.upstream.as_deref(), html! { (case.name) })) }
                td.short {
                    @match expected.state {
                        Expectation::Fails => (marked(Mood::Bad, "fails")),
                        Expectation::Intended => (marked(Mood::Quiet, "intended")),
                        Expectation::Unconfirmed => (marked(Mood::Unsure, "unconfirmed")),
                        Expectation::Fixed => {
                            @let links = Links { site: &site, project: &case.config.project, medium: Medium::Dashboard };
                            (marked(Mood::Good, "fixed")) @if let Some(revision) = &expected.revision { " " (links.revision(revision)) }
                        }
                    }
                }
                td.wide { (case.config.description) div.quiet { (expected.note) } }
            }
        }
    };
    let body = html! { @for section in on_main { (section) } h2 { "In the catalogue" } (table(&["Case", "State", "About"], rows)) };
    Ok(Page::new("Known failures", body))
}
