use crate::{
    process::{Process, free_port},
    tools::tool,
};
use nix::sys::signal::Signal;
use std::{
    fs,
    os::unix::{fs::chown, process::CommandExt},
    path::PathBuf,
    process::Command,
};
use tempfile::TempDir;

const NOBODY: u32 = 65534;

/// With its default settings, so commits reach the disk.
pub struct Postgres {
    server: Process,
    folder: TempDir,
    port: u16,
}

fn command(name: &str, folder: &TempDir) -> Command {
    // Debian keeps the server's programs off the PATH.
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debians: Option<PathBuf> = versions.map(|version| version.path().join("bin").join(name)).max();
    let mut command = Command::new(debians.unwrap_or_else(|| tool(name)));
    if nix::unistd::geteuid().is_root() {
        chown(folder, Some(NOBODY), None).expect("root can give a folder away");
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder).args(["-D", "data"]);
    command
}

fn serve(folder: &TempDir, port: u16) -> Process {
    let mut server = command("postgres", folder);
    server.args(["-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
    let server = Process::start(&mut server, folder.path().join("log"));
    server.wait_for("ready to accept connections");
    server
}

impl Postgres {
    pub fn start() -> Self {
        let (folder, port) = (TempDir::new().expect("there is a place for it"), free_port());
        let flags = ["--username=farm", "--auth=trust", "--no-sync", "--encoding=UTF8", "--no-locale"];
        let made = command("initdb", &folder).args(flags).output().expect("initdb starts");
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        Self { server: serve(&folder, port), folder, port }
    }

    pub fn url(&self) -> String {
        format!("postgres://farm@127.0.0.1:{}/postgres", self.port)
    }

    /// The rows, one on each line.
    pub fn query(&self, sql: &str) -> String {
        let output = Command::new(tool("psql")).args([&self.url(), "-XAtc", sql]).output().expect("psql starts");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// Stops it without a checkpoint, and starts it again after `meanwhile`.
    pub fn crash(&mut self, meanwhile: impl FnOnce()) {
        self.server.end(Signal::SIGQUIT);
        meanwhile();
        self.server = serve(&self.folder, self.port);
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.server.end(Signal::SIGQUIT);
    }
}
