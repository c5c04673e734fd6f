//! Runs an untrusted program: no network, no writes outside its folder, no reads outside a list,
//! limits on time, memory and output, and no process left afterwards. It needs no privileges.
//!
//! The calling program starts itself again as a warden, which outlives neither its caller nor the
//! program. So every `main` that leads here must begin with [`take_over_if_asked`].

mod confine;
mod processes;
mod warden;

pub use confine::{Support, protect_this_process};

use serde::{Deserialize, Serialize};
use std::{io, path::PathBuf, process::Stdio, time::Duration};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const WARDEN: &str = "--internal-warden";
const INNER: &str = "--internal-no-connect";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The whole environment.
    pub env: Vec<(String, String)>,
    /// The working folder, and the only one that can be written.
    pub folder: PathBuf,
    /// What can be read and run besides the system's programs and libraries.
    pub readable: Vec<PathBuf>,
    /// Stays unreadable even inside a readable folder.
    pub secret: Vec<PathBuf>,
    /// The device files of GPUs.
    pub devices: Vec<PathBuf>,
    /// For a trusted tool that talks to its child over a socket. Start that child through [`inner`].
    pub may_connect: bool,
    /// For builds that run what they link. It allows mode 0700 alone, which opens a file to nobody else.
    pub may_make_executable: bool,
    /// Limits alone, for trusted code on a kernel without [`Support`].
    pub unconfined: bool,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    pub time: Duration,
    /// Resident memory of all its processes together.
    pub memory_bytes: u64,
    pub output_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Flooded,
    OutOfMemory,
    TooManyProcesses,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub end: End,
    /// Processes were still there when the program had ended.
    pub left_processes: bool,
    /// One of its processes was seen with a device open.
    pub opened_device: bool,
    /// The machine was too busy to look often enough, so a device may have been opened unseen.
    pub looked_away: bool,
    pub seconds: f64,
    /// Standard output and error, interleaved.
    pub output: String,
}

/// Acts as a warden, and exits, if this process was started as one.
pub fn take_over_if_asked() {
    let mut args = std::env::args_os().skip(1);
    match args.next() {
        Some(first) if first == WARDEN => warden::main(),
        Some(first) if first == INNER => confine::exec_without_connect(args),
        _ => {}
    }
}

/// The words that start a command without the right that [`Spec::may_connect`] grants.
/// The first is this program, which must be readable.
pub fn inner() -> io::Result<[String; 2]> {
    Ok([std::env::current_exe()?.to_string_lossy().into_owned(), INNER.into()])
}

/// Runs a program to its end. When `stop` resolves first, ends it and returns an error.
pub async fn run(spec: &Spec, stop: impl Future<Output = ()>) -> io::Result<Finished> {
    let mut warden = tokio::process::Command::new("/proc/self/exe")
        .arg(WARDEN)
        .env_clear()
        // Ctrl-C is for the caller to act on.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // The warden ends everything when this closes, as it does when the caller is killed.
    let mut lifeline = warden.stdin.take().expect("it is piped");
    lifeline.write_all(format!("{}\n", serde_json::to_string(spec)?).as_bytes()).await?;
    let mut output = Vec::new();
    let mut pipe = warden.stderr.take().expect("it is piped").take(spec.limits.output_bytes + 1);
    let stopped = tokio::select! {
        read = pipe.read_to_end(&mut output) => read.map(|_| false)?,
        () = stop => true,
    };
    drop(lifeline);
    let answer = warden.wait_with_output().await?;
    if stopped {
        return Err(io::Error::new(io::ErrorKind::Interrupted, "the job was stopped"));
    }
    let answer: Result<Finished, String> = serde_json::from_slice(&answer.stdout)
        .map_err(|_| io::Error::other(format!("the sandbox's warden died ({})", answer.status)))?;
    let mut finished = answer.map_err(io::Error::other)?;
    if output.len() as u64 > spec.limits.output_bytes {
        finished.end = End::Flooded;
    }
    finished.output = String::from_utf8_lossy(&output).into_owned();
    Ok(finished)
}
