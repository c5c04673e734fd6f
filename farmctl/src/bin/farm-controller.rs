use clap::Parser;
use farm_controller::{
    Config,
    server::{Listen, Server},
};
use farmctl::program::Common;
use std::{path::PathBuf, process::ExitCode};

/// Plans runs, leases their jobs to agents, and reports to GitHub.
#[derive(Parser)]
#[command(name = "farm-controller", version)]
struct Args {
    #[command(flatten)]
    listen: Listen,
    /// The configuration file [default: config.toml in FARM_HOME]
    #[arg(long, env = "FARM_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

fn main() -> ExitCode {
    let args = Args::parse();
    farmctl::program::run("farm-controller", "info", async {
        let home = args.common.home()?;
        let config = Config::load(args.config.as_deref(), &home)?;
        let server = Server::start(&args.listen, &home, config, args.common.token()?).await?;
        farmctl::program::stop_when_interrupted().cancelled().await;
        server.controller.stop().await;
        Ok(ExitCode::SUCCESS)
    })
}
