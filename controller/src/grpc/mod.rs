//! The controller's side of farm.v1.

mod access;
mod agents;
mod blobs;
mod runs;
mod server;
mod status;
mod watching;

pub(crate) use access::Access;
pub(crate) use agents::AgentApi;
pub(crate) use blobs::BlobApi;
pub(crate) use runs::RunApi;
pub(crate) use server::Services;
