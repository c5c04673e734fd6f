//! Runs git.

use crate::{Error, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use std::{
    ffi::OsString,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};

#[derive(Clone)]
pub(crate) struct Git {
    pub folder: PathBuf,
    env: Vec<(&'static str, OsString)>,
}

impl Git {
    pub fn new(folder: PathBuf, token: Option<(&String, &String)>) -> Self {
        let git = Self { folder, env: Vec::new() };
        let Some((server, token)) = token else { return git };
        // In the environment, the token reaches neither the process list nor the mirror's configuration.
        let header = format!("Authorization: Basic {}", BASE64_STANDARD.encode(format!("x-access-token:{token}")));
        git.with("GIT_CONFIG_COUNT", "1")
            .with("GIT_CONFIG_KEY_0", format!("http.{server}.extraheader"))
            .with("GIT_CONFIG_VALUE_0", header)
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    pub fn bytes(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut command = Command::new("git");
        // A hook that calls the farm has these set for its own repository.
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
            command.env_remove(inherited);
        }
        let mut child = command
            .arg("-C")
            .arg(&self.folder)
            .args(["-c", "gc.auto=0", "-c", "maintenance.auto=false", "--literal-pathspecs"])
            .args(args)
            .envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_HTTP_LOW_SPEED_LIMIT", "1"), ("GIT_HTTP_LOW_SPEED_TIME", "120")])
            .envs(self.env.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| Error::Failed(format!("cannot run git ({error}): install it")))?;
        let mut stdin = child.stdin.take().expect("it is piped");
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output()
        })?;
        if !output.status.success() {
            return Err(Error::Failed(format!(
                "git {} failed: {}",
                args[0],
                String::from_utf8_lossy(&output.stderr).trim()
            )));
        }
        Ok(output.stdout)
    }

    pub fn text(&self, args: &[&str]) -> Result<String> {
        self.answer(args, "")
    }

    pub fn answer(&self, args: &[&str], input: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(args, input.as_bytes())?).trim_end().to_owned())
    }
}
