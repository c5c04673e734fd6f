//! What `farmctl`, `farm-controller` and `farm-agent` share as programs.

use anyhow::Context;
use farm_proto::Token;
use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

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
}

impl Common {
    pub fn home(&self) -> anyhow::Result<PathBuf> {
        let cache = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let usual = cache.or_else(|| Some(std::env::home_dir()?.join(".cache"))).map(|cache| cache.join("kernelfarm"));
        Ok(std::path::absolute(self.home.clone().or(usual).context("there is no home folder: set FARM_HOME")?)?)
    }

    /// The files that jobs must not read.
    pub fn secrets(&self) -> Vec<PathBuf> {
        self.token_file.iter().cloned().collect()
    }

    pub fn token(&self) -> anyhow::Result<Option<Token>> {
        Ok(Token::configured(self.token_file.as_deref())?)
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
pub fn run(level: &str, body: impl Future<Output = anyhow::Result<ExitCode>>) -> ExitCode {
    let filter = EnvFilter::try_from_env("FARM_LOG").unwrap_or_else(|_| EnvFilter::new(format!("error,farm={level}")));
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(colour)
        .with_target(false)
        .init();
    let runtime = tokio::runtime::Runtime::new().expect("the system can start threads");
    let result = runtime.block_on(body);
    // A clone or an install that was interrupted must not hold up the exit.
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    result.unwrap_or_else(|error| {
        eprintln!("error: {}", format!("{error:#}").trim_end());
        ExitCode::from(if error.is::<Incomplete>() { INCOMPLETE } else { BAD_INPUT })
    })
}

/// Listens from now on, and is cancelled at Ctrl-C or SIGTERM.
pub fn stop_when_interrupted() -> CancellationToken {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, stop) = (signal(kind).expect("these signals can be caught"), stop.clone());
        tokio::spawn(async move { signals.recv().await.map(|()| stop.cancel()) });
    }
    stop
}
