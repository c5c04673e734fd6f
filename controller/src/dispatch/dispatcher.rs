//! Whatever arrives while the database is busy goes into the next statement, so that more agents mean larger
//! statements, not more of them.

use super::session::{Event, Said, Session, Slot};
use crate::metrics::Metrics;
use farm_model::Queue;
use farm_proto::v1::{Assignment, Drain, work_response::Message};
use farm_store::{AgentState, AttemptId, Ending, Lease, Millis, POLL, Result, Signal, Signals, Store};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};
use tokio::{sync::mpsc, task::JoinSet, time::Instant};

/// How many events may wait, and are taken at once.
const EVENTS: usize = 4096;

/// Slots of one kind are filled by one statement. GPUs sort first, and so are filled first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SlotKind {
    is_core: bool,
    queues: Vec<Queue>,
}

struct AgentSlot {
    agent: String,
    slot: Slot,
}

pub(crate) struct Dispatcher {
    store: Store,
    signals: Signals,
    metrics: Arc<Metrics>,
    lease: Duration,
    /// By agent.
    sessions: HashMap<String, Session>,
    slots: BTreeMap<SlotKind, Vec<AgentSlot>>,
    /// What is not in the store yet.
    endings: Vec<Ending>,
    renewals: Vec<AttemptId>,
    heard: HashSet<String>,
    /// Stores who was heard, and returns those that the store has forgotten. No job waits for it.
    roll_call: JoinSet<Result<HashSet<String>>>,
    may_fill: bool,
}

impl Dispatcher {
    pub fn new(store: Store, signals: Signals, metrics: Arc<Metrics>, lease: Duration) -> Self {
        Self {
            store,
            signals,
            metrics,
            lease,
            sessions: HashMap::new(),
            slots: BTreeMap::new(),
            endings: Vec::new(),
            renewals: Vec::new(),
            heard: HashSet::new(),
            roll_call: JoinSet::new(),
            may_fill: false,
        }
    }

    pub fn channel() -> (mpsc::Sender<Event>, mpsc::Receiver<Event>) {
        mpsc::channel(EVENTS)
    }

    pub async fn run(mut self, mut events: mpsc::Receiver<Event>) {
        let mut queued = self.signals.subscribe(Signal::Queued);
        let mut batch = Vec::new();
        let mut next_round = Instant::now();
        loop {
            tokio::select! {
                count = events.recv_many(&mut batch, EVENTS) => match count {
                    // No agent can reach this controller any more.
                    0 => return,
                    _ => batch.drain(..).for_each(|event| self.take(event)),
                },
                () = queued.wait_up_to(next_round.duration_since(Instant::now())) => self.may_fill = true,
            }
            let worked = if Instant::now() >= next_round {
                next_round = Instant::now() + POLL;
                self.round().await
            } else {
                self.work().await
            };
            if let Err(error) = worked {
                tracing::warn!(%error, "cannot hand out jobs");
                self.signals.store_failed(&error);
                tokio::time::sleep(POLL).await;
            }
        }
    }

    pub(super) fn take(&mut self, event: Event) {
        let (stream, said) = match event {
            Event::Said(stream, said) => (stream, said),
            Event::Joined(session) => {
                let name = session.stream.agent.clone();
                self.renewals.extend(session.held.keys().filter(|attempt| !session.revoked.contains(attempt)));
                self.sessions.insert(name.clone(), *session);
                return self.list_slots(&name);
            }
        };
        let Some(session) = self.sessions.get_mut(&stream.agent).filter(|session| session.stream == stream) else {
            return;
        };
        let name = stream.agent;
        match said {
            Said::Heartbeat(attempts) => {
                let is_own =
                    |attempt: &AttemptId| session.held.contains_key(attempt) && !session.revoked.contains(attempt);
                self.renewals.extend(attempts.into_iter().filter(is_own));
                session.seen = Millis::now();
                self.heard.insert(name);
            }
            Said::Finished(ending) => self.endings.push(*ending),
            Said::Offer(offer) => {
                session.offer = *offer;
                self.list_slots(&name);
            }
            Said::Drain => session.state = session.state.max(AgentState::Draining),
            Said::Goodbye => {
                self.sessions.remove(&name);
                self.list_slots(&name);
            }
        }
    }

    fn list_slots(&mut self, name: &str) {
        self.slots.values_mut().for_each(|slots| slots.retain(|slot| slot.agent != name));
        if let Some(Session { offer, .. }) = self.sessions.get(name) {
            let gpus = offer.healthy_gpus().take(if offer.single_use { 1 } else { usize::MAX });
            for (slot, gpu) in gpus.map(|(index, gpu)| (Slot::Gpu(index), Some(gpu))).chain([(Slot::Core, None)]) {
                let kind = SlotKind { is_core: slot == Slot::Core, queues: offer.queues_of(gpu) };
                self.slots.entry(kind).or_default().push(AgentSlot { agent: name.into(), slot });
            }
        }
        self.slots.retain(|kind, slots| !kind.queues.is_empty() && !slots.is_empty());
        self.may_fill = true;
    }

    /// What follows each batch of events.
    async fn work(&mut self) -> Result<()> {
        self.store_endings().await?;
        if self.may_fill {
            self.fill().await?;
        }
        Ok(())
    }

    /// The same with all that no event announces.
    pub(super) async fn round(&mut self) -> Result<()> {
        self.store_endings().await?;
        if !self.sessions.is_empty() {
            self.store.renew(&self.renewals, self.lease_end()).await?;
            self.renewals.clear();
            self.call_roll().await?;
            self.revoke_and_drain().await?;
        }
        self.fill().await
    }

    async fn store_endings(&mut self) -> Result<()> {
        if self.endings.is_empty() {
            return Ok(());
        }
        self.signals.outcomes(self.store.end_attempts(&self.endings).await?);
        for Ending { agent, attempt, result } in self.endings.drain(..) {
            let Some(session) = self.sessions.get_mut(&agent) else { continue };
            if let (Err(fault), false) = (result, session.revoked.remove(&attempt)) {
                tracing::warn!(agent, %attempt, fault, "attempt failed");
                self.metrics.faults.inc();
                self.signals.send(Signal::Queued);
            }
            session.held.remove(&attempt);
            session.send(Message::Acknowledged(attempt.0));
        }
        self.may_fill = true;
        Ok(())
    }

    fn lease_end(&self) -> Millis {
        Millis::now().after(self.lease)
    }

    async fn call_roll(&mut self) -> Result<()> {
        let store = self.store.clone();
        if let Some(Ok(forgotten)) = self.roll_call.try_join_next() {
            for session in forgotten?.iter().filter_map(|name| self.sessions.get(name)) {
                store
                    .welcome_agent(
                        &session.stream.agent,
                        session.stream.number,
                        &session.pod,
                        &session.offer,
                        session.seen,
                    )
                    .await?;
            }
        }
        if self.roll_call.is_empty() && !self.heard.is_empty() {
            let heard = std::mem::take(&mut self.heard);
            self.roll_call.spawn(async move {
                let known = store.saw_agents(&Vec::from_iter(heard.iter().map(String::as_str)), Millis::now()).await?;
                Ok(&heard - &HashSet::from_iter(known))
            });
        }
        Ok(())
    }

    /// Revokes stale attempts, and sees drains through.
    async fn revoke_and_drain(&mut self) -> Result<()> {
        let store = &self.store;
        let running = store.running_attempts().await?;
        let draining = store.draining_agents().await?;
        for session in self.sessions.values_mut() {
            for attempt in session.held.keys().filter(|attempt| !running.contains(attempt)) {
                if session.revoked.insert(*attempt) {
                    session.send(Message::Revoked(attempt.0));
                }
            }
            let is_noted = draining.contains(&session.stream.agent);
            let state = match session.state {
                AgentState::Working if !is_noted => continue,
                _ if session.held.is_empty() => AgentState::Drained,
                _ => AgentState::Draining,
            };
            if state != session.state || !is_noted {
                store.advance_agent(&session.stream.agent, state).await?;
                session.state = state;
                if state == AgentState::Drained {
                    session.send(Message::Drained(Drain {}));
                }
            }
        }
        Ok(())
    }

    async fn fill(&mut self) -> Result<()> {
        // An agent that has hung keeps its connection, and must not use up one attempt after another.
        let awake_since = Millis::now().before(self.lease / 2);
        for (kind, slots) in &self.slots {
            loop {
                let free = free_slots(slots, &self.sessions, awake_since);
                let agents: Vec<_> = free.iter().map(|free| free.agent.as_str()).collect();
                let leases = self.store.claim(&agents, &kind.queues, Millis::now(), self.lease_end()).await?;
                let is_last = leases.len() == free.len() || leases.len() < farm_store::BATCH;
                for (lease, free) in leases.into_iter().zip(free) {
                    self.metrics.waited(lease.queue.hardware, Millis::now().since(lease.queued));
                    self.signals.send_here(Signal::Progress(lease.run.0));
                    assign(self.sessions.get_mut(&free.agent).expect("its slots are listed"), free.slot, lease);
                }
                if is_last {
                    break;
                }
            }
        }
        self.may_fill = false;
        Ok(())
    }
}

/// Each slot once for each job that it can take, the least busy agents first.
fn free_slots<'a>(
    slots: &'a [AgentSlot],
    sessions: &HashMap<String, Session>,
    awake_since: Millis,
) -> Vec<&'a AgentSlot> {
    let mut by_load = Vec::new();
    for slot in slots {
        let session = &sessions[&slot.agent];
        if session.seen >= awake_since {
            by_load.extend((0..session.free(slot.slot)).map(|more| (session.held.len() + more, slot)));
        }
    }
    by_load.sort_by_key(|(load, _)| *load);
    by_load.into_iter().map(|(_, slot)| slot).collect()
}

fn assign(session: &mut Session, slot: Slot, lease: Lease) {
    let untrusted = !lease.queue.merged;
    session.held.insert(lease.attempt, slot);
    if untrusted && session.offer.single_use {
        session.state = AgentState::Draining;
    }
    session.send(Message::Assignment(Assignment {
        attempt: lease.attempt.0,
        job_json: lease.job_json,
        trees: lease.trees.into_iter().map(|(name, archive)| (name, archive.to_string())).collect(),
        gpu: slot.gpu_index(),
        untrusted,
        trace: lease.trace,
    }));
}
