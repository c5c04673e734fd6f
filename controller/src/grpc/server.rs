//! Puts the services on one port.

use super::{agents::AgentApi, blobs::BlobApi, runs::RunApi};
use crate::{
    background::Background,
    error::{Error, Result},
};
use farm_proto::{
    DESCRIPTORS, MAX_MESSAGE_BYTES, peers,
    v1::{
        agent_service_server::AgentServiceServer, blob_service_server::BlobServiceServer,
        run_service_server::RunServiceServer,
    },
};
use futures::TryStreamExt;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tonic::transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming};

#[derive(Clone)]
pub(crate) struct Services {
    pub runs: RunApi,
    pub agents: AgentApi,
    pub blobs: BlobApi,
    /// There is no token, so only this user's processes may connect.
    pub is_for_its_owner: bool,
}

impl Services {
    pub fn serve(self, listener: TcpListener, tls: Option<Identity>, background: &Background) -> Result<()> {
        let mut server = Server::builder();
        if let Some(identity) = tls {
            server = server.tls_config(ServerTlsConfig::new().identity(identity)).map_err(|error| {
                let cause = std::error::Error::source(&error).map(ToString::to_string).unwrap_or_default();
                Error::BadInput(format!("--tls-cert and --tls-key are no certificate and its key in PEM: {cause}"))
            })?;
        }
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let admits = move |connection: &TcpStream| {
            let ends = connection.local_addr().ok().zip(connection.peer_addr().ok());
            let is_admitted =
                !self.is_for_its_owner || ends.is_some_and(|(own, other)| peers::is_the_owners(own, other));
            if !is_admitted {
                tracing::warn!("refused a connection of another user: to share this farm, set FARM_TOKEN");
            }
            std::future::ready(is_admitted)
        };
        let server = server
            .http2_keepalive_interval(Some(Duration::from_secs(15)))
            .add_service(tonic_health::server::health_reporter().1)
            .add_service(reflection().build_v1().expect("the descriptors are well formed"))
            .add_service(reflection().build_v1alpha().expect("the descriptors are well formed"))
            .add_service(RunServiceServer::new(self.runs))
            .add_service(AgentServiceServer::new(self.agents).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(BlobServiceServer::new(self.blobs))
            .serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)).try_filter(admits));
        background.spawn(async move {
            if let Err(error) = server.await {
                tracing::error!(%error, "the gRPC server failed");
            }
        });
        Ok(())
    }
}
