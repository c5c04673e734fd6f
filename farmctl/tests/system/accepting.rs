//! Findings that are meant: accepted by a person, or muted by the configuration.

use crate::{fake_github::*, gpu::*, harness::*, stage::*};

#[test]
fn a_finding_is_accepted_survives_a_push_comes_back_when_worse_and_is_not_reported_after_the_merge() {
    let stage = Stage::new();
    stage.world.git("-C toy tag v1.0");
    let kernel = "#include <toy/toy.h>\n__global__ void kernel(int* out) { volatile int own[WORDS]; own[*out] = 1; }";
    stage.world.case("cases/asks", kernel, "[limits]\nstack_bytes = 64");
    stage.world.header("#define WORDS 4\n");
    let stage = stage.watching("", "post = true\ndrift_days = 0");
    let push = |header: &str| {
        let head = stage.push(1, MAINTAINER, header);
        stage.settle();
        head
    };
    push("#define WORDS 32\n");
    let comment = stage.comment(1);
    assert_has(&comment, "128 bytes of stack, over the limit of 64");
    let id = &comment.split_once("`/farm accept ").unwrap().1[..6];

    assert_eq!(stage.order(1, OUTSIDER, &format!("/farm accept {id} trust me")), [""; 0]);
    assert_eq!(stage.order(1, MAINTAINER, &format!("/farm accept {id}")), ["confused"]);
    assert_eq!(stage.order(1, MAINTAINER, "/farm accept 000000 a typo"), ["confused"]);
    assert_eq!(stage.order(1, MAINTAINER, &format!("/farm accept {id} The table is larger now")), ["+1"]);
    let assert_accepted = || {
        assert_has(&stage.comment(1), "no regressions, 1 accepted finding");
        assert_has(&stage.comment(1), &format!("Accepted by {MAINTAINER}: The table is larger now"));
    };
    assert_accepted();
    let head = push("// Tidied.\n#define WORDS 32\n");
    assert_has(&stage.comment(1), &format!("`{head:.8}`"));
    assert_accepted();

    push("#define WORDS 64\n");
    assert_has(&stage.comment(1), "**256 bytes of stack, over the limit of 64**");
    assert_has(&stage.comment(1), &format!("is worse than when {MAINTAINER} accepted it"));
    stage.push(2, MAINTAINER, "#define WORDS 32\n");
    push("#define WORDS 32\n");
    assert_accepted();
    assert_has(&stage.comment(2), &format!("`/farm accept {id} REASON`"));

    let squashed = stage.world.header("#define WORDS 32\n");
    stage.github.hub().change(1, |pull| (pull.closed, pull.merged_as) = (true, Some(squashed.clone())));
    stage.settle();
    let last = stage.runs().pop().unwrap();
    assert_has(&last.title, &format!("check toy {squashed:.8}"));
    assert_has(&last.summary, "no regressions, 1 accepted finding");
    assert_accepted();
}

#[test]
fn a_slowdown_is_accepted_from_the_command_line() {
    let (world, _farm) = gpu_world("", "");
    world.case("bench", ON_GPU, "checks = ['time']");
    let base = world.git("-C toy rev-parse HEAD");
    let check = |microseconds, status| {
        world.header(&behaviour("clean", microseconds));
        world.json(&format!("check --project toy --base {base} --head HEAD --case bench"), status)
    };
    let id = listed(&check(700, 1), "timings", "id").remove(0);
    assert_has(&world.farmctl("show").stdout, &format!("farmctl accept {id} --reason"));
    for (line, complaint) in [("accept 000000 --reason a", "no check"), ("accept ../x --reason a", "six characters")] {
        let output = world.farmctl(line);
        assert_eq!(output.status, 2);
        assert_has(&output.stderr, complaint);
    }
    assert_has(
        &world.farmctl(&format!("accept {id} --reason 'It is exact now' --by ada")).stdout,
        "bench is 28% slower",
    );
    assert_eq!(check(702, 0)["timings"][0]["excuse"]["accepted"]["by"], "ada");
    assert_eq!(listed(&check(800, 1), "timings", "id")[0], id);
}

#[test]
fn a_mute_holds_until_its_last_day_and_a_case_can_be_changed_by_one_key() {
    let world = World::new();
    world.case("cases/asks", ASKS, "[limits]\nrun_seconds = 50");
    world.header(WRONG);
    let configure = |more: &str| world.configure(&format!("catalogues = ['../cases']\n{more}"));
    let mute = |until: &str| {
        configure(&format!("[[projects.toy.mute]]\npattern = 'ANSWER is'\nreason = 'Known'\nuntil = {until}"))
    };
    mute("2999-01-31");
    assert_eq!(listed(&world.check("", 0), "findings", "status"), ["muted"]);
    assert_has(&world.farmctl("show").stdout, "Muted until 2999-01-31: Known");
    mute("'2020-01-31'");
    assert_eq!(world.check("", 1)["notes"][0], "The mute `ANSWER is` ended on 2020-01-31.");
    mute("'soon'");
    assert_has(&world.farmctl("cases").stderr, "`soon` is no date");

    configure("[cases.asks]\narch = ['sm_120']\nlimits.registers = 99");
    assert_eq!(listed(&world.check("", 1), "findings", "arch"), ["sm_120"]);
    for (table, complaint) in
        [("[cases.aks]\narch = []", "Did you mean `asks`?"), ("[cases.asks]\narc = 1", "unknown field `arc`")]
    {
        configure(table);
        assert_has(&world.farmctl("cases").stderr, complaint);
    }
}
