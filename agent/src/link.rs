//! The agent's one stream to its controller. Jobs go on while it is down, and their results wait.

use crate::{agent::Agent, workspace::Unfinished};
use anyhow::anyhow;
use farm_proto::{
    Client, cause, to_json,
    v1::{
        Assignment, Drain, Finished, Heartbeat, Held, Hello, UnfinishedLog, WorkRequest, finished,
        work_request::Message as ToController, work_response::Message as FromController,
    },
};
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::{sync::mpsc, task::JoinSet};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tracing::Instrument;

const RECONNECT: Duration = Duration::from_millis(500);

struct Attempt {
    gpu: Option<u32>,
    stop: CancellationToken,
    /// Kept until the controller acknowledges it.
    result: Option<Finished>,
}

struct Link {
    agent: Arc<Agent>,
    attempts: BTreeMap<i64, Attempt>,
    running: JoinSet<(Finished, Option<UnfinishedLog>)>,
    /// Whether the last try reached the controller, so that an outage is logged once.
    reached: bool,
    drain: CancellationToken,
}

impl Agent {
    /// Works until `stop`, or until its jobs are done after `drain`. Fails only if the controller refuses this agent.
    pub async fn serve(self, stop: CancellationToken, drain: CancellationToken) -> anyhow::Result<()> {
        let mut link =
            Link { agent: Arc::new(self), attempts: BTreeMap::new(), running: JoinSet::new(), reached: true, drain };
        let refusal = stop.run_until_cancelled(link.stay_connected()).await.flatten();
        link.set_ready(false);
        link.attempts.values().for_each(|attempt| attempt.stop.cancel());
        link.running.join_all().await;
        refusal.map_or(Ok(()), |status| Err(anyhow!("the controller refuses this agent: {}", status.message())))
    }
}

impl Link {
    /// Returns once drained, or with the controller's refusal.
    async fn stay_connected(&mut self) -> Option<Status> {
        loop {
            let status = self.converse().await.err()?;
            self.set_ready(false);
            if !Client::is_disconnect(&status) && status.code() != tonic::Code::Internal {
                return Some(status);
            } else if self.drain.is_cancelled() && self.attempts.is_empty() {
                return None;
            }
            if std::mem::take(&mut self.reached) {
                tracing::warn!("cannot reach the controller, and will keep trying: {}", cause(&status));
            }
            tokio::time::sleep(RECONNECT).await;
        }
    }

    fn set_ready(&self, ready: bool) {
        if let Some(file) = &self.agent.ready_file {
            let changed = if ready { std::fs::write(file, "") } else { std::fs::remove_file(file) };
            if let Err(error) = changed
                && (ready || error.kind() != std::io::ErrorKind::NotFound)
            {
                tracing::warn!("cannot update {}: {error}", file.display());
            }
        }
    }

    async fn converse(&mut self) -> Result<(), Status> {
        let (mut offer, mut draining) = (self.agent.offer.subscribe(), self.drain.is_cancelled());
        let (sender, outgoing) = mpsc::unbounded_channel();
        // A closed stream shows in `incoming`, and what is unacknowledged is sent again on the next.
        let send = |message| drop(sender.send(WorkRequest { message: Some(message) }));
        send(ToController::Hello(Hello {
            draining,
            protocol: farm_proto::PROTOCOL,
            offer_json: to_json(&*offer.borrow_and_update()),
            held: self.attempts.iter().map(|(&attempt, held)| Held { attempt, gpu: held.gpu }).collect(),
        }));
        self.attempts.values().filter_map(|held| held.result.clone()).map(ToController::Finished).for_each(send);
        let mut incoming = self.agent.client.agents().work(UnboundedReceiverStream::new(outgoing)).await?.into_inner();
        let mut heartbeats = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                _ = heartbeats.tick() => {
                    send(ToController::Heartbeat(Heartbeat { attempts: self.attempts.keys().copied().collect() }));
                }
                () = self.drain.cancelled(), if !draining => {
                    tracing::info!(jobs = self.attempts.len(), "draining");
                    draining = true;
                    send(ToController::Drain(Drain {}));
                }
                Some(Ok((finished, log))) = self.running.join_next() => {
                    log.into_iter().map(ToController::UnfinishedLog).for_each(send);
                    // First, or the job would come straight back to the GPU that failed it.
                    if offer.has_changed().unwrap_or_default() {
                        send(ToController::OfferJson(to_json(&*offer.borrow_and_update())));
                    }
                    self.attempts.entry(finished.attempt).and_modify(|held| held.result = Some(finished.clone()));
                    send(ToController::Finished(finished));
                }
                next = incoming.message() => match next?.ok_or_else(|| Status::unavailable("it hung up"))?.message {
                    Some(FromController::Welcome(welcome)) if welcome.protocol != farm_proto::PROTOCOL => {
                        return Err(Status::failed_precondition("it is of another release: upgrade agents with their controller"));
                    }
                    Some(FromController::Welcome(welcome)) => {
                        tracing::info!(name = self.agent.name, "connected");
                        self.reached = true;
                        self.set_ready(true);
                        heartbeats = tokio::time::interval(Duration::from_millis(welcome.heartbeat_ms.max(1).into()));
                        heartbeats.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
                    }
                    Some(FromController::Assignment(assignment)) => self.start(assignment),
                    Some(FromController::Revoked(attempt)) => self.attempts.get(&attempt).iter().for_each(|held| held.stop.cancel()),
                    Some(FromController::Acknowledged(attempt)) => drop(self.attempts.remove(&attempt)),
                    Some(FromController::Drained(_)) => {
                        tracing::info!("drained");
                        return Ok(());
                    }
                    None => {}
                },
            }
        }
    }

    fn start(&mut self, assignment: Assignment) {
        let (agent, attempt, stop) = (self.agent.clone(), assignment.attempt, CancellationToken::new());
        self.attempts.insert(attempt, Attempt { gpu: assignment.gpu, stop: stop.clone(), result: None });
        if assignment.untrusted && agent.offer.borrow().single_use {
            self.drain.cancel();
        }
        let span = tracing::info_span!("job", attempt);
        farm_proto::trace::follow(&span, &assignment.trace);
        // A task of its own turns a panic into a fault, so that the slot is freed.
        let work = tokio::spawn(async move { agent.carry_out(&assignment, stop).await }.instrument(span));
        self.running.spawn(async move {
            let worked = work.await.unwrap_or_else(|panic| Err(panic.into()));
            let unfinished = worked.as_ref().err().and_then(anyhow::Error::downcast_ref::<Unfinished>);
            let log = unfinished.map(|unfinished| UnfinishedLog { attempt, text: unfinished.log.clone() });
            let result = match worked {
                Ok(outcome) => finished::Result::OutcomeJson(to_json(&outcome)),
                Err(fault) => finished::Result::Fault(format!("{fault:#}")),
            };
            (Finished { attempt, result: Some(result) }, log)
        });
    }
}
