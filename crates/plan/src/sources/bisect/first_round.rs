//! Builds the two ends, with no more of the compiler than the bad one needs to fail. Idle cores start on the search.

use super::{
    belief::Observation,
    builds::Builds,
    ends::{self, Regression},
    result::Stop,
    strategy::{Next, Strategy},
};
use crate::ledger::{Ledger, Missing, side_by_side};
use farm_model::{Bisection, Built, Check, Depth, Run, text::pattern};
use regex::Regex;

/// With fewer, it is better that two of the search's first points start late than that they are left out.
const MANY_CORES: usize = 8;

/// Gives the regression, with the builds of the case and architecture that show it.
pub(super) fn verify_ends<'a>(
    run: &'a Run,
    bisection: &'a Bisection,
    ledger: &mut Ledger<'a>,
) -> Result<(Builds<'a>, Regression), Stop> {
    let mut cells = Vec::new();
    for selected in &run.cases {
        for arch in selected.case.arches(&run.options.arches) {
            cells.push(Builds::new(run, bisection, selected, arch));
        }
    }
    cells.sort_by_key(|builds| builds.gpu().is_none());
    // A request with a faulty pattern is refused before it becomes a run.
    let Ok(pattern) = pattern(bisection.pattern.as_deref()) else { return Err(Stop::NoCaseForArchitectures) };
    if cells.is_empty() {
        return Err(Stop::NoCaseForArchitectures);
    }
    let points = points_to_build_whole(&cells);
    // A bad end that fails early makes the whole builds needless. Until that is known, they go on beside it.
    let early = early_error(&cells, &pattern, ledger);
    if let Ok(Some(found)) = early {
        return Ok(found);
    }
    if matches!(early, Ok(None) | Err(Awaited::BadEnd)) {
        side_by_side(cells.iter_mut().map(|builds| builds.build(ledger, &points)))?;
    }
    early.map_err(|_| Missing::Pending)?;

    let picked = ends::pick(&cells, pattern, ledger)?;
    Ok((cells.swap_remove(picked.cell), picked.regression))
}

/// The bad end first.
fn points_to_build_whole(cells: &[Builds]) -> Vec<usize> {
    let mut points = vec![cells[0].bad_end(), 0];
    if let [only] = cells {
        let front_ends = if only.slots() >= MANY_CORES { front_ends_to_try(only).len() } else { 0 };
        points.extend(points_for_idle_cores(only, points.len() + front_ends));
    }
    points
}

fn can_stop_early(builds: &Builds) -> bool {
    farm_toolchain::target::can_stop_early(&builds.target(builds.bad_end()))
}

/// Side by side they show most compile errors in half the time that nvcc takes to. They are in nvcc's order.
/// A benchmark is seldom bisected for such an error, and keeps its cores.
fn front_ends_to_try(builds: &Builds) -> &'static [Depth] {
    let is_timed = builds.gpu().is_some() && builds.selected.case.checks(Some(true)).contains(&Check::Time);
    if can_stop_early(builds) && !is_timed { &[Depth::HostFrontEnd, Depth::FrontEnd] } else { &[] }
}

enum Awaited {
    BadEnd,
    /// Those of the bad end, which take every core.
    FrontEnds,
    ShorterBuilds,
}

/// An error of the bad end for which the first steps of the compiler are enough, with builds that go no further.
fn early_error<'a>(
    cells: &[Builds<'a>],
    pattern: &Regex,
    ledger: &mut Ledger<'a>,
) -> Result<Option<(Builds<'a>, Regression)>, Awaited> {
    for (index, whole) in cells.iter().enumerate() {
        if !can_stop_early(whole) {
            return Ok(None);
        }
        let front_ends = if index == 0 { front_ends_to_try(whole) } else { &[] };
        let Some(failed) = failure_of_bad_end(whole, front_ends, ledger)? else { continue };
        if failed.failed_within.is_whole() {
            return Ok(None);
        }
        let mut shorter = whole.as_far_as(failed.failed_within);
        shorter.hints.add_failed_build(failed);
        let mut points = vec![shorter.bad_end(), 0];
        // The bad end needs no core, since it has been built.
        points.extend(points_for_idle_cores(&shorter, 1));
        match shorter.build(ledger, &points) {
            Err(Missing::Pending) => return Err(Awaited::ShorterBuilds),
            Err(_) => return Ok(None),
            Ok(()) => {}
        }
        let error = ends::build_error(&shorter, pattern.clone());
        let error = error.filter(|error| error.wanted().finding.is_in(&failed.findings));
        return Ok(error.map(|error| (shorter, Regression::InBuild(error))));
    }
    Ok(None)
}

/// The first of its builds that has failed. Those after it are not asked for then.
fn failure_of_bad_end<'a>(
    whole: &Builds<'a>,
    front_ends: &[Depth],
    ledger: &mut Ledger<'a>,
) -> Result<Option<&'a Built>, Awaited> {
    let bad_end = whole.bad_end();
    let mut awaited = 0;
    for &depth in front_ends.iter().chain(&[Depth::Whole]) {
        if awaited >= whole.slots() {
            return Err(Awaited::FrontEnds);
        }
        match whole.ask(ledger, bad_end, whole.job(bad_end).as_far_as(depth)) {
            Err(Missing::Pending) => awaited += 1,
            Ok(Some(built)) if built.code.is_none() && awaited == 0 => return Ok(Some(built)),
            _ => {}
        }
    }
    if awaited > 0 { Err(Awaited::BadEnd) } else { Ok(None) }
}

/// The search's first points.
fn points_for_idle_cores(builds: &Builds, busy_cores: usize) -> Vec<usize> {
    let slots = builds.slots().saturating_sub(busy_cores);
    if slots == 0 {
        return Vec::new();
    }
    let mut seen = vec![Observation::Unbuilt; builds.bad_end()];
    seen.push(Observation::BAD);
    let strategy = Strategy { priors: &builds.priors(), odds: &builds.odds(), seen: &seen, flaky: None, slots };
    let Next::Try { mut points, .. } = strategy.next(&strategy.belief()) else { return Vec::new() };
    points.retain(|point| (1..builds.bad_end()).contains(point));
    points
}
