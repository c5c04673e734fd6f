//! CMake writes absolute paths. Names stand for them in what is kept, so that any job on any agent can use it.

use crate::{
    toolkit::{cmake::find_cmake, installation_of},
    workspace::Workspace,
};
use anyhow::ensure;
use farm_model::configured::JOB;
use farm_sandbox::Spec;
use std::path::Path;

const CUDA: &str = "<cuda>";
const CMAKE: &str = "<cmake>";
pub(crate) const CUDA_COMPILER: &str = "<cuda-compiler>";

pub(crate) struct Places {
    job: String,
    /// The names of the others, with their paths. The longest path comes first, since it may start with another.
    others: Vec<(&'static str, String)>,
}

/// For a command that is CMake's, or may start it.
pub(crate) fn allow_cmake(spec: &mut Spec) {
    spec.readable.extend(find_cmake().iter().flat_map(|cmake| installation_of(cmake)));
    // git gives up at a file that it may not read.
    spec.env.push(("GIT_CONFIG_NOSYSTEM".into(), "1".into()));
}

impl Places {
    pub fn of(workspace: &Workspace) -> Self {
        let text = |path: &Path| path.to_string_lossy().trim_end_matches('/').to_owned();
        let toolkit = workspace.toolkit;
        let mut others = vec![
            (CUDA, text(&toolkit.root)),
            (CUDA_COMPILER, toolkit.compiler().swap_remove(0)),
            ("<host-compiler>", text(&toolkit.host_compiler)),
            ("<toolkits>", text(workspace.toolkits())),
        ];
        others.extend(find_cmake().map(|path| (CMAKE, text(&path))));
        others.sort_by_key(|(_, path)| std::cmp::Reverse(path.len()));
        Self { job: text(&workspace.path("")), others }
    }

    pub fn hide(&self, text: &str) -> String {
        self.others.iter().fold(text.replace(&self.job, JOB), |text, (name, path)| text.replace(path, name))
    }

    /// For the content of a file. A job's own folder is where compilers run, and tests find it in theirs.
    pub fn without_the_jobs_folder(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.job), "").replace(&self.job, ".")
    }

    pub fn show(&self, word: &str) -> anyhow::Result<String> {
        self.show_others(&word.replace(JOB, &self.job))
    }

    /// With paths in the job's folder relative to it, so that none ends up in a program.
    pub fn show_relative(&self, word: &str) -> anyhow::Result<String> {
        self.show_others(&word.replace(&format!("{JOB}/"), "").replace(JOB, "."))
    }

    fn show_others(&self, word: &str) -> anyhow::Result<String> {
        let shown =
            |word: &str| self.others.iter().fold(word.to_owned(), |word, (name, path)| word.replace(name, path));
        let targets = format!("{CUDA}/targets");
        let is_laid_out_alike = !word.contains(&targets) || Path::new(&shown(&targets)).exists();
        ensure!(is_laid_out_alike, "the suite was configured with NVIDIA's installer's toolkit, and this one is pip's");
        ensure!(!shown(word).contains(CMAKE), "a test starts cmake, and this agent has none on its PATH");
        Ok(shown(word))
    }
}

/// A path in its one spelling. `None` if it leaves the folder that it is relative to.
pub(crate) fn normal(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match part {
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// The job's file that a hidden path stands for, where a relative one starts at `folder`.
pub(crate) fn in_the_job(path: &str, folder: &str) -> Option<String> {
    match path.strip_prefix(JOB) {
        Some(inside) => normal(inside),
        None if path.starts_with(['/', '<']) => None,
        None => normal(&format!("{folder}/{path}")),
    }
}

/// Every path in the job's folder that a hidden argument holds, as `-DDATA="<job>/tree/data"` does.
pub(crate) fn named_in(word: &str) -> impl Iterator<Item = String> {
    let paths = word.split(JOB).skip(1).filter_map(|rest| rest.split([';', ':', ',', '"', '\'']).next());
    paths.filter_map(normal)
}
