//! An agent with a stand-in for an H100. Programs reach it by opening the file that `CUDA_VISIBLE_DEVICES` names.
//! Each line of that file is what one look at the GPU shows.

use farm_agent::{
    Agent, Options, Settings,
    gpu::{Device, Monitor},
};
use farm_core::{
    Capability,
    fleet::{Gpu, GpuKind},
};
use farm_proto::{Client, Token};
use std::{env, process::ExitCode, sync::Mutex};

struct Replay(Mutex<std::vec::IntoIter<bool>>);

impl Monitor for Replay {
    fn disturbance(&self, _: u32) -> anyhow::Result<Option<&'static str>> {
        Ok(self.0.lock().unwrap().next().unwrap_or(false).then_some("the GPU was throttled"))
    }
}

fn main() -> ExitCode {
    farm_agent::take_over_if_asked();
    farm_cli::run("info", async {
        let file = std::fs::canonicalize("gpu")?;
        let looks: Vec<_> = std::fs::read_to_string(&file)?.lines().map(|line| line == "throttled").collect();
        let kind = GpuKind { capability: Capability(90), model: "Replay".into(), driver: "0".into() };
        let device = Device {
            gpu: Gpu { kind, shared: env::args().any(|arg| arg == "shared") },
            cuda_major: u32::MAX,
            id: file.display().to_string(),
            files: vec![file],
            monitor: Box::new(Replay(Mutex::new(looks.into_iter()))),
        };
        let settings = Settings {
            home: env::var("FARM_HOME")?.into(),
            options: Options::default(),
            secret: vec![],
            gpus: vec![device],
        };
        let client = Client::new(&env::var("FARM_SERVER")?, Token::configured(None)?)?;
        Agent::new(settings, client)?.serve(farm_cli::stop_when_interrupted()).await?;
        Ok(ExitCode::SUCCESS)
    })
}
