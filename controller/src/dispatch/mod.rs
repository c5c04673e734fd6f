//! Fills the free cores and GPUs of this controller's agents, and takes in what they finish.

mod dispatcher;
mod session;
#[cfg(test)]
mod tests;

pub(crate) use dispatcher::Dispatcher;
pub(crate) use session::{Event, Said, Session, Slot, StreamId};
