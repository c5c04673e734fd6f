//! What points at some steps more than at others. It decides which points are tried first, and never the answer.

use farm_model::{Built, Case, Commit, Finding, text::file_name};
use std::collections::{BTreeMap, BTreeSet};

/// A shorter word of a file's name is found in too many others.
const SHORTEST_WORD: usize = 4;
/// The odds of a step at which no hint points.
pub(super) const NO_HINT: f64 = 1.0;

#[derive(Clone, Default)]
pub(super) struct Hints {
    /// The files in which the fault shows.
    places: BTreeSet<String>,
    /// The files that the compiler names on its way there.
    trace: BTreeSet<String>,
    /// In lower case. A guilty file may be named after one.
    keywords: String,
}

/// For each hint of one kind, a step for each changed file that fits it.
#[derive(Default)]
struct Matches(BTreeMap<String, Vec<usize>>);

impl Hints {
    pub fn of_case(case: &Case) -> Self {
        let mut hints = Self::default();
        hints.add_keywords(&case.name);
        hints.add_keywords(case.algorithm.as_deref().unwrap_or_default());
        hints
    }

    pub fn add_keywords(&mut self, text: &str) {
        self.keywords.push(' ');
        self.keywords.push_str(&text.to_lowercase());
    }

    pub fn add_finding(&mut self, finding: &Finding) {
        self.places.insert(finding.file.clone());
        self.add_keywords(&finding.title);
        self.add_keywords(&finding.function);
        self.add_keywords(file_name(&finding.file));
    }

    pub fn add_failed_build(&mut self, built: &Built) {
        built.findings.iter().for_each(|finding| self.add_finding(finding));
        self.trace.extend(built.files_in_errors.iter().cloned());
    }

    /// For each of so many steps, how much likelier it is than one that no hint points at. `suspects` are those that
    /// can be the culprit. Each kind of hint weighs as much as all of them together, so false hints cost two halvings
    /// at most.
    pub fn odds<'c>(&self, steps: usize, suspects: impl Iterator<Item = (usize, &'c Commit)>) -> Vec<f64> {
        let mut by_place = Matches::default();
        let mut by_trace = Matches::default();
        let mut by_name = Matches::default();
        let mut weight_of_a_kind = 0.0;
        for (step, commit) in suspects {
            weight_of_a_kind += 1.0;
            for path in commit.modified.iter().chain(&commit.added).chain(&commit.removed) {
                if self.places.contains(path) {
                    by_place.add(path, step);
                }
                if self.trace.contains(path) {
                    by_trace.add(path, step);
                }
                for word in words_in_name(path).filter(|word| self.keywords.contains(word)) {
                    by_name.add(&word, step);
                }
            }
        }
        let mut odds = vec![NO_HINT; steps];
        for matches in [by_place, by_trace, by_name] {
            matches.share_out(weight_of_a_kind, &mut odds);
        }
        odds
    }
}

impl Matches {
    fn add(&mut self, hint: &str, step: usize) {
        self.0.entry(hint.to_owned()).or_default().push(step);
    }

    /// Every hint gets the same, so one that fits many steps says little of each.
    fn share_out(&self, weight: f64, odds: &mut [f64]) {
        let of_a_hint = weight / self.0.len() as f64;
        for steps in self.0.values() {
            steps.iter().for_each(|&step| odds[step] += of_a_hint / steps.len() as f64);
        }
    }
}

fn words_in_name(path: &str) -> impl Iterator<Item = String> {
    let words = file_name(path).split(|c: char| !c.is_alphanumeric());
    words.filter(|word| word.len() >= SHORTEST_WORD).map(str::to_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;
    use farm_model::Kind;

    #[test]
    fn a_file_that_few_commits_change_points_at_them_most() {
        let changing = |path: &str| Commit { modified: vec![path.into()], ..Commit::default() };
        let commits = ["a/other.h", "a/util.h", "a/util.h", "a/agent.h", "b/tuning_scan.h", "a/kernel.h"].map(changing);
        let mut hints = Hints::default();
        hints.add_failed_build(&Built {
            findings: vec![Finding::new(Kind::CompileError, "DeviceScan is ambiguous", "").at("a/kernel.h", 3)],
            files_in_errors: ["a/kernel.h", "a/util.h", "a/agent.h"].map(String::from).into(),
            ..Built::default()
        });
        assert_eq!(hints.odds(6, commits.iter().enumerate()), [1.0, 2.0, 2.0, 3.0, 4.0, 12.0]);
        assert_eq!(Hints::default().odds(6, commits.iter().enumerate()), [1.0; 6]);
    }
}
