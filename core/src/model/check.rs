//! The kinds of check: what can be done with a case.

use serde::{Deserialize, Serialize};
use strum::VariantNames;

/// Every kind of check, in the order in which reports list them: its name, what it needs, and the function in
/// `checks/` that carries it out. A new kind is a line here and a file there. `$then` is a macro that takes the list.
macro_rules! with_every_check {
    ($then:ident) => {
        $then! {
            Build needs Core => build::examine,
            HostRun needs Core => run::examine,
            Run needs Gpu => run::examine,
            Memcheck needs Gpu => sanitizer::examine,
            Initcheck needs Gpu => sanitizer::examine,
            Racecheck needs Gpu => sanitizer::examine,
            Synccheck needs Gpu => sanitizer::examine,
            Time needs WholeGpu => time::examine,
        }
    };
}
pub(crate) use with_every_check;

macro_rules! declare_checks {
    ($($name:ident needs $equipment:ident => $examine:path,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
        #[serde(try_from = "String", into = "&'static str")]
        #[strum(serialize_all = "kebab-case")]
        pub enum Check {
            $($name,)*
        }

        impl Check {
            pub fn equipment(self) -> Equipment {
                match self {
                    $(Check::$name => Equipment::$equipment,)*
                }
            }
        }
    };
}
with_every_check!(declare_checks);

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
