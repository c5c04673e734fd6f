//! Runs git.

use crate::error::{Error, Result};
use backon::{BlockingRetryable, ExponentialBuilder};
use base64::{Engine, prelude::BASE64_STANDARD};
use std::{
    ffi::OsString,
    io::{BufRead, BufReader, Read, Write},
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

/// Four tries, with 3.5 s of waiting in all.
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_times(3);

const NO_SUCH_REVISION: [&str; 5] =
    ["couldn't find remote ref", "no such remote ref", "not our ref", "unadvertised object", "invalid refspec"];
const NO_SUCH_REPOSITORY: [&str; 6] = [
    "repository not found",
    "' not found",
    "does not appear to be a git repository",
    // GitHub asks for a login rather than say that a repository does not exist.
    "could not read username",
    "authentication failed",
    "permission denied (publickey",
];

/// Why a command that may ask a remote failed, with git's words.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RemoteError {
    #[error("{0}")]
    NoSuchRevision(String),
    #[error("{0}")]
    NoSuchRepository(String),
    /// Any failure in which the remote did not plainly say no.
    #[error("{0}")]
    Unreachable(String),
}

impl RemoteError {
    fn from_message(message: String) -> Self {
        let lowercase = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase.contains(phrase));
        if says(&NO_SUCH_REVISION) {
            Self::NoSuchRevision(message)
        } else if says(&NO_SUCH_REPOSITORY) {
            Self::NoSuchRepository(message)
        } else {
            Self::Unreachable(message)
        }
    }
}

impl From<RemoteError> for Error {
    fn from(error: RemoteError) -> Self {
        Self::Failed(error.to_string())
    }
}

#[derive(Clone)]
pub(crate) struct Git {
    pub folder: PathBuf,
    env: Vec<(&'static str, OsString)>,
}

/// What a command that ended with status 0 gave.
struct Finished<T> {
    output: T,
    stderr: String,
}

impl Git {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, env: Vec::new() }
    }

    /// Sends the token to URLs that start so. It reaches neither the process list nor the mirror's configuration.
    pub fn with_token(self, url_start: &str, token: &str) -> Self {
        let header = format!("Authorization: Basic {}", BASE64_STANDARD.encode(format!("x-access-token:{token}")));
        self.with("GIT_CONFIG_COUNT", "1")
            .with("GIT_CONFIG_KEY_0", format!("http.{url_start}.extraheader"))
            .with("GIT_CONFIG_VALUE_0", header)
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    pub fn text(&self, args: &[&str]) -> Result<String> {
        self.answer(args, "")
    }

    pub fn answer(&self, args: &[&str], input: &str) -> Result<String> {
        self.stream(args, input, read_text)
    }

    /// For a command that answers no by failing, or by printing `false`.
    pub fn says_true(&self, args: &[&str]) -> bool {
        self.text(args).is_ok_and(|answer| answer == "true")
    }

    /// For a command that may ask the remote: a clone, a fetch, or any read of files in a partial clone.
    pub fn retrying(&self, args: &[&str], input: &str) -> std::result::Result<String, RemoteError> {
        let attempt = || match self.run(args, input, read_text) {
            // After a lazy fetch has failed, some versions of git call the object missing and go on.
            Ok(Finished { stderr, .. }) if stderr.lines().any(|line| line.starts_with("fatal:")) => {
                Err(RemoteError::from_message(failure(args, &stderr)))
            }
            Ok(Finished { output, .. }) => Ok(output),
            Err(error) => Err(RemoteError::from_message(error.to_string())),
        };
        attempt.retry(RETRIES).when(|error| matches!(error, RemoteError::Unreachable(_))).call()
    }

    /// Lets `read` take the output as it comes.
    pub fn stream<T>(&self, args: &[&str], input: &str, read: impl FnOnce(&mut dyn BufRead) -> Result<T>) -> Result<T> {
        Ok(self.run(args, input, read)?.output)
    }

    fn run<T>(
        &self,
        args: &[&str],
        input: &str,
        read: impl FnOnce(&mut dyn BufRead) -> Result<T>,
    ) -> Result<Finished<T>> {
        let spawned = self.command(args).spawn();
        let mut child = spawned.map_err(|error| Error::Failed(format!("cannot run git ({error}): install it")))?;
        let mut stdin = child.stdin.take().expect("it is piped");
        let mut stdout = BufReader::with_capacity(1 << 16, child.stdout.take().expect("it is piped"));
        let mut stderr = BufReader::new(child.stderr.take().expect("it is piped"));
        let (output, stderr) = std::thread::scope(|scope| {
            // The write fails only if git ends early, and then its status tells.
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            let stderr = scope.spawn(move || read_text(&mut stderr));
            let output = read(&mut stdout);
            // If `read` gave up, this ends git with SIGPIPE.
            drop(stdout);
            (output, stderr.join().expect("it does not panic"))
        });
        let status = child.wait()?;
        let stderr = stderr?;
        match output {
            Ok(output) if status.success() => Ok(Finished { output, stderr }),
            Err(error) if stderr.is_empty() => Err(error),
            _ => Err(Error::Failed(failure(args, &stderr))),
        }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        // A hook that calls the farm has these set for its own repository.
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
            command.env_remove(inherited);
        }
        command
            .arg("-C")
            .arg(&self.folder)
            .args(["-c", "gc.auto=0", "-c", "maintenance.auto=false", "--literal-pathspecs"])
            .args(args)
            .envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_HTTP_LOW_SPEED_LIMIT", "1"), ("GIT_HTTP_LOW_SPEED_TIME", "120")])
            // Its messages are read in English.
            .env("LC_ALL", "C")
            .envs(self.env.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }
}

fn read_text(output: &mut dyn BufRead) -> Result<String> {
    let mut bytes = Vec::new();
    Read::read_to_end(output, &mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}

fn failure(args: &[&str], stderr: &str) -> String {
    let verb = args.iter().find(|arg| !arg.starts_with('-') && !arg.contains('=')).unwrap_or(&"");
    format!("git {verb} failed: {}", stderr.trim())
}
