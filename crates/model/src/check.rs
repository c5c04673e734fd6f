//! The kinds of check: what can be done with a case.

use serde::{Deserialize, Serialize};
use strum::VariantNames;

/// In the order in which reports list them.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(try_from = "String", into = "&'static str")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    Build,
    HostRun,
    Run,
    Memcheck,
    Initcheck,
    Racecheck,
    Synccheck,
    Time,
}

/// What a check runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Equipment {
    Core,
    Gpu,
    /// One that is neither shared nor sliced.
    WholeGpu,
}

impl Check {
    pub const SANITIZERS: [Check; 4] = [Check::Memcheck, Check::Initcheck, Check::Racecheck, Check::Synccheck];

    pub fn equipment(self) -> Equipment {
        match self {
            Self::Build | Self::HostRun => Equipment::Core,
            Self::Run | Self::Memcheck | Self::Initcheck | Self::Racecheck | Self::Synccheck => Equipment::Gpu,
            Self::Time => Equipment::WholeGpu,
        }
    }

    pub fn needs_gpu(self) -> bool {
        self.equipment() != Equipment::Core
    }

    pub fn is_sanitizer(self) -> bool {
        Self::SANITIZERS.contains(&self)
    }
}

impl TryFrom<String> for Check {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase().replace('_', "-");
        name.parse().map_err(|_| format!("unknown check `{text}`: use {}", Self::VARIANTS.join(", ")))
    }
}
