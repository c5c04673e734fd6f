//! Functions that took or gave strings and tuples where there are types now.

use crate::{
    checks::{logs, result_files},
    model::{Cause, Gpu, Need, Offer, Protocol, Queue, Report, Threshold, Toolchain, ToolchainChoice, Trust, Verdict},
    parse::{samples::Samples, triage::Triage},
    render::results::report_of_files,
};

pub fn hardware_of(queue: &str) -> &str {
    queue.rsplit('/').nth(2).unwrap_or("core")
}

pub fn is_for_cores(queue: &str) -> bool {
    hardware_of(queue) == "core"
}

pub fn is_for_unmerged_code(queue: &str) -> bool {
    queue.parse::<Queue>().is_ok_and(|queue| !queue.merged)
}

pub fn compare(pairs: &[[Samples; 2]], threshold: Threshold) -> Report {
    report_of_files(&result_files::cells(pairs, threshold))
}

#[doc(hidden)]
impl Need<'_> {
    pub fn queue(self, trust: Trust) -> String {
        Queue::new(self, trust, Protocol::FIRST).to_string()
    }
}

#[doc(hidden)]
impl Offer {
    pub fn queues(&self, gpu: Option<&Gpu>) -> Vec<String> {
        self.queues_of(gpu).iter().map(Queue::to_string).collect()
    }

    pub fn all_queues(&self) -> Vec<String> {
        self.served_queues().iter().map(Queue::to_string).collect()
    }
}

#[doc(hidden)]
impl Toolchain {
    pub fn wish(&self) -> ToolchainChoice {
        self.choice()
    }
}

#[doc(hidden)]
impl Report {
    pub fn gaps(&self) -> Vec<(Cause, String)> {
        self.gap_lines().into_iter().map(|gap| (gap.cause, gap.text)).collect()
    }
}

#[doc(hidden)]
impl Triage {
    /// Adds this log to the report of earlier ones.
    pub fn finish(self, name: &str, report: &mut Report) {
        let own = report_of_files(&logs::cells([(name.to_owned(), self.end())]));
        let is_first = report.findings.is_empty() && report.not_run.is_empty();
        if is_first || own.verdict == Verdict::Regressed {
            report.verdict = own.verdict;
        }
        report.not_run.extend(own.not_run);
        report.notes.extend(own.notes);
        for found in own.findings {
            match report.findings.iter_mut().find(|known| known.finding.signature == found.finding.signature) {
                Some(known) => known.finding.count = known.finding.count.saturating_add(found.finding.count),
                None => report.findings.push(found),
            }
        }
    }
}
