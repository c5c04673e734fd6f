//! Says what this machine can do. It installs and changes nothing.

use crate::{args::Global, farm::Farm, output};
use farm_agent::{Support, toolkit};
use farm_controller::Config;
use farm_proto::v1::ListAgentsRequest;
use serde_json::json;
use std::process::{Command, ExitCode};

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Ok,
    /// The farm works, and does less.
    Limited,
    Broken,
}

pub async fn doctor(global: &Global) -> anyhow::Result<ExitCode> {
    let home = global.common.home()?;
    let mut rows = Vec::new();
    let mut check = |what, if_not, result: Result<String, String>| {
        rows.push(result.map_or_else(|problem| (what, if_not, problem), |detail| (what, State::Ok, detail)));
    };
    check("git", State::Broken, first_line("git", &["--version"]).ok_or("not found: install git".into()));
    let pip = first_line("python3", &["-m", "pip", "--version"]);
    check(
        "pip",
        State::Limited,
        pip.ok_or("not found, so no toolkit or release can be fetched: install python3-pip".into()),
    );
    check(
        "compiler",
        State::Broken,
        toolkit::find_compiler("g++").map(|(_, compiler)| compiler.version).map_err(|error| error.to_string()),
    );
    let present: Vec<_> = toolkit::present(&home, &Default::default()).into_iter().flatten().collect();
    let toolkits: Vec<_> =
        present.iter().map(|kit| format!("{} in {}", kit.toolchain.cuda, kit.root.display())).collect();
    let later =
        format!("none yet: the first run installs {} into {}", toolkit::PINNED, toolkit::folder(&home).display());
    check("cuda", State::Limited, (!toolkits.is_empty()).then(|| toolkits.join(", ")).ok_or(later));
    if let Some(toolkit) = present.first() {
        let works = toolkit.try_cmake().map(|()| format!("works with CUDA {}", toolkit.toolchain.cuda));
        check("cmake", State::Limited, works.map_err(|error| error.to_string()));
    }
    let gpus = farm_agent::gpu::find().map_err(|why| format!("{why}: runs only compile, and run host programs"));
    let describe = |device: &farm_agent::gpu::Device| format!("{}, driver {}", device.gpu, device.gpu.kind.driver);
    check("gpu", State::Limited, gpus.map(|gpus| gpus.iter().map(describe).collect::<Vec<_>>().join("; ")));
    let sandbox = Support::of_this_kernel();
    check("sandbox", State::Limited, if sandbox == Support::Full { Ok } else { Err }(sandbox.describe().into()));
    check("builds", State::Ok, Ok(format!("{} at once", farm_agent::build_slots())));
    let config = Config::load(global.config.as_deref(), &home).map_err(|error| error.to_string());
    check("state", State::Broken, config.map(|_| home.display().to_string()));
    let token = std::env::var_os("GITHUB_TOKEN").map(|_| "GITHUB_TOKEN is set".into());
    check("github", State::Limited, token.ok_or("no GITHUB_TOKEN, so nothing can be posted".into()));
    if let Some(address) = &global.server {
        let farm = Farm::open(global).await?;
        let agents = farm.client.runs().list_agents(ListAgentsRequest {}).await;
        let agents = agents
            .map(|list| format!("{address}, with {}", farm_core::text::counted(list.get_ref().agents.len(), "agent")));
        check("server", State::Broken, agents.map_err(|status| farm.explain(status).to_string()));
    }
    let broken = rows.iter().any(|(_, state, _)| *state == State::Broken);
    let rows = rows.into_iter().map(|(what, state, detail)| [json!(what), json!(state), json!(detail)]);
    output::table(["check", "state", "detail"], rows.collect(), "", global.format)?;
    Ok(if broken { farm_cli::BAD_INPUT.into() } else { ExitCode::SUCCESS })
}

fn first_line(program: &str, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).lines().next()?.split(" from ").next()?.to_owned())
}
