//! Reads the TOML files of a `sweeps` folder.

use crate::probe::Probe;
use farm_model::{
    Arch, Digest, OtherToolchain,
    derived::UseOfConfigurations,
    header::is_plain_header_name,
    sweep::{CODE, CPP_FRAME, Entry, Kinds, PublicNames, Reference, SURROUNDINGS, Sweep, Trial, Value},
    text::decoded,
};
use serde::Deserialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroUsize,
};

/// The name of the value that a slot has while others vary.
const USUAL: &str = "usual";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SweepFile {
    /// `*` stands for every C++ project that has entry points.
    pub project: String,
    #[serde(default)]
    every_entry: EntryKeys,
    #[serde(default)]
    entry: Vec<EntryKeys>,
    #[serde(default)]
    kinds: BTreeMap<String, toml::Value>,
    #[serde(default)]
    public: Vec<PublicNames>,
    configurations: Option<UseOfConfigurations>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct EntryKeys {
    names: Vec<String>,
    include: Vec<String>,
    code: String,
    frame: Option<String>,
    trial: Option<Trial>,
    flags: Vec<String>,
    batch_size: Option<NonZeroUsize>,
    arch: Option<Vec<Arch>>,
    except: Vec<String>,
    reference: Option<Reference>,
    kinds: BTreeMap<String, toml::Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ValueKeys {
    code: String,
    include: Vec<String>,
    before: String,
    flags: Vec<String>,
    trial: Trial,
    toolchain: Option<OtherToolchain>,
}

impl SweepFile {
    pub fn parse(content: &[u8]) -> Result<Self, String> {
        let file: Self = toml::from_str(&decoded(content)).map_err(|error| error.to_string())?;
        Ok(Self { project: file.project.trim().to_lowercase(), ..file })
    }
}

/// Joins the files of one project, which come with their paths. `headers` is the archive of what probes can include.
pub fn join(files: Vec<(String, SweepFile)>, is_python: bool, headers: Digest) -> Result<Sweep, String> {
    let mut sweep = Sweep {
        entries: Vec::new(),
        kinds: Kinds::new(),
        is_python,
        files: headers,
        public: Vec::new(),
        chips_in_the_change: BTreeSet::new(),
        distant_headers: Vec::new(),
        configurations: UseOfConfigurations::default(),
        frame_of_uses: None,
    };
    let mut paths = Vec::new();
    for (path, file) in files {
        add_file(&mut sweep, file).map_err(|problem| format!("in {path}, {problem}"))?;
        paths.resize(sweep.entries.len(), path);
    }
    let mut names = BTreeSet::new();
    for (entry, path) in sweep.entries.iter().zip(paths) {
        let checked = match names.insert(entry.name.to_lowercase()) {
            true => check_entry(&sweep, entry),
            false => Err("the name is taken: add `+` and a word to it".into()),
        };
        checked.map_err(|problem| format!("in {path}, the entry point `{}`: {problem}", entry.name))?;
    }
    Ok(sweep)
}

fn add_file(sweep: &mut Sweep, file: SweepFile) -> Result<(), String> {
    add_kinds(&mut sweep.kinds, &file.kinds)?;
    for public in &file.public {
        regex::Regex::new(&public.pattern).map_err(|error| format!("`pattern` is no regular expression: {error}"))?;
    }
    sweep.public.extend(file.public);
    if let Some(own) = file.configurations {
        sweep.configurations = own;
    }
    let shared = &file.every_entry;
    for own in &file.entry {
        if own.names.is_empty() || own.code.trim().is_empty() {
            return Err("each [[entry]] needs `names` and `code`".into());
        }
        let frame = own.frame.as_deref().or(shared.frame.as_deref()).or((!sweep.is_python).then_some(CPP_FRAME));
        let mut kinds = Kinds::new();
        add_kinds(&mut kinds, &shared.kinds.iter().chain(&own.kinds).map(|(a, b)| (a.clone(), b.clone())).collect())?;
        let entry = Entry {
            include: [&shared.include[..], &own.include].concat(),
            code: framed(frame.unwrap_or(CODE), &own.code)?,
            trial: own.trial.or(shared.trial).unwrap_or_default(),
            flags: [&shared.flags[..], &own.flags].concat(),
            batch_size: own.batch_size.or(shared.batch_size),
            arch: own.arch.clone().or(shared.arch.clone()).unwrap_or_default(),
            except: [&shared.except[..], &own.except].concat(),
            kinds,
            reference: own.reference.clone().or(shared.reference.clone()),
            ..Entry::default()
        };
        sweep.entries.extend(own.names.iter().map(|name| Entry { name: name.trim().into(), ..entry.clone() }));
    }
    Ok(())
}

/// Every line of the code is indented as its place in the frame is.
fn framed(frame: &str, code: &str) -> Result<String, String> {
    let (before, after) = frame.split_once(CODE).ok_or("`frame` must hold `$code`")?;
    let last_line = before.rsplit('\n').next().unwrap_or_default();
    let indent = &last_line[..last_line.len() - last_line.trim_start().len()];
    let code = code.trim().lines().collect::<Vec<_>>().join(&format!("\n{indent}"));
    Ok([before, &code, after].concat().replace('\r', ""))
}

/// A kind is a list of values whose first is the usual one, or a table that names them.
fn add_kinds(kinds: &mut Kinds, tables: &BTreeMap<String, toml::Value>) -> Result<(), String> {
    for (kind, written) in tables {
        let bad = |problem: String| format!("the kind `{kind}`: {problem}");
        let values = kinds.entry(kind.clone()).or_default();
        match written {
            toml::Value::Array(list) => {
                for item in list {
                    let code = item.as_str().ok_or_else(|| bad("a list of values holds only strings".into()))?;
                    values.push(Value {
                        name: name_for(code),
                        code: code.into(),
                        trial: Trial::Time,
                        ..Value::default()
                    });
                }
            }
            toml::Value::Table(table) => {
                for (name, written) in table {
                    let value = value(name, written).map_err(|problem| bad(format!("`{name}`: {problem}")))?;
                    values.insert(if name == USUAL { 0 } else { values.len() }, value);
                }
            }
            _ => return Err(bad("write a list of values, or a table of them".into())),
        }
        let mut names = BTreeSet::new();
        if let Some(twice) = values.iter().find(|value| !names.insert(value.name.to_lowercase())) {
            return Err(bad(format!("it has two values named `{}`", twice.name)));
        } else if kind != SURROUNDINGS && values.iter().any(|value| value.toolchain.is_some()) {
            return Err(bad(format!("only a value of `{SURROUNDINGS}` can have a `toolchain`")));
        } else if values.is_empty() {
            return Err(bad("it has no values".into()));
        }
    }
    Ok(())
}

fn value(name: &str, written: &toml::Value) -> Result<Value, String> {
    let ValueKeys { code, include, before, flags, trial, toolchain } = match written {
        toml::Value::String(code) => ValueKeys { code: code.clone(), ..ValueKeys::default() },
        table => table.clone().try_into().map_err(|error: toml::de::Error| error.message().to_owned())?,
    };
    if name_for(name) != name {
        return Err("a value's name is made of letters, digits, `_`, `-`, `.` and `:`".into());
    }
    let [code, before] = [code, before].map(|text| text.replace('\r', ""));
    let toolchain = toolchain.map(OtherToolchain::checked).transpose()?;
    if toolchain.is_some() && trial != Trial::Compile {
        return Err("a value with a `toolchain` is only compiled, so it takes no `trial`".into());
    }
    Ok(Value { name: name.into(), code, include, before, flags, trial, toolchain, ..Value::default() })
}

/// `long long` becomes `long-long`.
fn name_for(code: &str) -> String {
    let words = code.split(|c: char| !c.is_ascii_alphanumeric() && !"_.:".contains(c)).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("-");
    if name.is_empty() { "none".into() } else { name }
}

fn check_entry(sweep: &Sweep, entry: &Entry) -> Result<(), String> {
    if entry.name.is_empty() || !entry.name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:+".contains(c)) {
        return Err("a name is made of letters, digits, `_`, `-`, `.`, `:` and `+`".into());
    }
    let usual = Probe::usual(sweep, entry);
    if let Some(odd) = entry.include.iter().find(|name| !sweep.is_python && !is_plain_header_name(name)) {
        return Err(format!("`{odd}` is no header: write it as between the brackets of an #include"));
    }
    usual.code("")?;
    if let Some(reference) = &entry.reference {
        let on_the_host = entry.on_the_host().filter(|_| reference.name.is_none() || reference.code.is_none());
        Probe::usual(sweep, &on_the_host.ok_or("its `reference` needs either `name` or `code`")?).code("")?;
    }
    // Only a value that holds a slot can bring an unknown one.
    let with_slots = usual.variations().into_iter().filter(|choice| choice.value.code.contains('$'));
    with_slots.map(|choice| usual.with(choice)).try_for_each(|probe| probe.code("").map(drop))
}
