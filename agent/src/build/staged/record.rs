//! What a build leaves for later ones to take over.

use super::text::{Parsed, TokensInCode};
use crate::workspace::Workspace;
use farm_model::{Code, Digest, Finding, Reusable};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub code: Code,
    pub warnings: Vec<Finding>,
    pub device_code: Digest,
    pub parsed: Vec<Parsed>,
    pub tokens_in_code: TokensInCode,
    pub cpu_seconds: f64,
    pub ptxas: Assembled,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Assembled {
    pub log: String,
    pub cpu_seconds: f64,
}

impl Record {
    /// One that cannot be had only costs the work that it would have saved.
    pub async fn of(workspace: &Workspace<'_>, earlier: &Reusable) -> Option<Self> {
        serde_json::from_slice(&workspace.get(&earlier.record).await.ok()?).ok()
    }
}
