//! The recorded commands give the recorded results on an empty farm.

use super::{
    fixture,
    recording::{Likeness, Recording},
};
use crate::{gpu::replay_agent, harness::*, stage::Stage};
use std::path::{Path, PathBuf};

fn released_program(name: &str) -> PathBuf {
    let path = farm_testbed::tools().join("released").join(name);
    assert!(path.exists(), "there is no {}: run .ci/tools", path.display());
    path
}

fn empty_farm() -> Stage {
    let mut stage = fixture::stage();
    fixture::use_recorded_toolchain(&mut stage.world);
    fixture::open_pull_request(&stage, 1);
    stage.controller = Some(stage.world.controller());
    stage
}

fn repeat(world: &World, farmctl: &Path, agent: &Path, recordings: &[Recording]) {
    let agent = world.start(agent, "");
    agent.wait_for("connected");
    for recording in recordings {
        recording.assert_like(&finish(world.command(farmctl, &recording.line())), Likeness::Results);
    }
}

#[test]
fn each_recorded_command_gives_its_status_and_json() {
    let stage = empty_farm();
    repeat(&stage.world, Path::new(FARMCTL), &replay_agent(), &Recording::all_in("commands.json"));
    assert_has(&stage.comment(1), "the answer is 100");
}

#[test]
#[ignore = "needs the release's programs; .ci/run builds them and runs this"]
fn the_releases_agents_and_farmctl_work_with_todays_controller() {
    let recordings = Recording::all_in("commands.json");
    let farmctl = released_program("farmctl");
    repeat(&empty_farm().world, &farmctl, &released_program("replay-agent"), &recordings);
    // This one has no GPU, and the first command needs none.
    repeat(&empty_farm().world, Path::new(FARMCTL), &released_program("farm-agent"), &recordings[..1]);
}
