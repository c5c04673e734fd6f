//! One agent's stream, read and passed on to the dispatcher.

use super::{Api, access::Caller, internal};
use crate::{
    Controller,
    dispatch::{Event, Said, Session},
    signals::Signal,
};
use farm_core::model::{Offer, Outcome, Protocol, text::one_line};
use farm_proto::{
    from_json,
    v1::{
        Finished, Welcome, WorkRequest, WorkResponse, agent_service_server::AgentService, finished,
        work_request::Message as FromAgent, work_response::Message as ToAgent,
    },
};
use farm_store::{AgentState, AttemptId, Ending, Millis};
use std::collections::HashMap;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

const MAX_SLOTS: usize = 4096;

#[tonic::async_trait]
impl AgentService for Api {
    type WorkStream = UnboundedReceiverStream<Result<WorkResponse, Status>>;

    async fn work(&self, request: Request<Streaming<WorkRequest>>) -> Result<Response<Self::WorkStream>, Status> {
        let Caller::Agent { name, pod } = self.caller(request.metadata()).await? else {
            return Err(Status::invalid_argument("an agent's calls need its key"));
        };
        let (controller, mut incoming) = (self.0.clone(), request.into_inner());
        let Some(FromAgent::Hello(hello)) = incoming.message().await?.and_then(|first| first.message) else {
            return Err(Status::invalid_argument("a stream starts with a hello"));
        };
        let protocol = Protocol::shared_with(hello.protocol);
        let (store, id, offer) = (&controller.store, rand::random(), read_offer(&hello.offer_json, protocol)?);
        let held: HashMap<_, _> = hello.held.iter().map(|held| (AttemptId(held.attempt), held.gpu)).collect();
        let own = store.attempts_of(&name).await.map_err(internal)?;
        let lost = own.iter().filter(|attempt| !held.contains_key(attempt));
        let lost = lost.map(|&attempt| Ending {
            agent: name.clone(),
            attempt,
            result: Err("the job was lost on its way".into()),
        });
        controller.signals.outcomes(store.end_attempts(&lost.collect::<Vec<_>>()).await.map_err(internal)?);
        store.welcome_agent(&name, id, &pod, &offer, Millis::now()).await.map_err(internal)?;

        let (outgoing, receiver) = mpsc::unbounded_channel();
        let revoked = held.keys().filter(|attempt| !own.contains(attempt)).copied().collect();
        let state = if hello.draining { AgentState::Draining } else { AgentState::Working };
        let (seen, errors) = (Millis::now(), outgoing.downgrade());
        let session = Session { id, name: name.clone(), pod: pod.clone(), offer, state, seen, held, revoked, outgoing };
        let heartbeat_ms = (controller.settings.config.lease() / 5).as_millis() as u32;
        session.send(ToAgent::Welcome(Welcome { heartbeat_ms, protocol: Protocol::CURRENT.0 }));
        session.revoked.iter().for_each(|attempt| session.send(ToAgent::Revoked(attempt.0)));
        self.0.spawn(async move {
            tracing::info!(agent = name, "agent connected");
            controller.dispatcher.send(Event::Joined(Box::new(session))).await.ok();
            controller.signals.send(Signal::Agents);
            if let (Err(status), Some(errors)) =
                (pass_on(&controller, &name, &pod, id, protocol, incoming).await, errors.upgrade())
            {
                errors.send(Err(status)).ok();
            }
            tracing::info!(agent = name, "agent disconnected");
            controller.dispatcher.send(Event::Said(name.clone(), id, Said::Goodbye)).await.ok();
            controller.store.lost_agent(&name, id).await.ok();
        });
        Ok(Response::new(UnboundedReceiverStream::new(receiver)))
    }
}

fn read_offer(json: &str, protocol: Protocol) -> Result<Offer, Status> {
    let offer = Offer { protocol, ..from_json(json)? };
    if offer.build_slots as usize + offer.gpus.len() > MAX_SLOTS || offer.toolchains.len() > 64 {
        return Err(Status::out_of_range(format!("an agent may offer {MAX_SLOTS} slots and 64 toolkits at most")));
    }
    Ok(offer)
}

async fn pass_on(
    controller: &Controller,
    name: &str,
    pod: &str,
    id: i64,
    protocol: Protocol,
    mut incoming: Streaming<WorkRequest>,
) -> Result<(), Status> {
    while let Some(WorkRequest { message }) = incoming.message().await? {
        let said = match message {
            Some(FromAgent::Heartbeat(beat)) => Said::Heartbeat(beat.attempts.into_iter().map(AttemptId).collect()),
            Some(FromAgent::Finished(finished)) => Said::Finished(Box::new(ending(name, finished))),
            Some(FromAgent::Drain(_)) => Said::Drain,
            Some(FromAgent::OfferJson(json)) => {
                let offer = read_offer(&json, protocol)?;
                tracing::warn!(agent = name, gpus = ?offer.quarantined, "quarantined");
                controller.store.welcome_agent(name, id, pod, &offer, Millis::now()).await.map_err(internal)?;
                Said::Offer(offer)
            }
            Some(FromAgent::Hello(_)) | None => continue,
        };
        controller.dispatcher.send(Event::Said(name.into(), id, said)).await.ok();
    }
    Ok(())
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
