//! Times base and head in pairs of fresh processes, in random order, until every row has a verdict.

use crate::{execute::judge, launch::launch, suite::nvbench, workspace::Workspace};
use anyhow::Context;
use farm_diagnostics::{comparison::Comparison, samples::Samples};
use farm_model::{
    Check, Digest, Executed, Finding, Form, Kind, Product, Program, Row, TestKind, Time, Timed,
    folders::TREE,
    text::counted,
    timing::{MAX_PAIRS, median},
};
use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

const RESULTS: &str = "results.json";
const ROWS: &str = "rows.txt";
/// How many pairs may be spoilt before the GPU counts as unfit.
const MAX_DISCARDS: usize = 10;
/// How many processes time a program that has no base.
const ALONE: u32 = 3;

/// What came of one process.
enum Measured {
    Samples(Samples),
    Failed(Executed),
    Disturbed(&'static str),
}

struct Timer<'a, 'b> {
    workspace: &'a mut Workspace<'b>,
    timed: Timed,
    discards: usize,
    only: Option<&'a str>,
    /// The further arguments of each nvbench program, by its fingerprint. `None` if it has nothing to time.
    nvbench: HashMap<Digest, Option<Vec<String>>>,
}

pub(crate) async fn time(workspace: &mut Workspace<'_>, job: &Time) -> anyhow::Result<Product> {
    let mut timer =
        Timer { workspace, timed: Timed::default(), discards: 0, only: job.only.as_deref(), nvbench: HashMap::new() };
    if let Some(base) = &job.base {
        timer.compare(job, [base, &job.head]).await?;
    }
    // A base that cannot be timed still leaves head's own times to report.
    if job.base.is_none() || timer.timed.rows.is_empty() && !timer.timed.base.went_well() {
        timer.alone(&job.head, job.quick.unwrap_or(ALONE).max(1)).await?;
    }
    Ok(Product::Timed(timer.timed))
}

impl Timer<'_, '_> {
    async fn compare(&mut self, job: &Time, sides: [&Program; 2]) -> anyhow::Result<()> {
        let started = Instant::now();
        let Some([base, head]) = self.round(sides, None).await? else { return Ok(()) };
        let mut comparison = Comparison::new(job.policy, &base, &head);
        self.timed.gaps.extend(comparison.lost.iter().map(|name| format!("head no longer measures {name}")));
        self.remark_on(&head);
        let left_out = comparison.leave_out_rows_of(&job.same_kernels, [&base, &head]);
        if left_out > 0 {
            self.timed
                .remarks
                .push(format!("{} not timed, whose kernels and host code are unchanged", counted(left_out, "row")));
        }
        for _ in 1..MAX_PAIRS {
            let open: String = comparison.open().iter().map(|name| format!("{name}\n")).collect();
            if open.is_empty() {
                break;
            } else if let Some(budget) = job.budget.filter(|&budget| started.elapsed().as_secs() >= budget.into()) {
                self.timed.gaps.push(format!("timing hit the run's budget of {}", counted(budget, "GPU second")));
                break;
            }
            let Some([base, head]) = self.round(sides, Some(&open)).await? else { break };
            comparison.add(&base, &head);
        }
        self.timed.rows = comparison.rows();
        Ok(())
    }

    async fn alone(&mut self, program: &Program, count: u32) -> anyhow::Result<()> {
        let mut processes = Vec::new();
        for _ in 0..count {
            let Some([samples]) = self.round([program], None).await? else { return Ok(()) };
            processes.push(samples);
        }
        self.remark_on(&processes[0]);
        let row = |name: &str| Row::alone(name, median(processes.iter().filter_map(|samples| samples.get(name))));
        self.timed.rows = processes[0].rows().iter().map(|(name, _)| row(name)).collect();
        Ok(())
    }

    fn remark_on(&mut self, samples: &Samples) {
        self.timed.launches.clone_from(&samples.launches);
        if let Some((name, reason)) = samples.skipped.first() {
            self.timed
                .remarks
                .push(format!("{} not timed, such as {name}: {reason}", counted(samples.skipped.len(), "row")));
        }
        if samples.unverified > 0 {
            self.timed.remarks.push(format!("the profiler did not verify {}", counted(samples.unverified, "row")));
        }
    }

    /// One undisturbed process of each side, head being the last. `None` when timing cannot go on, with the reason noted.
    async fn round<const N: usize>(
        &mut self,
        sides: [&Program; N],
        rows: Option<&str>,
    ) -> anyhow::Result<Option<[Samples; N]>> {
        'again: loop {
            let mut order: [usize; N] = std::array::from_fn(|index| index);
            rand::seq::SliceRandom::shuffle(&mut order[..], &mut rand::rng());
            let (mut all, mut failed) = (std::array::from_fn(|_| Samples::default()), false);
            for index in order {
                let side = if index + 1 == N { "head" } else { "base" };
                self.workspace.note(&format!("[{side}: {}]", sides[index].label));
                let measured = self.process(sides[index], rows).await?;
                let verdict = if index + 1 == N { &mut self.timed.head } else { &mut self.timed.base };
                match measured {
                    Measured::Samples(samples) => {
                        let new: Vec<_> = samples
                            .failures
                            .iter()
                            .filter(|failure| !failure.is_in(&verdict.findings))
                            .cloned()
                            .collect();
                        verdict.findings.extend(new);
                        all[index] = samples;
                    }
                    Measured::Failed(executed) => (*verdict, failed) = (executed, true),
                    Measured::Disturbed(reason) if self.discards == MAX_DISCARDS => {
                        self.timed.gaps.push(format!("timing was given up, because {reason} again and again"));
                        return Ok(None);
                    }
                    Measured::Disturbed(reason) => {
                        self.discards += 1;
                        self.workspace.note(&format!("[discarded: {reason}]"));
                        tokio::time::sleep(Duration::from_millis(50 * self.discards as u64)).await;
                        continue 'again;
                    }
                }
            }
            return Ok((!failed).then_some(all));
        }
    }

    async fn process(&mut self, program: &Program, rows: Option<&str>) -> anyhow::Result<Measured> {
        let workspace = &mut *self.workspace;
        let (config, monitor) =
            (&workspace.target.case.config, &workspace.device.context("timing needs a GPU")?.monitor);
        // One process must prepare nothing for the next.
        workspace.clear().await?;
        let mut spec = launch(workspace, program, Check::Time).await?;
        let results = workspace.path(RESULTS).display().to_string();
        if program.test.as_ref().is_some_and(|test| test.kind == TestKind::Nvbench) {
            if !self.nvbench.contains_key(&program.fingerprint) {
                self.nvbench.insert(program.fingerprint.clone(), nvbench::arguments(workspace, &spec).await?);
            }
            let Some(arguments) = &self.nvbench[&program.fingerprint] else {
                let skipped = Some("none of its benchmarks has the values in `axes`".into());
                return Ok(Measured::Failed(Executed { skipped, ..Executed::default() }));
            };
            spec.command.extend(["--json".into(), results.clone()].into_iter().chain(arguments.iter().cloned()));
        }
        spec.env.push(("FARM_RESULTS".into(), results));
        if let Some(rows) = rows.or(self.only) {
            std::fs::write(workspace.path(ROWS), rows)?;
            spec.env.push(("FARM_ROWS".into(), workspace.path(ROWS).display().to_string()));
        }
        if let Some(reason) = monitor.disturbance(0)? {
            return Ok(Measured::Disturbed(reason));
        }
        let mut disturbed = None;
        let finished = {
            let mut running = std::pin::pin!(workspace.run(&spec));
            loop {
                match tokio::time::timeout(Duration::from_millis(100), &mut running).await {
                    Ok(finished) => break finished?,
                    Err(_) => disturbed = disturbed.or(monitor.disturbance(1)?),
                }
            }
        };
        if let Some(reason) = disturbed.or(monitor.disturbance(1)?) {
            return Ok(Measured::Disturbed(reason));
        }
        let mut executed = judge(workspace, &spec, &finished);
        if executed.went_well() {
            let folder = if config.form() == Form::Command { TREE } else { "." };
            let file = config.results.as_ref().map_or(RESULTS.into(), |file| format!("{folder}/{file}"));
            let problem = match Samples::parse(&workspace.read_text(file).unwrap_or_default()) {
                Ok(samples) if !samples.rows().is_empty() || !samples.failures.is_empty() => {
                    return Ok(Measured::Samples(if let Some(row) = self.only { samples.only(row) } else { samples }));
                }
                Ok(_) => "Ended without measuring anything".to_owned(),
                Err(error) => format!("Wrote unreadable timings: {error}"),
            };
            executed.findings.push(Finding::new(Kind::NothingRan, &problem, "timings"));
        }
        Ok(Measured::Failed(executed))
    }
}
