//! Reads the JUnit XML of GoogleTest and Catch2, whose exit status does not tell whether any test ran.

use super::Distinct;
use crate::{Finding, Kind, job::Executed};
use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};

pub fn executed(xml: &str) -> Result<Executed, quick_xml::Error> {
    let (mut reader, mut failures) = (Reader::from_str(xml), Distinct::default());
    let (mut name, mut tests, mut skipped) = (String::new(), 0, 0);
    let attribute = |element: &BytesStart, key: &str| {
        let value = element.try_get_attribute(key).ok().flatten();
        value.and_then(|value| Some(value.unescape_value().ok()?.into_owned())).unwrap_or_default()
    };
    let mut is_skipped = false;
    loop {
        let element = match reader.read_event()? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => break,
            _ => continue,
        };
        let was_skipped = is_skipped;
        match element.name().as_ref() {
            b"testcase" => {
                // Catch2's class for tests without one is the program's name and `.global`.
                let class = Some(attribute(&element, "classname")).filter(|class| !class.ends_with("global"));
                name = class.into_iter().chain([attribute(&element, "name")]).collect::<Vec<_>>().join(".");
                is_skipped = attribute(&element, "status") == "notrun" || attribute(&element, "result") == "skipped";
                tests += 1;
                skipped += usize::from(is_skipped);
            }
            b"skipped" if !was_skipped => (is_skipped, skipped) = (true, skipped + 1),
            b"failure" | b"error" => {
                let finding = Finding::new(Kind::Failure, &format!("The test {name} fails"), &name);
                failures.add(finding.quoting(attribute(&element, "message").lines()));
            }
            _ => {}
        }
    }
    let mut findings = failures.into_findings();
    if tests == 0 {
        findings.push(Finding::new(Kind::NothingRan, "No test matches the filter", "filter"));
    }
    let skipped = (findings.is_empty() && skipped >= tests).then(|| "every test was skipped".into());
    Ok(Executed { findings, skipped, capped: false })
}
