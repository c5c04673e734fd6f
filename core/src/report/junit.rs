//! A report as JUnit XML, for CI systems: a test for each case and architecture, and one for each check that did not run.

use super::{Cause, Report, Verdict, wording::duration};
use crate::{finding::Status, text::printable, timing};
use quick_xml::escape::escape;
use std::collections::BTreeMap;

/// JUnit's element for how a test went wrong, and the lines that say so.
type Trouble = (&'static str, Vec<String>);

fn text(raw: &str) -> String {
    escape(printable(raw).replace(['\u{fffe}', '\u{ffff}'], "")).into_owned()
}

impl Report {
    fn tests(&self) -> BTreeMap<(String, String), Option<Trouble>> {
        let built = self.covered.iter().map(|covered| {
            let unchanged = || ("skipped", vec!["nothing that it reads has changed".into()]);
            let is_skipped = covered.state == super::State::Unchanged && covered.checks.is_empty();
            ((covered.case.clone(), covered.arch.to_string()), is_skipped.then(unchanged))
        });
        let mut tests: BTreeMap<_, Option<Trouble>> = built.collect();
        let mut add = |case: &str, name: &str, element, line: String| {
            tests.entry((case.into(), name.into())).or_default().get_or_insert((element, Vec::new())).1.push(line);
        };
        for found in self.findings.iter().filter(|found| found.status == Status::New || self.base.is_none()) {
            let finding = &found.finding;
            add(
                &found.case,
                &found.arch,
                "failure",
                format!("{} {}\n{}", finding.title, finding.place(), finding.excerpt),
            );
        }
        for timing in self.rows(timing::Verdict::Slower) {
            let line = format!("{} takes {}, {}", timing.row.name, duration(timing.row.head_us), timing.change().0);
            add(&timing.case, &timing.arch, "failure", line);
        }
        for gap in self.not_run.iter().filter(|gap| gap.cause != Cause::NotApplicable) {
            let element = if gap.cause <= Cause::Unfinished { "error" } else { "skipped" };
            add(&gap.case, &format!("{} {}", gap.arch, gap.check), element, gap.reason.clone());
        }
        if self.verdict == Verdict::Incomplete {
            add("kernelfarm", "complete", "error", [&[self.headline()], &self.notes[..]].concat().join("\n"));
        }
        tests
    }

    pub fn to_junit(&self) -> String {
        let tests = self.tests();
        let count = |wanted| tests.values().flatten().filter(|(element, _)| *element == wanted).count();
        let [failures, errors, skipped] = ["failure", "error", "skipped"].map(count);
        let mut xml = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"kernelfarm {}\" tests=\"{}\" \
             failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\">\n",
            text(&self.project),
            tests.len()
        );
        for ((case, name), trouble) in &tests {
            xml += &format!("  <testcase classname=\"{}\" name=\"{}\">", text(case), text(name));
            if let Some((element, lines)) = trouble {
                let message = text(lines[0].lines().next().unwrap_or_default().trim_end());
                xml += &format!("<{element} message=\"{message}\">{}</{element}>", text(&lines.join("\n")));
            }
            xml += "</testcase>\n";
        }
        xml + "</testsuite>\n</testsuites>\n"
    }
}
