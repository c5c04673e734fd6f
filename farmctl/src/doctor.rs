//! Says what this machine can do. It installs and changes nothing.

use crate::{args::Global, farm::Farm, output};
use farm_agent::{Support, gpu::Found, toolkit};
use farm_controller::Config;
use farm_github::{Access, GitHub, Settings};
use farm_proto::v1::ListAgentsRequest;
use serde_json::json;
use std::{
    process::{Command, ExitCode},
    time::Duration,
};

const GITHUB_TIMEOUT: Duration = Duration::from_secs(15);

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
    check("clang", State::Limited, toolkit::others::describe_clang(&toolkit::folder(&home)));
    let gpus = farm_agent::gpu::look().map_err(|why| format!("{why}: runs only compile, and run host programs"));
    check("gpu", State::Limited, gpus.and_then(describe_gpus));
    let sandbox = Support::of_this_kernel();
    check("sandbox", State::Limited, if sandbox == Support::Full { Ok } else { Err }(sandbox.describe().into()));
    check("builds", State::Ok, Ok(format!("{} at once", farm_agent::build_slots())));
    let config = Config::load(global.config.as_deref(), &home).map_err(|error| error.to_string());
    check("state", State::Broken, config.as_ref().map(|_| home.display().to_string()).map_err(String::clone));
    let settings = Settings::from_env();
    let watched = config.as_ref().map(Config::watched_repos).unwrap_or_default();
    if !settings.has_credentials() {
        check("github", State::Limited, Err("no GITHUB_TOKEN, so nothing can be posted".into()));
    } else if watched.is_empty() {
        check("github", State::Ok, Ok(if settings.is_app() { "an App is set" } else { "GITHUB_TOKEN is set" }.into()));
    }
    for repo in watched.into_iter().filter(|_| settings.has_credentials()) {
        let access = async { GitHub::new(&settings, GITHUB_TIMEOUT)?.access(repo).await };
        match access.await {
            Ok(access) => check("github", State::Limited, describe_access(repo, access)),
            Err(error) => check("github", State::Broken, Err(format!("{repo}: {error}"))),
        }
    }
    if let Some(address) = &global.server {
        let farm = Farm::open(global).await?;
        let agents = farm.client.runs().list_agents(ListAgentsRequest {}).await;
        let agents = agents
            .map(|list| format!("{address}, with {}", farm_model::text::counted(list.get_ref().agents.len(), "agent")));
        check("server", State::Broken, agents.map_err(|status| farm.explain(status).to_string()));
    }
    let broken = rows.iter().any(|(_, state, _)| *state == State::Broken);
    let rows = rows.into_iter().map(|(what, state, detail)| [json!(what), json!(state), json!(detail)]);
    output::table(["check", "state", "detail"], rows.collect(), "", global.format)?;
    Ok(if broken { crate::program::BAD_INPUT.into() } else { ExitCode::SUCCESS })
}

/// An error if any cannot be used.
fn describe_gpus(found: Found) -> Result<String, String> {
    let usable = found.devices.iter().map(|device| format!("{}, driver {}", device.gpu, device.gpu.kind.driver));
    let unusable = found.unusable.iter().map(|gpu| format!("one that cannot be used: {}", gpu.why));
    let all = usable.chain(unusable).collect::<Vec<_>>().join("; ");
    if found.unusable.is_empty() { Ok(all) } else { Err(all) }
}

/// An error if something will not work.
fn describe_access(repo: &str, access: Access) -> Result<String, String> {
    match access {
        Access::Token { login, sees_who_may_write: true } => {
            Ok(format!("{repo} as {login}: sees who may write. Comments are untried, and check runs need an App"))
        }
        Access::Token { login, sees_who_may_write: false } => Err(format!(
            "{repo} as {login}: cannot see who may write, so only `allow` and the branches pull-request/N bring trust. \
             Give it write access, or use an App"
        )),
        Access::App { login, missing } if missing.is_empty() => Ok(format!("{repo} as {login}: has all that it needs")),
        Access::App { login, missing } => Err(format!("{repo} as {login}: lacks {}", missing.join(", "))),
    }
}

fn first_line(program: &str, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).lines().next()?.split(" from ").next()?.to_owned())
}
