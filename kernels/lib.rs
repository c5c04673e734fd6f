//! This folder, built into the programs so that they work anywhere.

use include_dir::{Dir, DirEntry, include_dir};
use std::collections::BTreeMap;

static KERNELS: Dir = include_dir!("$CARGO_MANIFEST_DIR");

pub const PROJECTS: &str = include_str!("projects.toml");

type Files = BTreeMap<String, Vec<u8>>;

/// Each case's files, by its name.
pub fn cases() -> BTreeMap<String, Files> {
    let kinds = KERNELS.dirs().flat_map(Dir::dirs);
    let cases = kinds.flat_map(Dir::dirs).filter(|folder| folder.contains(folder.path().join("case.toml")));
    cases.map(|folder| (name_of(folder), files_in(folder, folder))).collect()
}

/// The headers that every case can include.
pub fn headers() -> Files {
    files_of("harness/include")
}

/// A project's entry points, and the headers of its values.
pub fn sweep_files(project: &str) -> Files {
    files_of(&format!("{project}/sweeps"))
}

/// The headers and the kinds that every sweep of a C++ project has.
pub fn shared_sweep_files() -> Files {
    files_of("harness/sweeps")
}

/// The cases, the sweeps and their headers, laid out as a user's catalogue is.
pub fn everything() -> Files {
    let mut folders = cases();
    folders.insert("include".into(), headers());
    folders.insert("sweeps".into(), shared_sweep_files());
    for project in KERNELS.dirs().map(name_of).filter(|name| name != "harness") {
        folders.insert(format!("{project}/sweeps"), sweep_files(&project));
    }
    let mut all = Files::new();
    for (folder, files) in folders {
        all.extend(files.into_iter().map(|(name, content)| (format!("{folder}/{name}"), content)));
    }
    all
}

fn name_of(folder: &Dir) -> String {
    folder.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn files_of(folder: &str) -> Files {
    KERNELS.get_dir(folder).map(|folder| files_in(folder, folder)).unwrap_or_default()
}

fn files_in(folder: &Dir, root: &Dir) -> Files {
    let files = folder.entries().iter().flat_map(|entry| match entry {
        DirEntry::Dir(inner) => files_in(inner, root),
        DirEntry::File(file) => {
            let path = file.path().strip_prefix(root.path()).unwrap_or(file.path());
            [(path.to_string_lossy().into_owned(), file.contents().to_vec())].into()
        }
    });
    files.collect()
}

/// A working case to start from: its file's name and content, and the rest of its `case.toml`.
pub fn template(project: &str, is_python: bool) -> (&'static str, String, &'static str) {
    if is_python {
        return ("case.py", include_str!("harness/templates/case.py").into(), "arch = [\"sm_90a\"]\n");
    }
    let header = match project {
        "cccl" => "#include <cuda/std/cstdint>\n",
        "cutlass" => "#include <cute/layout.hpp>\n",
        _ => "",
    };
    let keys = "arch = [\"sm_89\", \"sm_90\", \"sm_100\", \"sm_120\"]\nflags = [\"-O3\"]\ntime_args = [\"--time\"]\n\
                # Without `checks` it is run bare and under the four sanitizers, and timed.\n\
                # checks = [\"run\", \"memcheck\", \"time\"]\n";
    ("case.cu", include_str!("harness/templates/case.cu").replacen("#include", &format!("{header}#include"), 1), keys)
}
