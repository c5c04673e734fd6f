//! Agents and controllers die in the middle of their work, and the run ends as it would have.

use crate::harness::*;
use nix::sys::signal::{SIGCONT, SIGINT, SIGKILL, SIGSTOP};
use serde_json::Value;

const CHECK: &str = "check --project toy --base HEAD~1 --head HEAD --case slow --no-skip --format json";

/// A world whose last commit breaks a case that takes a second to run.
fn slow_world() -> World {
    let world = World::new();
    world.case("slow", &ASKS.replace("int main() {", "#include <unistd.h>\nint main() { sleep(1);"), "");
    world.header(WRONG);
    world
}

fn report(output: Output) -> Value {
    assert_eq!(output.status, 1, "{}{}", output.stdout, output.stderr);
    let mut report: Value = serde_json::from_str(&output.stdout).unwrap();
    report["cost"]["compile_seconds"].take();
    report
}

#[test]
fn killing_the_agent_or_the_controller_changes_no_report() {
    let mut world = slow_world();
    let (controller, agent) = (world.controller(), world.agent("--jobs 2"));
    let undisturbed = report(world.farmctl(CHECK));

    let check = world.start(FARMCTL, CHECK);
    check.wait_for("host-run");
    agent.signal(SIGKILL);
    let _agent = world.agent("--jobs 2");
    assert_eq!(report(check.finish()), undisturbed);
    assert!(listed(&world.json("logs 2", 0), "", "attempts").contains(&"2".into()));

    let check = world.start(FARMCTL, CHECK);
    check.wait_for("host-run");
    drop(controller);
    let controller = world.controller();
    assert_eq!(report(check.finish()), undisturbed);
    assert_has(&controller.stderr(), "run resumed");
}

#[test]
fn an_agent_that_hung_and_comes_back_changes_nothing() {
    let mut world = slow_world();
    let (_controller, hung) = (world.controller(), world.agent("--jobs 2"));
    let check = world.start(FARMCTL, CHECK);
    check.wait_for("host-run");
    hung.signal(SIGSTOP);
    let other = world.agent("--jobs 2");
    other.wait_for("repeat");
    hung.signal(SIGCONT);
    let report = report(check.finish());
    assert_eq!(listed(&report, "findings", "status count"), ["new 1"]);
    assert_eq!(report["not_run"], serde_json::json!([]));
}

#[test]
fn when_no_agent_is_left_the_farm_takes_the_blame() {
    let mut world = slow_world();
    world.configure("agent_wait_seconds = 1");
    let (_controller, agent) = (world.controller(), world.agent(""));
    let check = world.start(FARMCTL, CHECK);
    check.wait_for("host-run");
    drop(agent);
    let output = check.finish();
    assert_eq!(output.status, 3);
    assert_eq!(listed(&serde_json::from_str(&output.stdout).unwrap(), "not_run", "cause"), ["farm"]);
}

#[test]
fn ctrl_c_and_kill_leave_no_process_and_lose_no_build() {
    let world = World::new();
    world.case("sleeps", "#include <unistd.h>\nint main() { sleep(600); }", "");
    for (signal, status) in [(SIGINT, 3), (SIGKILL, -1)] {
        let run = world.start(FARMCTL, "run --project toy --rev HEAD --case sleeps");
        run.wait_for("host-run");
        wait_until(|| !world.job_processes().is_empty(), || "the program never started".into());
        run.signal(signal);
        assert_eq!(run.finish().status, status);
        wait_until(|| world.job_processes().is_empty(), || "the program is still running".into());
    }
    assert_eq!(listed(&world.json("runs", 0), "", "state"), ["stopped", "stopped"]);
    assert_eq!(listed(&world.json("logs 2", 0), "", "state attempts")[0], "done 0");
}
