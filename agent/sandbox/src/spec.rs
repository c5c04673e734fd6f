//! What to run in the sandbox, and how it ended.

use serde::{Deserialize, Serialize};
use std::{path::PathBuf, time::Duration};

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
    /// For a trusted tool that talks to its child over a socket. Start that child through [`crate::inner`].
    pub may_connect: bool,
    /// For builds that run what they link. It can change the owner's rights to files in its folder, and nothing else.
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
    /// Of all files in its folder together, and those that it has deleted and holds open.
    pub disk_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Flooded,
    OutOfMemory,
    OutOfDisk,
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
    /// Of all its processes that have ended.
    pub cpu_seconds: f64,
    /// Standard output and error, interleaved.
    pub output: String,
}
