//! Adds libraries such as cuBLAS to a toolkit that lacks them, from NVIDIA's wheels.

use super::{Toolkit, folders_in, install};
use anyhow::{Context, ensure};
use farm_model::Library;
use regex::Regex;
use std::{collections::BTreeSet, fs, path::Path, process::Command};

impl Toolkit {
    /// `folder` is where toolkits are installed.
    pub(crate) fn with_libraries(
        mut self,
        wanted: &[Library],
        folder: &Path,
        may_install: bool,
    ) -> anyhow::Result<Self> {
        let release = self.toolchain.release().to_owned();
        for library in Vec::from_iter(wanted.iter().copied().filter(|&library| !self.has(library))) {
            let root = folder.join("libraries").join(format!("{library}-{release}"));
            ensure!(
                may_install || install::is_complete(&root),
                "{library} is not in its toolkit, and it has --no-install"
            );
            let installed = match library {
                Library::Cuda => install::once(&root, "a stub of libcuda", "100 kB", || self.build_driver_stub(&root)),
                _ => install::library(&root, &format!("cuda-toolkit[{library}]=={release}.*")),
            };
            installed.with_context(|| format!("cannot install {library}"))?;
            self.libraries.extend(folders_in(&root.join("nvidia")).filter(|folder| folder.is_dir()));
        }
        Ok(self)
    }

    pub(crate) fn has(&self, library: Library) -> bool {
        self.root.join(library.sign()).exists()
    }

    /// No wheel has one. It is only linked: a program loads the driver's own, by the name that the stub gives.
    fn build_driver_stub(&self, root: &Path) -> anyhow::Result<()> {
        let function = Regex::new(r"\bCUresult\s+(cu\w+)\s*\(")?;
        let mut definitions = BTreeSet::new();
        for stream in ["-UCUDA_API_PER_THREAD_DEFAULT_STREAM", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"] {
            let header = Command::new(&self.host_compiler)
                .args(["-E", stream])
                .arg(self.root.join("include/cuda.h"))
                .output()?;
            let header = String::from_utf8_lossy(&header.stdout);
            definitions.extend(
                function.captures_iter(&header).map(|found| format!("extern \"C\" void {}() {{}}\n", &found[1])),
            );
        }
        ensure!(!definitions.is_empty(), "the toolkit's cuda.h declares no function");
        let folder = root.join("nvidia/stub/lib");
        fs::create_dir_all(&folder)?;
        fs::write(root.join("stub.cpp"), String::from_iter(definitions))?;
        let mut link = Command::new(&self.host_compiler);
        link.args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "stub.cpp", "-o"]).arg(folder.join("libcuda.so"));
        let linked = link.current_dir(root).output()?;
        ensure!(linked.status.success(), "the C++ compiler fails: {}", String::from_utf8_lossy(&linked.stderr));
        Ok(())
    }

    /// That folder of each added library.
    pub(super) fn in_each_library(&self, folder: &str) -> Vec<String> {
        self.libraries.iter().map(|root| root.join(folder).to_string_lossy().into_owned()).collect()
    }
}
