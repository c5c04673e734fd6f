//! Finds which probes of a batch its errors belong to.

use crate::probe_case::PROBE_FILE;
use farm_diagnostics::compiler::error_in;
use farm_model::Finding;
use regex::Regex;
use std::{collections::BTreeMap, sync::LazyLock};

/// The first error of each probe that one is traced to, by the probe's number.
///
/// nvcc's front end traces an error in the lines after it, and g++ in those before it.
pub fn blamed_probes(log: &str) -> BTreeMap<u32, Finding> {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!(r"\b{PROBE_FILE}([0-9]+)\b(:?)")).unwrap());
    let mut blamed = BTreeMap::new();
    let mut current: Option<Finding> = None;
    let mut announced = Vec::new();
    for line in log.lines() {
        let error = error_in(line);
        let is_a_warning = error.is_none() && [": warning", ": remark"].iter().any(|sign| line.contains(sign));
        for mention in MENTION.captures_iter(line) {
            let Ok(probe) = mention[1].parse::<u32>() else { continue };
            let is_of_a_note = line.contains(": note");
            if error.is_some() || !mention[2].is_empty() && !is_of_a_note {
                announced.push(probe);
            } else if let Some(current) = current.as_ref().filter(|_| !is_a_warning && !is_of_a_note) {
                blamed.entry(probe).or_insert_with(|| current.clone());
            }
        }
        if let Some(error) = &error {
            for probe in announced.drain(..) {
                blamed.entry(probe).or_insert_with(|| error.clone());
            }
        }
        if error.is_some() || is_a_warning {
            announced.clear();
            current = error;
        }
    }
    blamed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn titles(log: &str) -> Vec<(u32, String)> {
        blamed_probes(log).into_iter().map(|(probe, error)| (probe, error.title)).collect()
    }

    #[test]
    fn nvccs_errors_are_traced_and_its_warnings_are_not() {
        let log = "probe-1(3): error: no such name
tree/a.h(9): warning #177-D: unused
          detected during instantiation of \"f\" at line 3 of probe-2
tree/a.h(7): error: not const
          detected during:
            instantiation of \"g\" at line 12 of tree/b.h
            instantiation of \"f\" at line 3 of probe-11
tree/a.h(8): error: in the header itself";
        assert_eq!(titles(log), [(1, "no such name".into()), (11, "not const".into())]);
    }

    #[test]
    fn the_trace_of_gcc_comes_first() {
        let log = "probe-0:3:1:   required from here
tree/a.h:2:1: warning: unused
probe-4:3:1:   required from here
tree/a.h:5:1: error: ambiguous
In file included from probe-6:1:
tree/b.h:1:10: fatal error: c.h: No such file or directory";
        assert_eq!(titles(log), [(4, "ambiguous".into()), (6, "c.h: No such file or directory".into())]);
    }
}
