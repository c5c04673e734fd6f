//! A library's entry points, and the values that their slots can take. Probes are made from them.

use crate::{
    arch::{Arch, Capability},
    derived::UseOfConfigurations,
    digest::Digest,
    other_toolchain::OtherToolchain,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroUsize,
};

/// Selects the probes, and names the cell that sums them up.
pub const SWEEP: &str = "sweep";
/// Names the cell that sums up the programs of `--probes`, and starts the name of each.
pub const GIVEN: &str = "probes";
/// The kind that every entry point has a slot of, without naming it.
pub const SURROUNDINGS: &str = "surroundings";
/// The place of an entry point's code in its frame.
pub const CODE: &str = "$code";
pub const CPP_FRAME: &str = "void run(farm::Probe& p) {\n  $code;\n}";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub entries: Vec<Entry>,
    pub kinds: Kinds,
    pub is_python: bool,
    /// The archive of the headers that probes can include.
    pub files: Digest,
    /// How to find the library's entry points in its headers.
    #[serde(default)]
    pub public: Vec<PublicNames>,
    /// The GPUs that the changed lines name.
    #[serde(default)]
    pub chips_in_the_change: BTreeSet<Capability>,
    /// The headers that probes include, and from which the library's text shows no way to the change. Sorted.
    #[serde(default)]
    pub distant_headers: Vec<String>,
    #[serde(default)]
    pub configurations: UseOfConfigurations,
    /// Set for a Python library whose uses come from its signatures: the text that a script of one starts with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame_of_uses: Option<String>,
}

/// The values of each kind of slot, the usual one first.
pub type Kinds = BTreeMap<String, Vec<Value>>;

/// One use of the library, with slots such as `$in` in its code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// What follows a `+` tells several uses of one function apart.
    pub name: String,
    pub include: Vec<String>,
    /// With its frame around it. Empty for a header that is only included.
    pub code: String,
    pub trial: Trial,
    pub flags: Vec<String>,
    /// The most probes in one translation unit, if they are too heavy for the usual number.
    pub batch_size: Option<NonZeroUsize>,
    /// Every architecture, when empty.
    pub arch: Vec<Arch>,
    /// What its documentation rules out, as `slot=value`, in which `*` matches anything.
    pub except: Vec<String>,
    /// They replace the sweep's kinds of the same name.
    pub kinds: Kinds,
    pub reference: Option<Reference>,
    /// Its share of the change.
    #[serde(rename = "nearness")]
    pub relevance: f64,
    /// Its headers name a changed file, themselves or through others.
    pub reaches_the_change: bool,
    /// Neither revision has one of its headers.
    pub is_absent: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Value {
    pub name: String,
    pub code: String,
    pub include: Vec<String>,
    /// Text that goes before every `#include`.
    pub before: String,
    pub flags: Vec<String>,
    pub trial: Trial,
    /// Its probes go through this whole toolchain, the host compiler included, and are not run.
    pub toolchain: Option<OtherToolchain>,
    /// The host's compiler builds its probes, as plain C++.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub host_only: bool,
    /// The change has suggested these surroundings.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_from_the_change: bool,
    /// For surroundings in which headers fail more often than in others: how many usual batches one is worth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worth: Option<u8>,
    /// One of its headers has changed, or includes one that has.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_changed: bool,
    /// Neither revision has one of its headers.
    pub is_absent: bool,
}

/// A way to compute an entry point's results on the host. Both texts may hold slots.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reference {
    /// What `$name` stands for instead.
    pub name: Option<String>,
    /// The body of `run`, in place of the entry point's code and frame.
    pub code: Option<String>,
    pub include: Vec<String>,
}

/// The most that is done with a probe. Its entry point and each of its values can hold it back.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(try_from = "String", into = "&'static str")]
#[strum(serialize_all = "kebab-case")]
pub enum Trial {
    /// The compiler's front end.
    #[default]
    Compile,
    Ptxas,
    HostRun,
    Run,
    Time,
}

impl TryFrom<String> for Trial {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let names = <Self as strum::VariantNames>::VARIANTS.join(", ");
        let name = text.trim().to_ascii_lowercase().replace('_', "-");
        name.parse().map_err(|_| format!("unknown trial `{text}`: use {names}"))
    }
}

/// A family of entry points, as its headers declare them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PublicNames {
    pub title: String,
    /// As in an `#include`. `*` matches anything but a `/`.
    pub headers: String,
    pub namespace: String,
    /// A regular expression. Its group `function` is an entry point, in the class that its group `class` matched last.
    pub pattern: String,
}

/// How much of a family has an entry point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PublicFunctions {
    pub title: String,
    pub declared: usize,
    pub without_entry_point: Vec<String>,
}

impl PublicFunctions {
    /// "CUB's device algorithms: 97 of 100 have an entry point."
    pub fn summary(&self) -> String {
        let covered = self.declared - self.without_entry_point.len();
        format!("{}: {covered} of {} have an entry point.", self.title, self.declared)
    }
}

impl Entry {
    /// A public header, which must compile by itself in any surroundings.
    pub fn for_header(name: &str) -> Self {
        Self { name: name.into(), include: vec![name.into()], ..Self::default() }
    }

    pub fn is_a_header(&self) -> bool {
        self.code.is_empty()
    }

    /// The entry point that computes the same on the host, if it has a reference.
    pub fn on_the_host(&self) -> Option<Self> {
        let reference = self.reference.as_ref()?;
        let code = match (&reference.code, &reference.name) {
            (Some(body), _) => CPP_FRAME.replace(CODE, body.trim()),
            (None, name) => self.code.replace("$name", name.as_ref()?),
        };
        Some(Self {
            code,
            include: [&self.include[..], &reference.include].concat(),
            // It may have gigabytes to go through.
            flags: [self.flags.clone(), vec!["-O2".into()]].concat(),
            trial: Trial::HostRun,
            ..self.clone()
        })
    }

    /// The function or type that it uses.
    pub fn subject(&self) -> &str {
        self.name.split('+').next().unwrap_or_default()
    }
}

impl Sweep {
    /// Leaves out those that it has already, by their names or their flags.
    pub fn add_surroundings(&mut self, values: Vec<Value>) {
        let known = self
            .kinds
            .entry(SURROUNDINGS.into())
            .or_insert_with(|| vec![Value { name: "usual".into(), ..Value::default() }]);
        for value in values {
            let does_the_same = |it: &Value| {
                !value.flags.is_empty()
                    && (&it.flags, it.host_only) == (&value.flags, value.host_only)
                    && it.toolchain.is_none()
            };
            if !known.iter().any(|it| it.name == value.name || does_the_same(it)) {
                known.push(value);
            }
        }
    }

    /// The values of a slot. `$in2` is a second slot of the kind `in`.
    pub fn values<'a>(&'a self, entry: &'a Entry, slot: &str) -> Option<&'a [Value]> {
        let of_kind = |kind: &str| entry.kinds.get(kind).or_else(|| self.kinds.get(kind));
        of_kind(slot).or_else(|| of_kind(slot.trim_end_matches(|c: char| c.is_ascii_digit()))).map(Vec::as_slice)
    }
}
