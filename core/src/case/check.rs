//! What can be done with a case.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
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

impl Check {
    pub const SANITIZERS: [Check; 4] = [Check::Memcheck, Check::Initcheck, Check::Racecheck, Check::Synccheck];
    const NAMES: [(Check, &str); 8] = [
        (Check::Build, "build"),
        (Check::HostRun, "host-run"),
        (Check::Run, "run"),
        (Check::Memcheck, "memcheck"),
        (Check::Initcheck, "initcheck"),
        (Check::Racecheck, "racecheck"),
        (Check::Synccheck, "synccheck"),
        (Check::Time, "time"),
    ];

    pub fn needs_gpu(self) -> bool {
        !matches!(self, Check::Build | Check::HostRun)
    }

    pub fn is_sanitizer(self) -> bool {
        Self::SANITIZERS.contains(&self)
    }
}

impl From<Check> for &'static str {
    fn from(check: Check) -> Self {
        Check::NAMES[check as usize].1
    }
}

impl TryFrom<String> for Check {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase().replace('_', "-");
        let known = Check::NAMES.iter().find(|(_, known)| *known == name).map(|(check, _)| *check);
        known.ok_or_else(|| format!("unknown check `{text}`: use {}", Check::NAMES.map(|(_, name)| name).join(", ")))
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str((*self).into())
    }
}
