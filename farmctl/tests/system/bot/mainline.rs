//! Regressions that were merged.

use crate::{fake_github::*, harness::*, stage::*};

fn merged(stage: &Stage, number: u64, commit: &str) {
    stage.github.hub().change(number, |pull| {
        (pull.author, pull.closed, pull.head, pull.merged_as) =
            (OUTSIDER.into(), true, Some(commit.into()), Some(commit.into()));
    });
}

#[test]
fn a_merged_regression_is_bisected_and_reported_once_on_its_pull_request() {
    let mut stage = Stage::posting("drift_days = 0");
    stage.world.git("-C toy tag v1.0");
    stage.settle();
    stage.world.git("-C toy checkout -q -b next");
    let commits =
        [&format!("{GOOD}// Tidy.\n"), WRONG, &format!("{WRONG}// Tidy.\n")].map(|text| stage.world.header(text));
    (1..).zip(&commits).for_each(|(number, commit)| merged(&stage, number, commit));
    stage.world.git("-C toy checkout -q -B main");
    stage.settle();
    assert_has(&stage.comment(2), "`main` has a regression");
    assert_has(&stage.comment(2), &format!("the culprit is {:.8}", commits[1]));
    assert_eq!(stage.runs().len(), 4);

    // The comparison with the release finds it again.
    stage.configure("", "post = true");
    drop(stage.controller.take());
    stage.controller = Some(stage.world.controller());
    stage.settle();
    assert_has(&stage.runs()[4].title, "drift since v1.0");
    assert_eq!((stage.runs().len(), stage.github.writes()), (6, 1));
}

#[test]
fn what_came_before_the_farm_is_found_against_the_last_release() {
    let stage = Stage::new();
    stage.world.git("-C toy tag v1.0");
    merged(&stage, 1, &stage.world.header(WRONG));
    merged(&stage, 2, &stage.world.commit(&[]));
    let stage = stage.watching("", "post = true");
    stage.settle();
    assert_has(&stage.comment(1), "the answer is 41");
    assert_eq!(stage.github.writes(), 1);
    assert!(stage.github.hub().comments[0].author == BOT);
}
