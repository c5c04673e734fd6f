//! Says what became of a run's suites.

use crate::report::Report;
use farm_model::{
    SuiteCount,
    text::{counted, grouped, one_line},
};
use std::collections::BTreeSet;

/// How many tests a note names.
const NAMED: usize = 8;

impl Report {
    /// "Suite tests: 5 of 214 translation units affected, 3 of 200 programs changed."
    pub(crate) fn suite_sentences(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for suite in &self.suites {
            let has_several_arches =
                self.suites.iter().any(|other| other.name == suite.name && other.arch != suite.arch);
            let arch = if has_several_arches { format!(" on {}", suite.arch) } else { String::new() };
            let units = counted(suite.count.units, "translation unit");
            let programs = counted(suite.count.programs, "program");
            let counts = if self.compares() {
                let affected = grouped(suite.count.affected_units);
                format!(
                    "{affected} of {units} affected, {} of {programs} changed",
                    grouped(suite.count.changed_programs)
                )
            } else {
                format!("{units}, {programs}")
            };
            let others = match suite.count.other_tests.len() {
                0 => String::new(),
                count => format!("; {} of no single program left to CTest", counted(count, "test")),
            };
            sentences.push(format!("Suite {}{arch}: {counts}{others}.", suite.name));
        }
        sentences
    }

    pub(crate) fn notes_on_tests(&self) -> Vec<String> {
        let listed = |names_in: fn(&SuiteCount) -> &Vec<String>| {
            let names: BTreeSet<_> = self.suites.iter().flat_map(|suite| names_in(&suite.count)).collect();
            let mut shown: Vec<_> = names.iter().take(NAMED).map(|name| one_line(name, 80)).collect();
            shown.extend((names.len() > NAMED).then(|| "…".into()));
            (!names.is_empty()).then(|| format!("{}: {}", counted(names.len(), "test"), shown.join(", ")))
        };
        let added = listed(|count| &count.added_tests).map(|tests| format!("The change adds {tests}."));
        let removed = listed(|count| &count.removed_tests).map(|tests| format!("The change removes {tests}."));
        [added, removed].into_iter().flatten().collect()
    }
}
