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
use std::path::PathBuf;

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

/// A token, and the only server that may see it.
#[derive(Clone)]
pub struct GitToken {
    /// Such as `https://github.com/`.
    pub server: String,
    pub token: String,
}

#[derive(Clone)]
pub struct Sources {
    folder: PathBuf,
    token: Option<GitToken>,
}

impl Sources {
    pub fn new(folder: PathBuf, token: Option<GitToken>) -> Self {
        Self { folder, token }
    }

    pub fn manifest(&self, source: &Source) -> Result<Manifest> {
        match &source.origin {
            Origin::Commit { repo, commit, folders, uncommitted } => {
                let files =
                    tree::mixed_files(&self.reopen(repo, *uncommitted), commit, folders, source.overlay.as_ref())?;
                Ok(files.into_iter().map(|(path, file)| (path, file.id)).collect())
            }
            Origin::Release { package, version } => self.wheel_manifest(package, version),
        }
    }

    /// The source's files, packed for an agent.
    pub fn archive(&self, source: &Source) -> Result<Vec<u8>> {
        match &source.origin {
            Origin::Commit { repo, commit, folders, uncommitted } => {
                tree::archive(&self.reopen(repo, *uncommitted), commit, folders, source.overlay.as_ref())
            }
            Origin::Release { package, version } => Ok(farm_archive::pack(&self.wheel_files(package, version)?)?),
        }
    }
}
