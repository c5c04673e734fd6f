//! Starts a controller that listens, for `farm-controller` and `farmctl serve` alike.

use crate::{
    config::Config,
    controller::Controller,
    error::{Error, Result},
    settings::{Role, Settings},
};
use farm_kubernetes::Cluster;
use farm_proto::Token;
use farm_store::Places;
use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};
use tokio::net::TcpListener;
use tonic::transport::Identity;

#[derive(clap::Args, Debug)]
pub struct Listen {
    /// Where agents and farmctl connect. Beyond loopback this needs a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7070")]
    pub grpc: SocketAddr,
    /// Where the dashboard, metrics and webhooks are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7080")]
    pub http: SocketAddr,
    /// Serve gRPC over TLS, with this certificate chain in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// A file with a token that only agents can use [default: the variable FARM_AGENT_TOKEN]
    #[arg(long, value_name = "FILE")]
    pub agent_token_file: Option<PathBuf>,
    /// Run the operator for this Helm release, in the namespace of the pod or of KUBECONFIG
    #[arg(long, value_name = "RELEASE")]
    pub kubernetes: Option<String>,
}

pub struct Server {
    pub controller: Arc<Controller>,
    pub grpc: SocketAddr,
    pub http: SocketAddr,
}

impl Listen {
    fn tls(&self) -> Result<Option<Identity>> {
        let read = |path: &PathBuf| {
            std::fs::read(path).map_err(|error| Error::BadInput(format!("cannot read {}: {error}", path.display())))
        };
        let files = self.tls_cert.as_ref().zip(self.tls_key.as_ref());
        files.map(|(certificate, key)| Ok(Identity::from_pem(read(certificate)?, read(key)?))).transpose()
    }
}

impl Server {
    pub async fn start(listen: &Listen, home: &Path, config: Config, token: Option<Token>) -> Result<Self> {
        let bad = |problem: String| Err(Error::BadInput(problem));
        let local_repos = listen.grpc.ip().is_loopback();
        let tls = listen.tls()?;
        let configured = |file, variable| {
            Token::configured(file, variable).map_err(|error| Error::BadInput(format!("{variable}: {error}")))
        };
        let agent_token = configured(listen.agent_token_file.as_deref(), "FARM_AGENT_TOKEN")?;
        let pages_token = configured(None, "FARM_PAGES_TOKEN")?;
        if token.is_none() && (!local_repos || agent_token.is_some() || listen.kubernetes.is_some()) {
            return bad(format!(
                "anyone who reaches {} could run code here: set FARM_TOKEN or --token-file",
                listen.grpc
            ));
        } else if token.is_none() && !listen.http.ip().is_loopback() && !config.public_pages {
            return bad(format!(
                "anyone who reaches {} could read the logs: set FARM_TOKEN, or public_pages = true",
                listen.http
            ));
        } else if !local_repos && tls.is_none() {
            tracing::warn!(
                "gRPC is not encrypted, so tokens cross the network in the clear: pass --tls-cert and --tls-key"
            );
        }
        let cluster = match &listen.kubernetes {
            Some(release) => Some(
                Cluster::connect(release).await.map_err(|error| Error::BadInput(format!("--kubernetes: {error}")))?,
            ),
            None => None,
        };
        let (grpc_listener, grpc) = bind(listen.grpc, "--grpc").await?;
        let (http_listener, http) = bind(listen.http, "--http").await?;
        let settings = Settings {
            home: home.into(),
            config,
            places: Places::from_env(),
            github: farm_github::Settings::from_env(),
            token,
            agent_token,
            pages_token,
            cluster,
            local_repos,
            role: Role::Server,
        };
        let controller = Controller::start(settings).await?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        controller.serve_grpc(grpc_listener, tls)?;
        controller.serve_http(http_listener);
        tracing::info!("Listening: gRPC on {scheme}://{grpc}, pages on http://{http}");
        Ok(Self { controller, grpc, http })
    }
}

pub async fn bind(address: SocketAddr, flag: &str) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = bound
        .map_err(|error| Error::BadInput(format!("cannot listen on {address}: {error}. Choose another with {flag}")))?;
    Ok((listener, address))
}
