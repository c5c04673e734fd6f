//! Runs an untrusted program: no network, no writes outside its folder, no reads outside a list,
//! limits on time, memory, disk and output, and no process left afterwards. It needs no privileges.
//!
//! The calling program starts itself again as a supervisor, which outlives neither its caller nor the
//! program. So every `main` that leads here must begin with [`take_over_if_asked`].

mod confine;
mod disk;
mod filter;
mod modes;
mod processes;
mod spec;
mod supervisor;

pub use confine::{Support, protect_this_process};
pub use spec::{End, Finished, Limits, Spec};

use std::{io, process::Stdio};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const SUPERVISOR: &str = "--internal-supervisor";
const INNER: &str = "--internal-no-connect";

/// Inside the error for a program that was ended early.
#[derive(Debug, thiserror::Error)]
#[error("the job was stopped")]
pub struct Stopped {
    /// What it had printed.
    pub output: String,
}

/// Acts as a supervisor, and exits, if this process was started as one.
pub fn take_over_if_asked() {
    let mut args = std::env::args_os().skip(1);
    match args.next() {
        Some(first) if first == SUPERVISOR => supervisor::main(),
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
    let mut supervisor = tokio::process::Command::new("/proc/self/exe")
        .arg(SUPERVISOR)
        .env_clear()
        // Ctrl-C is for the caller to act on.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // The supervisor ends everything when this closes, as it does when the caller is killed.
    let mut stdin = supervisor.stdin.take().expect("it is piped");
    stdin.write_all(format!("{}\n", serde_json::to_string(spec)?).as_bytes()).await?;
    let mut output = Vec::new();
    let mut pipe = supervisor.stderr.take().expect("it is piped").take(spec.limits.output_bytes + 1);
    let stopped = tokio::select! {
        read = pipe.read_to_end(&mut output) => read.map(|_| false)?,
        () = stop => true,
    };
    drop(stdin);
    let answer = supervisor.wait_with_output().await?;
    let is_flooded = output.len() as u64 > spec.limits.output_bytes;
    let output = String::from_utf8_lossy(&output).into_owned();
    if stopped {
        return Err(io::Error::new(io::ErrorKind::Interrupted, Stopped { output }));
    }
    let answer: Result<Finished, String> = serde_json::from_slice(&answer.stdout)
        .map_err(|_| io::Error::other(format!("the sandbox's supervisor died ({})", answer.status)))?;
    let mut finished = answer.map_err(io::Error::other)?;
    if is_flooded {
        finished.end = End::Flooded;
    }
    finished.output = output;
    Ok(finished)
}
