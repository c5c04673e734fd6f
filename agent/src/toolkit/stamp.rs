//! Tells two copies of a toolkit apart without reading them.

use farm_model::Digest;
use std::{os::unix::fs::MetadataExt, path::Path};
use walkdir::WalkDir;

/// The parts of a toolkit that a build or a sanitizer uses.
const PARTS: [&str; 7] = ["bin", "compute-sanitizer", "include", "lib", "lib64", "nvvm", "targets"];

pub(crate) struct Stamp {
    /// Of the files' names, sizes and modes. Sound copies of a release agree in it, on any machine.
    pub layout: Digest,
    /// Of the same and the times of change, so that it differs after any edit of this copy.
    pub state: Digest,
}

impl Stamp {
    pub(super) fn of(root: &Path, host_compiler: &Path) -> Self {
        let mut layout = Vec::new();
        let mut times = Vec::new();
        let starts = PARTS.map(|part| root.join(part)).into_iter().chain([host_compiler.to_owned()]);
        // An entry that cannot be read is left out, which changes the stamp as it should.
        for entry in starts.flat_map(|start| WalkDir::new(start).sort_by_file_name()).flatten() {
            let Some(file) = entry.path().metadata().ok().filter(|file| file.is_file()) else { continue };
            let name = entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy().into_owned();
            layout.push((name, file.len(), file.mode()));
            times.push((file.ctime(), file.ctime_nsec()));
        }
        let layout = Digest::of_value(&layout);
        Self { state: Digest::of_value(&(&layout, times)), layout }
    }
}
