//! Where revisions come from: git repositories and released wheels. Everything here blocks.

mod git;
mod history;
mod repo;
mod tree;
mod wheel;

pub use repo::{Location, Repo};

use farm_core::{
    Source,
    source::{Manifest, Origin},
};
use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request names something that is not there.
    #[error("{0}")]
    Unknown(String),
    /// A tool or a server failed.
    #[error("{0}")]
    Failed(String),
    #[error("cannot keep mirrors and wheels: {0}")]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Tokens, each under the start of the only URLs that may see it, such as `https://github.com/`.
type Tokens = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Sources {
    folder: PathBuf,
    tokens: Arc<Mutex<Tokens>>,
    /// The local clones that have been opened, and whether each is bare.
    clones: Arc<Mutex<BTreeMap<String, bool>>>,
}

impl Sources {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, tokens: Arc::default(), clones: Arc::default() }
    }

    pub fn authorize(&self, url_start: String, token: String) {
        self.tokens.lock().expect("nothing panics while it is held").insert(url_start, token);
    }

    fn git_for(&self, url: &str, folder: PathBuf) -> git::Git {
        let tokens = self.tokens.lock().expect("nothing panics while it is held");
        git::Git::new(folder, tokens.iter().rfind(|(start, _)| url.starts_with(*start)))
    }

    pub fn manifest(&self, source: &Source) -> Result<Manifest> {
        match &source.origin {
            Origin::Commit { repo, commit, folders, uncommitted } => {
                let files = tree::mixed_files(
                    &self.holding(repo, commit, *uncommitted)?,
                    commit,
                    folders,
                    source.overlay.as_ref(),
                )?;
                Ok(files.into_iter().map(|(path, file)| (path, file.id)).collect())
            }
            Origin::Release { package, version } => self.wheel_manifest(package, version),
        }
    }

    /// The source's files, packed for an agent.
    pub fn archive(&self, source: &Source) -> Result<Vec<u8>> {
        match &source.origin {
            Origin::Commit { repo, commit, folders, uncommitted } => {
                tree::archive(&self.holding(repo, commit, *uncommitted)?, commit, folders, source.overlay.as_ref())
            }
            Origin::Release { package, version } => Ok(farm_archive::pack(&self.wheel_files(package, version)?)?),
        }
    }
}
