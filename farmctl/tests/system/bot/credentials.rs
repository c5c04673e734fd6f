//! What the farm can and cannot do with the credentials and the network that it is given.

use crate::{fake_github::*, harness::*, stage::*};
use std::io::{BufRead, BufReader};

fn github_row(stage: &Stage, status: i32) -> String {
    stage.configure("", "");
    let rows = listed(&stage.world.json("doctor", status), "", "check state detail");
    rows.into_iter().find(|row| row.starts_with("github ")).unwrap()
}

#[test]
fn doctor_tries_the_credentials_without_writing() {
    let mut stage = Stage::new();
    assert_has(&github_row(&stage, 0), "ok acme/toy as farm-bot: sees who may write");
    stage.github.hub().token_cannot_push = true;
    assert_has(&github_row(&stage, 0), "limited acme/toy as farm-bot: cannot see who may write");
    stage.world.env.push(("GITHUB_TOKEN", "expired".into()));
    assert_has(&github_row(&stage, 2), "broken acme/toy: GitHub answered 401");
    let stage = stage.with_app();
    assert_has(&github_row(&stage, 0), "limited acme/toy as farm-app[bot]: lacks checks: write, issues: write");
    assert_eq!(stage.github.writes(), 0);
}

#[test]
fn the_log_says_once_why_no_author_is_trusted() {
    let stage = Stage::posting("merged = false");
    stage.github.hub().token_cannot_push = true;
    for number in [1, 2] {
        stage.push(number, MAINTAINER, WRONG);
    }
    stage.settle();
    assert_eq!((stage.runs().len(), stage.log().matches("cannot read who may write to acme/toy").count()), (0, 1));
}

#[test]
fn github_is_reached_through_https_proxy() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut stage = Stage::new();
    let (address, api) =
        (format!("http://{}", proxy.local_addr().unwrap()), stage.github.url.replace("http:", "https:"));
    stage.world.env.extend([
        ("GITHUB_API_URL", api.clone()),
        ("HTTPS_PROXY", address.clone()),
        ("https_proxy", address),
    ]);
    stage.world.env.extend([("NO_PROXY", String::new()), ("no_proxy", String::new())]);
    let (tell, told) = std::sync::mpsc::channel();
    std::thread::spawn(move || tell.send(BufReader::new(proxy.accept().unwrap().0).lines().next()));
    github_row(&stage, 2);
    assert_eq!(told.try_recv().unwrap().unwrap().unwrap(), format!("CONNECT {} HTTP/1.1", &api["https://".len()..]));
}
