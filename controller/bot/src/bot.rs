//! What polls, webhooks and tasks work with.

use crate::{config::Settings, connection::Connection, submit::Submit};
use farm_sources::Sources;
use farm_store::{Signals, Store};
use std::sync::Arc;

pub struct Bot {
    pub settings: Settings,
    pub store: Store,
    pub signals: Signals,
    pub sources: Sources,
    pub github: Arc<Connection>,
    pub submitter: Arc<dyn Submit>,
    /// The name of the controller that drives the runs which the bot starts.
    pub driver: String,
}
