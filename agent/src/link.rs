//! The agent's one stream to its controller. Jobs go on while it is down, and their results wait.

use crate::Agent;
use anyhow::anyhow;
use farm_proto::{
    Client, to_json,
    v1::{
        Assignment, Finished, Heartbeat, Held, Hello, WorkRequest, finished, work_request::Message as ToController,
        work_response::Message as FromController,
    },
};
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::{sync::mpsc, task::JoinSet};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Status;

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
    running: JoinSet<Finished>,
    /// Whether the last try reached the controller, so that an outage is logged once.
    reached: bool,
}

pub(crate) async fn serve(agent: Arc<Agent>, stop: CancellationToken) -> anyhow::Result<()> {
    let mut link = Link { agent, attempts: BTreeMap::new(), running: JoinSet::new(), reached: true };
    let refusal = stop.run_until_cancelled(link.stay_connected()).await;
    link.attempts.values().for_each(|attempt| attempt.stop.cancel());
    link.running.join_all().await;
    refusal.map_or(Ok(()), |status| Err(anyhow!("the controller refuses this agent: {}", status.message())))
}

impl Link {
    async fn stay_connected(&mut self) -> Status {
        loop {
            let Err(status) = self.converse().await;
            if !Client::is_disconnect(&status) && status.code() != tonic::Code::Internal {
                return status;
            }
            if std::mem::take(&mut self.reached) {
                tracing::warn!("cannot reach the controller, and will keep trying: {}", status.message());
            }
            tokio::time::sleep(RECONNECT).await;
        }
    }

    async fn converse(&mut self) -> Result<std::convert::Infallible, Status> {
        let (sender, outgoing) = mpsc::unbounded_channel();
        let send = |message| drop(sender.send(WorkRequest { message: Some(message) }));
        send(ToController::Hello(Hello {
            name: self.agent.name.clone(),
            offer_json: to_json(&self.agent.offer),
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
                Some(Ok(finished)) = self.running.join_next() => {
                    self.attempts.entry(finished.attempt).and_modify(|held| held.result = Some(finished.clone()));
                    send(ToController::Finished(finished));
                }
                next = incoming.message() => match next?.ok_or_else(|| Status::unavailable("it hung up"))?.message {
                    Some(FromController::Welcome(welcome)) => {
                        tracing::info!(name = self.agent.name, "connected");
                        self.reached = true;
                        heartbeats = tokio::time::interval(Duration::from_millis(welcome.heartbeat_ms.max(1).into()));
                        heartbeats.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
                    }
                    Some(FromController::Assignment(assignment)) => self.start(assignment),
                    Some(FromController::Revoked(attempt)) => self.attempts.get(&attempt).iter().for_each(|held| held.stop.cancel()),
                    Some(FromController::Acknowledged(attempt)) => drop(self.attempts.remove(&attempt)),
                    None => {}
                },
            }
        }
    }

    fn start(&mut self, assignment: Assignment) {
        let (agent, attempt, stop) = (self.agent.clone(), assignment.attempt, CancellationToken::new());
        self.attempts.insert(attempt, Attempt { gpu: assignment.gpu, stop: stop.clone(), result: None });
        // A task of its own turns a panic into a fault, so that the slot is freed.
        let work = tokio::spawn(async move { agent.carry_out(&assignment, stop).await });
        self.running.spawn(async move {
            let result = match work.await.unwrap_or_else(|panic| Err(panic.into())) {
                Ok(outcome) => finished::Result::OutcomeJson(to_json(&outcome)),
                Err(fault) => finished::Result::Fault(format!("{fault:#}")),
            };
            Finished { attempt, result: Some(result) }
        });
    }
}
