//! What the farm talks about: revisions, cases, jobs, findings, evidence and reports.
//! Many of these are stored or sent as JSON, so a new field needs a default.

pub mod arch;
pub mod attribution;
pub mod bisected;
pub mod bisection;
pub mod case;
pub mod case_config;
pub mod change;
pub mod check;
pub mod commands;
pub mod configured;
pub mod coverage;
pub mod digest;
pub mod evidence;
pub mod fault;
pub mod file_kinds;
pub mod finding;
pub mod fleet;
pub mod folders;
pub mod gap;
pub mod gpu;
pub mod header;
pub mod job;
pub mod kernel;
pub mod library;
pub mod other_toolchain;
pub mod outbox;
pub mod outcome;
pub mod probe;
pub mod probe_case;
pub mod project;
pub mod protocol;
pub mod purpose;
pub mod queue;
pub mod reads;
mod recipe;
pub mod report;
pub mod request;
pub mod rules;
pub mod run;
pub mod sanitizer;
pub mod source;
pub mod suite;
pub mod sweep;
pub mod symbols;
pub mod task;
pub mod text;
pub mod timing;
pub mod toolchain;

pub use arch::{Arch, Capability, UnknownArch};
pub use attribution::{Attribution, ChangedLines, Excuse, Relation};
pub use bisected::{Answer, Bisected, Culprit, Progress, Sighting, TriedPoint};
pub use bisection::{Bisection, Commit, Point, PointKind};
pub use case::{BadCase, Case, Depth, Generated};
pub use case_config::{Config, Expectation, Expected, Files, Form, Framework, Limits};
pub use change::{ChangedFile, Edit, Hunk, HunkText};
pub use check::{Check, Equipment};
pub use configured::{
    CMakeTarget, Configured, ConfiguredFiles, LinkStep, PassRules, Step, SuiteCount, Test, TestKind, Unit, UnitStep,
};
pub use coverage::{CellReach, FileCoverage, LineTable, Looked, Reach};
pub use digest::{BadDigest, Digest};
pub use evidence::{Cell, Checked, Conclusion, Evidence, Note};
pub use fault::{Fault, Harm, Lead};
pub use finding::{Distinct, Finding, Kind, Status};
pub use fleet::{Fleet, NoFleet, Offer};
pub use gap::{Cause, Gap, Reason};
pub use gpu::{Gpu, GpuKind};
pub use header::HeaderCheck;
pub use job::{Build, Execute, Explain, Job, Program, Target, Time};
pub use kernel::{Kernel, Resources, SassChange};
pub use library::Library;
pub use other_toolchain::{CudaCompiler, OtherToolchain};
pub use outbox::{Action, Annotation, CheckRun, OutboxEntry};
pub use outcome::{Built, Code, Executed, Outcome, ProbeResult, Product, Timed};
pub use probe::Probe;
pub use project::{Dependency, Package, Project, Python};
pub use protocol::Protocol;
pub use purpose::{Enforcement, FollowUp, Place, Posting, Priority, Purpose, Thread};
pub use queue::{BadQueue, Hardware, Need, Queue, Trust};
pub use reads::Reads;
pub use report::{
    Commands, Cost, Covered, KernelChange, NotRun, Report, Reported, Revision, Showing, State, SuiteReport, SurveyCell,
    Timing, Verdict,
};
pub use request::{Bisect, CaseChoice, Goal, Options, Request};
pub use rules::{Acceptance, Mute, Rules};
pub use run::{Review, Run, Selected, Subject};
pub use sanitizer::Sanitizer;
pub use source::{Manifest, OnMain, Origin, Overlay, Source, Tier};
pub use suite::Suite;
pub use sweep::Sweep;
pub use task::{Command, CommandComment, Suspect, Task, TaskKind};
pub use timing::{Pair, Policy, Row, RowVerdict, Threshold};
pub use toolchain::{Compiler, Dialect, Toolchain, ToolchainChoice};
