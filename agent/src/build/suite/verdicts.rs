//! Sums up what CTest has said of each test, by the names under which they are reported.

use super::ctest::ListedTest;
use farm_diagnostics::{
    ctest::{TestEnd, TestResult},
    machine::wants_more_of_the_machine,
    program::last_lines,
};
use farm_model::{Executed, Finding, text::one_line};
use std::collections::BTreeMap;

pub(super) struct Ended<'t> {
    pub member: String,
    pub test: &'t ListedTest,
    pub result: TestResult,
    /// It did not pass, and has looked for the driver in vain.
    pub wants_a_gpu: bool,
}

pub(super) fn members(ended: &[Ended], stayed_on_host: bool) -> BTreeMap<String, Executed> {
    let mut members = BTreeMap::new();
    for Ended { member, test, result, wants_a_gpu } in ended {
        let nothing_yet = || Executed { passed_tests: Some(Vec::new()), stayed_on_host, ..Executed::default() };
        let executed = members.entry(member.clone()).or_insert_with(nothing_yet);
        let failure = |output: &str| Finding::of_test(&test.title()).quoting(last_lines(output));
        let failed_fixture =
            || ended.iter().find(|other| other.result.end == TestEnd::Failed && test.needs(other.test));
        match &result.end {
            TestEnd::Passed => executed.passed_tests.get_or_insert_default().push(test.title()),
            _ if *wants_a_gpu => {}
            TestEnd::Skipped => {
                executed.skipped =
                    Some(one_line(last_lines(&result.output).last().unwrap_or(&"it gave no reason"), 200));
            }
            TestEnd::Failed => {
                executed.findings.push(failure(&result.output));
                executed.lack =
                    executed.lack.take().or(wants_more_of_the_machine(&result.output).map(|it| one_line(it, 200)));
            }
            // One cause is one finding.
            TestEnd::NotStarted(_) if let Some(fixture) = failed_fixture() => {
                executed.skipped = Some(format!("it did not start, since the test {} failed", fixture.test.title()));
            }
            TestEnd::NotStarted(reason) => {
                executed.findings.push(failure(&format!("{}\n{reason}", result.output)));
                executed.lack = Some(one_line(reason, 200));
            }
        }
    }
    // A program has skipped itself only if all of its tests have.
    for executed in members.values_mut().filter(|it| it.passed().next().is_some() || !it.findings.is_empty()) {
        executed.skipped = None;
    }
    members
}
