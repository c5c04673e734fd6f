//! The one client for GitHub. It is made on first use, since most commands never need it.

use farm_github::{GitHub, Result, Settings};
use std::time::Duration;
use tokio::sync::OnceCell;

pub struct Connection {
    pub settings: Settings,
    /// For one request.
    pub timeout: Duration,
    client: OnceCell<GitHub>,
}

impl Connection {
    pub fn new(settings: Settings, timeout: Duration) -> Self {
        Self { settings, timeout, client: OnceCell::new() }
    }

    pub async fn client(&self) -> Result<&GitHub> {
        self.client.get_or_try_init(|| async { GitHub::new(&self.settings, self.timeout) }).await
    }

    /// The requests left in GitHub's hour, once it has said so.
    pub fn quota(&self) -> Option<u32> {
        self.client.get()?.quota()
    }
}
