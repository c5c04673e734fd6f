//! A bisection's answer, and the points that it tried.

use crate::{
    layout::{command, listed, sentences, table},
    links::{Medium, to_jobs},
    plots,
    view::View,
};
use farm_judge::Answer;
use farm_report::{Bisected, Culprit, TriedPoint};
use maud::{Markup, html};

pub(crate) fn sections(view: &View, bisected: &Bisected) -> Markup {
    let links = view.links;
    let jobs_at = |probe: &TriedPoint| to_jobs(view.run, "", &probe.label);
    let probes = html! {
        @for probe in &bisected.probes {
            tr {
                td.number { (probe.position) }
                td.wide { (links.revision(&probe.label)) " " (probe.subject) }
                td.short { (links.inside(&jobs_at(probe), html! { (probe.describe()) })) }
            }
        }
    };
    html! {
        @for text in [&bisected.looking_for, &bisected.message, &bisected.effort().unwrap_or_default()] {
            @if !text.is_empty() { p { (text) } }
        }
        @if !bisected.probes.is_empty() {
            (plots::bisection(bisected, |probe| (links.medium == Medium::Dashboard).then(|| jobs_at(probe))))
        }
        @for step in &bisected.steps { (culprit(view, step)) }
        @if bisected.outcome == Answer::Range {
            h2 { "Candidates" } (listed(&bisected.candidates, |id| html! { (links.revision(id)) " " }))
        }
        (sentences(&bisected.files_heading(), &bisected.files))
        @if !bisected.probes.is_empty() {
            details { summary { "What was tried" } (table(&["Position ", "Point", "Result"], probes)) }
            details { summary { "Repeat the bisection" } (command(&bisected.repeat)) }
        }
    }
}

fn culprit(view: &View, step: &Culprit) -> Markup {
    let links = view.links;
    let rest_of_credits = Culprit { pull_request: None, ..step.clone() }.credits();
    html! {
        article {
            h3 { (links.revision(&step.id)) " " (step.subject) }
            p.quiet { @if let Some(number) = step.pull_request { (links.pull_request(number)) " " } (rest_of_credits) }
            @for (label, evidence) in [(&step.parent, &step.before), (&step.label, &step.after)] {
                div { "At " (links.revision(label)) ": " (links.inside(&to_jobs(view.run, "", label), html! { (evidence) })) }
            }
        }
    }
}
