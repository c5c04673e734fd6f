//! How an agent is set up.

use crate::{gpu::Device, toolkit::Options};
use std::path::PathBuf;

/// What one compile is expected to need.
const BUILD_MEMORY: u64 = 2 << 30;

/// What only an agent of its own process has.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Duty {
    /// Take no code that is unmerged
    #[arg(long)]
    pub merged_only: bool,
    /// Do one job at a time, and leave after the first of unmerged code
    #[arg(long)]
    pub single_use: bool,
    /// Keep this file for as long as the controller is reached, for a readiness probe
    #[arg(long, value_name = "FILE")]
    pub ready_file: Option<PathBuf>,
}

#[derive(Default)]
pub struct Settings {
    pub home: PathBuf,
    pub options: Options,
    pub duty: Duty,
    /// Files that no job may read.
    pub secret: Vec<PathBuf>,
    pub gpus: Vec<Device>,
}

/// One build for each core, as far as memory goes.
pub fn build_slots() -> u32 {
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits = limits.iter().filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok());
    let memory = limits.chain(nix::sys::sysinfo::sysinfo().map(|system| system.ram_total())).min();
    cores.min(memory.map_or(cores, |bytes: u64| bytes / BUILD_MEMORY)).max(1) as u32
}
