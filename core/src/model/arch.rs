//! GPU architectures, as nvcc names them.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// A compute capability times ten: 90 for Hopper. Code runs only on a GPU of its own capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Capability(pub u32);

/// What to compile for: `sm_90`, the chip-specific `sm_90a` or the family-specific `sm_100f`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Arch {
    capability: Capability,
    suffix: Option<char>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "unknown architecture `{0}`: use sm_89, sm_90, sm_100 or sm_120 (also 75, 80, 86, 87, 103, 110, 121), \
     with `a` from sm_90 and `f` from sm_100"
)]
pub struct UnknownArch(String);

impl Arch {
    /// What a case is built for when it names nothing.
    pub const DEFAULT: [Arch; 4] = [Self::plain(89), Self::plain(90), Self::plain(100), Self::plain(120)];

    const fn plain(capability: u32) -> Self {
        Self { capability: Capability(capability), suffix: None }
    }

    pub fn capability(self) -> Capability {
        self.capability
    }

    pub fn is_plain(self) -> bool {
        self.suffix.is_none()
    }

    pub fn name_or_empty(arch: Option<Arch>) -> String {
        arch.map(|arch| arch.to_string()).unwrap_or_default()
    }

    /// The name without `sm_`, such as `90a`.
    pub fn code(self) -> String {
        format!("{}{}", self.capability.0, String::from_iter(self.suffix))
    }
}

impl FromStr for Arch {
    type Err = UnknownArch;

    fn from_str(text: &str) -> Result<Self, UnknownArch> {
        let lower = text.trim().to_ascii_lowercase();
        let code = lower.trim_start_matches("sm").trim_start_matches('_');
        let suffix = code.chars().last().filter(char::is_ascii_alphabetic);
        match (code[..code.len() - usize::from(suffix.is_some())].parse(), suffix) {
            (Ok(number @ (75 | 80 | 86 | 87 | 89)), None)
            | (Ok(number @ 90), None | Some('a'))
            | (Ok(number @ (100 | 103 | 110 | 120 | 121)), None | Some('a' | 'f')) => {
                Ok(Self { capability: Capability(number), suffix })
            }
            _ => Err(UnknownArch(text.to_owned())),
        }
    }
}

impl TryFrom<String> for Arch {
    type Error = UnknownArch;

    fn try_from(text: String) -> Result<Self, UnknownArch> {
        text.parse()
    }
}

impl From<Arch> for String {
    fn from(arch: Arch) -> Self {
        arch.to_string()
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.code())
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}

/// In JSON, what has no architecture, such as a log, has an empty one.
pub(crate) mod or_empty {
    use super::Arch;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(arch: &Option<Arch>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&Arch::name_or_empty(*arch))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Arch>, D::Error> {
        let name = String::deserialize(deserializer)?;
        if name.is_empty() { Ok(None) } else { name.parse().map(Some).map_err(D::Error::custom) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_names_as_people_type_them() {
        for (typed, name) in [("sm_90", "sm_90"), ("SM_90A", "sm_90a"), ("sm100f", "sm_100f"), (" 120 ", "sm_120")] {
            assert_eq!(typed.parse::<Arch>().unwrap().to_string(), name);
        }
    }

    #[test]
    fn refuses_what_nvcc_would() {
        for typed in ["", "sm_", "sm_91", "sm_89a", "sm_90f", "sm_100x", "hopper", "sm_9é"] {
            assert!(typed.parse::<Arch>().is_err(), "{typed}");
        }
    }
}
