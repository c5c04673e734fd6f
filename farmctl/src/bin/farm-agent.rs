use clap::Parser;
use farm_agent::{Agent, Duty, Options, Settings};
use farmctl::program::Common;
use std::process::ExitCode;
use tokio::signal::unix::SignalKind;

/// Builds, sanitizes and times what a controller hands out.
///
/// At SIGTERM it finishes its jobs and leaves. Ctrl-C stops it at once.
#[derive(Parser)]
#[command(name = "farm-agent", version)]
struct Args {
    /// The controller's gRPC address
    #[arg(long, env = "FARM_SERVER", value_name = "URL", default_value = "http://127.0.0.1:7070")]
    controller: String,
    /// Install the toolkits and leave, as when building an image
    #[arg(long)]
    prepare: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    duty: Duty,
    #[command(flatten)]
    common: Common,
}

fn main() -> ExitCode {
    farm_agent::take_over_if_asked();
    let args = Args::parse();
    farmctl::program::run("farm-agent", "info", async {
        let client = args.common.client(&args.controller)?;
        let settings = Settings {
            home: args.common.home()?,
            options: args.options,
            duty: args.duty,
            secret: args.common.secrets(),
            gpus: Vec::new(),
        };
        let agent = Agent::of_this_machine(settings, client)?;
        if args.prepare {
            return Ok(ExitCode::SUCCESS);
        }
        let [stop, drain] =
            [SignalKind::interrupt(), SignalKind::terminate()].map(|kind| farmctl::program::at_signal(&[kind]));
        agent.serve(stop, drain).await?;
        Ok(ExitCode::SUCCESS)
    })
}
