//! The program that tells a broken GPU from a broken revision.

use tokio::sync::OnceCell;

/// A CUDA program that exits with 0 on a sound GPU. It is built when first needed.
pub struct Canary {
    pub(crate) source: &'static str,
    pub(crate) archive: OnceCell<Vec<u8>>,
}

impl Canary {
    pub fn new(source: &'static str) -> Self {
        Self { source, archive: OnceCell::new() }
    }
}
