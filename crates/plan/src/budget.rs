//! How a run's wall time is divided.

use crate::ledger::Allowance;
use farm_model::{Priority, Run};
use std::time::Duration;

/// For a sweep that somebody waits for.
const SWEEP: Duration = Duration::from_secs(5 * 60);
/// Main's sweep takes only agents that would idle. It must still end, so that its report is seen.
const SWEEP_OF_MAIN: Duration = Duration::from_secs(4 * 3600);
/// The rest is for the batches that have begun, and for confirming what they show.
const SHARE_FOR_NEW_BATCHES: f64 = 0.8;
/// Of all cores together. A use that reaches a fault need not show it, so the search goes on for that long.
const ENOUGH_WORK: Duration = Duration::from_secs(20 * 60);
/// More cores do not make a GPU any faster.
const LEAST_ENOUGH: Duration = Duration::from_secs(60);

/// After so long, a sweep that has reached the change may end. `None` if it is to use all of its time.
pub(crate) fn enough(run: &Run) -> Option<Duration> {
    let is_waited_for = run.options.budget.is_none() && run.purpose.priority != Priority::Background;
    is_waited_for.then(|| (ENOUGH_WORK / run.fleet.build_slots.max(1)).max(LEAST_ENOUGH))
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Phase {
    Starting,
    Finishing,
    Over,
}

pub(crate) struct Budget {
    limit: Option<Duration>,
    /// The user has set it, so it bounds more than the sweep.
    bounds_everything: bool,
    enough: Option<Duration>,
    pub elapsed: Duration,
}

impl Budget {
    pub fn of(run: &Run) -> Self {
        let asked = run.options.budget.map(|seconds| Duration::from_secs(seconds.into()));
        let of_sweep = if run.purpose.priority == Priority::Background { SWEEP_OF_MAIN } else { SWEEP };
        let limit = asked.or((run.review.sweep.is_some() || !run.review.programs.is_empty()).then_some(of_sweep));
        Self { limit, bounds_everything: asked.is_some(), enough: enough(run), elapsed: Duration::ZERO }
    }

    pub fn phase(&self) -> Phase {
        match self.limit {
            Some(limit) if self.elapsed >= limit => Phase::Over,
            Some(limit) if self.elapsed >= limit.mul_f64(SHARE_FOR_NEW_BATCHES) => Phase::Finishing,
            _ => Phase::Starting,
        }
    }

    pub fn has_had_enough(&self) -> bool {
        self.enough.is_some_and(|enough| self.elapsed >= enough)
    }

    /// `None` if there is no limit, or once it has passed.
    pub fn time_left(&self) -> Option<Duration> {
        self.limit?.checked_sub(self.elapsed).filter(|left| !left.is_zero())
    }

    pub fn for_cases(&self) -> Allowance {
        if self.phase() == Phase::Over && self.bounds_everything { Allowance::None } else { Allowance::Any }
    }

    pub fn for_batches(&self) -> Allowance {
        match self.for_cases() {
            Allowance::Any if self.phase() == Phase::Over => Allowance::Confirmations,
            same => same,
        }
    }
}
