//! Carries a run from its outcomes to its results. An outcome plans only the cells that wait for it again.

mod results;
mod turns;

use super::{
    bisect::{self, result::BisectionResult},
    budget::{Budget, Phase},
    cell::{Examined, PlannedCell, Revisions, cells_of},
    header_cell,
    shrink::{ShrinkResult, Shrinker},
    suite::progress::{Piece, Progress as SuiteProgress},
    sweep::progress::Progress,
};
use crate::{
    checks::{
        coverage::file_in,
        ledger::{Known, Ledger},
    },
    model::{
        Arch, Cell, Cost, Digest, Edit, Job, LineTable, Outcome, Product, Reads, Run, Subject,
        text::{counted, file_name},
    },
    parse::machine::wants_gpu,
};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

/// A compile, a link and a run on each side.
const JOBS_OF_A_TARGET: usize = 6;

/// What a run came to.
pub enum Results {
    Check {
        cells: Vec<Cell>,
        /// The changed sources outside the library that a build has read all the same, such as a suite's.
        read_outside: BTreeSet<String>,
    },
    /// The cells of each revision.
    Survey(Vec<Vec<Cell>>),
    Bisection(Box<BisectionResult>),
    Shrunk(Box<ShrinkResult>),
}

/// What is planned at a time. Headers are cheap, and so they come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Part {
    Header {
        index: usize,
        arch: Arch,
    },
    /// A cell of a check, or of one revision of a survey.
    Cell {
        revision: usize,
        index: usize,
    },
    Suite {
        index: usize,
        piece: Piece,
    },
    /// Of a sweep's probes.
    Batch(usize),
    /// The whole of a bisection, or of shrinking.
    Search,
}

/// A job that has been handed out, and has no outcome.
struct Awaited {
    /// Empty once the budget has cut all that waited for it.
    by: Vec<Part>,
    uses_gpu: bool,
}

pub struct Planner {
    run: Arc<Run>,
    cells: Vec<PlannedCell>,
    known: Known,
    /// The parts that have news since they were last planned.
    stale: BTreeSet<Part>,
    /// By job key.
    waiting: HashMap<Digest, Awaited>,
    /// How many of those need a core.
    jobs_for_cores: usize,
    /// The cells that take turns with a sweep's batches, and the targets of suites that wait for cores.
    later_cells: VecDeque<Part>,
    batches_since_a_cell: usize,
    /// The unfinished parts for which an agent has worked.
    paid_for: HashSet<Part>,
    unfinished_cells: usize,
    finished: BTreeMap<Part, Cell>,
    /// The cells that have shown a slowdown, and have not finished.
    slower_so_far: BTreeMap<Part, Cell>,
    suites: Vec<SuiteProgress>,
    sweep: Progress,
    budget: Budget,
    /// It has been told of outcomes that an earlier planner asked for.
    is_resumed: bool,
    /// The changed headers that wait to see whether a cell reads them.
    later_headers: Vec<usize>,
    /// How many jobs each unfinished part is still expected to ask for.
    expected: HashMap<Part, usize>,
    /// The sum of those, and of the jobs that have been handed out.
    total: usize,
    bisected: Option<BisectionResult>,
    /// By job key.
    withdrawn: Vec<Digest>,
    shrinker: Shrinker,
    read_outside: BTreeSet<String>,
    progress: String,
    cost: Cost,
}

impl Planner {
    pub fn new(run: Arc<Run>) -> Self {
        let cells = if let Subject::Bisect(_) | Subject::Shrink(_) = run.subject { Vec::new() } else { cells_of(&run) };
        let mut planner = Self {
            run: run.clone(),
            cells,
            known: Known::default(),
            stale: BTreeSet::new(),
            waiting: HashMap::new(),
            jobs_for_cores: 0,
            later_cells: VecDeque::new(),
            batches_since_a_cell: 0,
            paid_for: HashSet::new(),
            unfinished_cells: 0,
            finished: BTreeMap::new(),
            slower_so_far: BTreeMap::new(),
            suites: Vec::new(),
            sweep: Progress::new(&run),
            budget: Budget::of(&run),
            is_resumed: false,
            later_headers: Vec::new(),
            expected: HashMap::new(),
            total: 0,
            bisected: None,
            withdrawn: Vec::new(),
            shrinker: Shrinker::default(),
            read_outside: BTreeSet::new(),
            progress: String::new(),
            cost: Cost::default(),
        };
        let revisions = match &run.subject {
            Subject::Check { .. } => 1,
            Subject::Survey(sources) => sources.len(),
            Subject::Shrink(_) => {
                planner.add(Part::Search, 0);
                0
            }
            Subject::Bisect(bisection) => {
                // A build and a run of both ends, of a probe for each halving, and of the culprit and its parent.
                planner.add(Part::Search, 2 * (4 + bisection.points.len().ilog2() as usize));
                0
            }
        };
        for revision in 0..revisions {
            for index in 0..planner.cells.len() {
                if let Some(suite) = planner.cells[index].as_suite(&run, revisions_of(&run, revision)) {
                    planner.add(Part::Suite { index: planner.suites.len(), piece: Piece::Configure }, 2);
                    planner.suites.push(SuiteProgress::new(suite));
                    continue;
                }
                let jobs = planner.cells[index].expected_jobs(&run, revisions_of(&run, revision));
                planner.add(Part::Cell { revision, index }, jobs);
            }
        }
        for (index, header) in run.review.headers.iter().enumerate() {
            if header.goes_first { planner.add_header(index) } else { planner.later_headers.push(index) }
        }
        planner
    }

    fn add(&mut self, part: Part, expected_jobs: usize) {
        self.open_in_its_turn(part);
        self.unfinished_cells += usize::from(matches!(part, Part::Cell { .. } | Part::Header { .. }));
        self.expected.insert(part, expected_jobs);
        self.total += expected_jobs;
    }

    fn add_header(&mut self, index: usize) {
        for arch in self.run.review.headers[index].arches.clone() {
            self.add(Part::Header { index, arch }, 2);
        }
    }

    /// Takes in the outcome of a job, which need not have been handed out by this planner.
    pub fn record(&mut self, job: &Job, mut outcome: Outcome) {
        let key = job.key();
        if self.known.outcomes.contains_key(&key) {
            return;
        }
        if outcome.installation.is_none() {
            complete_format_1(job, &mut outcome);
        }
        self.cost.add(job, &outcome);
        match self.waiting.remove(&key) {
            Some(awaited) => {
                self.jobs_for_cores -= usize::from(!awaited.uses_gpu);
                self.paid_for.extend(awaited.by.iter().filter(|_| !outcome.reused));
                self.stale.extend(awaited.by);
            }
            None => self.is_resumed = true,
        }
        self.known.outcomes.insert(key, outcome);
    }

    /// Tells how long ago the run began. What waits when the budget ends is planned again, without its jobs.
    pub fn set_elapsed(&mut self, elapsed: Duration) {
        let was_over = self.budget.phase() == Phase::Over;
        self.budget.elapsed = elapsed.max(self.budget.elapsed);
        if !was_over && self.budget.phase() == Phase::Over {
            self.stale.extend(self.waiting.values_mut().flat_map(|awaited| std::mem::take(&mut awaited.by)));
        }
    }

    /// Until the budget ends. [`Self::set_elapsed`] must be called then.
    pub fn time_left(&self) -> Option<Duration> {
        self.budget.time_left()
    }

    /// Whether the job was handed out, and the budget has since cut all that waited for it.
    pub fn has_given_up(&self, key: &Digest) -> bool {
        self.waiting.get(key).is_some_and(|awaited| awaited.by.is_empty())
    }

    /// Whether builds must come with [`Self::record_reads`].
    pub fn needs_reads(&self) -> bool {
        matches!(self.run.subject, Subject::Bisect(_)) || self.needs_lines() || !self.run.review.outside.is_empty()
    }

    /// Whether builds must come with [`Self::record_lines`].
    pub fn needs_lines(&self) -> bool {
        !self.run.review.change.is_empty()
    }

    pub fn record_reads(&mut self, blob: Digest, reads: Arc<Reads>) {
        let change = &self.run.review.change;
        self.known.reads.entry(blob).or_insert_with(|| {
            self.read_outside
                .extend(self.run.review.outside.iter().filter(|path| reads.files.contains(*path)).cloned());
            if let Subject::Bisect(_) = self.run.subject {
                return reads;
            }
            let files = reads.files.iter().filter(|path| file_in(change, path).is_some()).cloned().collect();
            let may_shadow = change.iter().filter(|file| matches!(file.edit, Edit::Added | Edit::Removed));
            let names = may_shadow.filter(|file| reads.looks_for(&file.path)).map(|file| file_name(&file.path).into());
            Arc::new(Reads { files, names: names.collect(), folders: reads.folders.clone(), ..Reads::default() })
        });
    }

    pub fn has_lines(&self, blob: &Digest) -> bool {
        self.known.lines.contains_key(blob)
    }

    pub fn record_lines(&mut self, blob: Digest, mut lines: LineTable) {
        lines.retain(|path, _| file_in(&self.run.review.change, path).is_some());
        self.known.lines.insert(blob, lines);
    }

    /// The jobs that have become necessary since the last call, the most urgent first. Each is given once.
    pub fn new_jobs(&mut self) -> Vec<Job> {
        let mut jobs = self.plan_stale_parts();
        while self.open_more() {
            jobs.extend(self.plan_stale_parts());
        }
        jobs
    }

    fn suites_are_finished(&self) -> bool {
        self.suites.iter().all(SuiteProgress::is_finished)
    }

    fn plan_stale_parts(&mut self) -> Vec<Job> {
        let mut ranked = Vec::new();
        for part in std::mem::take(&mut self.stale) {
            let before = ranked.len();
            for (rank, (key, job)) in self.plan(part).into_iter().enumerate() {
                let awaited = self.waiting.entry(key).or_insert_with(|| {
                    let uses_gpu = job.uses_gpu();
                    self.jobs_for_cores += usize::from(!uses_gpu);
                    ranked.push((if let Part::Header { .. } = part { 0 } else { rank }, job));
                    Awaited { by: Vec::new(), uses_gpu }
                });
                if !awaited.by.contains(&part) {
                    awaited.by.push(part);
                }
            }
            self.count(part, ranked.len() - before);
        }
        // So all bases go before the heads. A head that changes nothing which its base read is then settled from
        // the cache before its turn comes.
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, job)| job).collect()
    }

    fn count(&mut self, part: Part, new_jobs: usize) {
        let expected = self.expected.entry(part).or_default();
        let left = if self.finished.contains_key(&part) { 0 } else { expected.saturating_sub(new_jobs) };
        self.total = self.total + new_jobs + left - *expected;
        *expected = left;
    }

    /// Gives the jobs that the part waits for. Once there are none, its result is kept.
    fn plan(&mut self, part: Part) -> Vec<(Digest, Job)> {
        let run = &*self.run;
        let allowance = if let Part::Batch(_) = part { self.budget.for_batches() } else { self.budget.for_cases() };
        let mut ledger = Ledger::new(&self.known).allowing(allowance);
        let cell = match (part, &run.subject) {
            (_, Subject::Bisect(bisection)) => {
                let result = bisect::plan(run, bisection, &mut ledger);
                self.progress = result.progress(bisection).to_string();
                self.bisected = Some(result);
                None
            }
            (_, Subject::Shrink(shrinking)) => {
                self.shrinker.plan(run, shrinking, &mut ledger);
                self.progress =
                    self.shrinker.lines().map(|lines| format!("{} left", counted(lines, "line"))).unwrap_or_default();
                None
            }
            (Part::Header { index, arch }, _) => {
                header_cell::examine(run, &run.review.headers[index], arch, revisions_of(run, 0), &mut ledger)
            }
            (Part::Cell { revision, index }, _) => {
                match self.cells[index].examine(run, revisions_of(run, revision), &mut ledger) {
                    Examined::Finished(cell) => Some(cell),
                    Examined::Slower(cell) => {
                        self.slower_so_far.insert(part, cell);
                        None
                    }
                    Examined::Waiting => None,
                }
            }
            (Part::Suite { index, piece }, _) => {
                let next = self.suites[index].plan(piece, run, revisions_of(run, 0), &mut ledger);
                let wanted = ledger.into_wanted();
                self.stale.extend(next.now.into_iter().map(|piece| Part::Suite { index, piece }));
                for piece in next.in_turn {
                    self.add(Part::Suite { index, piece }, JOBS_OF_A_TARGET);
                }
                if wanted.is_empty() {
                    self.total -= self.expected.remove(&part).unwrap_or_default();
                }
                return wanted;
            }
            (Part::Batch(index), _) => {
                let tally = self.sweep.examine(index, run, revisions_of(run, 0), &mut ledger);
                let wanted = ledger.into_wanted();
                match wanted.is_empty() {
                    true => self.sweep.finish(index, tally),
                    false => self.sweep.wait(index, &tally),
                }
                return wanted;
            }
            (Part::Search, _) => unreachable!("only a search has that part"),
        };
        let wanted = ledger.into_wanted();
        if part == Part::Search && wanted.is_empty() {
            // What it built on a guess need not be waited for.
            self.waiting.clear();
            self.jobs_for_cores = 0;
        } else if let Subject::Bisect(_) = self.run.subject {
            let still_wanted: HashSet<_> = wanted.iter().map(|(key, _)| key).collect();
            for (key, _) in self.waiting.extract_if(|key, awaited| !awaited.uses_gpu && !still_wanted.contains(key)) {
                self.jobs_for_cores -= 1;
                self.withdrawn.push(key);
            }
        }
        if let Some(cell) = cell.filter(|_| wanted.is_empty()) {
            self.unfinished_cells -= usize::from(self.finished.insert(part, cell).is_none());
            self.slower_so_far.remove(&part);
            self.end_its_turn(part);
        }
        wanted
    }

    /// How many jobs the run will have had. It falls as programs turn out the same, and rises with repeats.
    pub fn expected_jobs(&self) -> usize {
        // A sweep goes on at its pace until its time is up, or its batches are.
        let by_time = self.budget.time_left().map_or(0.0, |left| left.div_duration_f64(self.budget.elapsed));
        self.total + self.sweep.unopened().min((by_time * self.known.outcomes.len() as f64) as usize)
    }

    /// How far the run has come, where counting its jobs does not say.
    pub fn progress(&self) -> &str {
        &self.progress
    }

    pub fn cost(&self) -> Cost {
        self.cost
    }

    /// The jobs that a search has asked for and no longer wants. They are forgotten, and so can be asked for again.
    pub fn take_withdrawn(&mut self) -> Vec<Digest> {
        std::mem::take(&mut self.withdrawn)
    }
}

/// Of a check, or of one revision of a survey.
fn revisions_of(run: &Run, revision: usize) -> Revisions<'_> {
    match &run.subject {
        Subject::Check { base, head } => Revisions { base: base.as_ref(), head },
        subject => Revisions { base: None, head: subject.sources()[revision] },
    }
}

/// Adds what an outcome that was stored in format 1 implies and does not say.
fn complete_format_1(job: &Job, outcome: &mut Outcome) {
    let (Job::Execute(job), Product::Executed(executed)) = (job, &mut outcome.product) else { return };
    if job.check.is_sanitizer() {
        // It gives no outcome without having read one.
        executed.summary.get_or_insert_default();
    }
    if job.gpu.is_none() && executed.wants_gpu.is_none() {
        let mut texts = executed.findings.iter().flat_map(|finding| [&finding.title, &finding.excerpt]);
        executed.wants_gpu = texts.find_map(|text| wants_gpu(text));
    }
}
