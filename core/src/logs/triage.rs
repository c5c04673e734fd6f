//! Finds the distinct faults in a log of any size and kind, fed to it a line at a time.

use super::{Distinct, compiler, dsl, sanitizer::SanitizerLog, sanitizer_xml};
use crate::{
    Check, Report,
    finding::Status,
    report::{Cause, NotRun, Reported, Verdict},
    text::uncolored,
};

use std::borrow::Cow;

/// A longer XML record is cut off here, and so is unreadable.
const MAX_RECORD: usize = 4 << 20;

#[derive(Default)]
pub struct Triage {
    sanitizer: SanitizerLog,
    errors: Distinct,
    /// The XML record that has begun.
    record: Option<String>,
    xml: Xml,
    saw_compiler: bool,
}

#[derive(Default)]
struct Xml {
    begun: u32,
    ended: u32,
    records: u64,
    unreadable: u64,
}

impl Triage {
    pub fn line(&mut self, line: &str) {
        // Progress bars end their lines with a carriage return, and web pages give no-break spaces.
        let line = if line.is_ascii() { Cow::from(line) } else { line.replace('\u{a0}', " ").into() };
        line.split('\r').filter(|part| *part != "\n").for_each(|part| self.plain_line(part));
    }

    fn plain_line(&mut self, line: &str) {
        let line = uncolored(line);
        if self.record.is_none() && self.sanitizer.line(&line) || self.xml(&line) {
            return;
        }
        self.saw_compiler = self.saw_compiler || line.contains("ptxas info");
        if let Some(finding) = compiler::error_in(&line).or_else(|| dsl::error_in(&line)) {
            self.errors.add(finding);
        }
    }

    /// Returns whether the line was part of the sanitizer's XML.
    fn xml(&mut self, mut text: &str) -> bool {
        let was_open = self.xml.begun > self.xml.ended;
        if self.record.is_none() && text.contains("<ComputeSanitizerOutput") {
            self.xml.begun += 1;
            self.xml.ended += u32::from(text.contains("<ComputeSanitizerOutput/>"));
            self.sanitizer.begin_run();
        } else if !was_open && self.record.is_none() && !text.contains("<record>") {
            return false;
        }
        loop {
            let Some(record) = &mut self.record else {
                let Some(start) = text.find("<record>") else { break };
                (self.record, text) = (Some(String::new()), &text[start..]);
                continue;
            };
            let end =
                if text.contains("d>") { text.find("</record>").map(|end| end + "</record>".len()) } else { None };
            if record.len() < MAX_RECORD {
                record.push_str(text[..end.unwrap_or(text.len())].trim());
            }
            let Some(end) = end else { return true };
            match sanitizer_xml::record(record) {
                Some(record) => self.sanitizer.add_record(&record),
                None => self.xml.unreadable += 1,
            }
            self.xml.records += 1;
            (self.record, text) = (None, &text[end..]);
        }
        self.xml.ended += u32::from(text.contains("</ComputeSanitizerOutput>"));
        true
    }

    /// Adds the log's findings to `report`, or the reason why their absence proves nothing.
    pub fn finish(self, name: &str, report: &mut Report) {
        let (summary, overflowed) = (self.sanitizer.finish(), self.errors.overflowed);
        let findings: Vec<_> = summary.findings.into_iter().chain(self.errors.into_findings()).collect();
        let doubt = match () {
            () if let Some(error) = summary.tool_error => Some(format!("compute-sanitizer itself failed: {error}")),
            () if summary.started > summary.ended || self.xml.begun > self.xml.ended => {
                Some("the log is cut off before the sanitizer's last line".into())
            }
            () if self.xml.unreadable > 0 => Some("some of its XML records are damaged".into()),
            () if self.xml.begun > 0 && self.xml.records == 0 => Some(
                "the XML has no records, as after a clean run and after a crash alike: triage the text output".into(),
            ),
            () if findings.is_empty() && summary.ended == 0 && !self.saw_compiler => {
                Some("it holds no output of compute-sanitizer and no compiler error".into())
            }
            () => None,
        };
        let (case, arch) = (name.to_owned(), String::new());
        let gap = |reason| NotRun {
            case: case.clone(),
            arch: arch.clone(),
            check: Check::Run,
            reason,
            cause: Cause::Unfinished,
        };
        report.not_run.extend(doubt.map(gap));
        if summary.capped || overflowed {
            report.notes.push(format!("{name} counts more errors than it shows, so there may be other faults."));
        }
        for finding in findings {
            match report.findings.iter_mut().find(|known| known.finding.signature == finding.signature) {
                Some(known) => known.finding.count = known.finding.count.saturating_add(finding.count),
                None => {
                    let (case, arch) = (case.clone(), arch.clone());
                    report.findings.push(Reported {
                        case,
                        arch,
                        check: None,
                        status: Status::New,
                        finding,
                        reproduce: None,
                    });
                }
            }
        }
        report.verdict = match () {
            () if !report.findings.is_empty() => Verdict::Regressed,
            () if !report.not_run.is_empty() => Verdict::Incomplete,
            () => Verdict::Clean,
        };
    }
}
