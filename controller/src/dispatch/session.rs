//! One agent's stream, as the dispatcher knows it.

use farm_model::Offer;
use farm_proto::v1::{WorkResponse, work_response::Message};
use farm_store::{AgentState, AttemptId, Ending, Millis};
use std::collections::{HashMap, HashSet};
use tokio::sync::mpsc;
use tonic::Status;

/// Where a job runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slot {
    Core,
    Gpu(u32),
}

impl Slot {
    pub fn from_gpu_index(index: Option<u32>) -> Self {
        index.map_or(Slot::Core, Slot::Gpu)
    }

    pub fn gpu_index(self) -> Option<u32> {
        match self {
            Slot::Core => None,
            Slot::Gpu(index) => Some(index),
        }
    }
}

/// An agent that dials again keeps its name, and gets a new number.
#[derive(Clone, PartialEq)]
pub(crate) struct StreamId {
    pub agent: String,
    pub number: i64,
}

pub(crate) enum Event {
    Joined(Box<Session>),
    Said(StreamId, Said),
}

pub(crate) enum Said {
    Heartbeat(Vec<AttemptId>),
    Finished(Box<Ending>),
    Offer(Box<Offer>),
    Drain,
    Goodbye,
}

pub(crate) struct Session {
    pub stream: StreamId,
    pub pod: String,
    pub offer: Offer,
    pub state: AgentState,
    pub seen: Millis,
    /// An attempt holds its slot until the agent says that it has finished, even once revoked.
    pub held: HashMap<AttemptId, Slot>,
    /// Those of them that are known not to be its own any more.
    pub revoked: HashSet<AttemptId>,
    pub outgoing: mpsc::UnboundedSender<Result<WorkResponse, Status>>,
}

impl Session {
    pub fn send(&self, message: Message) {
        // If the stream has ended, its goodbye is on the way to the dispatcher.
        self.outgoing.send(Ok(WorkResponse { message: Some(message) })).ok();
    }

    /// How many more jobs the slot can take.
    pub(super) fn free(&self, slot: Slot) -> usize {
        let capacity = if slot == Slot::Core { self.offer.build_slots as usize } else { 1 };
        match self.state {
            AgentState::Draining | AgentState::Drained => 0,
            AgentState::Working if self.offer.single_use => usize::from(self.held.is_empty()).min(capacity),
            AgentState::Working => capacity.saturating_sub(self.held.values().filter(|held| **held == slot).count()),
        }
    }
}
