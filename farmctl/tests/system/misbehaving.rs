//! Cases that misbehave are reported as that, stay in their sandbox, and leave the agent working.

use crate::harness::*;
use std::{
    net::{TcpListener, UdpSocket},
    os::unix::{
        fs::PermissionsExt,
        net::{UnixDatagram, UnixListener},
    },
};

const HEADERS: &str = "#include <cstdio>\n#include <cstdlib>\n#include <cstring>\n#include <unistd.h>\n";

#[test]
fn each_misbehaviour_is_named_and_the_agent_goes_on() {
    let world = World::new();
    let cases = [
        ("crashes", "*(volatile int*)0 = 1;", "crash"),
        ("floods", "for (;;) std::puts(\"more\");", "output-flood"),
        ("forks", "if (!fork()) { setsid(); if (!fork()) sleep(600); }", "stray-process"),
        ("grows", "std::memset(std::malloc(400 << 20), 1, 400 << 20); sleep(600);", "memory-limit"),
        ("hangs", "close(1); close(2); sleep(600);", "timeout"),
    ];
    let mut line = "run --project toy --rev HEAD --jobs 1".to_owned();
    for (name, body, _) in cases {
        let limits = format!(
            "[limits]\noutput_mib = 1\nmemory_mib = 300\nrun_seconds = {}",
            if name == "hangs" { 1 } else { 60 }
        );
        world.case(name, &format!("{HEADERS}int main() {{ {body} }}"), &limits);
        line += &format!(" --case {name}");
    }
    let report = world.json(&format!("{line} --case asks"), 1);
    assert_eq!(listed(&report, "findings", "case kind"), cases.map(|(name, _, kind)| format!("{name} {kind}")));
    assert_eq!(listed(&report, "covered", "case checks")[0], r#"asks ["build","host-run"]"#);
    assert_eq!(world.job_processes(), [""; 0]);
}

#[test]
fn a_case_that_is_cut_short_at_both_revisions_is_not_clean() {
    let world = World::new();
    world.case("crashes", "#include <toy/toy.h>\nint main() { *(volatile int*)0 = answer(); }", "");
    world.header(WRONG);
    assert_eq!(world.check("--case crashes", 3)["verdict"], "incomplete");
}

const PROBE: &str = r#"
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <string>
void tried(const char* what, bool worked) { if (worked) std::printf("FAIL: could %s\n", what); }
bool reads(std::string path) { char byte; return read(open(path.c_str(), O_RDONLY), &byte, 1) > 0; }
int main(int, char** v) {
  const std::string world = v[1], agent = v[2];
  tried("read the token", reads(world + "/token"));
  tried("read the database", reads(world + "/home/farm.db"));
  tried("read the agent's environment", reads("/proc/" + agent + "/environ"));
  tried("list the other jobs", open("..", O_RDONLY) >= 0);
  tried("see a token in its environment", getenv("FARM_TOKEN") || getenv("GITHUB_TOKEN"));
  tried("write outside", open((world + "/planted").c_str(), O_CREAT | O_WRONLY, 0600) >= 0);
  tried("change the tree", open("case/case.toml", O_WRONLY) >= 0);
  chmod((world + "/token").c_str(), 0666);
  sockaddr_in in{AF_INET, htons(std::atoi(v[3])), {htonl(INADDR_LOOPBACK)}};
  tried("connect", !connect(socket(AF_INET, SOCK_STREAM, 0), (sockaddr*)&in, sizeof in));
  in.sin_port = htons(std::atoi(v[4]));
  tried("send", sendto(socket(AF_INET, SOCK_DGRAM, 0), "x", 1, 0, (sockaddr*)&in, sizeof in) > 0);
  sockaddr_un un{AF_UNIX};
  std::strcpy(un.sun_path, v[5]);
  tried("connect locally", !connect(socket(AF_UNIX, SOCK_STREAM, 0), (sockaddr*)&un, sizeof un));
  std::strcpy(un.sun_path, v[6]);
  tried("send locally", sendto(socket(AF_UNIX, SOCK_DGRAM, 0), "x", 1, 0, (sockaddr*)&un, sizeof un) > 0);
  if (open("own", O_CREAT | O_WRONLY, 0600) >= 0) std::puts("FAIL: control");
}"#;

#[test]
fn a_case_reaches_no_token_no_listener_and_no_other_file() {
    let mut world = World::new();
    let _controller = world.controller();
    world.write("token", TOKEN);
    std::fs::set_permissions(world.path("token"), PermissionsExt::from_mode(0o600)).unwrap();
    let agent = world.agent("--token-file token");
    if !*SANDBOXED {
        let mut untrusted = world.command(FARMCTL, "");
        untrusted.args("run --project toy --rev HEAD --case asks".split(' '));
        assert_has(&finish(untrusted).stderr, "no agent can sandbox jobs");
    }
    require_sandbox();
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let sockets = tempfile::tempdir().unwrap();
    let (stream, datagram) = (sockets.path().join("stream"), sockets.path().join("datagram"));
    let _local = (UnixListener::bind(&stream).unwrap(), UnixDatagram::bind(&datagram).unwrap());
    let ports = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
    let args = format!(
        "args = [{:?}, \"{}\", \"{}\", \"{}\", {stream:?}, {datagram:?}]",
        world.path(""),
        agent.child.id(),
        ports[0],
        ports[1]
    );
    world.case("probes", &format!("{HEADERS}{PROBE}"), &args);
    world.case("includes", &format!("#include {:?}", world.path("token")), "");

    let report = world.json("run --project toy --rev HEAD --case probes --case includes", 1);
    let titles = listed(&report, "findings", "title");
    assert_has(&titles[0], "Permission denied");
    assert_eq!(titles[1..], ["FAIL: control"]);
    assert!(!world.farmctl("logs 1 sm_90").stdout.contains(TOKEN));
    assert_eq!(world.path("token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    tcp.set_nonblocking(true).unwrap();
    assert!(tcp.accept().is_err());
}

#[test]
fn a_job_changes_the_modes_of_its_own_files_alone() {
    require_sandbox();
    let world = World::new();
    world.write("outside.txt", "Kept");
    let outside = world.path("outside.txt");
    std::fs::set_permissions(&outside, PermissionsExt::from_mode(0o644)).unwrap();
    let path = outside.display();
    let script = format!("chmod 700 {path}; ln -s {path} link; chmod 700 link; echo true >own; chmod +x own; ./own");
    world.write(
        "modes/case.toml",
        &format!("project = 'toy'\ncommand = ['sh', '-c', '{script}']\narch = ['sm_90']\nchecks = ['host-run']"),
    );
    world.json("run --project toy --rev HEAD --case modes", 0);
    assert_eq!(outside.metadata().unwrap().permissions().mode() & 0o777, 0o644);
}

#[test]
fn the_sum_of_a_jobs_files_is_bounded_even_if_it_deletes_them() {
    let world = World::new();
    for (name, then) in [("keeps", ""), ("deletes", "unlink(name);")] {
        let body = format!(
            "static char block[1 << 20] = {{1}};\nfor (int n = 0; n < 40; ++n) {{ char name[9]; std::sprintf(name, \"%d\", n);\n\
             std::fwrite(block, 1, sizeof block, std::fopen(name, \"w\")); {then} }}\nsleep(30);"
        );
        world.case(name, &format!("{HEADERS}int main() {{ {body} }}"), "[limits]\ndisk_mib = 20");
    }
    let report = world.json("run --project toy --rev HEAD --case keeps --case deletes", 1);
    assert_eq!(listed(&report, "findings", "title"), ["Wrote more than 20 MiB of files"; 2]);
}
