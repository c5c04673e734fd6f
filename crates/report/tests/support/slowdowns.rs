//! Bisects made-up histories of a benchmark row. Each process takes its noise from one that was recorded on an H100.

use crate::histories::{COMMITS, History, commit_of};
use farm_diagnostics::{comparison::Comparison, samples::Samples};
use farm_judge::Answer;
use farm_model::{
    Job, Product, Program, Row, Threshold, Time, Timed,
    timing::{MAX_PAIRS, median},
};
use farm_report::Bisected;
use rand::{
    Rng, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, index},
};
use std::{collections::BTreeMap, ops::Range};

const ROW: &str = "row";
/// A step is so many times the threshold, evenly spread on a logarithmic scale.
const STEP_SIZES: Range<f64> = 1.5..25.0;
/// In a drift, every change of code adds up to this share of the threshold.
const DRIFT: f64 = 0.2;
/// A step with this share of the whole slowdown should not be overlooked. The search looks for 15% and more.
const LARGE_SHARE: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub steps: usize,
    pub drifts: bool,
}

#[derive(Debug, Default)]
pub struct Tally {
    /// Only true steps were named, and all the large ones.
    pub named: u32,
    /// The range holds all the large steps, of which there may be none.
    pub in_range: u32,
    /// A commit was named that is no step.
    pub wrong: u32,
    /// A large step is not in the answer.
    pub missed: u32,
    /// The ends were not told apart, and there is no large step.
    pub nothing_to_bisect: u32,
    pub compiles: u32,
    pub timing_jobs: u32,
}

/// One row of the recordings: the time of each process of one program, in microseconds.
struct Recording {
    processes: Vec<f64>,
    median: f64,
}

fn recordings() -> Vec<Recording> {
    let mut rows: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for line in include_str!("../../../diagnostics/tests/data/h100.tsv").lines().skip(1) {
        let [_, side, name, times] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        if side.starts_with("base") {
            rows.entry(name).or_default().push(median(times.split(' ').map(|time| time.parse().unwrap())));
        }
    }
    rows.into_values().map(|processes| Recording { median: median(processes.clone()), processes }).collect()
}

struct Benchmark<'a> {
    recording: &'a Recording,
    /// The true time at each commit.
    times: Vec<f64>,
    random: StdRng,
}

impl<'a> Benchmark<'a> {
    fn new(recording: &'a Recording, history: &History, steps: &[usize], shape: Shape, mut random: StdRng) -> Self {
        let mut times = vec![recording.median; COMMITS + 1];
        let mut time = recording.median;
        // The time grows from the good end, which is the newest where a fix is looked for.
        for distance in 1..=COMMITS {
            let point = if history.finds_fix { COMMITS - distance } else { distance };
            let commit = if history.finds_fix { point + 1 } else { point };
            let threshold = Threshold::default().at(time);
            if steps.contains(&commit) {
                time += threshold * random.random_range(STEP_SIZES.start.ln()..STEP_SIZES.end.ln()).exp();
            } else if shape.drifts && history.changes_code(commit) {
                time += threshold * random.random_range(0.0..DRIFT);
            }
            times[point] = time;
        }
        Self { recording, times, random }
    }

    fn is_large(&self, step: usize) -> bool {
        let whole = (self.times[COMMITS] - self.times[0]).abs();
        (self.times[step] - self.times[step - 1]).abs() >= LARGE_SHARE * whole
    }

    fn process(&mut self, program: &Program) -> f64 {
        let luck = self.recording.processes.choose(&mut self.random).unwrap() / self.recording.median;
        self.times[commit_of(program)] * luck
    }

    fn samples(&mut self, program: &Program) -> Samples {
        let mut samples = Samples::default();
        samples.add(ROW, vec![self.process(program)]).unwrap();
        samples
    }

    /// Does what an agent does.
    fn time(&mut self, job: &Time) -> Vec<Row> {
        let Some(base) = &job.base else {
            let processes = (0..job.quick.unwrap()).map(|_| self.process(&job.head));
            return vec![Row::alone(ROW, median(processes))];
        };
        let mut comparison = Comparison::new(job.policy, &self.samples(base), &self.samples(&job.head));
        for _ in 1..MAX_PAIRS {
            if comparison.open().is_empty() {
                break;
            }
            comparison.add(&self.samples(base), &self.samples(&job.head));
        }
        comparison.rows()
    }
}

impl Tally {
    fn count(&mut self, bisected: &Bisected, steps: &[usize], benchmark: &Benchmark) {
        let candidates: Vec<usize> = bisected.candidates.iter().map(|commit| commit.parse().unwrap()).collect();
        let names_another = candidates.iter().any(|commit| !steps.contains(commit));
        let lacks_a_step = steps.iter().any(|step| benchmark.is_large(*step) && !candidates.contains(step));
        match bisected.outcome {
            Answer::Found if names_another => self.wrong += 1,
            _ if lacks_a_step => self.missed += 1,
            Answer::Found => self.named += 1,
            Answer::Range => self.in_range += 1,
            Answer::Invalid => self.nothing_to_bisect += 1,
        }
    }
}

pub fn simulate(seeds: Range<u64>, shape: Shape) -> Tally {
    let recordings = recordings();
    let mut tally = Tally::default();
    for seed in seeds {
        let mut random = StdRng::seed_from_u64(seed);
        let recording = recordings.choose(&mut random).unwrap();
        let steps: Vec<_> = index::sample(&mut random, COMMITS, shape.steps).iter().map(|parent| parent + 1).collect();
        let history = History::new(seed, &steps, &mut random);
        let mut benchmark = Benchmark::new(recording, &history, &steps, shape, random);
        let finished = history.bisect("time", |job| {
            let Job::Time(job) = job else { panic!("only timing is expected: {job:?}") };
            Product::Timed(Timed { rows: benchmark.time(job), ..Timed::default() })
        });
        tally.count(&finished.bisected, &steps, &benchmark);
        tally.compiles += finished.compiles;
        tally.timing_jobs += finished.runs;
    }
    tally
}
