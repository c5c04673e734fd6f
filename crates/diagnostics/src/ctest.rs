//! Says whether a test has passed as CTest would, and reads what CTest itself says.

use crate::{
    junit,
    program::{failures, last_lines},
};
use farm_model::{Executed, Finding, Kind, PassRules, text::one_line};
use quick_xml::{Reader, events::Event};
use regex::Regex;

/// `report` is its framework's JUnit XML, if it wrote any.
pub fn executed(rules: &PassRules, status: i32, output: &str, report: Option<&str>) -> Executed {
    let skipped = |reason: &str| Executed { skipped: Some(one_line(reason, 200)), ..Executed::default() };
    if rules.skip_status == Some(status) || first_match(&rules.skip_patterns, output).is_some() {
        return skipped(last_lines(output).last().unwrap_or(&"it gave no reason"));
    }
    let failed = |title: String| vec![Finding::new(Kind::Failure, &title, &title).quoting(last_lines(output))];
    let by_its_output = match (first_match(&rules.fail_patterns, output), &rules.pass_patterns[..]) {
        (Some(pattern), _) => Some(failed(format!("Its output matches `{pattern}`"))),
        (None, []) => None,
        (None, patterns) if first_match(patterns, output).is_some() => Some(Vec::new()),
        (None, patterns) => Some(failed(format!("Its output does not match `{}`", patterns.join("` or `")))),
    };
    let findings = by_its_output.unwrap_or_else(|| if status == 0 { Vec::new() } else { failures(output, status) });
    if rules.will_fail {
        return Executed::failing(if findings.is_empty() {
            failed("It passes, and is meant to fail".into())
        } else {
            Vec::new()
        });
    }
    let Some(tests) = report.and_then(|xml| junit::executed(xml).ok()) else { return Executed::failing(findings) };
    let is_empty = tests.findings.iter().any(|finding| finding.kind == Kind::NothingRan);
    match (findings.is_empty(), is_empty) {
        (true, true) => skipped("it has no test that its filter matches"),
        (true, false) => Executed { findings, ..tests },
        (false, false) if !tests.went_well() => tests,
        (false, _) => Executed { findings, ..tests },
    }
}

/// One test in the file of `ctest --output-junit`.
pub struct TestResult {
    pub name: String,
    pub end: TestEnd,
    pub output: String,
}

#[derive(Debug, PartialEq)]
pub enum TestEnd {
    Passed,
    Failed,
    /// By its own `SKIP_` properties, or since it is disabled.
    Skipped,
    /// With CTest's reason. CTest counts that as a failure.
    NotStarted(String),
}

pub fn results(xml: &str) -> Result<Vec<TestResult>, quick_xml::Error> {
    let mut reader = Reader::from_str(xml);
    let mut results: Vec<TestResult> = Vec::new();
    loop {
        let element = match reader.read_event()? {
            Event::Start(element) if element.name().as_ref() == b"system-out" => {
                let text = reader.read_text(element.name())?;
                let output = quick_xml::escape::unescape(&text).map_or(text.to_string(), String::from);
                results.last_mut().into_iter().for_each(|test| test.output.clone_from(&output));
                continue;
            }
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Ok(results),
            _ => continue,
        };
        match (element.name().as_ref(), results.last_mut()) {
            (b"testcase", _) => {
                let end = match junit::attribute(&element, "status").as_str() {
                    "run" => TestEnd::Passed,
                    "fail" => TestEnd::Failed,
                    _ => TestEnd::Skipped,
                };
                results.push(TestResult { name: junit::attribute(&element, "name"), end, output: String::new() });
            }
            (b"skipped", Some(test)) => {
                let reason = junit::attribute(&element, "message");
                if !reason.starts_with("SKIP_") {
                    test.end = TestEnd::NotStarted(reason);
                }
            }
            _ => {}
        }
    }
}

/// CMake's regular expressions are nearly a subset of these. One that is not is looked for as it stands.
fn first_match<'a>(patterns: &'a [String], output: &str) -> Option<&'a String> {
    let matches = |pattern: &&String| {
        Regex::new(&format!("(?s){pattern}")).map_or_else(|_| output.contains(*pattern), |it| it.is_match(output))
    };
    patterns.iter().find(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(rules: PassRules, status: i32, output: &str, report: Option<&str>) -> String {
        let executed = executed(&rules, status, output, report);
        let failure = executed.findings.first().map(|finding| finding.title.clone());
        executed.skipped.map(|why| format!("skipped: {why}")).or(failure).unwrap_or("passed".into())
    }

    #[test]
    fn each_property_decides_as_in_ctest() {
        let plain = PassRules::default;
        let one = |pattern: &str| vec![pattern.to_owned()];
        for (rules, status, output, expected) in [
            (plain(), 0, "FAILURES: 0", "passed"),
            (plain(), 77, "", "Exited with status 77"),
            (PassRules { skip_status: Some(4), ..plain() }, 4, "too old", "skipped: too old"),
            (PassRules { skip_patterns: one("\\[ +SKIP"), ..plain() }, 1, "[  SKIP ]", "skipped: [  SKIP ]"),
            (PassRules { pass_patterns: one("a.*b"), ..plain() }, 1, "a\nb", "passed"),
            (PassRules { pass_patterns: one("ok"), ..plain() }, 0, "no", "Its output does not match `ok`"),
            (PassRules { fail_patterns: one("bad("), ..plain() }, 0, "bad(", "Its output matches `bad(`"),
            (PassRules { will_fail: true, ..plain() }, 1, "", "passed"),
            (PassRules { will_fail: true, ..plain() }, 0, "", "It passes, and is meant to fail"),
        ] {
            assert_eq!(judged(rules, status, output, None), expected, "{output}");
        }
    }

    #[test]
    fn a_frameworks_report_names_the_test_and_an_empty_one_is_no_pass() {
        let failing = "<testsuite><testcase name='sums'><failure/></testcase></testsuite>";
        assert_eq!(judged(PassRules::default(), 1, "", Some(failing)), "The test sums fails");
        assert_eq!(judged(PassRules::default(), 1, "", Some("<testcase name='a'/>")), "Exited with status 1");
        assert!(judged(PassRules::default(), 0, "", Some("<testsuite/>")).starts_with("skipped"));
    }
}
