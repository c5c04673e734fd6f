use clap::Parser;
use farm_agent::{Agent, Options, Settings};
use farm_cli::Common;
use farm_proto::Client;
use std::process::ExitCode;

/// Builds, sanitizes and times what a controller hands out.
#[derive(Parser)]
#[command(name = "farm-agent", version)]
struct Args {
    /// The controller's gRPC address
    #[arg(long, env = "FARM_SERVER", value_name = "URL", default_value = "http://127.0.0.1:7070")]
    controller: String,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    common: Common,
}

fn main() -> ExitCode {
    farm_agent::take_over_if_asked();
    let args = Args::parse();
    farm_cli::run("info", async {
        let client = Client::new(&args.controller, args.common.token()?)?;
        let gpus = farm_agent::gpu::find().inspect_err(|why| tracing::info!("no GPU: {why}")).unwrap_or_default();
        let settings =
            Settings { home: args.common.home()?, options: args.options, secret: args.common.secrets(), gpus };
        Agent::new(settings, client)?.serve(farm_cli::stop_when_interrupted()).await?;
        Ok(ExitCode::SUCCESS)
    })
}
