//! One agent's stream, read and passed on to the dispatcher.

use super::{
    access::{Access, Caller},
    status::internal,
};
use crate::{
    background::Background,
    dispatch::{Event, Said, Session, Slot, StreamId},
};
use farm_model::{Offer, Outcome, text::one_line};
use farm_proto::{
    from_json,
    v1::{
        Finished, Welcome, WorkRequest, WorkResponse, agent_service_server::AgentService, finished,
        work_request::Message as FromAgent, work_response::Message as ToAgent,
    },
};
use farm_store::{AgentState, AttemptId, Ending, Millis, Signal, Signals, Store};
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

const MAX_SLOTS: usize = 4096;

#[derive(Clone)]
pub(crate) struct AgentApi {
    pub access: Arc<Access>,
    pub store: Store,
    pub signals: Signals,
    pub dispatcher: mpsc::Sender<Event>,
    pub background: Background,
    pub lease: Duration,
}

/// The agent's half of a stream.
struct Incoming {
    stream: StreamId,
    pod: String,
    messages: Streaming<WorkRequest>,
}

#[tonic::async_trait]
impl AgentService for AgentApi {
    type WorkStream = UnboundedReceiverStream<Result<WorkResponse, Status>>;

    async fn work(&self, request: Request<Streaming<WorkRequest>>) -> Result<Response<Self::WorkStream>, Status> {
        let Caller::Agent { name, pod } = self.access.caller(request.metadata()).await? else {
            return Err(Status::invalid_argument("an agent's calls need its key"));
        };
        let mut messages = request.into_inner();
        let Some(FromAgent::Hello(hello)) = messages.message().await?.and_then(|first| first.message) else {
            return Err(Status::invalid_argument("a stream starts with a hello"));
        };
        if hello.protocol != farm_proto::PROTOCOL {
            return Err(Status::failed_precondition("it is of another release: upgrade agents with their controller"));
        }
        let stream = StreamId { agent: name, number: rand::random() };
        let (outgoing, receiver) = mpsc::unbounded_channel();
        let mut session = Session {
            stream: stream.clone(),
            pod: pod.clone(),
            offer: read_offer(&hello.offer_json)?,
            state: if hello.draining { AgentState::Draining } else { AgentState::Working },
            seen: Millis::now(),
            held: HashMap::from_iter(hello.held.iter().map(|it| (AttemptId(it.attempt), Slot::from_gpu_index(it.gpu)))),
            revoked: Default::default(),
            outgoing,
        };
        self.welcome(&mut session).await.inspect_err(|error| self.signals.store_failed(error)).map_err(internal)?;
        self.background.spawn(self.clone().converse(session, Incoming { stream, pod, messages }));
        Ok(Response::new(UnboundedReceiverStream::new(receiver)))
    }
}

impl AgentApi {
    /// Settles where the agent and the store disagree about the attempts that it holds.
    async fn welcome(&self, session: &mut Session) -> farm_store::Result<()> {
        let StreamId { agent, number } = &session.stream;
        let own = self.store.attempts_of(agent).await?;
        let lost = own.iter().filter(|attempt| !session.held.contains_key(attempt));
        let fault =
            |&attempt| Ending { agent: agent.clone(), attempt, result: Err("the job was lost on its way".into()) };
        self.signals.outcomes(self.store.end_attempts(&lost.map(fault).collect::<Vec<_>>()).await?);
        self.store.welcome_agent(agent, *number, &session.pod, &session.offer, Millis::now()).await?;

        session.seen = Millis::now();
        session.revoked = session.held.keys().filter(|attempt| !own.contains(attempt)).copied().collect();
        let heartbeat_ms = (self.lease / 5).as_millis() as u32;
        session.send(ToAgent::Welcome(Welcome { heartbeat_ms, protocol: farm_proto::PROTOCOL }));
        session.revoked.iter().for_each(|attempt| session.send(ToAgent::Revoked(attempt.0)));
        Ok(())
    }

    async fn converse(self, session: Session, mut incoming: Incoming) {
        // Weak, so that the stream ends when the dispatcher drops the session for a newer one.
        let outgoing = session.outgoing.downgrade();
        tracing::info!(agent = session.stream.agent, "agent connected");
        self.tell_dispatcher(Event::Joined(Box::new(session))).await;
        self.signals.send(Signal::Agents);
        if let Err(status) = self.pass_on(&mut incoming).await
            && let Some(outgoing) = outgoing.upgrade()
        {
            // The agent may have hung up.
            outgoing.send(Err(status)).ok();
        }
        let stream = incoming.stream;
        tracing::info!(agent = stream.agent, "agent disconnected");
        self.tell_dispatcher(Event::Said(stream.clone(), Said::Goodbye)).await;
        if let Err(error) = self.store.lost_agent(&stream.agent, stream.number).await {
            tracing::warn!(%error, agent = stream.agent, "the agent stays listed until its lease runs out");
        }
    }

    async fn pass_on(&self, incoming: &mut Incoming) -> Result<(), Status> {
        let StreamId { agent, number } = &incoming.stream;
        while let Some(WorkRequest { message }) = incoming.messages.message().await? {
            let said = match message {
                Some(FromAgent::Heartbeat(beat)) => Said::Heartbeat(beat.attempts.into_iter().map(AttemptId).collect()),
                Some(FromAgent::Finished(finished)) => Said::Finished(Box::new(ending(agent, finished))),
                Some(FromAgent::Drain(_)) => Said::Drain,
                Some(FromAgent::OfferJson(json)) => {
                    let offer = read_offer(&json)?;
                    tracing::warn!(agent, gpus = ?offer.quarantined, "quarantined");
                    let stored = self.store.welcome_agent(agent, *number, &incoming.pod, &offer, Millis::now());
                    stored.await.map_err(internal)?;
                    Said::Offer(offer.into())
                }
                Some(FromAgent::UnfinishedLog(log)) => {
                    let kept =
                        self.store.keep_unfinished_log(agent, AttemptId(log.attempt), log.text.into(), Millis::now());
                    if let Err(error) = kept.await {
                        tracing::warn!(%error, agent, "cannot keep the log of an attempt");
                    }
                    continue;
                }
                Some(FromAgent::Hello(_)) | None => continue,
            };
            self.tell_dispatcher(Event::Said(incoming.stream.clone(), said)).await;
        }
        Ok(())
    }

    async fn tell_dispatcher(&self, event: Event) {
        // It has gone only if the controller is stopping.
        self.dispatcher.send(event).await.ok();
    }
}

fn read_offer(json: &str) -> Result<Offer, Status> {
    let offer: Offer = from_json(json)?;
    if offer.build_slots as usize + offer.gpus.len() > MAX_SLOTS || offer.toolchains.len() > 64 {
        return Err(Status::out_of_range(format!("an agent may offer {MAX_SLOTS} slots and 64 toolkits at most")));
    }
    Ok(offer)
}

fn ending(agent: &str, finished: Finished) -> Ending {
    let result = match finished.result {
        Some(finished::Result::OutcomeJson(json)) => {
            from_json::<Outcome>(&json).map_err(|status| status.message().into())
        }
        Some(finished::Result::Fault(fault)) => Err(fault),
        None => Err("the agent gave no result".into()),
    };
    Ending {
        agent: agent.into(),
        attempt: AttemptId(finished.attempt),
        result: result.map_err(|fault| one_line(&fault, 300)),
    }
}
