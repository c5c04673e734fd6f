//! Times base and head in pairs of fresh processes, in random order, until every row has a verdict.

use crate::{execute::judge, workspace::Workspace};
use anyhow::Context;
use farm_core::{
    Finding, Kind,
    commands::PROGRAM,
    job::{Executed, Product, Time, Timed},
    timing::{MAX_PAIRS, Pair, Row, Verdict, median, samples::Samples},
};
use std::time::Duration;

const RESULTS: &str = "results.json";
const ROWS: &str = "rows.txt";
/// How many pairs may be spoilt before the GPU counts as unfit.
const MAX_DISCARDS: usize = 10;
/// How many processes time a program that has no base.
const ALONE: usize = 3;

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
}

pub(crate) async fn time(workspace: &mut Workspace<'_>, job: &Time) -> anyhow::Result<Product> {
    workspace.link("head", &job.head.archive).await?;
    let mut timer = Timer { workspace, timed: Timed::default(), discards: 0 };
    if let Some(base) = &job.base {
        timer.workspace.link("base", &base.archive).await?;
        timer.compare(job).await?;
    }
    // A base that cannot be timed still leaves head's own times to report.
    if job.base.is_none() || timer.timed.rows.is_empty() && timer.timed.base != Executed::default() {
        timer.alone().await?;
    }
    Ok(Product::Timed(timer.timed))
}

impl Timer<'_, '_> {
    async fn compare(&mut self, job: &Time) -> anyhow::Result<()> {
        let Some([base, head]) = self.round(["base", "head"], None).await? else { return Ok(()) };
        let mut rows: Vec<(String, Vec<Pair>)> = Vec::new();
        for (name, time) in &head.rows {
            match base.get(name) {
                Some(base) => rows.push((name.clone(), vec![Pair { base, head: *time }])),
                None => self.timed.rows.push(Row::alone(name, *time)),
            }
        }
        let gone = base.rows.iter().filter(|(name, _)| head.get(name).is_none());
        self.timed.gaps.extend(gone.map(|(name, _)| format!("head no longer measures {name}")));
        let count = rows.len();
        for _ in 1..MAX_PAIRS {
            let is_open =
                |(_, pairs): &&mut (String, Vec<Pair>)| job.policy.verdict(pairs, count) == Verdict::Undecided;
            let open: Vec<_> = rows.iter_mut().filter(is_open).collect();
            if open.is_empty() {
                break;
            }
            let names: String = open.iter().map(|(name, _)| format!("{name}\n")).collect();
            let Some([base, head]) = self.round(["base", "head"], Some(&names)).await? else { break };
            for (name, pairs) in open {
                pairs.extend(base.get(name).zip(head.get(name)).map(|(base, head)| Pair { base, head }));
            }
        }
        self.timed.rows.extend(rows.iter().map(|(name, pairs)| job.policy.row(name, pairs, count)));
        Ok(())
    }

    async fn alone(&mut self) -> anyhow::Result<()> {
        let mut processes = Vec::new();
        while processes.len() < ALONE {
            let Some([samples]) = self.round(["head"], None).await? else { return Ok(()) };
            processes.push(samples);
        }
        let row = |name: &str| Row::alone(name, median(processes.iter().filter_map(|samples| samples.get(name))));
        self.timed.rows.extend(processes[0].rows.iter().map(|(name, _)| row(name)));
        Ok(())
    }

    /// One undisturbed process of each side. `None` when timing cannot go on, with the reason noted.
    async fn round<const N: usize>(
        &mut self,
        sides: [&str; N],
        rows: Option<&str>,
    ) -> anyhow::Result<Option<[Samples; N]>> {
        'again: loop {
            let mut order: [usize; N] = std::array::from_fn(|index| index);
            rand::seq::SliceRandom::shuffle(&mut order[..], &mut rand::rng());
            let (mut all, mut failed) = (std::array::from_fn(|_| Samples::default()), false);
            for index in order {
                match self.process(sides[index], rows).await? {
                    Measured::Samples(samples) => all[index] = samples,
                    Measured::Failed(executed) => {
                        *(if sides[index] == "base" { &mut self.timed.base } else { &mut self.timed.head }) = executed;
                        failed = true;
                    }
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

    async fn process(&mut self, side: &str, rows: Option<&str>) -> anyhow::Result<Measured> {
        let workspace = &mut *self.workspace;
        let (config, monitor) =
            (&workspace.target.case.config, &workspace.device.context("timing needs a GPU")?.monitor);
        workspace.clear()?;
        let command = [format!("{side}/{PROGRAM}")].into_iter().chain(config.time_args.iter().cloned()).collect();
        let mut spec = workspace.spec(command, config.limits.run_seconds);
        spec.env.push(("FARM_RESULTS".into(), RESULTS.into()));
        if let Some(rows) = rows {
            std::fs::write(workspace.path(ROWS), rows)?;
            spec.env.push(("FARM_ROWS".into(), ROWS.into()));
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
        let mut executed = judge(&spec, &finished);
        if executed == Executed::default() {
            let problem = match Samples::parse(&workspace.read_text(RESULTS).unwrap_or_default()) {
                Ok(samples) if !samples.rows.is_empty() => return Ok(Measured::Samples(samples)),
                Ok(_) => "Ended without measuring anything".to_owned(),
                Err(error) => format!("Wrote unreadable timings: {error}"),
            };
            executed.findings.push(Finding::new(Kind::NothingRan, &problem, "timings"));
        }
        Ok(Measured::Failed(executed))
    }
}
