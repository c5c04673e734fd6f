//! The recorded commands give the recorded results on an empty farm.

use super::{
    fixture::{self, Release},
    recording::{Likeness, Recording},
};
use crate::{gpu::replay_agent, harness::*};

#[test]
fn each_recorded_command_gives_its_status_and_json() {
    let mut stage = fixture::stage(Release::Format1);
    fixture::use_recorded_toolchain(&mut stage.world);
    fixture::open_pull_request(&stage, 1);
    stage.controller = Some(stage.world.controller());
    let agent = stage.world.start(replay_agent(), "");
    agent.wait_for("connected");
    for recording in Recording::all_in(Release::Format1, "commands.json") {
        recording.assert_like(&stage.world.farmctl(&recording.line()), Likeness::Results);
    }
    assert_has(&stage.comment(1), "the answer is 100");
}
