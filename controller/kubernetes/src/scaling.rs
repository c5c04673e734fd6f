//! How many pods a pool should have, and which should go. There is no I/O here.

use crate::pool::PoolSpec;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum State {
    /// Its container has not started.
    Pending,
    /// It runs, and its agent has not connected.
    Starting,
    Idle(Duration),
    Busy,
    Draining,
    /// It holds no job and will get none: drained, ended or given up on.
    Finished,
    /// It failed a moment ago, and keeps its place so that the pool does not spin.
    Failed,
    /// It stays, so that no other pod gets its GPU.
    Quarantined,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub state: State,
    /// The pool or the template has changed since it was made.
    pub outdated: bool,
}

/// Members by index.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Plan {
    pub create: u32,
    pub drain: Vec<usize>,
    pub remove: Vec<usize>,
}

/// `needed` is how many more pods the queue could keep busy.
pub(crate) fn plan(spec: &PoolSpec, members: &[Member], needed: u32) -> Plan {
    let count = |wanted: &dyn Fn(&Member) -> bool| members.iter().filter(|member| wanted(member)).count() as u32;
    let can_work = |member: &Member| {
        !member.outdated && matches!(member.state, State::Pending | State::Starting | State::Idle(_) | State::Busy)
    };
    let (able, busy) = (count(&can_work), count(&|member| member.state == State::Busy && !member.outdated));
    let wanted = busy.saturating_add(needed).max(spec.min).min(spec.max);
    let (mut plan, mut kept) = (Plan::default(), able);
    let mut order: Vec<_> = (0..members.len()).collect();
    order.sort_by_key(|&index| (members[index].state != State::Pending, members[index].state == State::Busy));
    for index in order {
        let Member { state, outdated } = members[index];
        let is_spare = match state {
            State::Pending => true,
            State::Idle(since) => since.as_secs() >= spec.idle_seconds.into() || able > spec.max,
            State::Busy => kept > spec.max,
            _ => false,
        };
        let goes = outdated || is_spare && kept > wanted;
        kept -= u32::from(goes && !outdated);
        match state {
            State::Finished => plan.remove.push(index),
            State::Pending | State::Failed if goes => plan.remove.push(index),
            State::Idle(_) | State::Busy if goes => plan.drain.push(index),
            _ => {}
        }
    }
    let staying = count(&|member| member.state != State::Quarantined) - plan.remove.len() as u32;
    let failed = count(&|member| member.state == State::Failed && !member.outdated);
    plan.create = wanted.saturating_sub(able + failed).min(spec.max.saturating_sub(staying));
    plan
}

#[cfg(test)]
mod tests {
    use super::{State::*, *};
    use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    const LONG_IDLE: State = Idle(Duration::from_secs(600));

    fn spec(min: u32, max: u32) -> PoolSpec {
        PoolSpec { min, max, idle_seconds: 60, ..PoolSpec::default() }
    }

    fn current(states: &[State]) -> Vec<Member> {
        states.iter().map(|&state| Member { state, outdated: false }).collect()
    }

    #[test]
    fn a_pool_follows_its_queue() {
        assert_eq!(plan(&spec(0, 4), &current(&[Busy, Pending]), 9).create, 2);
        assert_eq!(plan(&spec(0, 4), &current(&[Busy, Idle(Duration::ZERO)]), 0), Plan::default());
        let shrinking = plan(&spec(0, 4), &current(&[Busy, LONG_IDLE, Pending, Finished]), 0);
        assert_eq!(shrinking, Plan { create: 0, drain: vec![1], remove: vec![2, 3] });
        assert_eq!(plan(&spec(1, 4), &current(&[LONG_IDLE]), 0), Plan::default());
        assert_eq!(plan(&spec(0, 1), &current(&[Quarantined]), 1).create, 1);
        assert_eq!(plan(&spec(0, 4), &current(&[Failed]), 1), Plan::default());
    }

    #[test]
    fn no_pod_that_may_hold_a_job_is_removed_and_the_maximum_holds() {
        let mut random = StdRng::seed_from_u64(1);
        let states =
            [Pending, Starting, Idle(Duration::ZERO), LONG_IDLE, Busy, Draining, Finished, Failed, Quarantined];
        for _ in 0..20_000 {
            let member = |random: &mut StdRng| Member {
                state: *states.choose(random).unwrap(),
                outdated: random.random_bool(0.2),
            };
            let members: Vec<_> = (0..random.random_range(0..8)).map(|_| member(&mut random)).collect();
            let max = random.random_range(0..6);
            let plan = plan(&spec(random.random_range(0..=max), max), &members, random.random_range(0..5));
            assert!(plan.remove.iter().all(|&index| matches!(members[index].state, Pending | Finished | Failed)));
            let staying = members.iter().filter(|member| member.state != Quarantined).count() - plan.remove.len();
            assert!(plan.create == 0 || staying as u32 + plan.create <= max, "{members:?} {plan:?}");
        }
    }
}
