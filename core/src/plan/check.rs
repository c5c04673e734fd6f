//! Plans `check` and `run`: every case, for every architecture, at base and head.

use super::{Ledger, Missing, ask, changes, expectations, reproduce, sides};
use crate::{
    Check, Finding, Report, Source,
    finding::{Status, difference},
    fleet::Gpu,
    job::{Built, Code, Execute, Job, Program, Target, Time},
    kernel,
    report::{Cause, Covered, NotRun, Reported, State, Timing},
    request::{Run, Selected},
    timing::{FALSE_ALARM_RATE, Policy, Verdict},
};

pub(super) fn report(run: &Run, base: Option<&Source>, head: &Source, ledger: &mut Ledger) -> Report {
    let mut report = Report::about(run, base, head);
    let mut targets = Vec::new();
    for selected in &run.cases {
        let arches = selected.case.arches(&run.options.arches);
        if arches.is_empty() {
            report.not_run.extend(run.options.arches.iter().map(|arch| NotRun {
                case: selected.case.name.clone(),
                arch: arch.to_string(),
                check: Check::Build,
                reason: "the case is not for this architecture".into(),
                cause: Cause::NotApplicable,
            }));
        }
        targets.extend(arches.into_iter().map(|arch| (selected, run.target(&selected.case, arch))));
    }
    if !run.options.no_skip && base.is_some_and(|base| base.tree == head.tree) {
        report
            .notes
            .push(format!("The two revisions are the same in every file that {} cases read.", run.project.name));
        report.covered.extend(targets.iter().map(|(_, target)| Covered::new(target, State::Unchanged)));
        return report.judged(run);
    }
    // Targets with a GPU go first, to keep it busy. All bases go before the heads: a head that
    // changes nothing which its base read is then settled from the cache before its turn comes.
    targets.sort_by_key(|(_, target)| run.fleet.gpu_for(target.arch.capability()).is_none());
    let mut build_all = |source: &Source| -> Vec<_> {
        targets.iter().map(|(_, target)| ask!(ledger, Build(run.build(target, source)) -> Built)).collect()
    };
    let (bases, heads) = (base.map(&mut build_all), build_all(head));
    let is_timed = |target: &Target| {
        target.case.checks(Some(true)).contains(&Check::Time) && run.fleet.gpu_for(target.arch.capability()).is_some()
    };
    let timed = targets.iter().filter(|(_, target)| is_timed(target)).count();
    let policy = Policy { threshold: run.options.threshold, alarm_rate: FALSE_ALARM_RATE / timed.max(1) as f64 };
    for (index, (selected, target)) in targets.iter().enumerate() {
        let covered = Covered::new(target, State::Incomplete);
        let mut exam = Exam { run, selected, target, base, head, policy, covered, report: &mut report };
        let builds = bases.as_ref().map(|bases| bases[index]).transpose().and_then(|base| Ok((base, heads[index]?)));
        match builds {
            Ok((base, head)) => exam.examine(ledger, base, head),
            Err(missing) => exam.missed(Check::Build, missing),
        }
        let covered = exam.covered;
        report.covered.push(covered);
    }
    expectations::apply(run, &mut report);
    report.judged(run)
}

/// One case on one architecture.
struct Exam<'a> {
    run: &'a Run,
    selected: &'a Selected,
    target: &'a Target,
    base: Option<&'a Source>,
    head: &'a Source,
    policy: Policy,
    covered: Covered,
    report: &'a mut Report,
}

impl Exam<'_> {
    fn examine(&mut self, ledger: &mut Ledger, base: Option<&Built>, head: &Built) {
        let base_findings = base.map_or(&[][..], |base| &base.findings);
        for (status, finding) in difference(base_findings, &head.findings) {
            // A limit on resources is checked only in a build that succeeds.
            if status != Status::Fixed || head.code.is_some() || base.is_some_and(|base| base.code.is_none()) {
                self.found(Check::Build, status, finding);
            }
        }
        let base_code = base.and_then(|base| base.code.as_ref());
        let some_code = head.code.as_ref().or(base_code);
        let checks =
            self.target.case.checks(some_code.and_then(|code| code.program.is_some().then_some(code.uses_gpu)));
        let Some(head_code) = &head.code else {
            self.covered.state = if checks.is_empty() { State::Checked } else { State::Blocked };
            self.covered.checks.push(Check::Build);
            return self.not_run_all(&checks, "it does not build", Cause::Blocked);
        };
        self.covered.state = State::Checked;
        self.covered.checks.push(Check::Build);
        let same = !self.run.options.no_skip && base_code.is_some_and(|base| base.fingerprint == head_code.fingerprint);
        if same {
            self.covered.state = State::Unchanged;
        }
        if let Some((base, base_code)) = self.base.zip(base_code).filter(|_| !same) {
            self.compare_code(ledger, [(base, base_code), (self.head, head_code)]);
        }
        let Some(head_program) = program(self.head, head_code) else {
            return self.not_run_all(&checks, "the source has no `main`", Cause::Unfinished);
        };
        let base_program = self.base.zip(base_code).and_then(|(source, code)| program(source, code));
        for check in checks {
            match (check, self.run.fleet.gpu_for(self.target.arch.capability())) {
                // One run serves both sides, and keeps a known failure in view.
                (Check::HostRun, _) if same => self.execute(ledger, check, None, Some(&head_program), &head_program),
                (Check::HostRun, _) => self.execute(ledger, check, None, base_program.as_ref(), &head_program),
                _ if same => {}
                (_, None) => self.not_run(check, "no such GPU in the farm", Cause::Hardware),
                (Check::Time, Some(gpu)) => self.time(ledger, gpu, base_program.as_ref(), &head_program),
                (_, gpu) => self.execute(ledger, check, gpu, base_program.as_ref(), &head_program),
            }
        }
    }

    fn compare_code(&mut self, ledger: &mut Ledger, sides: [(&Source, &Code); 2]) {
        let (target, pairs) = (self.target, kernel::changed(&sides[0].1.kernels, &sides[1].1.kernels));
        for finding in kernel::regressions(&pairs, target.arch.capability(), &target.case.config.limits) {
            self.found(Check::Build, Status::New, finding);
        }
        self.report.changes.extend(changes::of_kernels(ledger, target, sides, &pairs));
        let seconds = sides.map(|(source, _)| ledger.seconds(&Job::Build(self.run.build(target, source))));
        self.report.notes.extend(changes::of_compile_time(target, seconds));
    }

    fn execute(
        &mut self,
        ledger: &mut Ledger,
        check: Check,
        gpu: Option<&Gpu>,
        base: Option<&Program>,
        head: &Program,
    ) {
        let gpu = gpu.map(|gpu| gpu.kind.clone());
        let job = Execute { target: self.target.clone(), program: head.clone(), check, gpu, round: 0 };
        match sides::compare(ledger, &job, base) {
            Ok(compared) => self.take(check, compared),
            Err(missing) => self.missed(check, missing),
        }
    }

    fn time(&mut self, ledger: &mut Ledger, gpu: &Gpu, base: Option<&Program>, head: &Program) {
        if gpu.shared {
            return self.not_run(Check::Time, "the GPU is shared or sliced", Cause::Hardware);
        }
        let (target, policy) = (self.target.clone(), self.policy);
        let job = Time {
            target,
            base: base.cloned(),
            head: head.clone(),
            gpu: gpu.kind.clone(),
            policy,
            budget: self.run.options.gpu_budget,
            only: None,
            quick: None,
        };
        let timed = match ask!(ledger, Time(job) -> Timed) {
            Ok(timed) => timed,
            Err(missing) => return self.missed(Check::Time, missing),
        };
        self.take(Check::Time, sides::judge(&[&timed.base], &[&timed.head]));
        for gap in &timed.gaps {
            self.not_run(Check::Time, gap, Cause::Unfinished);
        }
        self.report.notes.extend(
            timed.remarks.iter().map(|remark| format!("{} on {}: {remark}.", self.covered.case, self.covered.arch)),
        );
        for row in &timed.rows {
            let changed = matches!(row.verdict, Verdict::Slower | Verdict::Faster);
            self.report.timings.push(Timing {
                case: self.covered.case.clone(),
                arch: self.covered.arch.to_string(),
                gpu: gpu.kind.short_name(),
                row: row.clone(),
                reproduce: changed.then(|| self.commands(Check::Time, true, self.head)),
            });
        }
    }

    fn take(&mut self, check: Check, compared: sides::Compared) {
        for finding in compared.unconfirmed {
            self.not_run(
                check,
                &format!("seen in one try of three, and never at base: {}", finding.title),
                Cause::Unfinished,
            );
        }
        for (status, finding) in compared.findings {
            self.found(check, status, finding);
        }
        if let Some(reason) = compared.skipped {
            return self.not_run(check, &format!("the case skipped itself: {reason}"), Cause::Skipped);
        }
        self.covered.checks.push(check);
        if let Some(gpu) = self.run.fleet.gpu_for(self.target.arch.capability()).filter(|_| check.needs_gpu()) {
            self.covered.gpu = Some(gpu.kind.short_name());
        }
    }

    fn found(&mut self, check: Check, status: Status, finding: Finding) {
        if status == Status::Existing && finding.kind.cuts_short() {
            self.not_run(check, &format!("cut short at both revisions: {}", finding.title), Cause::Unfinished);
        }
        let (case, arch) = (self.covered.case.clone(), self.covered.arch.to_string());
        let same =
            |old: &&mut Reported| (&old.case, &old.arch, &old.finding.signature) == (&case, &arch, &finding.signature);
        // Several checks may see one fault. If they disagree about it, it is neither new nor gone.
        if let Some(old) = self.report.findings.iter_mut().find(same) {
            old.status = if old.status == status { status } else { Status::Existing };
            return;
        }
        let source = self.base.filter(|_| status == Status::Fixed).unwrap_or(self.head);
        let reproduce =
            Some(self.commands(check, finding.kind == crate::Kind::Resources || check == Check::Time, source));
        self.report.findings.push(Reported { case, arch, check: Some(check), status, finding, reproduce });
    }

    fn commands(&self, check: Check, relative: bool, source: &Source) -> crate::report::Commands {
        reproduce::commands(self.run, self.selected, self.target, check, relative, source)
    }

    fn missed(&mut self, check: Check, missing: Missing) {
        match missing {
            Missing::Pending => {}
            Missing::Fault(reason) => self.not_run(check, reason, Cause::Farm),
            Missing::OverBudget => self.not_run(check, &self.run.options.budget_spent(), Cause::Unfinished),
        }
    }

    fn not_run_all(&mut self, checks: &[Check], reason: &str, cause: Cause) {
        checks.iter().for_each(|&check| self.not_run(check, reason, cause));
    }

    fn not_run(&mut self, check: Check, reason: &str, cause: Cause) {
        let (case, arch) = (self.covered.case.clone(), self.covered.arch.to_string());
        self.report.not_run.push(NotRun { case, arch, check, reason: crate::text::one_line(reason, 400), cause });
    }
}

pub(super) fn program(source: &Source, code: &Code) -> Option<Program> {
    let (archive, fingerprint) = (code.program.clone()?, code.fingerprint.clone());
    Some(Program { archive, fingerprint, label: source.label(), tier: source.tier.clone() })
}
