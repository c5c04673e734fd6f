//! Turns the length of queues into pods. It looks at everything anew in each round, since the queues are in the
//! store and no watch on Kubernetes would tell of them.

use crate::{
    cluster::Cluster,
    error::Result,
    fitness::{Trouble, trouble_of, with_its_missing_gpu},
    pod::{POOL_LABEL, TEMPLATE_LABEL, pod_for},
    pool::{GpuPool, PoolStatus},
    scaling::{Member, State, plan},
    status::condition,
};
use farm_model::{Hardware, Offer, Queue};
use farm_store::{AgentRow, AgentState, Millis, Pool, Store};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodTemplate};
use kube::{ResourceExt, api::ListParams};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, Instant},
};

/// How long a failed pod is left for its log to be read, and before another is tried.
const AFTER_FAILURE: Duration = Duration::from_secs(60);

pub struct Operator<'a> {
    cluster: &'a Cluster,
    store: &'a Store,
    /// How long a pod has to bring its agent.
    deadline: Duration,
    /// Each pod's state, and since when it has been so.
    since: HashMap<String, (std::mem::Discriminant<State>, Instant)>,
}

/// What one round knows.
struct Round {
    template: PodTemplate,
    pods: Vec<Pod>,
    agents: HashMap<String, AgentRow>,
    known: Vec<Pool>,
    /// The jobs that no pool has taken yet.
    queued: BTreeMap<Queue, u32>,
    /// The queues that pools without a GPU serve.
    builder_queues: HashSet<Queue>,
}

impl Cluster {
    pub fn operator<'a>(&'a self, store: &'a Store, deadline: Duration) -> Operator<'a> {
        Operator { cluster: self, store, deadline, since: HashMap::new() }
    }
}

fn age(pod: &Pod) -> Duration {
    let created = pod.creation_timestamp().map_or(Timestamp::now(), |time| time.0);
    Timestamp::now().duration_since(created).try_into().unwrap_or_default()
}

/// Why the scheduler finds no node for it.
fn unschedulable(pod: &Pod) -> Option<String> {
    let mut conditions = pod.status.as_ref()?.conditions.as_ref()?.iter();
    conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False")?.message.clone()
}

impl Operator<'_> {
    pub async fn reconcile(&mut self) -> Result<()> {
        let mut pools = self.cluster.api::<GpuPool>().list(&Default::default()).await?.items;
        pools.retain(|pool| pool.metadata.deletion_timestamp.is_none());
        // Builders take builds before GPU pools do, and trusted pools take merged code first.
        pools.sort_by_key(|pool| (pool.spec.compute_capability.is_some(), pool.spec.trust));
        let mut pods = self.cluster.api::<Pod>().list(&ListParams::default().labels(POOL_LABEL)).await?.items;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        self.since.retain(|name, _| pods.iter().any(|pod| pod.name_any() == *name));
        let mut round = Round {
            template: self.cluster.api().get(&self.cluster.agent_name()).await?,
            pods,
            agents: self.store.agents_in_pods().await?.into_iter().map(|agent| (agent.pod.clone(), agent)).collect(),
            known: self.store.pools().await?,
            queued: self.store.queued_jobs(10_000).await?,
            builder_queues: HashSet::new(),
        };
        let mut counted = Vec::new();
        for pool in &pools {
            counted.extend(self.reconcile_pool(pool, &mut round).await?);
        }
        counted.sort_by(|a, b| a.name.cmp(&b.name));
        if counted != round.known {
            self.store.set_pools(&counted).await?;
        }
        Ok(())
    }

    fn state(&mut self, pod: &Pod, agent: Option<&AgentRow>) -> State {
        let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or("Pending");
        let state = match (phase, agent) {
            ("Succeeded", _) => State::Finished,
            ("Failed", _) => State::Failed,
            (_, Some(agent)) if agent.state == AgentState::Drained => State::Finished,
            (_, Some(agent)) if agent.state == AgentState::Draining => State::Draining,
            (_, Some(agent)) if !agent.offer.quarantined.is_empty() => State::Quarantined,
            (_, Some(agent)) if agent.running > 0 => State::Busy,
            (_, Some(_)) => State::Idle(Duration::ZERO),
            ("Pending", None) => State::Pending,
            (_, None) => State::Starting,
        };
        let now = (std::mem::discriminant(&state), Instant::now());
        let since = self.since.entry(pod.name_any()).or_insert(now);
        *since = if since.0 == now.0 { *since } else { now };
        match (state, since.1.elapsed()) {
            // A job may have come and gone between two rounds.
            (State::Idle(_), lasted) => {
                State::Idle(lasted.min(agent.map_or(lasted, |agent| Millis::now().since(agent.last_job))))
            }
            (State::Failed, lasted) if lasted > AFTER_FAILURE => State::Finished,
            (State::Starting, lasted) if lasted > self.deadline => State::Finished,
            _ => state,
        }
    }

    /// Returns the pool as runs are to count on it, if they are.
    async fn reconcile_pool(&mut self, pool: &GpuPool, round: &mut Round) -> Result<Option<Pool>> {
        let (name, spec, wanted) = (pool.name_any(), &pool.spec, pod_for(pool, &round.template));
        let template = wanted.labels()[TEMPLATE_LABEL].clone();
        let pods: Vec<_> = round.pods.iter().filter(|pod| pod.labels()[POOL_LABEL] == name).cloned().collect();
        let agents: Vec<_> = pods.iter().map(|pod| round.agents.get(&pod.name_any()).cloned()).collect();
        let members = pods.iter().zip(&agents).map(|(pod, agent)| Member {
            state: self.state(pod, agent.as_ref()),
            outdated: pod.labels().get(TEMPLATE_LABEL) != Some(&template),
        });
        let members: Vec<_> = members.collect();
        let count = |wanted: fn(State) -> bool| members.iter().filter(|member| wanted(member.state)).count() as u32;
        let (connected, busy) = (count(|it| matches!(it, State::Idle(_) | State::Busy)), count(|it| it == State::Busy));

        let reports = |(member, agent): (&Member, &Option<AgentRow>)| {
            Some(agent.as_ref()?.offer.clone()).filter(|offer| !member.outdated && offer.quarantined.is_empty())
        };
        let remembered = round.known.iter().find(|known| (&known.name, &known.template) == (&name, &template));
        // Just before waiting jobs are given up on, so that later runs do not wait for this pool too.
        let is_late = |(pod, member): (&Pod, &Member)| {
            matches!(member.state, State::Pending | State::Starting) && age(pod) > self.deadline.mul_f64(0.9)
        };
        let overdue = connected == 0 && pods.iter().zip(&members).any(is_late);
        let remembered = remembered.and_then(|known| known.offer.clone()).filter(|_| !overdue);
        let offer = members.iter().zip(&agents).find_map(reports).or(remembered);
        let offer = offer.map(|offer| with_its_missing_gpu(spec, offer));
        let unfit = offer.as_ref().and_then(|offer| trouble_of(spec, offer));
        let (queued, needed) = offer.as_ref().map_or((0, 1), |offer| round.assign_jobs(pool, offer, busy));
        // One pod stays to be looked at. Its successor tells whether the node has been mended.
        let needed = needed.max(unfit.is_some().into());
        let refusal = self.apply_plan(pool, &wanted, &pods, &agents, plan(spec, &members, needed)).await?;

        let no_node = pods.iter().find_map(unschedulable).filter(|_| connected == 0);
        let (reason, message) = match (refusal, no_node) {
            (Some(refusal), _) => ("Refused", refusal),
            (_, Some(why)) => ("Unschedulable", why),
            _ if connected == 0 && (overdue || count(|it| it == State::Failed) > 0) => {
                ("NoAgent", "its pod has brought no agent: see the pod's events and log".into())
            }
            _ if offer.is_none() => ("Starting", "a first pod is to say what the pool has".into()),
            _ => ("Known", "runs count on it".into()),
        };
        let quarantined = pods.iter().zip(&agents).filter_map(|(pod, agent)| {
            let why = agent.as_ref()?.offer.quarantined.values().next()?;
            Some(format!("{}: {why}. Delete the pod to try its GPU again.", pod.name_any()))
        });
        let quarantined = quarantined.collect::<Vec<_>>().join(" ");
        let trouble = unfit.map(|it| Trouble { why: format!("{}. Delete the pod to try again.", it.why), ..it });
        let trouble =
            (!quarantined.is_empty()).then_some(Trouble { reason: "Quarantined", why: quarantined }).or(trouble);
        let degraded = match trouble {
            Some(Trouble { reason, why }) => condition(pool, "Degraded", true, reason, why),
            None => condition(pool, "Degraded", false, "Healthy", String::new()),
        };
        let conditions = vec![
            // Not `Ready`: `helm --wait` would wait for that, also of a pool whose GPUs the cluster lacks.
            condition(pool, "Available", reason == "Known", reason, message),
            degraded,
        ];
        let status = PoolStatus { pods: pods.len() as u32, agents: connected, busy, queued, conditions };
        self.cluster.set_status(pool, status).await?;
        let counts = spec.max > 0 && (offer.is_some() || reason == "Starting");
        Ok(counts.then_some(Pool { name, template, size: spec.max, offer }))
    }

    /// Returns why Kubernetes refused a new pod, if it did.
    async fn apply_plan(
        &self,
        pool: &GpuPool,
        wanted: &Pod,
        pods: &[Pod],
        agents: &[Option<AgentRow>],
        plan: crate::scaling::Plan,
    ) -> Result<Option<String>> {
        let (cluster, api) = (self.cluster, self.cluster.api::<Pod>());
        for agent in plan.drain.iter().filter_map(|&index| agents[index].as_ref()) {
            self.store.advance_agent(&agent.name, AgentState::Draining).await?;
            cluster.record_event(pool, "Normal", "Draining", format!("Draining {}", agent.pod)).await;
        }
        for name in plan.remove.iter().map(|&index| pods[index].name_any()) {
            api.delete(&name, &Default::default()).await?;
            cluster.record_event(pool, "Normal", "Removed", format!("Removed {name}")).await;
        }
        for _ in 0..plan.create {
            match api.create(&Default::default(), wanted).await {
                Ok(pod) => cluster.record_event(pool, "Normal", "Created", format!("Created {}", pod.name_any())).await,
                Err(kube::Error::Api(status)) => return Ok(Some(status.message)),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
    }
}

impl Round {
    /// Takes as many queued jobs as the pool has room for. Returns how many wait for it, and the pods that they need.
    fn assign_jobs(&mut self, pool: &GpuPool, offer: &Offer, busy: u32) -> (u32, u32) {
        let (mut queues, mut waiting, mut needed) = (offer.served_queues(), 0, 0);
        if pool.spec.compute_capability.is_some() {
            queues.retain(|queue| !self.builder_queues.contains(queue));
        } else if pool.spec.max > 0 {
            self.builder_queues.extend(queues.clone());
        }
        for cores in [true, false] {
            let slots = if cores && !offer.single_use { offer.build_slots.max(1) } else { 1 };
            let (room, mut taken) = (pool.spec.max.saturating_sub(busy) * slots, 0);
            for (_, length) in self
                .queued
                .iter_mut()
                .filter(|(queue, _)| queues.contains(queue) && (queue.hardware == Hardware::Core) == cores)
            {
                let share = (*length).min(room - taken);
                (waiting, taken, *length) = (waiting + *length, taken + share, *length - share);
            }
            needed = needed.max(taken.div_ceil(slots));
        }
        (waiting, needed)
    }
}
