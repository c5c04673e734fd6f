//! Today's controller takes over the store of one that was killed.

use super::{
    fixture::{self, Release},
    recording::{Likeness, Recording},
};
use crate::{harness::*, stage::Stage};
use farm_testbed::Postgres;

#[test]
fn the_store_of_format_1_goes_on_in_sqlite() {
    take_over(Release::Format1, None);
}

#[test]
fn the_store_of_format_2_goes_on_in_sqlite() {
    take_over(Release::Format2, None);
}

#[test]
#[ignore = "needs PostgreSQL; .ci/run installs it and runs this"]
fn both_stores_go_on_in_postgres() {
    take_over(Release::Format1, Some(&Postgres::start()));
    take_over(Release::Format2, Some(&Postgres::start()));
}

fn take_over(release: Release, server: Option<&Postgres>) {
    let mut stage = fixture::stage(release);
    fixture::use_recorded_toolchain(&mut stage.world);
    fixture::restore(&mut stage, release, server);
    stage.controller = Some(stage.world.controller());
    let world = &stage.world;

    for recording in Recording::all_in(release, "stored.json") {
        recording.assert_like(&world.farmctl(&recording.line()), Likeness::AllValues);
    }
    assert_pages_render(&stage, release);

    let _agent = world.agent("");
    for recording in Recording::all_in(release, "resumed.json") {
        recording.assert_like(&world.start(FARMCTL, &recording.line()).finish(), Likeness::Results);
    }
    // A new run meets the old cache and blobs.
    let commands = Recording::all_in(release, "commands.json");
    let again = match release {
        Release::Format1 => {
            assert_outbox_is_delivered(&stage);
            &commands[0]
        }
        // Its finding has been accepted.
        Release::Format2 => commands.last().unwrap(),
    };
    again.assert_like(&world.farmctl(&again.line()), Likeness::Results);
}

fn assert_pages_render(stage: &Stage, release: Release) {
    let address = stage.controller.as_ref().unwrap().address("pages");
    let page = |path: &str| {
        let response = http().get(format!("http://{address}{path}")).bearer_auth(TOKEN).send().unwrap();
        assert_eq!(response.status(), 200, "{path}\n{}", stage.log());
        response.text().unwrap()
    };
    for run in listed(&stage.world.json("runs", 0), "", "run") {
        assert_has(&page("/"), &format!("/runs/{run}\""));
        assert_has(&page(&format!("/runs/{run}")), "sm_90");
    }
    assert_has(&page("/?q=toy&result=regressed"), "/runs/1\"");
    assert_has(&page("/runs/1"), "FAIL: the answer is 41");
    assert_has(&page("/runs/1/jobs/4"), "FAIL: the answer is 41");
    assert_has(&page("/runs/2"), "MEMBAR");
    assert_has(&page("/benchmarks"), "large");
    assert_has(&page("/benchmarks/1"), "807");
    assert_has(&page("/outbox"), "acme/toy#1");
    assert_has(&page("/agents"), "Queue");
    if release == Release::Format1 {
        assert_has(&page("/runs/8"), "Break the answer");
        assert_has(&page("/known"), "the answer is 400");
    } else {
        assert_has(&page("/runs/4"), "new.h");
        assert_has(&page("/runs/5"), "at last the answer is 500");
        assert_has(&page("/runs/6"), "Break the answer");
        assert_has(&page("/runs/10"), "Meant");
    }
}

fn assert_outbox_is_delivered(stage: &Stage) {
    let states = || listed(&stage.world.json("outbox", 0), "", "state");
    // The run that goes on may tell of its first finding before it ends.
    wait_until(
        || states() == ["posted"; 4] || states() == ["posted"; 5],
        || format!("{:?}\n{}", states(), stage.log()),
    );
    assert_eq!(stage.github.comments_on(1), [""; 0], "the release had posted this one");
    assert_has(&stage.comment(2), "the answer is 200");
    assert_has(&stage.comment(3), "at last the answer is 300");
    assert_has(&stage.comment(4), "the answer is 400");
}
