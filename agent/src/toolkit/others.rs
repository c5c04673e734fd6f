//! The toolchains that probes ask for in place of their run's.

use super::{Toolkit, find_compiler, install};
use anyhow::{Context, ensure};
use farm_model::{CudaCompiler, OtherToolchain, other_toolchain::Environment};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, Instant},
};

/// A sweep asks for a toolchain hundreds of times, and a package index may take minutes to refuse.
const RETRY_AFTER: Duration = Duration::from_secs(3600);

pub(crate) struct OtherToolchains {
    folder: PathBuf,
    may_install: bool,
    failures: Mutex<BTreeMap<String, Failure>>,
}

struct Failure {
    why: String,
    at: Instant,
}

impl OtherToolchains {
    pub fn new(toolkit_folder: &Path, may_install: bool) -> Self {
        Self { folder: toolkit_folder.join("others"), may_install, failures: Mutex::default() }
    }

    /// `own` is the run's toolkit. Installing can take minutes. The error says why the toolchain cannot be had.
    pub fn provide(&self, other: &OtherToolchain, own: &Toolkit) -> Result<Toolkit, String> {
        self.unless_it_has_failed(format!("{other:?}"), || self.toolkit(other, own))
    }

    /// The front end from which probes are derived, with `bin` and `lib` in its folder.
    pub fn clang(&self) -> Result<PathBuf, String> {
        if let Some(own) = users_clang() {
            return own;
        }
        self.unless_it_has_failed("clang".into(), || {
            let root = self.clang_folder();
            ensure!(self.may_install || install::is_complete(&root), "the agent was started with --no-install");
            install::clang(&root)?;
            Ok(root.canonicalize()?)
        })
    }

    fn clang_folder(&self) -> PathBuf {
        self.folder.join(format!("clang-{}", install::CLANG))
    }

    fn unless_it_has_failed<T>(&self, name: String, provide: impl FnOnce() -> anyhow::Result<T>) -> Result<T, String> {
        let failures = || self.failures.lock().expect("nothing panics while it is held");
        if let Some(failure) = failures().get(&name).filter(|failure| failure.at.elapsed() < RETRY_AFTER) {
            return Err(failure.why.clone());
        }
        provide().map_err(|error| {
            let why = format!("{error:#}");
            failures().insert(name, Failure { why: why.clone(), at: Instant::now() });
            why
        })
    }

    fn toolkit(&self, other: &OtherToolchain, own: &Toolkit) -> anyhow::Result<Toolkit> {
        let mut toolkit = own.clone();
        toolkit.compiler = None;
        toolkit.toolchain.compiler = None;
        if let Some((environment, version)) = other.cuda_environment().zip(other.cuda.as_ref()) {
            toolkit.root = self.installed(&environment)?;
            toolkit.toolchain.cuda = version.to_string();
        }
        if let Some(environment) = other.host_environment() {
            let program = self.installed(&environment)?.join(other.host_compiler());
            (toolkit.host_compiler, toolkit.toolchain.host) = find_compiler(&program.to_string_lossy())?;
        }
        if other.compiler == CudaCompiler::Clang {
            toolkit.compiler = Some(toolkit.host_compiler.clone());
            toolkit.toolchain.compiler = Some(toolkit.toolchain.host.clone());
        }
        Ok(toolkit)
    }

    fn installed(&self, environment: &Environment) -> anyhow::Result<PathBuf> {
        let root = self.folder.join(&environment.name);
        ensure!(self.may_install || install::is_complete(&root), "the agent was started with --no-install");
        install::environment(&root, environment)?;
        root.canonicalize().with_context(|| format!("cannot read {}", root.display()))
    }
}

fn users_clang() -> Option<Result<PathBuf, String>> {
    let own = PathBuf::from(std::env::var_os("FARM_CLANG").filter(|folder| !folder.is_empty())?);
    Some(own.canonicalize().map_err(|error| format!("FARM_CLANG is {}: {error}", own.display())))
}

/// Where clang is or will come from, or why there will be none. This installs nothing.
pub fn describe_clang(toolkit_folder: &Path) -> Result<String, String> {
    let root = OtherToolchains::new(toolkit_folder, false).clang_folder();
    match (users_clang(), install::conda()) {
        (Some(own), _) => own.map(|folder| folder.display().to_string()),
        _ if install::is_complete(&root) => Ok(root.display().to_string()),
        (None, Some(conda)) => Ok(format!("none yet: the first check installs it with {conda}")),
        (None, None) => Err("none, so no probes come from a change: install micromamba, or set FARM_CLANG".into()),
    }
}
