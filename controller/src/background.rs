//! Work that goes on beside the caller.

use crate::error::{Error, Result};
use farm_sources::Sources;
use tokio_util::sync::CancellationToken;

/// Its tasks end when the controller stops.
#[derive(Clone, Default)]
pub(crate) struct Background(CancellationToken);

impl Background {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.0.clone().run_until_cancelled_owned(task));
    }

    pub fn stop(&self) {
        self.0.cancel();
    }
}

/// Calls git or pip off the async threads.
pub(crate) async fn with_sources<T: Send + 'static>(
    sources: &Sources,
    work: impl FnOnce(&Sources) -> Result<T> + Send + 'static,
) -> Result<T> {
    let sources = sources.clone();
    tokio::task::spawn_blocking(move || work(&sources)).await.map_err(|error| Error::Failed(error.to_string()))?
}
