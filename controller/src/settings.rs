//! What a controller is started with.

use crate::config::Config;
use farm_kubernetes::Cluster;
use farm_proto::Token;
use farm_store::Places;
use std::path::PathBuf;

#[derive(Default)]
pub struct Settings {
    pub home: PathBuf,
    pub config: Config,
    pub places: Places,
    pub github: farm_github::Settings,
    /// For people. Agents may use it too.
    pub token: Option<Token>,
    pub agent_token: Option<Token>,
    /// Opens the pages, and nothing else.
    pub pages_token: Option<Token>,
    pub cluster: Option<Cluster>,
    /// Whether callers may name paths on this machine as repositories.
    pub local_repos: bool,
    pub role: Role,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    /// Watches GitHub, and takes up the runs that an earlier server left.
    Server,
    /// Lives inside one command, and shares the database with other such commands.
    #[default]
    Embedded,
}
