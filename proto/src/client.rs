//! A connection to a controller.

use crate::{
    limits::{CHUNK_BYTES, MAX_MESSAGE_BYTES},
    token::{AgentKey, Token},
    v1::{
        GetBlobRequest, PutBlobRequest, agent_service_client::AgentServiceClient,
        blob_service_client::BlobServiceClient, run_service_client::RunServiceClient,
    },
};
use farm_model::Digest;
use std::time::Duration;
use tonic::{
    Code, Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};

#[derive(Clone)]
pub struct Credentials {
    token: Option<Token>,
    agent: Option<AgentKey>,
}

impl Interceptor for Credentials {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let token = self.token.as_ref().map(|token| ("authorization", format!("Bearer {}", token.current())));
        for (name, text) in token.into_iter().chain(self.agent.clone().map(|key| (AgentKey::METADATA, key.0))) {
            let mut value: AsciiMetadataValue = text.parse().expect("tokens and keys are printable ASCII");
            value.set_sensitive(true);
            request.metadata_mut().insert(name, value);
        }
        Ok(request)
    }
}

type Authorized = InterceptedService<Channel, Credentials>;

#[derive(Clone)]
pub struct Client {
    channel: Channel,
    credentials: Credentials,
}

#[derive(Debug, thiserror::Error)]
pub enum BadAddress {
    #[error("`{0}` is not a controller's address: write it like http://127.0.0.1:7070 or https://HOST:7070")]
    Malformed(String),
    #[error("cannot set up TLS; is --ca-file a certificate in PEM?")]
    Tls(#[from] tonic::transport::Error),
}

impl Client {
    /// Connects on first use, and again whenever the connection is lost. An `https` controller's certificate must
    /// come from `authority`, or without one from an authority that the system trusts.
    pub fn new(address: &str, token: Option<Token>, authority: Option<&[u8]>) -> Result<Self, BadAddress> {
        let url = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
        let endpoint = Endpoint::from_shared(url).map_err(|_| BadAddress::Malformed(address.into()))?;
        let endpoint = match (endpoint.uri().scheme_str(), authority) {
            (Some("http"), _) => endpoint,
            (Some("https"), Some(pem)) => {
                endpoint.tls_config(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)))?
            }
            (Some("https"), None) => endpoint.tls_config(ClientTlsConfig::new().with_native_roots())?,
            _ => return Err(BadAddress::Malformed(address.into())),
        };
        let endpoint =
            endpoint.connect_timeout(Duration::from_secs(10)).http2_keep_alive_interval(Duration::from_secs(15));
        Ok(Self { channel: endpoint.connect_lazy(), credentials: Credentials { token, agent: None } })
    }

    pub fn as_agent(mut self, key: AgentKey) -> Self {
        self.credentials.agent = Some(key);
        self
    }

    fn authorized(&self) -> Authorized {
        InterceptedService::new(self.channel.clone(), self.credentials.clone())
    }

    /// Whether the call failed on the way, so that it may succeed later.
    pub fn is_disconnect(status: &Status) -> bool {
        std::error::Error::source(status).is_some()
            || matches!(status.code(), Code::Unavailable | Code::Cancelled | Code::Unknown)
    }

    pub fn runs(&self) -> RunServiceClient<Authorized> {
        RunServiceClient::new(self.authorized()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn agents(&self) -> AgentServiceClient<Authorized> {
        AgentServiceClient::new(self.authorized()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub async fn put(&self, content: &[u8]) -> Result<Digest, Status> {
        let chunks: Vec<_> =
            content.chunks(CHUNK_BYTES).map(|chunk| PutBlobRequest { chunk: chunk.to_vec() }).collect();
        let stored = BlobServiceClient::new(self.authorized()).put_blob(tokio_stream::iter(chunks)).await?.into_inner();
        let digest = Digest::of(content);
        (stored.digest == digest.as_str())
            .then_some(digest)
            .ok_or_else(|| Status::data_loss("a blob was damaged on its way"))
    }

    pub async fn get(&self, digest: &Digest) -> Result<Vec<u8>, Status> {
        let request = GetBlobRequest { digest: digest.to_string() };
        let mut chunks = BlobServiceClient::new(self.authorized()).get_blob(request).await?.into_inner();
        let mut content = Vec::new();
        while let Some(next) = chunks.message().await? {
            content.extend(next.chunk);
        }
        (Digest::of(&content) == *digest)
            .then_some(content)
            .ok_or_else(|| Status::data_loss(format!("the blob {digest} is damaged")))
    }
}
