//! Probes that are derived from a change: what a run knows beforehand, and what clang tells it.

use crate::{
    arch::Arch,
    case_config::Config,
    change::Edit,
    coverage::{LineTable, LinesRun},
    digest::Digest,
    hunt::Question,
    probe_count::ProbeCount,
    source::Source,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// Names the jobs that derive probes.
pub const DERIVED: &str = "derived";
/// Starts the name of the case of a derived use, as in `use:thrust::find_if#3f2a`.
pub const USE_CASE: &str = "use:";
/// Starts the name of the case of one of the repository's own tests or examples, which its path follows.
pub const SEED_CASE: &str = "test:";
/// The name of the base's tree, and of the tree of tests, among a job's.
pub const BASE: &str = "base";
pub const TESTS: &str = "tests";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Derivation {
    /// The library's changed C++ sources.
    pub paths: Vec<String>,
    /// The run's base, trusted no more than its head. What has come of head's code is built against it.
    pub base: Source,
    /// The archive of the farm's headers.
    pub files: Digest,
    /// What turns the library's assertions on, and the parts that a user must ask for.
    pub assertions: Vec<String>,
    /// Each is a flag under which other changed lines are compiled.
    pub switches: Vec<String>,
    pub tests: Option<RepositoryTests>,
}

/// The folders of tests and examples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepositoryTests {
    pub base: Source,
    pub head: Source,
    pub changed: Vec<ChangedTest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedTest {
    pub path: String,
    pub edit: Edit,
    /// The names in its code on either side, in its removed lines and in its added ones.
    pub names: BTreeSet<String>,
    pub removed: BTreeSet<String>,
    pub added: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inquiry {
    /// Which declarations these files have changed, and who uses them.
    Map {
        paths: Vec<String>,
        flags: Vec<String>,
        mode: Mode,
    },
    Try(Arc<Attempt>),
    /// Which tests name these, the likeliest first, and how those and the `wanted` ones are built.
    FindSeeds {
        tests: Box<Source>,
        names: Vec<String>,
        wanted: Vec<String>,
    },
    /// Which configurations in the tests may lead to these files.
    FindConfigurations {
        tests: Box<Source>,
        files: Vec<ChangedNames>,
    },
}

/// What uses are derived for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// A job ends soon after its first suspect, since somebody waits.
    Check,
    HuntAgainstBase,
    /// Both trees are the same, and every line of the files counts as changed.
    HuntAlone,
}

/// What the changed lines of one file are about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChangedNames {
    pub path: String,
    pub lines: usize,
    /// How often those lines have each name.
    pub counts: BTreeMap<String, usize>,
}

/// Makes uses of some public names, and compares their facts at base and head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub mode: Mode,
    /// The blob of the library's declarations.
    pub api: Digest,
    pub umbrella: Option<String>,
    pub subjects: Vec<PublicUser>,
    /// Each is the subject of its name.
    pub configurations: Vec<Configuration>,
    pub use_of_configurations: UseOfConfigurations,
    pub changed: Vec<ChangedDeclaration>,
    pub paths: Vec<String>,
    pub flags: Vec<String>,
    /// The blob of the `Marks` with which uses are built at head.
    pub marks: Option<Digest>,
    /// Several jobs may share the same subjects.
    pub shard: u32,
    pub shards: u32,
    /// The causes of suspects that have not stood.
    pub ignored: BTreeSet<String>,
    /// After so many seconds it ends, if it has reached each subject's changed declaration or has stopped reaching
    /// new ones.
    pub enough_seconds: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Derived {
    Map(Arc<ChangeMap>),
    Tried(Box<Tried>),
    Seeds(Vec<Seed>),
    Configurations(Vec<Configuration>),
    /// Why the agent cannot have clang.
    Lack(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangeMap {
    pub api: Digest,
    /// The header that includes all of a small library.
    pub umbrella: Option<String>,
    pub changed: Vec<ChangedDeclaration>,
    /// The nearest first.
    pub subjects: Vec<PublicUser>,
    /// How far each public function or class is from the change, by its qualified name.
    pub distances: BTreeMap<String, u32>,
    /// Some changed line lies outside all declarations, as an `#include` does.
    pub changes_directives: bool,
    /// The first error in each changed file that clang cannot parse at base.
    pub unparsed: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedDeclaration {
    pub name: String,
    /// At head.
    pub place: Span,
    /// It is reached when code in one of these is. An alias or a macro has no code of its own.
    pub witnesses: Vec<Span>,
    /// Base has no declaration of its name.
    pub is_new: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub file: String,
    pub first: u32,
    pub last: u32,
}

/// A public function, class, alias or variable that is changed, or uses what is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PublicUser {
    pub name: String,
    /// As in an `#include`.
    pub header: String,
    pub distance: u32,
    /// The distances of a class's members.
    pub members: BTreeMap<String, u32>,
    /// The signatures of the overloads, members or specializations that have its distance.
    pub nearest: BTreeSet<String>,
    /// The name of the nearest changed declaration.
    pub through: String,
    /// Only head has it.
    pub is_new: bool,
}

/// For each public name of which a use has worked, the changed declarations that it has reached.
pub type Reaching = BTreeMap<String, BTreeSet<String>>;

/// How many public names reach the rarest of these declarations. They share the time that it is due.
pub fn rivals<'a>(own: &BTreeSet<String>, all: impl Iterator<Item = &'a BTreeSet<String>> + Clone) -> f64 {
    let counts = own.iter().map(|name| all.clone().filter(|other| other.contains(name)).count());
    counts.min().unwrap_or(1).max(1) as f64
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tried {
    pub count: ProbeCount,
    /// The simplest first.
    pub suspects: Vec<DerivedUse>,
    pub questions: Vec<Question>,
    /// Uses that have reached the change and shown no difference. nvcc builds them for a GPU.
    pub for_kernels: Vec<KernelUse>,
    /// The names of the changed declarations that a use has instantiated or called.
    pub reached: BTreeSet<String>,
    pub reaching: Reaching,
    /// The changed files that were read, with their lines that became code at head.
    pub lines: LineTable,
    pub lines_run: LinesRun,
    /// The changed declarations for whose users there was no time.
    pub untried: Vec<String>,
    /// The first error of each header that clang cannot compile at base.
    pub unparsed: BTreeMap<String, String>,
    /// Those that it can compile only at base.
    pub broken_headers: BTreeSet<String>,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    NothingNew,
    AtItsSuspects,
    OutOfTime,
}

/// A program that clang has seen fail with head. It works with base, unless its fact needs none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DerivedUse {
    /// The public name that it uses.
    pub subject: String,
    pub fact: Fact,
    /// The few lines that matter.
    pub code: String,
    /// All of it.
    pub program: String,
    /// The same with a look at the result, for a fault that the plain one does not show.
    #[serde(skip_serializing_if = "Option::is_none", default)]
    pub fuller_program: Option<String>,
    pub flags: Vec<String>,
    /// The other headers with which clang has seen it work.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    pub more_headers: Vec<String>,
    pub language: Language,
    /// The test or example that has this very use.
    #[serde(skip_serializing_if = "Option::is_none", default)]
    pub taken_from: Option<String>,
    /// The changed declaration that is nearest to it.
    pub through: String,
    /// Equal for uses that go wrong in the same way.
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Cuda,
    /// Only the host's compiler takes it at base.
    Cpp,
    Python,
}

/// What a use has lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    WellFormed,
    Links,
    Value,
    /// It crashes, hangs, throws or has undefined behaviour.
    RunsToItsEnd,
    /// It leaks one of the user's objects, or uses one outside its lifetime.
    Lifetimes,
    Type,
    Trait,
    Constant,
    Noexcept,
    CompilesInAKernel,
    SameInAKernel,
    /// Of a use that calls CUDA.
    ValueWithAGpu,
    /// Its value is that of the standard library's function or class of the same name.
    AsInTheStandard,
    SameAtCompileTime,
    /// As `RunsToItsEnd`, where no base shows that it should.
    Sound,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelUse {
    pub subject: String,
    pub through: String,
    pub headers: BTreeSet<String>,
    pub code: String,
    /// The same, as the body of a function that has a `farm::Seen& seen`.
    pub body: String,
    pub runs: Runs,
    /// What stands before that function. A use that has any is too heavy to share a program.
    pub definitions: String,
    /// If it has any, `code` has an `@` for each input, and `body` takes them from `inputs`.
    #[serde(default)]
    pub rounds: KernelRounds,
}

/// Sets of inputs, by what it would mean if a kernel and the host differed for them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelRounds {
    pub sure: Vec<String>,
    pub doubtful: Vec<String>,
}

impl KernelRounds {
    /// In the order in which they run.
    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.sure.iter().chain(&self.doubtful)
    }

    pub fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }
}

/// Where a use runs if there is a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runs {
    InAKernel,
    InAKernelAndOnTheHost,
    /// It calls CUDA.
    OnTheHost,
}

/// A type that one of the repository's tests or examples puts together from many others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Configuration {
    /// Says where it is from.
    pub name: String,
    pub path: String,
    pub type_name: String,
    pub headers: Vec<String>,
    /// Its aliases and constants.
    pub text: String,
    /// Those that the changed lines name most come first.
    pub settings: Vec<Setting>,
    /// The one that it is most like.
    pub changed_file: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    /// Of its value, in the configuration's text.
    pub place: std::ops::Range<usize>,
    pub other_values: Vec<String>,
}

/// What a project does with a configuration, beyond instantiating it. `$type` stands for that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UseOfConfigurations {
    pub include: Vec<String>,
    /// An expression, in which each `$number` is one from 0 to 4.
    pub on_the_host: Option<String>,
    pub on_a_gpu: Option<String>,
}

/// One of the repository's own tests or examples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seed {
    pub path: String,
    /// The folders among the tests in which its includes lie.
    pub include: Vec<String>,
    /// What it needs beyond itself: a framework's `main`, or libraries.
    pub flags: Vec<String>,
}

/// How far the derived probes have come to the change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reached {
    /// `None` if the change could not be mapped.
    pub changed: Option<Vec<ChangedDeclaration>>,
    pub reached: BTreeSet<String>,
    pub untried: BTreeSet<String>,
    /// clang's first error in each changed file that has one, and in each public header through which it has met one.
    pub unparsed: BTreeMap<String, String>,
    pub uncompiled: BTreeMap<String, String>,
    /// On the host.
    pub lines: LinesRun,
}

impl Reached {
    pub fn is_complete(&self) -> bool {
        let is_all_reached = |changed: &Vec<ChangedDeclaration>| {
            !changed.is_empty() && changed.iter().all(|it| self.reached.contains(&it.name))
        };
        self.unparsed.is_empty() && self.changed.as_ref().is_some_and(is_all_reached)
    }
}

impl DerivedUse {
    /// For a file that holds its program.
    pub fn file_name(&self) -> &'static str {
        match self.language {
            Language::Cuda => "use.cu",
            Language::Cpp => "use.cpp",
            Language::Python => "use.py",
        }
    }

    pub fn config(&self, project: &str, arches: &[Arch]) -> Config {
        Config {
            project: project.into(),
            source: self.file_name().into(),
            flags: self.flags.clone(),
            host_only: self.language == Language::Cpp,
            same_output: self.fact == Fact::ValueWithAGpu
                || self.fact == Fact::Value && self.language == Language::Python,
            arch: arches.into(),
            ..Config::default()
        }
    }

    /// With a first line that says how it is built.
    pub fn file(&self) -> String {
        match self.language {
            Language::Cuda => format!("// nvcc use.cu\n{}", self.program),
            Language::Cpp => format!("// g++ use.cpp\n{}", self.program),
            Language::Python => self.program.clone(),
        }
    }
}

impl Fact {
    pub fn needs_a_run(self) -> bool {
        matches!(self, Self::Value | Self::RunsToItsEnd | Self::Lifetimes) || self.needs_no_base() || self.needs_a_gpu()
    }

    pub fn needs_no_base(self) -> bool {
        matches!(self, Self::AsInTheStandard | Self::SameAtCompileTime | Self::Sound | Self::SameInAKernel)
    }

    pub fn needs_a_gpu(self) -> bool {
        matches!(self, Self::SameInAKernel | Self::ValueWithAGpu)
    }
}

impl Span {
    pub fn holds(&self, line: u32) -> bool {
        (self.first..=self.last).contains(&line)
    }
}

impl Derived {
    pub fn is_repeatable(&self) -> bool {
        match self {
            Self::Lack(_) => false,
            Self::Tried(tried) => tried.ending != Ending::OutOfTime,
            Self::Map(_) | Self::Seeds(_) | Self::Configurations(_) => true,
        }
    }
}
