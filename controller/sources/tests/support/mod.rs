//! Small git repositories in a scratch folder.

use farm_sources::{Location, Sources};
use std::{fs, path::PathBuf, process::Command};

pub struct Scratch {
    folder: tempfile::TempDir,
    pub sources: Sources,
}

impl Scratch {
    /// With an empty repository `own`.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let scratch = Self { sources: Sources::new(folder.path().join("sources")), folder };
        scratch.git("init -q -b main own");
        scratch.git("-C own config uploadpack.allowFilter true");
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn url(&self, repo: &str) -> Location {
        Location::Url(format!("file://{}", self.path(repo).display()))
    }

    pub fn git(&self, line: &str) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(line.split(' '));
        let output = git.current_dir(&self.folder).env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
        assert!(output.status.success(), "git {line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// Commits `include/toy.h`.
    pub fn commit(&self, repo: &str, header: impl AsRef<[u8]>) -> String {
        fs::create_dir_all(self.path(repo).join("include")).unwrap();
        fs::write(self.path(repo).join("include/toy.h"), header).unwrap();
        self.git(&format!("-C {repo} add --all"));
        self.git(&format!("-C {repo} commit -q -m Change"));
        self.git(&format!("-C {repo} rev-parse HEAD"))
    }
}
