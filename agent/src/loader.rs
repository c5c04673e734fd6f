//! Tells whether a program that was given no GPU has asked for one. CUDA's runtime loads the driver at its first call
//! and no sooner, and the dynamic loader says for each process which libraries it looked for.

use crate::workspace::Workspace;
use std::io;

/// Within the job's folder.
pub(crate) struct LoaderLog(pub String);

impl Default for LoaderLog {
    fn default() -> Self {
        Self("loader".into())
    }
}

impl LoaderLog {
    /// What makes a program write it.
    pub fn variables(&self, workspace: &Workspace) -> io::Result<[(String, String); 2]> {
        let start_of_names = format!("{}/log", workspace.make_folder(&self.0)?.display());
        Ok([("LD_DEBUG".into(), "files".into()), ("LD_DEBUG_OUTPUT".into(), start_of_names)])
    }

    /// `None` if nothing was logged, as for a static program.
    pub fn shows_the_driver(&self, workspace: &Workspace) -> Option<bool> {
        let logs = workspace.files_ending(&self.0, "").ok().filter(|logs| !logs.is_empty())?;
        Some(logs.iter().filter_map(|log| workspace.read_text(log)).any(|log| log.contains("file=libcuda.so")))
    }
}
