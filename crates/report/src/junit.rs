//! A report as JUnit XML, for CI systems: a test for each case and architecture, and one for each check that did not run.

use crate::{
    faults::{self, describe_excuse},
    report::Report,
    wording::{change_in, duration},
};
use farm_model::{Arch, Cause, State, Status, Verdict, text::printable};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use std::collections::BTreeMap;

/// How a test went, if it did not pass.
struct Trouble {
    status: TestCaseStatus,
    lines: Vec<String>,
}

/// By class and name.
#[derive(Default)]
struct Tests(BTreeMap<(String, String), Option<Trouble>>);

impl Tests {
    /// A test keeps the status of its first trouble.
    fn add(&mut self, class: &str, name: String, status: TestCaseStatus, line: String) {
        let trouble = self.0.entry((class.into(), name)).or_default();
        trouble.get_or_insert(Trouble { status, lines: Vec::new() }).lines.push(line);
    }
}

fn failure() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Failure)
}

fn error() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Error)
}

/// XML has no way to write these two characters.
fn text(raw: &str) -> String {
    printable(raw).replace(['\u{fffe}', '\u{ffff}'], "")
}

impl Report {
    fn tests(&self) -> Tests {
        let mut tests = Tests::default();
        for found in self
            .findings
            .iter()
            .filter(|found| found.status == Status::New || self.base.is_none() && found.about.excuse.is_none())
        {
            let finding = &found.finding;
            let line = format!("{} {}\n{}", finding.title, finding.place(), finding.excerpt);
            tests.add(&found.case, Arch::name_or_empty(found.arch), failure(), line);
        }
        for timing in self.slowdowns() {
            let line = format!("{} takes {}, {}", timing.row.name, duration(timing.row.head_us), change_in(timing).0);
            tests.add(&timing.case, Arch::name_or_empty(timing.arch), failure(), line);
        }
        for covered in &self.covered {
            let why_skipped = match covered.state {
                State::Unchanged if covered.checks.is_empty() => Some("nothing that it reads has changed"),
                State::Blocked => Some("it does not build"),
                State::Incomplete => Some("no check came to a result"),
                State::Checked | State::Unchanged => None,
            };
            let test = tests.0.entry((covered.case.clone(), covered.arch.to_string())).or_default();
            if let (None, Some(why)) = (&test, why_skipped) {
                *test = Some(Trouble { status: TestCaseStatus::skipped(), lines: vec![why.into()] });
            }
        }
        for fault in [Status::Accepted, Status::Muted].into_iter().flat_map(|status| self.faults(status)) {
            let excuse = fault.about().excuse.as_ref().map(describe_excuse).unwrap_or_default();
            tests.add("kernelfarm", faults::headline(&fault), TestCaseStatus::skipped(), excuse);
        }
        for gap in self.not_run.iter().filter(|gap| gap.cause != Cause::NotApplicable) {
            let status = if gap.leaves_the_run_incomplete() { error() } else { TestCaseStatus::skipped() };
            tests.add(
                &gap.case,
                format!("{} {}", Arch::name_or_empty(gap.arch), gap.check),
                status,
                gap.reason.clone(),
            );
        }
        if self.verdict == Verdict::Incomplete {
            tests.add(
                "kernelfarm",
                "complete".into(),
                error(),
                [&[self.headline()], &self.notes[..]].concat().join("\n"),
            );
        }
        tests
    }

    pub fn to_junit(&self) -> String {
        let mut suite = TestSuite::new(text(&format!("kernelfarm {}", self.project)));
        if let Some(looked_at) = self.looked_at() {
            suite.set_system_out(text(&looked_at));
        }
        for ((class, name), trouble) in self.tests().0 {
            let status = trouble.map_or_else(TestCaseStatus::success, |Trouble { mut status, lines }| {
                status.set_message(text(lines[0].lines().next().unwrap_or_default().trim_end()));
                status.set_description(text(&lines.join("\n")));
                status
            });
            let mut test = TestCase::new(text(&name), status);
            test.set_classname(text(&class));
            suite.add_test_case(test);
        }
        let mut report = quick_junit::Report::new("kernelfarm");
        report.add_test_suite(suite).to_string().expect("a string takes any text")
    }
}
