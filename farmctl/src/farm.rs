//! The farm that a command talks to: a server, or the same controller and agent inside this process.

use crate::{args::Global, program::Incomplete};
use anyhow::{Context, anyhow, bail};
use farm_agent::{Agent, Options};
use farm_controller::{
    Config, Controller, Settings,
    server::{Listen, Server, bind},
};
use farm_model::text::counted;
use farm_proto::{Client, Token};
use std::{
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

pub struct Farm {
    pub client: Client,
    address: String,
    embedded: Option<Arc<Controller>>,
}

impl Farm {
    pub async fn open(global: &Global) -> anyhow::Result<Self> {
        if let Some(address) = global.server.clone() {
            return Ok(Self { client: global.common.client(&address)?, address, embedded: None });
        }
        let home = global.common.home()?;
        // Other users of this machine can reach the port, but cannot guess this.
        let token = Some(Token::new(&format!("{:032x}", rand::random::<u128>()))?);
        let (config, github) =
            (Config::load(global.config.as_deref(), &home)?, farm_controller::GitHubSettings::from_env());
        let settings =
            Settings { home, config, github, token: token.clone(), local_repos: true, ..Settings::default() };
        let controller = Controller::start(settings).await?;
        let address = on_loopback(&controller).await?;
        Ok(Self { client: Client::new(&address, token, None)?, address, embedded: Some(controller) })
    }

    pub fn is_embedded(&self) -> bool {
        self.embedded.is_some()
    }

    /// Runs the embedded agent, from when a valid request needs it until `stop`.
    pub async fn run_embedded_agent(
        &self,
        global: &Global,
        options: Options,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        let wanted = async {
            match &self.embedded {
                Some(controller) => controller.agent_wanted().await,
                None => std::future::pending().await,
            }
        };
        let Some((toolchain, toolkits)) = stop.run_until_cancelled(wanted).await else { return Ok(()) };
        let options = Options {
            compiler: toolchain.compiler,
            host_compiler: toolchain.host_compiler,
            cuda: [options.cuda, toolkits].concat(),
            ..options
        };
        run_agent(global, options, self.client.clone(), Vec::new(), stop).await
    }

    /// Words a failed call, and sorts it into the user's mistakes and the farm's.
    pub fn explain(&self, status: Status) -> anyhow::Error {
        match status.code() {
            _ if Client::is_disconnect(&status) => Incomplete(format!(
                "no controller answers at {} ({}): check --server, or start one with `farmctl serve`. \
                 One without a token answers only the user who started it",
                self.address,
                farm_proto::cause(&status)
            ))
            .into(),
            Code::InvalidArgument
            | Code::NotFound
            | Code::Unauthenticated
            | Code::PermissionDenied
            | Code::OutOfRange => {
                anyhow!("{}", status.message())
            }
            _ => Incomplete(status.message().into()).into(),
        }
    }

    pub async fn close(self) {
        if let Some(controller) = self.embedded {
            controller.stop().await;
        }
    }
}

/// Opens a port for this process's own calls.
async fn on_loopback(controller: &Arc<Controller>) -> anyhow::Result<String> {
    let (listener, address) = bind((Ipv4Addr::LOCALHOST, 0).into(), "--server").await?;
    controller.serve_grpc(listener, None)?;
    Ok(address.to_string())
}

async fn run_agent(
    global: &Global,
    options: Options,
    client: Client,
    keys: Vec<PathBuf>,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let (home, secret) = (global.common.home()?, [global.common.secrets(), keys].concat());
    let prepared = tokio::task::spawn_blocking(move || {
        Agent::of_this_machine(farm_agent::Settings { home, options, secret, ..Default::default() }, client)
    });
    match stop.run_until_cancelled(prepared).await {
        Some(agent) => agent.context("the agent did not start")??.serve(stop, CancellationToken::new()).await,
        None => Ok(()),
    }
}

pub async fn serve(global: &Global, listen: &Listen, options: Options) -> anyhow::Result<ExitCode> {
    if global.server.is_some() {
        bail!(
            "`serve` starts a controller of its own: leave out --server and FARM_SERVER, or run farm-agent to join one"
        );
    }
    let (home, token, stop) = (global.common.home()?, global.common.token()?, crate::program::stop_when_interrupted());
    let server = Server::start(listen, &home, Config::load(global.config.as_deref(), &home)?, token.clone()).await?;
    let client = Client::new(&on_loopback(&server.controller).await?, token, None)?;
    let keys = listen.tls_key.iter().chain(&listen.agent_token_file).cloned().collect();
    let worked = run_agent(global, options, client, keys, stop).await;
    server.controller.stop().await;
    worked.map(|()| ExitCode::SUCCESS)
}

pub async fn export_results(global: &Global, folder: &Path) -> anyhow::Result<ExitCode> {
    if global.server.is_some() {
        bail!("`export-results` reads FARM_HOME: leave out --server and FARM_SERVER");
    } else if folder.join("farm.db").exists() {
        bail!("{} holds a farm already: name a new folder", folder.display());
    }
    let home = global.common.home()?;
    let count = farm_controller::export_results(&home, folder, &Config::load(global.config.as_deref(), &home)?).await?;
    eprintln!("Exported {} to {}", counted(count, "result"), folder.display());
    Ok(ExitCode::SUCCESS)
}
