//! For the main branch of each project: the folders and files that no case exercises.

use super::{
    diff::state_mark,
    layout::Page,
    problem::Shown,
    site::{Shared, Site},
};
use crate::{background::with_sources, cache::Cache, error::Result, submitter::public_functions_at};
use axum::extract::State;
use farm_core::model::{
    Job, Looked, Product, Project, Subject,
    sweep::PublicFunctions,
    text::{counted, file_name, is_within},
};
use farm_store::RunId;
use maud::{Markup, html};
use std::collections::{BTreeMap, BTreeSet};

/// What one run's builds of its head reached.
#[derive(Default)]
struct Reached {
    cases: BTreeSet<String>,
    /// Every file of the library.
    files: BTreeMap<String, Looked>,
    has_probes: bool,
    entry_points: Vec<PublicFunctions>,
}

pub(super) async fn page(State(site): Shared) -> Shown {
    let mut sections = Vec::new();
    for project in site.config.projects.values() {
        if let Some(run) = site.store.latest_on_main(&project.name).await? {
            sections.push(section(&project.name, run, &reached_by(&site, project, run).await?));
        }
    }
    let body = html! {
        p.quiet { "A file is exercised if a line of it became code in a case's program, and read if a compiler only saw it." }
        @if sections.is_empty() {
            p { "No commit of a main branch has been built yet. Watch a project, or try " code { "farmctl run --project NAME --rev main" } "." }
        }
        @for section in sections { (section) }
    };
    Ok(Page::new("Coverage", body))
}

async fn reached_by(site: &Site, project: &Project, id: RunId) -> Result<Reached> {
    let mut reached = Reached::default();
    let Subject::Check { head, .. } = site.store.request(id).await?.subject else { return Ok(reached) };
    if let Some(packed) = site.catalogue.sweeps.of(project)? {
        let (project, head) = (project.clone(), head.clone());
        let take = move |sources: &_| public_functions_at(sources, &project, &packed.sweep, &head);
        reached.entry_points = with_sources(&site.sources, take).await?;
    }
    let cache = Cache::new(site.store.clone(), site.sources.clone());
    let manifest = cache.manifest(&head).await?;
    let own = manifest.keys().filter(|path| project.folders().iter().any(|folder| is_within(path, folder)));
    reached.files = own.map(|path| (path.clone(), Looked::Unread)).collect();
    let mut read_sets = BTreeSet::new();
    let mut line_tables = BTreeSet::new();
    for (job, outcome) in site.store.outcomes(&site.store.job_ids(id).await?).await?.into_values() {
        let (Job::Build(build), Product::Built(built)) = (job, outcome.product) else { continue };
        let case = &build.target.case;
        if build.source.tree == head.tree && built.code.is_some() && !case.is_for_a_header() {
            reached.has_probes |= case.generated.is_some();
            reached.cases.extend(case.generated.is_none().then(|| case.name.clone()));
            read_sets.extend(built.reads);
            line_tables.extend(built.lines);
        }
    }
    let mut raise = |path: &String, state: Looked| {
        if let Some(known) = reached.files.get_mut(path) {
            *known = state.max(*known);
        }
    };
    for blob in read_sets {
        cache.read_set(&blob).await?.iter().flat_map(|reads| &reads.files).for_each(|path| raise(path, Looked::Read));
    }
    for blob in line_tables {
        cache.line_table(&blob).await?.iter().flatten().for_each(|(path, _)| raise(path, Looked::Exercised));
    }
    Ok(reached)
}

fn section(project: &str, run: RunId, reached: &Reached) -> Markup {
    let mut by_folder: BTreeMap<&str, Vec<(&str, Looked)>> = BTreeMap::new();
    for (path, &state) in &reached.files {
        let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
        by_folder.entry(folder).or_default().push((file_name(path), state));
    }
    let is_partly_exercised = |files: &[(&str, Looked)]| files.iter().any(|(_, state)| *state == Looked::Exercised);
    by_folder.retain(|_, files| files.iter().any(|(_, state)| *state != Looked::Exercised));
    let (partly, not_at_all): (Vec<_>, Vec<_>) =
        by_folder.into_iter().partition(|(_, files)| is_partly_exercised(files));
    html! {
        h2 { (project) }
        p {
            (tally(reached.files.values().copied())) ", by the " (counted(reached.cases.len(), "case"))
            @if reached.has_probes { " and the probes" } " of "
            a href={ "/runs/" (run) } { "run " (run) } "."
        }
        @if !reached.entry_points.is_empty() { h3 { "Entry points of the sweep" } }
        @for family in &reached.entry_points {
            details {
                summary { (family.summary()) }
                ul { @for name in &family.without_entry_point { li { code { (name) } " has none" } } }
            }
        }
        @for (heading, folders) in [("Folders in which nothing is exercised", not_at_all), ("Folders with files that are not exercised", partly)] {
            @if !folders.is_empty() { h3 { (heading) } }
            @for (folder, files) in folders {
                details {
                    summary { code { (folder) } " " span.quiet { (tally(files.iter().map(|(_, state)| *state))) } }
                    ul { @for (name, state) in files.iter().filter(|(_, state)| *state != Looked::Exercised) { li { code { (name) } " " (state_mark(*state)) } } }
                }
            }
        }
    }
}

/// "Of 12 files, 3 exercised, 4 only read, 5 unread".
fn tally(states: impl Iterator<Item = Looked> + Clone) -> String {
    let count = |wanted| states.clone().filter(|state| *state == wanted).count();
    let all = counted(states.clone().count(), "file");
    format!(
        "Of {all}, {} exercised, {} only read, {} unread",
        count(Looked::Exercised),
        count(Looked::Read),
        count(Looked::Unread)
    )
}
