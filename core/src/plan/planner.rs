//! Carries a run from its outcomes to its results. An outcome plans only the cells that wait for it again.

use super::{
    bisect::{self, result::BisectionResult},
    cell::{PlannedCell, cells_of},
};
use crate::{
    checks::ledger::{Known, Ledger},
    model::{Cell, Cost, Digest, Job, Outcome, Product, Reads, Run, Subject},
    parse::machine::wants_gpu,
};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

/// What a run came to.
pub enum Results {
    Check(Vec<Cell>),
    /// The cells of each revision.
    Survey(Vec<Vec<Cell>>),
    Bisection(Box<BisectionResult>),
}

/// What is planned at a time: a cell at one of the run's heads, or a whole bisection, which is part zero.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Part {
    revision: usize,
    cell: usize,
}

pub struct Planner {
    run: Arc<Run>,
    cells: Vec<PlannedCell>,
    known: Known,
    /// The parts that have news since they were last planned.
    stale: BTreeSet<Part>,
    /// The jobs that have been handed out and have no outcome, with the parts that wait for each.
    waiting: HashMap<Digest, Vec<Part>>,
    finished: BTreeMap<Part, Cell>,
    bisected: Option<BisectionResult>,
    progress: String,
    cost: Cost,
}

impl Planner {
    pub fn new(run: Arc<Run>) -> Self {
        let cells = if let Subject::Bisect(_) = run.subject { Vec::new() } else { cells_of(&run) };
        let parts_at = |revision| (0..cells.len()).map(move |cell| Part { revision, cell });
        let stale = match &run.subject {
            Subject::Check { .. } => parts_at(0).collect(),
            Subject::Survey(sources) => (0..sources.len()).flat_map(parts_at).collect(),
            Subject::Bisect(_) => [Part::default()].into(),
        };
        Self {
            run,
            cells,
            known: Known::default(),
            stale,
            waiting: HashMap::new(),
            finished: BTreeMap::new(),
            bisected: None,
            progress: String::new(),
            cost: Cost::default(),
        }
    }

    /// Takes in the outcome of a job, which need not have been handed out by this planner.
    pub fn record(&mut self, job: &Job, mut outcome: Outcome) {
        let key = job.key();
        if self.known.outcomes.contains_key(&key) {
            return;
        }
        if outcome.installation.is_none() {
            complete_first_protocol(job, &mut outcome);
        }
        self.cost.add(job, &outcome);
        self.stale.extend(self.waiting.remove(&key).unwrap_or_default());
        self.known.outcomes.insert(key, outcome);
    }

    /// Whether builds must come with [`Self::record_reads`].
    pub fn needs_reads(&self) -> bool {
        matches!(self.run.subject, Subject::Bisect(_))
    }

    pub fn record_reads(&mut self, blob: Digest, reads: Arc<Reads>) {
        self.known.reads.insert(blob, reads);
    }

    /// The jobs that have become necessary since the last call, the most urgent first. Each is given once.
    pub fn new_jobs(&mut self) -> Vec<Job> {
        let mut ranked = Vec::new();
        for part in std::mem::take(&mut self.stale) {
            for (rank, (key, job)) in self.plan(part).into_iter().enumerate() {
                let parts = self.waiting.entry(key).or_default();
                if parts.is_empty() {
                    ranked.push((rank, job));
                }
                if !parts.contains(&part) {
                    parts.push(part);
                }
            }
        }
        // So all bases go before the heads. A head that changes nothing which its base read is then settled from
        // the cache before its turn comes.
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, job)| job).collect()
    }

    /// Gives the jobs that the part waits for. Once there are none, its result is kept.
    fn plan(&mut self, part: Part) -> Vec<(Digest, Job)> {
        let run = &*self.run;
        let mut ledger = Ledger::new(&self.known, run.fleet.protocol);
        let cell = match &run.subject {
            Subject::Check { base, head } => self.cells[part.cell].examine(run, base.as_ref(), head, &mut ledger),
            Subject::Survey(sources) => self.cells[part.cell].examine(run, None, &sources[part.revision], &mut ledger),
            Subject::Bisect(bisection) => {
                let result = bisect::plan(run, bisection, &mut ledger);
                self.progress = result.progress(bisection).to_string();
                self.bisected = Some(result);
                None
            }
        };
        let wanted = ledger.into_wanted();
        if let Some(cell) = cell.filter(|_| wanted.is_empty()) {
            self.finished.insert(part, cell);
        }
        wanted
    }

    /// How far the run has come, where counting its jobs does not say.
    pub fn progress(&self) -> &str {
        &self.progress
    }

    pub fn cost(&self) -> Cost {
        self.cost
    }

    /// `None` until every job has an outcome, and [`Self::new_jobs`] has given no more.
    pub fn results(&self) -> Option<Results> {
        if !self.stale.is_empty() || !self.waiting.is_empty() {
            return None;
        }
        let cells_at = |revision| {
            let own = self.finished.iter().filter(|(part, _)| part.revision == revision);
            own.map(|(_, cell)| cell.clone()).collect()
        };
        Some(match &self.run.subject {
            Subject::Check { .. } => Results::Check(cells_at(0)),
            Subject::Survey(sources) => Results::Survey((0..sources.len()).map(cells_at).collect()),
            Subject::Bisect(_) => Results::Bisection(Box::new(self.bisected.clone()?)),
        })
    }
}

/// Adds what an agent of the first protocol implies and does not say.
fn complete_first_protocol(job: &Job, outcome: &mut Outcome) {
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
