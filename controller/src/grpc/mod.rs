//! The controller's side of farm.v1.

mod agents;
mod blobs;
mod runs;

use crate::{Controller, Error};
use farm_proto::{
    MAX_MESSAGE_BYTES,
    v1::{
        agent_service_server::AgentServiceServer, blob_service_server::BlobServiceServer,
        run_service_server::RunServiceServer,
    },
};
use std::{sync::Arc, time::Duration};
use tokio::net::TcpListener;
use tonic::{
    Request, Status,
    service::InterceptorLayer,
    transport::{Server, server::TcpIncoming},
};

#[derive(Clone)]
struct Api(Arc<Controller>);

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::BadInput(message) => Status::invalid_argument(message),
            other => Status::internal(other.to_string()),
        }
    }
}

fn internal(error: farm_store::Error) -> Status {
    Error::from(error).into()
}

impl Controller {
    /// Answers on `listener` until the controller stops.
    pub fn serve_grpc(self: &Arc<Self>, listener: TcpListener) {
        let (api, token) = (Api(self.clone()), self.settings.token.clone());
        let authorize =
            move |request: Request<()>| token.as_ref().map_or(Ok(()), |token| token.verify(&request)).map(|()| request);
        let server = Server::builder()
            .http2_keepalive_interval(Some(Duration::from_secs(15)))
            .layer(InterceptorLayer::new(authorize))
            .add_service(RunServiceServer::new(api.clone()))
            .add_service(AgentServiceServer::new(api.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(BlobServiceServer::new(api))
            .serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)));
        self.spawn(async move {
            if let Err(error) = server.await {
                tracing::error!(%error, "the gRPC server failed");
            }
        });
    }
}
