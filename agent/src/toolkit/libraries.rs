//! Adds libraries such as cuBLAS to a toolkit that lacks them, from NVIDIA's wheels.

use super::{Toolkit, folders_in, install};
use anyhow::{Context, ensure};
use farm_core::model::Library;
use std::path::Path;

impl Toolkit {
    /// `folder` is where toolkits are installed.
    pub(crate) fn with_libraries(
        mut self,
        wanted: &[Library],
        folder: &Path,
        may_install: bool,
    ) -> anyhow::Result<Self> {
        let release = self.toolchain.release().to_owned();
        for library in wanted.iter().filter(|library| !self.root.join("include").join(library.header()).exists()) {
            let root = folder.join("libraries").join(format!("{library}-{release}"));
            ensure!(
                may_install || install::is_complete(&root),
                "{library} is not in its toolkit, and it has --no-install"
            );
            install::library(&root, &format!("cuda-toolkit[{library}]=={release}.*"))
                .with_context(|| format!("cannot install {library}"))?;
            self.libraries.extend(folders_in(&root.join("nvidia")).filter(|folder| folder.join("include").is_dir()));
        }
        Ok(self)
    }

    /// A search path of that folder of each added library.
    pub(super) fn in_each_library(&self, folder: &str) -> Vec<String> {
        self.libraries.iter().map(|root| root.join(folder).to_string_lossy().into_owned()).collect()
    }
}
