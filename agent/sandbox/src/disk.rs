//! Watches how much of the disk a program takes. A limit of the kernel holds only for each file by itself.

use crate::{modes, processes};
use std::{
    collections::HashSet,
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, Instant},
};
use walkdir::WalkDir;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Empty files use the disk up too.
const LEAST_BYTES_OF_A_FILE: u64 = 4096;

/// `folder` is a real path.
pub(crate) fn wait_until_above(most_bytes: u64, folder: &Path) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        std::thread::sleep(pause);
        let start = Instant::now();
        if bytes_used(folder) > most_bytes {
            return;
        }
        pause = (start.elapsed() * 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    }
}

fn bytes_used(folder: &Path) -> u64 {
    let mut files: Vec<Metadata> = Vec::new();
    for entry in WalkDir::new(folder) {
        match entry.and_then(|entry| entry.metadata()) {
            Ok(file) => files.push(file),
            // A folder that was made unreadable is measured next time.
            Err(error) => {
                let closed = error.path().and_then(|path| path.ancestors().find(|it| it.is_dir()));
                closed.and_then(|closed| modes::set_within(folder, closed, modes::OWNERS_RIGHTS).ok());
            }
        }
    }
    files.extend(processes::descendants().iter().flatten().flat_map(|process| process.deleted_files()));
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert((file.dev(), file.ino())));
    files.iter().map(|file| (file.blocks() * 512).max(LEAST_BYTES_OF_A_FILE)).sum()
}
