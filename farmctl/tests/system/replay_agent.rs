//! An agent with a stand-in for an H100. Programs reach it by opening the file that `CUDA_VISIBLE_DEVICES` names.
//! Each line of that file is what one look at the GPU shows. If it starts with `broken`, the canary fails.
//! Arguments that start with `gpu` name the files of further GPUs, and one like `sm_120` makes it another GPU.

use farm_agent::{
    Agent, Duty, Settings,
    gpu::{Canary, Device, Monitor},
};
use farm_model::{Capability, Gpu, GpuKind};
use farm_proto::{Client, Token};
use std::{env, process::ExitCode, sync::Mutex};

struct Replay(Mutex<std::vec::IntoIter<bool>>);

impl Monitor for Replay {
    fn disturbance(&self, _: u32) -> anyhow::Result<Option<&'static str>> {
        Ok(self.0.lock().unwrap().next().unwrap_or(false).then_some("the GPU was throttled"))
    }
}

const CANARY: &str = r#"#include <cstdio>
#include <cstdlib>
int main() {
  if (std::fgetc(std::fopen(std::getenv("CUDA_VISIBLE_DEVICES"), "r")) == 'b') return std::puts("cudaErrorECCUncorrectable");
}"#;

fn device(name: &str) -> std::io::Result<Device> {
    let file = std::fs::canonicalize(name)?;
    let looks: Vec<_> = std::fs::read_to_string(&file)?.lines().map(|line| line == "throttled").collect();
    let capability = env::args().find_map(|arg| arg.strip_prefix("sm_")?.parse().ok()).unwrap_or(90);
    let kind = GpuKind { capability: Capability(capability), model: "Replay".into(), driver: "0".into() };
    Ok(Device {
        gpu: Gpu { kind, shared: env::args().any(|arg| arg == "shared") },
        cuda_major: u32::MAX,
        id: file.display().to_string(),
        files: vec![file],
        monitor: Box::new(Replay(Mutex::new(looks.into_iter()))),
        canary: Canary::new(CANARY),
    })
}

fn main() -> ExitCode {
    farm_agent::take_over_if_asked();
    farmctl::program::run("replay-agent", "info", async {
        let further = env::args().skip(1).filter(|arg| arg.starts_with("gpu"));
        let gpus = ["gpu".into()].into_iter().chain(further).map(|name| device(&name)).collect::<Result<_, _>>()?;
        let duty = Duty { single_use: env::args().any(|arg| arg == "--single-use"), ..Duty::default() };
        let settings = Settings { home: env::var("FARM_HOME")?.into(), gpus, duty, ..Settings::default() };
        let authority = env::var("FARM_CA_FILE").ok().map(std::fs::read).transpose()?;
        let client =
            Client::new(&env::var("FARM_SERVER")?, Token::configured(None, "FARM_TOKEN")?, authority.as_deref())?;
        Agent::new(settings, client)?.serve(farmctl::program::stop_when_interrupted(), Default::default()).await?;
        Ok(ExitCode::SUCCESS)
    })
}
