//! A store whose blobs are damaged heals, and one on a full disk says so. Neither is held against the revision.

use crate::harness::*;
use std::{fs, path::PathBuf};

fn blobs(world: &World) -> Vec<PathBuf> {
    let folders = fs::read_dir(world.path("home/blobs")).unwrap();
    folders.flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap()).map(|file| file.unwrap().path()).collect()
}

/// Keeps its size, so that only reading it shows the damage.
fn flip_a_bit(blob: &PathBuf) {
    let mut content = fs::read(blob).unwrap();
    let middle = content.len() / 2;
    if let Some(byte) = content.get_mut(middle) {
        *byte ^= 1;
    }
    fs::write(blob, content).unwrap();
}

#[test]
fn a_run_over_emptied_blobs_does_its_work_again() {
    let world = World::new();
    world.header(WRONG);
    let findings = listed(&world.check("--case asks", 1), "findings", "status title");
    blobs(&world).iter().for_each(|blob| fs::write(blob, "").unwrap());
    let report = world.check("--case asks", 1);
    assert_eq!(listed(&report, "findings", "status title"), findings);
    assert_eq!(report["cost"]["compiles"], 2);
    assert_has(&world.farmctl("logs 2 host-run").stdout, "the answer is 41");
    assert_eq!(world.check("--case asks", 1)["cost"]["compiles"], 0);
}

#[test]
fn a_damaged_program_is_built_again_by_the_run_that_needs_it() {
    let world = World::new();
    world.header(WRONG);
    world.case("asks", ASKS, "checks = ['build']");
    world.check("--case asks", 0);
    blobs(&world).iter().for_each(flip_a_bit);
    // The builds come from the cache, and only now are their programs fetched.
    world.case("asks", ASKS, "");
    let report = world.check("--case asks", 1);
    assert_has(&listed(&report, "findings", "title")[0], "the answer is 41");
    assert_eq!(listed(&report, "not_run", "reason"), [""; 0]);
    assert_eq!(report["cost"]["compiles"], 2);
}

#[test]
fn a_server_packs_a_damaged_tree_again_and_drops_a_damaged_log() {
    let mut world = World::new();
    let _controller = world.controller();
    let first_agent = world.agent("");
    let run = "run --project toy --rev HEAD --case asks";
    world.json(run, 0);
    // It has the tree unpacked.
    drop(first_agent);
    let _agent = world.agent("");
    blobs(&world).iter().for_each(flip_a_bit);
    world.case("other", &format!("{ASKS}\n// Another case."), "flags = ['-DWITH_ANOTHER_LOG']");
    world.json("run --project toy --rev HEAD --case other", 0);

    assert_has(&world.farmctl("logs 1 build").stderr, "no longer stored");
    assert_eq!(world.json(run, 0)["cost"]["compiles"], 1);
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk; .ci/run runs it"]
fn a_run_on_a_full_disk_ends_and_names_the_disk() {
    let world = World::new();
    world.header(&format!("{GOOD}// Harmless.\n"));
    world.json("run --project toy --rev HEAD~1 --case asks", 0);
    fs::create_dir(world.path("small")).unwrap();
    for kib in [0, 100, 200, 300, 400, 800, 1500] {
        let script = format!(
            "mount -t tmpfs -o size=16m none small && cp -a home/config.toml home/farm.db* home/blobs small || exit 99
             head -c $(($(df -k --output=avail small | tail -1) - {kib}))K /dev/zero > small/ballast
             FARM_HOME=small exec timeout 120 {FARMCTL} check --project toy --base HEAD~1 --head HEAD --case asks --trusted"
        );
        world.write("full.sh", &script);
        let Output { status, stdout, stderr } = finish(world.command("unshare", "-Urm sh full.sh"));
        let names_the_disk =
            ["disk is full", "No space left"].iter().any(|it| stdout.contains(it) || stderr.contains(it));
        let had_room = status == 0 && kib >= 400;
        assert!(had_room || [2, 3].contains(&status) && names_the_disk, "{kib} KiB gave {status}:\n{stdout}{stderr}");
    }
}
