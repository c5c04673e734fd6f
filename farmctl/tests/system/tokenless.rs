//! Without a token, `farmctl serve` is for its owner alone.

use crate::harness::*;

const SERVE: &str = "serve --grpc 127.0.0.1:0 --http 127.0.0.1:0 --jobs 1";

/// Says whether the gRPC port answers, and with what status the pages do.
const KNOCKS: &str = r#"
import http.client, socket, sys
host, port = sys.argv[1].split(":")
grpc = socket.create_connection((host, int(port)))
pages = http.client.HTTPConnection(sys.argv[2])
pages.request("GET", "/")
print(bool(grpc.recv(1)), pages.getresponse().status)
"#;

#[test]
fn the_pages_refuse_a_name_that_is_not_theirs() {
    let world = World::new();
    world.configure("public_url = 'https://farm.example/'");
    let server = world.start(FARMCTL, SERVE);
    let status = |host: &str| {
        http()
            .get(format!("http://{}/", server.address("pages")))
            .header("Host", host)
            .send()
            .unwrap()
            .status()
            .as_u16()
    };
    assert_eq!(["localhost:9", "127.0.0.1", "[::1]:80", "Farm.example"].map(status), [200; 4]);
    assert_eq!(["other.example", "localhost.other.example", "127.0.0.1.other.example:80"].map(status), [403; 3]);
}

#[test]
#[ignore = "needs root, or sudo, to be another user; .ci/run runs this"]
fn another_user_of_the_machine_is_refused() {
    let world = World::new();
    let server = world.start(FARMCTL, SERVE);
    let knock = |start: &str| {
        let mut command = world.command("env", &format!("{start} /usr/bin/python3 -I -c"));
        command.args([KNOCKS, &server.address("gRPC"), &server.address("pages")]).current_dir("/");
        let output = finish(command);
        output.stdout + &output.stderr
    };
    assert_eq!(knock(""), "True 200\n");
    let sudo = if nix::unistd::geteuid().is_root() { "" } else { "sudo -n" };
    assert_eq!(knock(&format!("{sudo} setpriv --reuid=65534 --regid=65534 --clear-groups")), "False 403\n");
}

#[test]
fn the_server_stays_ready_while_it_shrinks_megabytes() {
    let world = World::new();
    let server = world.start(FARMCTL, SERVE);
    let functions = (0..34_000).map(|n| format!("inline int g{n}(int x) {{ int y = x + {n}; return y * 2; }}\n"));
    world.write(
        "big.cpp",
        &format!("#include <toy/toy.h>\nint bad() {{ return answer().x; }}\n{}", String::from_iter(functions)),
    );
    let case = "--project toy --rev main --arch sm_90 --case big.cpp --output small.cpp --budget 15s";
    let trusted = if *SANDBOXED { "" } else { "--trusted" };
    let mut shrink = world.start(FARMCTL, &format!("shrink --server {} {case} {trusted}", server.address("gRPC")));
    while !shrink.has_ended() {
        let ready = http().get(format!("http://{}/readyz", server.address("pages"))).send().unwrap();
        assert_eq!(ready.status(), 200);
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    assert_has(&shrink.finish().stdout, "Kernelfarm: ");
}
