//! Fetching from a server that fails, and telling a fork from the project.

mod support;

use farm_model::source::Tier;
use farm_sources::{Error, Location, Repo};
use std::fs;
use support::Scratch;

/// Makes the server of the only mirror hang up on the next requests. Each request adds a line to `requests`.
fn fail_next(scratch: &Scratch, failures: u32) {
    let requests = scratch.path("requests");
    fs::write(&requests, "").unwrap();
    let server = format!("echo >> {requests:?}; [ $(wc -l < {requests:?}) -gt {failures} ] && git upload-pack");
    let entries = fs::read_dir(scratch.path("sources/mirrors")).unwrap();
    let mirror = entries.map(|entry| entry.unwrap().path()).find(|path| path.is_dir()).unwrap();
    let mut git = std::process::Command::new("git");
    assert!(git.current_dir(mirror).args(["config", "remote.origin.uploadpack", &server]).status().unwrap().success());
}

fn requests(scratch: &Scratch) -> usize {
    fs::read_to_string(scratch.path("requests")).unwrap().lines().count()
}

fn mirrored() -> (Scratch, Repo) {
    let scratch = Scratch::new();
    scratch.commit("own", "first");
    let mirror = scratch.sources.open(scratch.url("own")).unwrap();
    (scratch, mirror)
}

#[test]
fn a_fetch_of_commits_or_of_files_that_fails_is_tried_again() {
    let (scratch, mirror) = mirrored();
    let commit = scratch.commit("own", "second");
    fail_next(&scratch, 2);
    mirror.update(&["main"]).unwrap();
    assert_eq!(mirror.commit("main").unwrap(), commit);

    let source = mirror.source(&commit, &["include".into()], Tier::MERGED).unwrap();
    fail_next(&scratch, 1);
    let files = farm_archive::read(&scratch.sources.archive(&source).unwrap(), 100).unwrap();
    assert_eq!(files["include/toy.h"], b"second");
    assert_eq!(requests(&scratch), 2);
}

#[test]
fn a_server_that_stays_away_is_not_taken_for_a_wrong_revision() {
    let (scratch, mirror) = mirrored();
    fail_next(&scratch, 100);
    let error = mirror.update(&["main"]).unwrap_err();
    assert!(matches!(error, Error::Failed(_)), "{error:?}");
    assert_eq!(requests(&scratch), 4);
}

#[test]
fn what_the_server_lacks_is_asked_for_once() {
    let (scratch, mirror) = mirrored();
    fail_next(&scratch, 0);
    mirror.update(&["pull/7/head"]).unwrap();
    assert_eq!(requests(&scratch), 2, "one for the branches, and one for the pull request");
    assert!(matches!(mirror.commit("pull/7/head"), Err(Error::Unknown(_))));
}

#[test]
fn only_the_projects_own_main_and_tags_are_merged() {
    let scratch = Scratch::new();
    let merged = scratch.commit("own", "merged");
    scratch.git("-C own checkout -q -b release");
    let released = scratch.commit("own", "released");
    scratch.git("-C own tag v1.0");
    scratch.git("-C own checkout -q main");

    scratch.git("clone -q own fork");
    let on_forks_main = scratch.commit("fork", "on the fork's main");
    scratch.git("-C fork checkout -q -b other");
    let tagged_in_fork = scratch.commit("fork", "tagged in the fork");
    scratch.git("-C fork tag v2.0");
    scratch.git("-C fork checkout -q main");
    scratch.git("clone -q fork clone-of-fork");

    let official = [scratch.url("own")];
    let is_merged = |location: &Location, commit: &str| {
        let repo = scratch.sources.open(location.clone()).unwrap();
        let tier = repo.tier_in_project(commit, &official, &Tier::unmerged("by-hand"));
        let source = repo.source(commit, &["include".into()], tier).unwrap();
        assert!(source.tier == Tier::MERGED || scratch.sources.on_main(&source).is_none());
        source.tier == Tier::MERGED
    };
    let folder = |name| Location::Local(scratch.path(name).display().to_string());
    for own in [scratch.url("own"), folder("own")] {
        assert!(is_merged(&own, &merged), "{own:?}");
        assert!(is_merged(&own, &released), "{own:?}");
    }
    for fork in [scratch.url("fork"), folder("fork"), folder("clone-of-fork")] {
        assert!(!is_merged(&fork, &on_forks_main), "{fork:?}");
        assert!(!is_merged(&fork, &tagged_in_fork), "{fork:?}");
    }
    assert!(is_merged(&folder("fork"), &merged), "a clone knows the project's main from its remote");
}
