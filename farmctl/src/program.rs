//! What `farmctl`, `farm-controller` and `farm-agent` share as programs.

use crate::telemetry;
use anyhow::Context;
use farm_proto::{Client, Token};
use std::{path::PathBuf, process::ExitCode};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub const BAD_INPUT: u8 = 2;
pub const INCOMPLETE: u8 = 3;

#[derive(clap::Args, Clone, Debug)]
pub struct Common {
    /// Where all state and caches are kept [default: ~/.cache/kernelfarm]
    #[arg(long, global = true, env = "FARM_HOME", value_name = "FOLDER", help_heading = "Farm")]
    home: Option<PathBuf>,
    /// A file with the controller's token [default: the variable FARM_TOKEN]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Farm")]
    token_file: Option<PathBuf>,
    /// The authority behind an https controller's certificate, in PEM [default: the system's]
    #[arg(long, global = true, env = "FARM_CA_FILE", value_name = "FILE", help_heading = "Farm")]
    ca_file: Option<PathBuf>,
}

impl Common {
    pub fn home(&self) -> anyhow::Result<PathBuf> {
        let cache = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let usual = cache.or_else(|| Some(std::env::home_dir()?.join(".cache"))).map(|cache| cache.join("kernelfarm"));
        Ok(std::path::absolute(self.home.clone().or(usual).context("there is no home folder: set FARM_HOME")?)?)
    }

    /// The files that jobs must not read.
    pub fn secrets(&self) -> Vec<PathBuf> {
        let named = ["GITHUB_APP_KEY_FILE", "KUBECONFIG"].into_iter().filter_map(std::env::var_os);
        named.map(PathBuf::from).chain(self.token_file.clone()).collect()
    }

    pub fn token(&self) -> anyhow::Result<Option<Token>> {
        Ok(Token::configured(self.token_file.as_deref(), "FARM_TOKEN")?)
    }

    pub fn client(&self, address: &str) -> anyhow::Result<Client> {
        let read =
            |file: &PathBuf| std::fs::read(file).with_context(|| format!("cannot read --ca-file {}", file.display()));
        Ok(Client::new(address, self.token()?, self.ca_file.as_ref().map(read).transpose()?.as_deref())?)
    }
}

/// Marks an error as none of the user's doing, for exit status 3 rather than 2.
#[derive(Debug)]
pub struct Incomplete(pub String);

impl std::fmt::Display for Incomplete {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Incomplete {}

/// Runs a program's body, with logs on stderr at `level` unless `FARM_LOG` says otherwise.
pub fn run(program: &'static str, level: &str, body: impl Future<Output = anyhow::Result<ExitCode>>) -> ExitCode {
    let result = telemetry::start(program, level).and_then(|_telemetry| {
        let runtime = tokio::runtime::Runtime::new()?;
        let result = runtime.block_on(body);
        // A clone or an install that was interrupted must not hold up the exit.
        runtime.shutdown_timeout(std::time::Duration::from_millis(500));
        result
    });
    result.unwrap_or_else(|error| {
        eprintln!("error: {}", format!("{error:#}").trim_end());
        ExitCode::from(if error.is::<Incomplete>() { INCOMPLETE } else { BAD_INPUT })
    })
}

/// Listens from now on, and is cancelled at any of the signals.
pub fn at_signal(kinds: &[SignalKind]) -> CancellationToken {
    let stop = CancellationToken::new();
    for &kind in kinds {
        let (mut signals, stop) = (signal(kind).expect("these signals can be caught"), stop.clone());
        tokio::spawn(async move { signals.recv().await.map(|()| stop.cancel()) });
    }
    stop
}

pub fn stop_when_interrupted() -> CancellationToken {
    at_signal(&[SignalKind::interrupt(), SignalKind::terminate()])
}
