//! Reads the JUnit XML of GoogleTest and Catch2, whose exit status does not tell whether any test ran.

use farm_model::{Distinct, Executed, Finding, Kind, text::one_line};
use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};

struct Test {
    name: String,
    state: TestState,
}

#[derive(PartialEq)]
enum TestState {
    Passed,
    Failed,
    Skipped,
}

pub fn executed(xml: &str) -> Result<Executed, quick_xml::Error> {
    let mut reader = Reader::from_str(xml);
    let mut failures = Distinct::default();
    let mut tests: Vec<Test> = Vec::new();
    loop {
        let element = match reader.read_event()? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => break,
            _ => continue,
        };
        match (element.name().as_ref(), tests.last_mut()) {
            (b"testcase", _) => tests.push(test(&element)),
            (b"skipped", Some(test)) => test.state = TestState::Skipped,
            (b"failure" | b"error", test) => {
                let name = test.as_ref().map_or("", |test| &test.name);
                failures.add(Finding::of_test(name).quoting(attribute(&element, "message").lines()));
                test.into_iter().for_each(|test| test.state = TestState::Failed);
            }
            _ => {}
        }
    }
    let mut findings = failures.into_findings();
    if tests.is_empty() {
        findings.push(Finding::new(Kind::NothingRan, "No test matches the filter", "filter"));
    }
    let all_skipped = findings.is_empty() && tests.iter().all(|test| test.state == TestState::Skipped);
    let passed = tests.into_iter().filter(|test| test.state == TestState::Passed);
    Ok(Executed {
        skipped: all_skipped.then(|| "every test was skipped".into()),
        passed_tests: Some(passed.map(|test| one_line(&test.name, 200)).collect()),
        ..Executed::failing(findings)
    })
}

fn test(element: &BytesStart) -> Test {
    // Catch2's class for tests without one is the program's name and `.global`.
    let class = Some(attribute(element, "classname")).filter(|class| !class.is_empty() && !class.ends_with("global"));
    let name = class.into_iter().chain([attribute(element, "name")]).collect::<Vec<_>>().join(".");
    let is_skipped = attribute(element, "status") == "notrun" || attribute(element, "result") == "skipped";
    Test { name, state: if is_skipped { TestState::Skipped } else { TestState::Passed } }
}

pub(crate) fn attribute(element: &BytesStart, key: &str) -> String {
    let value = element.try_get_attribute(key).ok().flatten();
    value.and_then(|value| Some(value.unescape_value().ok()?.into_owned())).unwrap_or_default()
}
