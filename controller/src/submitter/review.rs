//! Finds what a run needs to judge its change: the changed lines, the headers to compile, and what counts.

use super::prose;
use crate::{background::with_sources, catalogue::Catalogue, error::Result};
use farm_core::{
    model::{
        ChangedFile, Files, Goal, HeaderCheck, Project, Request, Review, Rules, Run, Source, Subject, Sweep,
        change::{abridge, line_hashes},
        sweep::Census,
        text::is_within,
    },
    parse::tokens::differ_only_in_comments,
    plan::{
        headers::{self, Library},
        sweep::{census, nearness},
    },
};
use farm_sources::Sources;
use farm_store::Store;
use std::{collections::BTreeSet, sync::Arc};

pub(super) struct Reviewer<'a> {
    pub catalogue: &'a Arc<Catalogue>,
    pub sources: &'a Sources,
    pub store: &'a Store,
}

impl Reviewer<'_> {
    /// Fills in the run's review, but for the names of releases.
    pub async fn review(&self, run: &mut Run, request: &Request) -> Result<()> {
        run.review.rules = rules_of(&run.project, &mut run.notes);
        let Subject::Check { base, mut head } = run.subject.clone() else { return Ok(()) };
        let Some(base) = base else { return self.add_sweep(run, request, Vec::new(), head).await };
        if self.differ_only_in_prose(run, &base, &head).await? {
            head.tree = base.tree.clone();
            run.subject = Subject::Check { base: Some(base.clone()), head: head.clone() };
        }
        if let Goal::PullRequest { number, .. } = request.goal {
            run.review.pull_request = Some(number);
        }
        let project = run.project.clone();
        let own_head = head.clone();
        let mut change =
            with_sources(self.sources, move |sources| change_between(sources, &project, &base, &own_head)).await?;
        if request.cases.is_empty() && request.tags.is_empty() && !change.is_empty() {
            run.review.headers = self.headers(run, change.clone(), head.clone()).await?;
            if has_suites(run) {
                // What a suite includes is not known before it has been scanned.
                run.review.headers.iter_mut().for_each(|header| header.goes_first = false);
            }
        }
        if !change.is_empty() || request.options.no_skip {
            self.add_sweep(run, request, change.clone(), head).await?;
        }
        let Review { rules, pull_request, .. } = &mut run.review;
        rules.acceptances = self.store.acceptances(&run.project.name).await?;
        if !rules.acceptances.is_empty() {
            let lines = line_hashes(&change);
            rules.acceptances.retain(|acceptance| acceptance.is_for(*pull_request, &lines));
        }
        abridge(&mut change);
        run.review.change = change;
        Ok(())
    }

    /// A suite has the whole tree, in which prose would else count as a change.
    async fn differ_only_in_prose(&self, run: &Run, base: &Source, head: &Source) -> Result<bool> {
        if !has_suites(run) || run.options.no_skip || base.tree == head.tree {
            return Ok(false);
        }
        let (selected, base, head) = (run.cases.clone(), base.clone(), head.clone());
        let compare = move |sources: &Sources| {
            let cases: Vec<_> = selected.iter().map(|selected| &*selected.case).collect();
            prose::is_all_that_differs(sources, &cases, &base, &head)
        };
        with_sources(self.sources, compare).await
    }

    async fn add_sweep(&self, run: &mut Run, request: &Request, change: Vec<ChangedFile>, head: Source) -> Result<()> {
        let Some(mut sweep) = self.catalogue.sweep(&run.project, request).await? else { return Ok(()) };
        let project = run.project.clone();
        let fit = move |sources: &Sources| {
            nearness::fit(&mut sweep, &project, &library_at(sources, &project, &head)?, &change);
            Ok(sweep)
        };
        run.review.sweep = Some(with_sources(self.sources, fit).await?);
        Ok(())
    }

    async fn headers(&self, run: &Run, change: Vec<ChangedFile>, head: Source) -> Result<Vec<HeaderCheck>> {
        let case_files = self.catalogue.store_header_case().await?;
        let catalogue = self.catalogue.clone();
        let project = run.project.clone();
        let arches = run.options.arches.clone();
        let choose = move |sources: &Sources| {
            let files = library_at(sources, &project, &head)?;
            let case_sources = catalogue.sources_of(&project.name)?;
            let case_sources = case_sources.iter().map(Vec::as_slice).collect();
            Ok(headers::choose(
                &Library { project: &project, change: &change, files: &files, case_sources },
                &arches,
                &case_files,
            ))
        };
        with_sources(self.sources, choose).await
    }
}

fn has_suites(run: &Run) -> bool {
    run.cases.iter().any(|selected| selected.case.suite.is_some())
}

/// A mute that has ended is left out, with a note.
fn rules_of(project: &Project, notes: &mut Vec<String>) -> Rules {
    let today = jiff::Timestamp::now().strftime("%F").to_string();
    let (mutes, ended): (Vec<_>, Vec<_>) = project.mute.iter().cloned().partition(|mute| mute.until >= today);
    notes.extend(ended.iter().map(|mute| format!("The mute `{}` ended on {}.", mute.pattern, mute.until)));
    Rules { strict_resources: project.strict_resources, mutes, acceptances: Vec::new() }
}

/// Which of a revision's public entry points the project's sweep has none for.
pub(crate) fn census_at(sources: &Sources, project: &Project, sweep: &Sweep, revision: &Source) -> Result<Vec<Census>> {
    Ok(census::take(sweep, project, &library_at(sources, project, revision)?))
}

fn library_at(sources: &Sources, project: &Project, revision: &Source) -> Result<Files> {
    Ok(sources.contents(revision, |path| is_of_the_library(project, path))?)
}

fn is_of_the_library(project: &Project, path: &str) -> bool {
    project.folders().iter().any(|folder| is_within(path, folder))
}

/// Sorted by path.
fn change_between(sources: &Sources, project: &Project, base: &Source, head: &Source) -> Result<Vec<ChangedFile>> {
    if base.tree == head.tree {
        return Ok(Vec::new());
    }
    let [old, new] = on_both_sides([base, head], |source| sources.manifest(source))?;
    let differs = |path: &&String| old.get(*path) != new.get(*path) && is_of_the_library(project, path);
    let paths: BTreeSet<_> = old.keys().chain(new.keys()).filter(differs).map(String::as_str).collect();
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let [old, new]: [Files; 2] =
        on_both_sides([base, head], |source| sources.contents(source, |path| paths.contains(path)))?;
    let mut change = Vec::new();
    for path in paths {
        let [before, after] = [&old, &new].map(|files| files.get(path).map(Vec::as_slice));
        // The files of a release are all named by its version, changed or not.
        if before != after {
            let is_only_in_comments = before.zip(after).is_some_and(|(base, head)| differ_only_in_comments(base, head));
            change.push(ChangedFile { is_only_in_comments, ..ChangedFile::between(path, before, after) });
        }
    }
    Ok(change)
}

/// Side by side, since starting git is most of the time that a submission takes.
fn on_both_sides<T: Send>(
    [base, head]: [&Source; 2],
    read: impl Fn(&Source) -> farm_sources::Result<T> + Sync,
) -> Result<[T; 2]> {
    std::thread::scope(|scope| {
        let of_base = scope.spawn(|| read(base));
        let of_head = read(head);
        Ok([of_base.join().expect("it does not panic")?, of_head?])
    })
}
