//! A connection to a controller.

use crate::{
    CHUNK_BYTES, MAX_MESSAGE_BYTES, Token,
    v1::{
        GetBlobRequest, PutBlobRequest, agent_service_client::AgentServiceClient,
        blob_service_client::BlobServiceClient, run_service_client::RunServiceClient,
    },
};
use farm_core::Digest;
use std::time::Duration;
use tonic::{
    Code, Request, Status,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint},
};

#[derive(Clone)]
pub struct Credentials(Option<Token>);

impl Interceptor for Credentials {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        self.0.iter().for_each(|token| token.attach(&mut request));
        Ok(request)
    }
}

type Authorized = InterceptedService<Channel, Credentials>;

#[derive(Clone)]
pub struct Client(Authorized);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a controller's address: write it like http://127.0.0.1:7070")]
pub struct BadAddress(String);

impl Client {
    /// Connects on first use, and again whenever the connection is lost.
    pub fn new(address: &str, token: Option<Token>) -> Result<Self, BadAddress> {
        let url = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
        let endpoint = Endpoint::from_shared(url).ok().filter(|endpoint| endpoint.uri().scheme_str() == Some("http"));
        let channel = endpoint
            .ok_or_else(|| BadAddress(address.to_owned()))?
            .connect_timeout(Duration::from_secs(10))
            .http2_keep_alive_interval(Duration::from_secs(15))
            .connect_lazy();
        Ok(Self(InterceptedService::new(channel, Credentials(token))))
    }

    /// Whether the call failed on the way, so that it may succeed later.
    pub fn is_disconnect(status: &Status) -> bool {
        std::error::Error::source(status).is_some()
            || matches!(status.code(), Code::Unavailable | Code::Cancelled | Code::Unknown)
    }

    pub fn runs(&self) -> RunServiceClient<Authorized> {
        RunServiceClient::new(self.0.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn agents(&self) -> AgentServiceClient<Authorized> {
        AgentServiceClient::new(self.0.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub async fn put(&self, content: &[u8]) -> Result<Digest, Status> {
        let chunks: Vec<_> =
            content.chunks(CHUNK_BYTES).map(|chunk| PutBlobRequest { chunk: chunk.to_vec() }).collect();
        let stored = BlobServiceClient::new(self.0.clone()).put_blob(tokio_stream::iter(chunks)).await?.into_inner();
        let digest = Digest::of(content);
        (stored.digest == digest.as_str())
            .then_some(digest)
            .ok_or_else(|| Status::data_loss("a blob was damaged on its way"))
    }

    pub async fn get(&self, digest: &Digest) -> Result<Vec<u8>, Status> {
        let request = GetBlobRequest { digest: digest.to_string() };
        let mut chunks = BlobServiceClient::new(self.0.clone()).get_blob(request).await?.into_inner();
        let mut content = Vec::new();
        while let Some(next) = chunks.message().await? {
            content.extend(next.chunk);
        }
        (Digest::of(&content) == *digest)
            .then_some(content)
            .ok_or_else(|| Status::data_loss(format!("the blob {digest} is damaged")))
    }
}
