//! Fills the free cores and GPUs of this controller's agents, and takes in what they finish. Whatever arrives while
//! the database is busy goes into the next statement, so that more agents mean larger statements, not more of them.

use crate::{Controller, POLL, Result, signals::Signal};
use farm_core::{fleet::is_for_unmerged_code, model::Offer};
use farm_proto::v1::{Assignment, Drain, WorkResponse, work_response::Message};
use farm_store::{AgentState, AttemptId, Ending, Lease, Millis};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};
use tokio::{sync::mpsc, task::JoinSet, time::Instant};
use tonic::Status;

/// A GPU's index, or `None` for a core.
pub(crate) type Slot = Option<u32>;

pub(crate) enum Event {
    Joined(Box<Session>),
    /// From the agent of that name, on the stream of that number.
    Said(String, i64, Said),
}

pub(crate) enum Said {
    Heartbeat(Vec<AttemptId>),
    Finished(Box<Ending>),
    Offer(Offer),
    Drain,
    Goodbye,
}

/// One stream of one agent.
pub(crate) struct Session {
    pub id: i64,
    pub name: String,
    pub pod: String,
    pub offer: Offer,
    pub state: AgentState,
    pub seen: Millis,
    /// An attempt holds its slot until the agent says that it has finished, even once revoked.
    pub held: HashMap<AttemptId, Slot>,
    /// Those of them that are known not to be its own any more.
    pub revoked: HashSet<AttemptId>,
    pub outgoing: mpsc::UnboundedSender<std::result::Result<WorkResponse, Status>>,
}

impl Session {
    pub fn send(&self, message: Message) {
        self.outgoing.send(Ok(WorkResponse { message: Some(message) })).ok();
    }

    fn free(&self, slot: Slot) -> usize {
        let capacity = if slot.is_some() { 1 } else { self.offer.build_slots as usize };
        match self.state {
            AgentState::Draining | AgentState::Drained => 0,
            AgentState::Working if self.offer.single_use => usize::from(self.held.is_empty()).min(capacity),
            AgentState::Working => capacity.saturating_sub(self.held.values().filter(|held| **held == slot).count()),
        }
    }
}

/// The slots that serve one set of queues, and whether they are cores. GPUs are filled first.
type Kinds = std::collections::BTreeMap<(bool, Vec<String>), Vec<(String, Slot)>>;

struct Dispatcher<'a> {
    controller: &'a Controller,
    sessions: HashMap<String, Session>,
    kinds: Kinds,
    /// What is not in the store yet.
    endings: Vec<Ending>,
    renewals: Vec<AttemptId>,
    heard: HashSet<String>,
    /// Stores who was heard, and returns those that the store has forgotten. No job waits for it.
    roll_call: JoinSet<Result<HashSet<String>>>,
    may_fill: bool,
}

impl Controller {
    pub(crate) async fn dispatch(self: Arc<Self>, mut events: mpsc::Receiver<Event>) {
        let (sessions, kinds, endings, renewals, heard, roll_call, may_fill) = Default::default();
        let mut it = Dispatcher { controller: &self, sessions, kinds, endings, renewals, heard, roll_call, may_fill };
        let (mut queued, mut batch, mut next_round) =
            (self.signals.subscribe(Signal::Queued), Vec::new(), Instant::now());
        loop {
            tokio::select! {
                _ = events.recv_many(&mut batch, 4096) => batch.drain(..).for_each(|event| it.take(event)),
                () = queued.wait_up_to(next_round.duration_since(Instant::now())) => it.may_fill = true,
            }
            let is_due = Instant::now() >= next_round;
            if is_due {
                next_round = Instant::now() + POLL;
            }
            if let Err(error) = it.work(is_due).await {
                tracing::warn!(%error, "cannot hand out jobs");
                tokio::time::sleep(POLL).await;
            }
        }
    }
}

impl Dispatcher<'_> {
    fn take(&mut self, event: Event) {
        let (name, id, said) = match event {
            Event::Said(name, id, said) => (name, id, said),
            Event::Joined(session) => {
                let name = session.name.clone();
                self.renewals.extend(session.held.keys().filter(|attempt| !session.revoked.contains(attempt)));
                self.sessions.insert(name.clone(), *session);
                return self.list_slots(&name);
            }
        };
        let Some(session) = self.sessions.get_mut(&name).filter(|session| session.id == id) else { return };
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
                session.offer = offer;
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
        self.kinds.values_mut().for_each(|slots| slots.retain(|(agent, _)| agent != name));
        if let Some(Session { offer, .. }) = self.sessions.get(name) {
            let gpus = offer.healthy_gpus().take(if offer.single_use { 1 } else { usize::MAX });
            for (slot, gpu) in gpus.map(|(index, gpu)| (Some(index), Some(gpu))).chain([(None, None)]) {
                self.kinds.entry((slot.is_none(), offer.queues(gpu))).or_default().push((name.into(), slot));
            }
        }
        self.kinds.retain(|(_, queues), slots| !queues.is_empty() && !slots.is_empty());
        self.may_fill = true;
    }

    async fn work(&mut self, is_due: bool) -> Result<()> {
        if !self.endings.is_empty() {
            self.store_endings().await?;
        }
        if is_due && !self.sessions.is_empty() {
            self.round().await?;
        }
        if self.may_fill || is_due {
            self.fill().await?;
            self.may_fill = false;
        }
        Ok(())
    }

    async fn store_endings(&mut self) -> Result<()> {
        let Controller { store, signals, metrics, .. } = self.controller;
        signals.outcomes(store.end_attempts(&self.endings).await?);
        for Ending { agent, attempt, result } in self.endings.drain(..) {
            let Some(session) = self.sessions.get_mut(&agent) else { continue };
            if let (Err(fault), false) = (result, session.revoked.remove(&attempt)) {
                tracing::warn!(agent, %attempt, fault, "attempt failed");
                metrics.faults.inc();
                signals.send(Signal::Queued);
            }
            session.held.remove(&attempt);
            session.send(Message::Acknowledged(attempt.0));
        }
        self.may_fill = true;
        Ok(())
    }

    fn lease_end(&self) -> Millis {
        Millis::now().after(self.controller.settings.config.lease())
    }

    async fn call_roll(&mut self) -> Result<()> {
        let store = self.controller.store.clone();
        if let Some(Ok(forgotten)) = self.roll_call.try_join_next() {
            for session in forgotten?.iter().filter_map(|name| self.sessions.get(name)) {
                store.welcome_agent(&session.name, session.id, &session.pod, &session.offer, session.seen).await?;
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

    /// Renews leases, revokes stale attempts, and sees drains through.
    async fn round(&mut self) -> Result<()> {
        let store = &self.controller.store;
        store.renew(&self.renewals, self.lease_end()).await?;
        self.renewals.clear();
        self.call_roll().await?;
        let (running, draining) = (store.running_attempts().await?, store.draining_agents().await?);
        for session in self.sessions.values_mut() {
            for attempt in session.held.keys().filter(|attempt| !running.contains(attempt)) {
                if session.revoked.insert(*attempt) {
                    session.send(Message::Revoked(attempt.0));
                }
            }
            let is_noted = draining.contains(&session.name);
            let state = match session.state {
                AgentState::Working if !is_noted => continue,
                _ if session.held.is_empty() => AgentState::Drained,
                _ => AgentState::Draining,
            };
            if state != session.state || !is_noted {
                store.advance_agent(&session.name, state).await?;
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
        let awake_since = Millis::now().before(self.controller.settings.config.lease() / 2);
        for ((_, queues), slots) in &self.kinds {
            loop {
                let mut free = Vec::new();
                for (name, slot) in slots {
                    let session = &self.sessions[name];
                    let count = if session.seen >= awake_since { session.free(*slot) } else { 0 };
                    free.extend((0..count).map(|more| (session.held.len() + more, name.as_str(), *slot)));
                }
                // The least busy agents first.
                free.sort_by_key(|(load, ..)| *load);
                let agents: Vec<_> = free.iter().map(|(_, name, _)| *name).collect();
                let leases = self.controller.store.claim(&agents, queues, Millis::now(), self.lease_end()).await?;
                let is_last = leases.len() == free.len() || leases.len() < farm_store::BATCH;
                for (lease, (_, name, slot)) in leases.into_iter().zip(free) {
                    assign(self.controller, self.sessions.get_mut(name).expect("its slots are listed"), slot, lease);
                }
                if is_last {
                    break;
                }
            }
        }
        Ok(())
    }
}

fn assign(controller: &Controller, session: &mut Session, gpu: Slot, lease: Lease) {
    let untrusted = is_for_unmerged_code(&lease.queue);
    controller.metrics.waited(&lease.queue, Millis::now().since(lease.queued));
    controller.signals.send_here(Signal::Progress(lease.run.0));
    session.held.insert(lease.attempt, gpu);
    if untrusted && session.offer.single_use {
        session.state = AgentState::Draining;
    }
    let trees = lease.trees.into_iter().map(|(name, archive)| (name, archive.to_string())).collect();
    let Lease { attempt, job_json, trace, .. } = lease;
    session.send(Message::Assignment(Assignment { attempt: attempt.0, job_json, trees, gpu, untrusted, trace }));
}
