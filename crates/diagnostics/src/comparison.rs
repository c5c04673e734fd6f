//! The rows of two programs, as pairs of processes come in.

use crate::samples::Samples;
use farm_model::{Pair, Policy, Row, RowVerdict};

pub struct Comparison {
    policy: Policy,
    rows: Vec<(String, Vec<Pair>)>,
    /// Rows that only head has.
    added: Vec<Row>,
    /// Rows that only base has.
    pub lost: Vec<String>,
}

impl Comparison {
    /// Starts from the first pair, which settles what rows there are.
    pub fn new(policy: Policy, base: &Samples, head: &Samples) -> Self {
        let lost = base.rows().iter().map(|(name, _)| name.clone()).filter(|name| head.get(name).is_none()).collect();
        let mut comparison = Self { policy, rows: Vec::new(), added: Vec::new(), lost };
        for (name, time) in head.rows() {
            match base.get(name) {
                Some(base) => comparison.rows.push((name.clone(), vec![Pair { base, head: *time }])),
                None => comparison.added.push(Row::alone(name, *time)),
            }
        }
        comparison
    }

    /// Drops the rows that launch none but these kernels on either side, and says how many they were.
    /// If that holds for every row, none goes: then the rows do not tell all that they depend on.
    pub fn leave_out_rows_of(&mut self, same_kernels: &[String], sides: [&Samples; 2]) -> usize {
        let is_unchanged = |row: &String| {
            let launches = sides.map(|side| side.launches.get(row).filter(|kernels| !kernels.is_empty()));
            launches.iter().all(|kernels| kernels.is_some_and(|all| all.iter().all(|it| same_kernels.contains(it))))
        };
        let before = self.rows.len();
        if !self.rows.iter().all(|(row, _)| is_unchanged(row)) {
            self.rows.retain(|(row, _)| !is_unchanged(row));
        }
        before - self.rows.len()
    }

    /// The rows without a verdict.
    pub fn open(&self) -> Vec<&str> {
        let open =
            self.rows.iter().filter(|(_, pairs)| self.policy.verdict(pairs, self.rows.len()) == RowVerdict::Undecided);
        open.map(|(name, _)| name.as_str()).collect()
    }

    /// Takes the rows that both processes measured. Pairs after a verdict only narrow its interval.
    pub fn add(&mut self, base: &Samples, head: &Samples) {
        for (name, pairs) in &mut self.rows {
            pairs.extend(base.get(name).zip(head.get(name)).map(|(base, head)| Pair { base, head }));
        }
    }

    /// The fewest pairs that can show a row to be the same, and to have changed.
    pub fn pairs_needed(&self) -> (usize, usize) {
        self.policy.pairs_needed(self.rows.len().max(1))
    }

    pub fn rows(&self) -> Vec<Row> {
        let compared = self.rows.iter().map(|(name, pairs)| self.policy.row(name, pairs, self.rows.len()));
        compared.chain(self.added.iter().cloned()).collect()
    }
}
