//! Starts a controller that listens, for `farm-controller` and `farmctl serve` alike.

use crate::{Config, Controller, Error, Result, Role, Settings};
use farm_proto::Token;
use std::{net::SocketAddr, path::Path, sync::Arc};
use tokio::net::TcpListener;

#[derive(clap::Args, Debug)]
pub struct Listen {
    /// Where agents and farmctl connect. Beyond loopback this needs a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7070")]
    pub grpc: SocketAddr,
    /// Where the read-only pages are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7080")]
    pub http: SocketAddr,
}

pub struct Server {
    pub controller: Arc<Controller>,
    pub grpc: SocketAddr,
    pub http: SocketAddr,
}

impl Server {
    pub async fn start(listen: &Listen, home: &Path, config: Config, token: Option<Token>) -> Result<Self> {
        let local_repos = listen.grpc.ip().is_loopback();
        if !local_repos && token.is_none() {
            return Err(Error::BadInput(format!(
                "anyone who reaches {} could run code here: set FARM_TOKEN or --token-file",
                listen.grpc
            )));
        }
        let ((grpc_listener, grpc), (http_listener, http)) =
            (bind(listen.grpc, "--grpc").await?, bind(listen.http, "--http").await?);
        let github = farm_github::Settings::from_env();
        let controller =
            Controller::start(Settings { home: home.into(), config, github, token, local_repos, role: Role::Server })
                .await?;
        controller.serve_grpc(grpc_listener);
        controller.serve_http(http_listener);
        eprintln!("Listening: gRPC on http://{grpc}, pages on http://{http}");
        Ok(Self { controller, grpc, http })
    }
}

pub async fn bind(address: SocketAddr, flag: &str) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = bound
        .map_err(|error| Error::BadInput(format!("cannot listen on {address}: {error}. Choose another with {flag}")))?;
    Ok((listener, address))
}
