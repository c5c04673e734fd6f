//! What a build that took nvcc's steps one by one has to show for each, so that a later one can stop at the first
//! that gives the same.

use crate::digest::Digest;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stages {
    pub reusable: Reusable,
    /// The fingerprint of its device code alone.
    pub device_code: Digest,
    pub host_text: HostText,
    pub skipped: Skipped,
}

/// What a later build compares itself with, and what it takes over if they are equal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reusable {
    /// Of the preprocessed text, for the host and for the device.
    pub tokens: Digest,
    pub ptx: Digest,
    /// The blob in which the agent has noted what came of them.
    pub record: Digest,
    pub cubins: Digest,
}

/// The preprocessed text for the host, in a form that tells how a change has altered it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostText {
    /// The same edit adds the same amount to it on any architecture.
    pub sum_of_lines: u64,
    /// A hash of the lines that the device's pass does not see.
    pub host_only_lines: Digest,
}

/// Unless it is `Nothing`, the line numbers inside the program are those of the earlier build.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skipped {
    Nothing,
    Ptxas,
    AllButThePreprocessor,
}

impl Reusable {
    pub fn blobs(&self) -> [&Digest; 2] {
        [&self.record, &self.cubins]
    }
}
