//! Turns what compilers, sanitizers and programs print into distinct findings.

pub mod compiler;
pub mod dsl;
pub mod junit;
pub mod program;
pub mod ptxas;
mod record;
pub mod sanitizer;
mod sanitizer_xml;
pub mod triage;

use crate::Finding;
use std::collections::HashMap;

/// A log with more distinct findings than this keeps only the first ones.
pub const MAX_FINDINGS: usize = 1000;

/// Findings in order of first appearance, each once.
#[derive(Default)]
pub struct Distinct {
    findings: Vec<Finding>,
    by_signature: HashMap<String, usize>,
    /// Some findings did not fit.
    pub overflowed: bool,
}

impl Distinct {
    /// Counts a finding, and spells it out only when it is the first of its signature.
    fn count(&mut self, signature: &str, count: u64, finding: impl FnOnce() -> Finding) -> Option<usize> {
        let index = match self.by_signature.get(signature) {
            Some(&index) => index,
            None if self.findings.len() == MAX_FINDINGS => {
                self.overflowed = true;
                return None;
            }
            None => {
                self.by_signature.insert(signature.to_owned(), self.findings.len());
                self.findings.push(Finding { count: 0, ..finding() });
                self.findings.len() - 1
            }
        };
        self.findings[index].count = self.findings[index].count.saturating_add(count);
        Some(index)
    }

    pub fn add(&mut self, finding: Finding) {
        self.count(&finding.signature.clone(), finding.count, || finding);
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.findings
    }
}

/// The first whole number in a text.
fn first_number(text: &str) -> Option<u64> {
    text.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}
