//! Where revisions come from: git repositories and released wheels. Everything here blocks.

mod error;
mod git;
mod gitlinks;
mod history;
mod location;
mod merge;
mod merged;
mod objects;
mod repo;
mod sources;
mod submodules;
mod tree;
mod tree_id;
mod wheel;

pub use error::{Error, Result};
pub use location::Location;
pub use repo::Repo;
pub use sources::{ChangedPath, Sources};
