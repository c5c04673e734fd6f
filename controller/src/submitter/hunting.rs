//! Chooses the older revision of a hunt, and the order in which it takes the library's headers.

use super::{
    derivation,
    difference::Difference,
    revisions::{Resolved, Revisions, release_in},
};
use crate::{
    background::with_sources,
    catalogue::Catalogue,
    error::{Error, Result},
    sweeps::{Packed, library_at},
};
use farm_model::{
    ChangedFile, Digest, Files, Run, Subject, Sweep,
    derived::Derivation,
    hunt::{Hunt, HuntedAt, Hunting, LibraryPart},
    text::{decoded, is_within, joined_path, version_numbers},
};
use farm_plan::sources::probes::relevance;
use farm_probes::{
    change::{headers::is_header, surroundings::Surroundings},
    uses::twins,
};
use farm_sources::Sources;
use farm_store::{Millis, Store};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};
use wildmatch::WildMatch;

pub(super) const BUDGET_SECONDS: u32 = 15 * 60;
const HEADERS_OF_A_PART: usize = 10;
/// One with more takes longer to parse, and its functions need more set-up.
const INCLUDES_OF_A_LIGHT_HEADER: usize = 12;
const WEIGHT_OF_A_TWIN: usize = 8;
/// How many of the newest releases of a package are looked at for one that is older.
const RELEASES: usize = 4;
/// Entry points are put in order by so many of the first headers.
const HEADERS_THAT_LEAD: usize = 60;

pub(super) fn resolve(mut revisions: Revisions, sources: &Sources, asked: &Hunt) -> Result<Resolved> {
    let named: Vec<_> = [&asked.revision].into_iter().chain(&asked.since).map(String::as_str).collect();
    revisions.prepare(sources, &named)?;
    let head = revisions.source(sources, &asked.revision)?;
    let since = match (&asked.since, release_in(&asked.revision)) {
        (Some(since), _) => Some(since.clone()),
        (None, Some(version)) => {
            let releases = sources.recent_releases(&revisions.project, RELEASES)?;
            releases.iter().rfind(|it| version_numbers(&it.label()) < version_numbers(version)).map(|it| it.revision())
        }
        (None, None) => {
            let repo = revisions.repo();
            repo.last_release_before(&repo.find(&head.revision()).map_or_else(|| repo.commit("HEAD"), Ok)?)?
        }
    };
    let note = match &since {
        Some(since) => asked.since.is_none().then(|| format!("It is compared with the last release, {since}.")),
        None => Some("There is no earlier release to compare with. Name an older revision with --since.".into()),
    };
    let base = since.map(|since| revisions.source(sources, &since)).transpose()?;
    Ok(Resolved { subject: Subject::Check { base, head }, notes: Vec::from_iter(note) })
}

pub(super) async fn prepare(
    catalogue: &Catalogue,
    sources: &Sources,
    store: &Store,
    run: &mut Run,
    asked: &Hunt,
) -> Result<()> {
    let Packed { sweep, archive } = catalogue.sweeps.required(&run.project)?;
    store.put_blob(archive, Millis::now()).await?;
    let hunted = store.hunted(&run.project.name).await?;
    let bugs = store.bugs(Some(&run.project.name)).await?;
    run.review.rules.accepted_bugs = bugs.into_iter().filter_map(|bug| Some((bug.id, bug.excuse?))).collect();
    let (unprepared, only) = (run.clone(), asked.only.clone());
    *run = with_sources(sources, move |sources| with_its_parts(unprepared, sources, sweep, &only, &hunted)).await?;
    Ok(())
}

fn with_its_parts(
    mut run: Run,
    sources: &Sources,
    mut sweep: Sweep,
    only: &[String],
    hunted: &HuntedAt,
) -> Result<Run> {
    let Subject::Check { base, head } = run.subject.clone() else { return Ok(run) };
    let project = run.project.clone();
    let files = library_at(sources, &project, &head)?;
    let mut changed = BTreeSet::new();
    if let Some(base) = &base {
        let difference = Difference::between(sources, &project, base, &head)?;
        difference.tell(&mut run);
        run.review.outside.clear();
        changed.extend(difference.library.into_iter().filter(|it| !it.is_only_in_comments).map(|it| it.path));
    }
    let mut headers = chosen(&files, only)?;
    headers.retain(|path| is_header(path, &files[*path]) && !project.leaves_unchecked(path));
    let parts = in_parts(&headers, &files, &changed, hunted);
    let leading: Vec<_> = parts.iter().flat_map(|part| &part.paths).take(HEADERS_THAT_LEAD).collect();
    let leading: Vec<_> = leading.into_iter().map(|path| ChangedFile::between(path, Some(b""), Some(b""))).collect();
    relevance::fit(&mut sweep, &project, &files, &leading);
    sweep.entries.retain(|entry| only.is_empty() || sweep.is_python || entry.reaches_the_change);
    if project.derives_probes() {
        let tests = base.as_ref().and_then(|base| derivation::tests(sources, &project, base, &head).ok()?);
        let base = base.unwrap_or(head.clone());
        run.review.derivation = Some(Derivation {
            paths: Vec::new(),
            base: farm_model::Source { tier: base.tier.and(&head.tier), ..base },
            files: sweep.files.clone(),
            assertions: Surroundings::of(&[], &Files::new(), &files).assertions,
            switches: Vec::new(),
            tests,
        });
    }
    run.review.sweep = Some(sweep);
    run.review.hunt = Some(Hunting { parts });
    Ok(run)
}

/// A path may start at the repository's top, or as in an `#include`.
fn chosen<'f>(files: &'f Files, only: &[String]) -> Result<BTreeSet<&'f String>> {
    let mut all = BTreeSet::from_iter(files.keys().filter(|_| only.is_empty()));
    for typed in only {
        let wanted = joined_path("", typed.trim());
        let patterns = [wanted.clone(), format!("*/{wanted}"), format!("*/{wanted}/*")]
            .map(|it| WildMatch::new_case_insensitive(&it));
        let fits = |path: &&String| is_within(path, &wanted) || patterns.iter().any(|pattern| pattern.matches(path));
        let own: Vec<_> = files.keys().filter(fits).collect();
        if own.is_empty() {
            return Err(Error::BadInput(format!("--only {typed}: the library has no such file or folder")));
        }
        all.extend(files.keys().filter(|path| own.iter().any(|header| is_a_part_of(path, header))));
        all.extend(own);
    }
    Ok(all)
}

/// As `std/__complex/roots.h` is of `std/complex`, and `detail/complex/csqrt.h` of `complex.h`.
fn is_a_part_of(path: &str, header: &str) -> bool {
    let (folder, name) = header.rsplit_once('/').unwrap_or(("", header));
    let stem = name.split('.').next().unwrap_or_default();
    let Some(below) = path.strip_prefix(folder).map(|rest| rest.trim_start_matches('/')) else { return false };
    below.trim_start_matches("detail/").split_once('/').is_some_and(|(own, _)| own.trim_start_matches('_') == stem)
}

/// Code that decides much or computes with reals can go wrong. That shows in its results, above all where the standard
/// library gives them too.
fn worth(path: &str, content: &[u8]) -> usize {
    let text = decoded(content);
    let count = |fits: fn(&str) -> bool| text.lines().filter(|line| fits(line.trim_start())).count();
    let results = count(|line| line.starts_with("return ") && line.contains(['(', '+', '*', '?']));
    let decisions = count(|line| line.starts_with("if (") || line.contains("float") || line.contains("double"));
    let includes = count(|line| line.starts_with("#include"));
    let own = results.min(decisions) / (1 + includes / INCLUDES_OF_A_LIGHT_HEADER);
    let is_a_standard_header = |part: &str| twins::STANDARD_HEADERS.contains(&part.trim_start_matches('_'));
    if path.split(['/', '.']).any(is_a_standard_header) { WEIGHT_OF_A_TWIN * own } else { own }
}

fn in_parts(
    headers: &BTreeSet<&String>,
    files: &Files,
    changed: &BTreeSet<String>,
    hunted: &HuntedAt,
) -> Vec<LibraryPart> {
    let mut by_folder: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for &path in headers {
        by_folder.entry(path.rsplit_once('/').map_or("", |(folder, _)| folder)).or_default().push(path.clone());
    }
    let part = |paths: &[String]| LibraryPart {
        paths: paths.into(),
        changed: paths.iter().filter(|path| changed.contains(*path)).cloned().collect(),
    };
    let mut parts: Vec<_> = by_folder.values().flat_map(|paths| paths.chunks(HEADERS_OF_A_PART)).map(part).collect();
    // The hash spreads one hunt over the library.
    parts.sort_by_cached_key(|part| {
        let longest_ago = part.paths.iter().map(|path| hunted.get(path).copied()).min();
        let worth: usize = part.paths.iter().map(|path| worth(path, &files[path])).sum();
        (longest_ago, Reverse((worth + 1).ilog2()), part.changed.is_empty(), Digest::of(part.paths[0].as_bytes()))
    });
    parts
}
