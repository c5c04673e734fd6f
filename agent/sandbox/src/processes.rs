//! This process's descendants, as /proc shows them.

use nix::unistd::{Pid, SysconfVar, sysconf};
use std::{collections::HashMap, fs, io, os::unix::fs::MetadataExt, path::PathBuf};

pub(crate) struct Process {
    pub pid: Pid,
    pub group: Pid,
    pub resident_bytes: u64,
}

impl Process {
    fn descriptors(&self) -> impl Iterator<Item = PathBuf> + use<> {
        fs::read_dir(format!("/proc/{}/fd", self.pid)).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    pub fn has_open(&self, files: &[PathBuf]) -> bool {
        self.descriptors().any(|fd| fs::read_link(fd).is_ok_and(|path| files.contains(&path)))
    }

    /// Those that it holds open.
    pub fn deleted_files(&self) -> impl Iterator<Item = fs::Metadata> + use<> {
        self.descriptors().filter_map(|fd| fs::metadata(fd).ok()).filter(|file| file.is_file() && file.nlink() == 0)
    }
}

pub(crate) fn descendants() -> io::Result<Vec<Process>> {
    let page = sysconf(SysconfVar::PAGE_SIZE)?.unwrap_or(4096) as u64;
    let mut children: HashMap<Pid, Vec<Process>> = HashMap::new();
    for entry in fs::read_dir("/proc")?.flatten() {
        let pid = entry.file_name().to_string_lossy().parse().ok();
        if let Some((parent, process)) = pid.and_then(|pid| read(Pid::from_raw(pid), page)) {
            children.entry(parent).or_default().push(process);
        }
    }
    let mut found = children.remove(&Pid::this()).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next).map(|process| process.pid) {
        found.extend(children.remove(&pid).unwrap_or_default());
        next += 1;
    }
    Ok(found)
}

/// A process and its parent. Its name may hold any bytes, and ends at the last parenthesis.
fn read(pid: Pid, page: u64) -> Option<(Pid, Process)> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let id = |index: usize| Some(Pid::from_raw(fields.get(index)?.parse().ok()?));
    Some((id(1)?, Process { pid, group: id(2)?, resident_bytes: fields.get(21)?.parse::<u64>().ok()? * page }))
}
