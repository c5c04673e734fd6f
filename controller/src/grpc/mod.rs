//! The controller's side of farm.v1.

mod access;
mod agents;
mod blobs;
mod runs;

use crate::{Controller, Error, Result};
use farm_proto::{
    DESCRIPTORS, MAX_MESSAGE_BYTES,
    v1::{
        agent_service_server::AgentServiceServer, blob_service_server::BlobServiceServer,
        run_service_server::RunServiceServer,
    },
};
use std::{sync::Arc, time::Duration};
use tokio::net::TcpListener;
use tonic::{
    Status,
    transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming},
};

#[derive(Clone)]
struct Api(Arc<Controller>);

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::BadInput(_) | Error::NoFleet(_) => Status::invalid_argument(error.to_string()),
            Error::Store(error) => internal(error),
            other => Status::internal(other.to_string()),
        }
    }
}

/// Callers wait out a database that is away, as they do a controller.
fn internal(error: farm_store::Error) -> Status {
    if error.is_outage() { Status::unavailable(error.to_string()) } else { Status::internal(error.to_string()) }
}

impl Controller {
    /// Answers on `listener` until the controller stops. Health and reflection need no token.
    pub fn serve_grpc(self: &Arc<Self>, listener: TcpListener, tls: Option<Identity>) -> Result<()> {
        let (api, mut server) = (Api(self.clone()), Server::builder());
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
        let server = server
            .http2_keepalive_interval(Some(Duration::from_secs(15)))
            .add_service(tonic_health::server::health_reporter().1)
            .add_service(reflection().build_v1().expect("the descriptors are well formed"))
            .add_service(reflection().build_v1alpha().expect("the descriptors are well formed"))
            .add_service(RunServiceServer::new(api.clone()))
            .add_service(AgentServiceServer::new(api.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(BlobServiceServer::new(api))
            .serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)));
        self.spawn(async move {
            if let Err(error) = server.await {
                tracing::error!(%error, "the gRPC server failed");
            }
        });
        Ok(())
    }
}
