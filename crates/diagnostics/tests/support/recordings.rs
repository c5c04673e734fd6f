//! Runs the farm's timing procedure on recordings from an H100: 47 rounds, each of two processes
//! of one program (`base`) and one of a program with five slower rows (`head`).

use farm_diagnostics::{comparison::Comparison, samples::Samples};
use farm_model::{
    Policy, Row, RowVerdict, Threshold,
    timing::{FALSE_ALARM_RATE, MAX_PAIRS},
};
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Rates {
    /// Of runs of identical programs, those with any alarm.
    pub false_alarms: f64,
    /// Of their rows, those called the same.
    pub same: f64,
    pub pairs_for_same: f64,
    /// Of rows above 30 µs made 3% slower, those called slower.
    pub planted_found: f64,
    pub real_found: f64,
}

fn processes(side: &str) -> Vec<Samples> {
    let mut processes: BTreeMap<_, Vec<Samples>> = BTreeMap::new();
    for line in include_str!("../data/h100.tsv").lines().skip(1) {
        let [round, own_side, name, times] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        if own_side.starts_with(side) {
            let round = processes.entry((round, own_side)).or_default();
            if round.iter().all(|process| process.get(name).is_some()) {
                round.push(Samples::default());
            }
            let process = round.iter_mut().find(|process| process.get(name).is_none()).unwrap();
            process.add(name, times.split(' ').map(|time| time.parse().unwrap()).collect()).unwrap();
        }
    }
    processes.into_values().flatten().collect()
}

fn rows(base: &[Samples], head: &[Samples]) -> Vec<Row> {
    let policy = Policy { threshold: Threshold::default(), alarm_rate: FALSE_ALARM_RATE };
    let mut comparison = Comparison::new(policy, &base[0], &head[0]);
    for (base, head) in base.iter().zip(head).take(MAX_PAIRS).skip(1) {
        let open = comparison.open();
        let [base, head] =
            [base, head].map(|process| changed(process, |name, time| open.contains(&name).then_some(time)));
        comparison.add(&base, &head);
    }
    comparison.rows()
}

fn changed(process: &Samples, change: impl Fn(&str, f64) -> Option<f64>) -> Samples {
    let mut samples = Samples::default();
    for (name, time) in process.rows() {
        change(name, *time).into_iter().for_each(|time| samples.add(name, vec![time]).unwrap());
    }
    samples
}

pub fn simulate(runs: u64) -> Rates {
    let (mut base, mut head) = (processes("base"), processes("head"));
    assert_eq!((base.len(), head.len()), (94, 47));
    let mut tallies = [(0.0, 0.0); 5];
    let mut tally = |index: usize, value: f64| tallies[index] = (tallies[index].0 + value, tallies[index].1 + 1.0);
    for seed in 0..runs {
        let mut random = StdRng::seed_from_u64(seed);
        base.shuffle(&mut random);
        head.shuffle(&mut random);
        let (one, other) = base.split_at(47);
        let identical = rows(one, other);
        tally(0, identical.iter().any(|row| row.verdict <= RowVerdict::Faster).into());
        for row in &identical {
            tally(1, (row.verdict == RowVerdict::Same).into());
            tally(2, row.pairs as f64);
        }
        let slowed: Vec<_> = other.iter().map(|process| changed(process, |_, time| Some(time * 1.03))).collect();
        rows(one, &slowed)
            .iter()
            .filter(|row| row.base_us > Some(30.0))
            .for_each(|row| tally(3, (row.verdict == RowVerdict::Slower).into()));
        let is_real = |row: &&Row| {
            row.name.contains("2^28") && (row.name.starts_with("select_flagged") || row.name.contains("i128"))
        };
        let real = rows(one, &head);
        tally(4, (real.iter().filter(is_real).filter(|row| row.verdict == RowVerdict::Slower).count() == 5).into());
    }
    let [false_alarms, same, pairs_for_same, planted_found, real_found] = tallies.map(|(sum, count)| sum / count);
    Rates { false_alarms, same, pairs_for_same, planted_found, real_found }
}
