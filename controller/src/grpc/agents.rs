//! One agent's stream: fills its free cores and GPUs, and takes in what it finishes.

use super::{Api, internal};
use crate::{Controller, next_change};
use farm_core::{fleet::Offer, job::Outcome, text::one_line};
use farm_proto::{
    from_json,
    v1::{
        Assignment, Finished, Welcome, WorkRequest, WorkResponse, agent_service_server::AgentService, finished,
        work_request::Message as FromAgent, work_response::Message as ToAgent,
    },
};
use farm_store::{AttemptId, Millis};
use std::{collections::HashMap, sync::Arc};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

/// A GPU's index, or `None` for a core.
type Slot = Option<u32>;

struct Session {
    controller: Arc<Controller>,
    name: String,
    offer: Offer,
    seen: Millis,
    /// An attempt holds its slot until the agent says that it has finished, even once revoked.
    held: HashMap<AttemptId, Slot>,
    outgoing: mpsc::UnboundedSender<Result<WorkResponse, Status>>,
}

#[tonic::async_trait]
impl AgentService for Api {
    type WorkStream = UnboundedReceiverStream<Result<WorkResponse, Status>>;

    async fn work(&self, request: Request<Streaming<WorkRequest>>) -> Result<Response<Self::WorkStream>, Status> {
        let mut incoming = request.into_inner();
        let Some(FromAgent::Hello(hello)) = incoming.message().await?.and_then(|first| first.message) else {
            return Err(Status::invalid_argument("a stream starts with a hello"));
        };
        let (outgoing, receiver) = mpsc::unbounded_channel();
        let mut session = Session {
            controller: self.0.clone(),
            name: one_line(&hello.name, 100),
            offer: from_json(&hello.offer_json)?,
            seen: Millis::now(),
            held: hello.held.iter().map(|held| (AttemptId(held.attempt), held.gpu)).collect(),
            outgoing,
        };
        self.0.spawn(async move {
            tracing::info!(agent = session.name, "agent connected");
            if let Err(status) = session.serve(incoming).await {
                session.outgoing.send(Err(status)).ok();
            }
            tracing::info!(agent = session.name, "agent disconnected");
            session.controller.store.lost_agent(&session.name, session.seen).await.ok();
        });
        Ok(Response::new(UnboundedReceiverStream::new(receiver)))
    }
}

impl Session {
    async fn serve(&mut self, mut incoming: Streaming<WorkRequest>) -> Result<(), Status> {
        let controller = self.controller.clone();
        let mut changes = controller.changes.subscribe();
        self.send(ToAgent::Welcome(Welcome {
            heartbeat_ms: (controller.settings.config.lease() / 5).as_millis() as u32,
        }));
        for attempt in controller.store.running_attempts(&self.name).await.map_err(internal)? {
            if !self.held.contains_key(&attempt) {
                controller
                    .store
                    .end_attempt(&self.name, attempt, Err("the job was lost on its way"))
                    .await
                    .map_err(internal)?;
            }
        }
        self.heartbeat(self.held.keys().copied().collect()).await?;
        controller.changed();
        loop {
            self.revoke_stale().await?;
            self.fill_slots().await?;
            tokio::select! {
                () = next_change(&mut changes) => {}
                next = incoming.message() => match next?.map(|next| next.message) {
                    None => return Ok(()),
                    Some(Some(FromAgent::Heartbeat(beat))) => self.heartbeat(beat.attempts.into_iter().map(AttemptId).collect()).await?,
                    Some(Some(FromAgent::Finished(finished))) => self.finish(finished).await?,
                    Some(_) => {}
                },
            }
        }
    }

    fn send(&self, message: ToAgent) {
        self.outgoing.send(Ok(WorkResponse { message: Some(message) })).ok();
    }

    fn lease_end(&self) -> Millis {
        Millis::now().after(self.controller.settings.config.lease())
    }

    async fn heartbeat(&mut self, attempts: Vec<AttemptId>) -> Result<(), Status> {
        let store = &self.controller.store;
        self.seen = Millis::now();
        store.saw_agent(&self.controller.owner.name, &self.name, &self.offer, self.seen).await.map_err(internal)?;
        for attempt in attempts {
            store.renew(&self.name, attempt, self.lease_end()).await.map_err(internal)?;
        }
        Ok(())
    }

    async fn revoke_stale(&self) -> Result<(), Status> {
        if !self.held.is_empty() {
            let running = self.controller.store.running_attempts(&self.name).await.map_err(internal)?;
            let stale = self.held.keys().filter(|attempt| !running.contains(attempt));
            stale.for_each(|attempt| self.send(ToAgent::Revoked(attempt.0)));
        }
        Ok(())
    }

    async fn fill_slots(&mut self) -> Result<(), Status> {
        // An agent that has hung keeps its connection, and must not use up one attempt after another.
        if self.seen.after(self.controller.settings.config.lease() / 2) < Millis::now() {
            return Ok(());
        }
        for slot in (0..self.offer.gpus.len() as u32).map(Some).chain([None]) {
            let capacity = if slot.is_some() { 1 } else { self.offer.build_slots as usize };
            let queues = self.offer.queues(slot.map(|index| &self.offer.gpus[index as usize]));
            let queues: Vec<_> = queues.iter().map(|queue| self.controller.owner.queue(queue)).collect();
            while self.held.values().filter(|held| **held == slot).count() < capacity {
                let claimed = self.controller.store.claim(&self.name, &queues, Millis::now(), self.lease_end()).await;
                let Some(lease) = claimed.map_err(internal)? else { break };
                self.held.insert(lease.attempt, slot);
                let trees = lease.trees.into_iter().map(|(name, archive)| (name, archive.to_string())).collect();
                self.send(ToAgent::Assignment(Assignment {
                    attempt: lease.attempt.0,
                    job_json: lease.job_json,
                    trees,
                    gpu: slot,
                }));
                self.controller.changed();
            }
        }
        Ok(())
    }

    async fn finish(&mut self, finished: Finished) -> Result<(), Status> {
        let attempt = AttemptId(finished.attempt);
        let result = match finished.result {
            Some(finished::Result::OutcomeJson(json)) => {
                from_json::<Outcome>(&json).map_err(|status| status.message().to_owned())
            }
            Some(finished::Result::Fault(fault)) => Err(one_line(&fault, 300)),
            None => Err("the agent gave no result".into()),
        };
        let result = result.as_ref().map_err(String::as_str);
        let counted = self.controller.store.end_attempt(&self.name, attempt, result).await.map_err(internal)?;
        if let (true, Err(fault)) = (counted, result) {
            tracing::warn!(agent = self.name, %attempt, fault, "attempt failed");
        }
        self.held.remove(&attempt);
        self.send(ToAgent::Acknowledged(attempt.0));
        self.controller.changed();
        Ok(())
    }
}
