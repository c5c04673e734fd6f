//! One job's folder and log. Every command of a job starts here, and so in the sandbox.

use crate::{
    cache::{Cache, Unpacked},
    gpu::Device,
    toolkit::{Toolkit, others::OtherToolchains},
};
use anyhow::{Context, bail, ensure};
use farm_diagnostics::{
    assertion,
    machine::{library_is_too_old, trouble_with_the_machine},
    program::last_lines,
};
use farm_model::{
    Digest, Files, Finding, Kind, Outcome, Product, Target, Test,
    folders::{CASE, TREE, dependency},
    text::{decoded, stays_inside},
};
use farm_sandbox::{End, Finished, Limits, Spec, Stopped};
use farm_toolchain::commands::shell_line;
use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::{OpenOptionsExt, symlink},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use walkdir::WalkDir;

/// A job's log keeps this much of each command's output, and four times as much in all.
const LOG_BYTES: usize = 8 << 20;
/// Of the end of its log, a job without an outcome keeps this much.
const UNFINISHED_LOG_BYTES: usize = 1 << 20;
/// With less room than this, tools fail in ways that look like faults of the revision.
const LEAST_FREE_BYTES: u64 = 64 << 20;

/// The archive of the revision, and of each dependency under its name.
pub(crate) type Trees<'a> = BTreeMap<&'a str, Digest>;

pub(crate) fn folder_of_tree(name: &str) -> String {
    if name == TREE { TREE.into() } else { dependency(name) }
}

/// What all of an agent's jobs share.
pub(crate) struct Machine {
    pub cache: Cache,
    pub toolkit_folder: PathBuf,
    pub others: Arc<OtherToolchains>,
    /// Files that no job may read.
    pub secret: Vec<PathBuf>,
    pub sandboxed: bool,
    pub may_install: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub(crate) struct Unfinished {
    reason: String,
    pub log: String,
}

pub(crate) struct Workspace<'a> {
    pub target: &'a Target,
    pub toolkit: &'a Toolkit,
    pub device: Option<&'a Device>,
    machine: &'a Machine,
    stop: CancellationToken,
    folder: TempDir,
    /// The folders outside its own that the job may read.
    linked: Vec<Unpacked>,
    pub added_flags: Vec<String>,
    /// The suite's test that is being run.
    pub test: Option<Arc<Test>>,
    log: String,
    seconds: f64,
    pub cpu_seconds: f64,
    _gpu_lock: Option<File>,
}

impl<'a> Workspace<'a> {
    pub async fn new(
        machine: &'a Machine,
        target: &'a Target,
        toolkit: &'a Toolkit,
        device: Option<&'a Device>,
        stop: CancellationToken,
    ) -> anyhow::Result<Self> {
        let _gpu_lock = match device {
            Some(device) => Some(stop.run_until_cancelled(device.lock()).await.context("the job was stopped")??),
            None => None,
        };
        let (folder, linked, log) = (machine.cache.new_folder()?, Vec::new(), String::new());
        let mut workspace = Self {
            target,
            toolkit,
            device,
            machine,
            stop,
            folder,
            linked,
            added_flags: Vec::new(),
            test: None,
            log,
            seconds: 0.0,
            cpu_seconds: 0.0,
            _gpu_lock,
        };
        workspace.bring_the_case().await?;
        Ok(workspace)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Makes an archive's files readable under `name`, and returns where they really are.
    pub async fn link(&mut self, name: &str, archive: &Digest) -> anyhow::Result<PathBuf> {
        let unpacked = self.unless_stopped(self.machine.cache.unpacked(archive)).await?;
        let path = unpacked.path().to_owned();
        symlink(&path, self.path(name))?;
        self.linked.push(unpacked);
        Ok(path)
    }

    /// Gives the job its own copy of an archive's files, which it may change.
    pub async fn copy(&mut self, name: &str, archive: &Digest) -> anyhow::Result<()> {
        let (content, folder) = (self.get(archive).await?, self.path(name));
        self.blocking(move || Ok(farm_archive::unpack(&content, &folder)?)).await
    }

    /// Gives the job its own copy of each tree: the revision's, and each dependency's under its name.
    pub async fn copy_trees(&mut self, trees: &Trees<'_>) -> anyhow::Result<()> {
        for (name, archive) in trees {
            self.copy(&folder_of_tree(name), archive).await?;
        }
        Ok(())
    }

    /// Copies an archive's files into the job's folder, among any others, and gives their paths.
    pub async fn overlay(&self, archive: &Digest) -> anyhow::Result<Vec<String>> {
        let unpacked = self.unless_stopped(self.machine.cache.unpacked(archive)).await?;
        let mut paths = Vec::new();
        for entry in WalkDir::new(unpacked.path()).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
            let path = entry.path().strip_prefix(unpacked.path())?.to_string_lossy().into_owned();
            io::copy(&mut File::open(entry.path())?, &mut self.create(&path)?)?;
            paths.push(path);
        }
        Ok(paths)
    }

    pub async fn files_of(&self, archive: &Digest) -> anyhow::Result<Files> {
        let content = self.get(archive).await?;
        self.blocking(move || Ok(farm_archive::read(&content, farm_archive::MAX_BYTES)?)).await
    }

    /// Makes a folder of the job. No link that the job has left can lead it elsewhere.
    pub fn make_folder(&self, name: &str) -> io::Result<PathBuf> {
        let mut folder = self.folder.path().to_owned();
        for part in name.split('/').filter(|part| !part.is_empty()) {
            folder.push(part);
            match folder.symlink_metadata() {
                Ok(found) if found.is_dir() && part != ".." => {}
                Ok(_) => return Err(io::Error::other(format!("{name} is no folder within the job's"))),
                Err(_) => fs::create_dir(&folder)?,
            }
        }
        Ok(folder)
    }

    fn place_for(&self, name: &str) -> io::Result<PathBuf> {
        let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
        Ok(self.make_folder(folder)?.join(file))
    }

    fn create(&self, name: &str) -> io::Result<File> {
        File::options().write(true).create_new(true).mode(0o700).open(self.place_for(name)?)
    }

    /// Writes a new file, which can be run.
    pub fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        self.create(name)?.write_all(content)
    }

    /// Writes a file in place of whatever the job may have left there.
    pub fn replace(&self, name: &str, content: &[u8]) -> io::Result<()> {
        self.discard(name)?;
        self.write(name, content)
    }

    /// Removes a file, if it is there.
    pub fn discard(&self, name: &str) -> io::Result<()> {
        self.remove(name).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.place_for(name)?)
    }

    /// A new folder that the agent fills and the job only reads.
    pub fn read_only_folder(&mut self) -> io::Result<PathBuf> {
        let folder = self.machine.cache.new_folder()?;
        let path = folder.path().to_owned();
        self.linked.push(folder.into());
        Ok(path)
    }

    /// The folder in which clang is installed, or why it cannot be had.
    pub async fn clang(&self) -> anyhow::Result<Result<PathBuf, String>> {
        let others = self.machine.others.clone();
        self.blocking(move || Ok(others.clang())).await
    }

    pub fn toolkits(&self) -> &Path {
        &self.machine.toolkit_folder
    }

    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        self.unless_stopped(async { tokio::task::spawn_blocking(work).await? }).await
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        self.stop.run_until_cancelled(work).await.context("the job was stopped")?
    }

    /// Whether a file outside the job belongs to the system, the toolchain or a dependency, and so is no secret.
    pub fn is_installed(&self, path: &Path) -> bool {
        let system = ["/usr/include", "/usr/lib"].map(Path::new);
        let linked = self.linked.iter().map(|unpacked| unpacked.path());
        system.into_iter().chain([&*self.toolkit.root]).chain(linked).any(|folder| path.starts_with(folder))
    }

    pub fn start_over(&mut self) -> io::Result<()> {
        (self.folder, self.linked) = (self.machine.cache.new_folder()?, Vec::new());
        Ok(())
    }

    /// Starts over with the case alone.
    pub async fn clear(&mut self) -> anyhow::Result<()> {
        self.start_over()?;
        self.bring_the_case().await
    }

    async fn bring_the_case(&mut self) -> anyhow::Result<()> {
        let case = &self.target.case;
        if let Some(draft) = case.draft() {
            let mut files = self.files_of(&case.files).await?;
            files.extend(draft.files.iter().map(|(name, text)| (name.clone(), text.clone().into_bytes())));
            return files.iter().try_for_each(|(name, content)| Ok(self.write(&format!("{CASE}/{name}"), content)?));
        }
        self.link(CASE, &case.files).await?;
        if let Some(generated) = case.generated() {
            ensure!(stays_inside(&case.config.source), "the source's name leaves the job's folder");
            fs::write(self.path(&case.config.source), &generated.text)?;
        }
        Ok(())
    }

    /// What compiles and links the case, with the flags that it has asked for.
    pub fn compiler(&self) -> Vec<String> {
        let program =
            if self.target.case.config.host_only { self.toolkit.host_compiler() } else { self.toolkit.compiler() };
        [program, self.added_flags.clone()].concat()
    }

    pub fn may_install(&self) -> bool {
        self.machine.may_install
    }

    /// Where one of the case's sources is, within the job's folder.
    pub fn source(&self, name: &str) -> String {
        if self.target.case.generated().is_some() { name.into() } else { format!("{CASE}/{name}") }
    }

    pub fn spec(&self, command: Vec<String>, seconds: u32) -> Spec {
        let limits = &self.target.case.config.limits;
        let folder = self.folder.path().to_string_lossy().into_owned();
        let mut spec = Spec {
            command,
            env: vec![("HOME".into(), folder.clone()), ("TMPDIR".into(), folder), ("LC_ALL".into(), "C".into())],
            folder: self.folder.path().into(),
            readable: self.linked.iter().map(|unpacked| unpacked.path().into()).collect(),
            secret: self.machine.secret.clone(),
            unconfined: !self.machine.sandboxed,
            limits: Limits {
                time: Duration::from_secs(seconds.into()),
                memory_bytes: u64::from(limits.memory_mib) << 20,
                output_bytes: u64::from(limits.output_mib) << 20,
                disk_bytes: u64::from(limits.disk_mib) << 20,
            },
            ..Spec::default()
        };
        self.toolkit.grant(&mut spec);
        if self.target.case.config.is_in_tree() {
            spec.may_make_executable = true;
            spec.env.extend(self.toolkit.variables(self.target.arch));
        }
        match self.device {
            Some(device) => device.grant(&mut spec),
            None => spec.env.push(("CUDA_VISIBLE_DEVICES".into(), String::new())),
        }
        spec
    }

    /// Runs a command of the farm's own, which is not counted as the job's time.
    pub async fn run_unjudged(&mut self, spec: &Spec) -> anyhow::Result<Finished> {
        self.note(&format!("$ {}", shell_line(&spec.command)));
        let finished = self.in_sandbox(spec).await?;
        self.note(&finished.output);
        self.note(&format!("[{:?} after {:.2} s]", finished.end, finished.seconds));
        Ok(finished)
    }

    /// Fails if the machine, and not the command, is at fault.
    pub async fn run(&mut self, spec: &Spec) -> anyhow::Result<Finished> {
        let finished = self.run_unjudged(spec).await?;
        self.account_for(finished)
    }

    /// The same, for a caller that writes the log itself.
    pub async fn run_unlogged(&mut self, spec: &Spec) -> anyhow::Result<Finished> {
        let finished = self.in_sandbox(spec).await?;
        self.account_for(finished)
    }

    async fn in_sandbox(&mut self, spec: &Spec) -> io::Result<Finished> {
        let finished = farm_sandbox::run(spec, self.stop.cancelled()).await;
        if let Some(Stopped { output }) = finished.as_ref().err().and_then(|error| error.get_ref()?.downcast_ref()) {
            self.note(output);
        }
        finished
    }

    /// For a job that ends without an outcome.
    pub fn with_log(&self, error: anyhow::Error) -> anyhow::Error {
        let end = &self.log[self.log.ceil_char_boundary(self.log.len().saturating_sub(UNFINISHED_LOG_BYTES))..];
        Unfinished { reason: format!("{error:#}"), log: format!("{end}[{error:#}]\n") }.into()
    }

    fn account_for(&mut self, finished: Finished) -> anyhow::Result<Finished> {
        self.seconds += finished.seconds;
        self.cpu_seconds += finished.cpu_seconds;
        self.ensure_room()?;
        if let Some(line) = library_is_too_old(&finished.output).filter(|_| finished.end != End::Exited(0)) {
            bail!("this agent's system is older than its builders': build on the oldest ({line})");
        }
        // With no GPU given, CUDA's complaint that there is none is the program's own affair.
        let trouble = trouble_with_the_machine(&finished.output)
            .filter(|line| self.device.is_some() || !line.contains("cudaError"));
        match trouble {
            Some(line) if finished.end != End::Exited(0) => bail!("{line}"),
            _ if finished.end == End::Exited(0) && finished.looked_away => {
                bail!("the machine was too busy to see whether the program used the GPU")
            }
            _ if finished.end == End::Signalled(nix::libc::SIGKILL) => {
                bail!("a process was killed from outside; is memory short?")
            }
            _ => Ok(finished),
        }
    }

    fn ensure_room(&self) -> anyhow::Result<()> {
        let disk = nix::sys::statvfs::statvfs(self.folder.path()).context("cannot tell how full the disk is")?;
        let free = disk.blocks_available().saturating_mul(disk.fragment_size());
        // A file system that counts no blocks, as some sandboxes give, says nothing of its room.
        let is_full = disk.blocks() > 0 && free < LEAST_FREE_BYTES;
        ensure!(!is_full, "the agent's disk is full, with {} KiB free: make room, or move FARM_HOME", free >> 10);
        Ok(())
    }

    pub fn log(&self) -> &str {
        &self.log
    }

    pub fn note(&mut self, text: &str) {
        let room = if self.log.len() < 4 * LOG_BYTES { LOG_BYTES } else { 200 };
        let kept = text[..text.floor_char_boundary(room)].trim_end();
        if !kept.is_empty() {
            self.log.extend([kept, if text.len() > room { "\n[cut]\n" } else { "\n" }]);
        }
    }

    /// A file that a job wrote in its folder. It may have left a link or a pipe there instead.
    pub fn open(&self, name: impl AsRef<Path>) -> Option<File> {
        let flags = nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK;
        let path = self.folder.path().join(name).canonicalize().ok().filter(|path| path.starts_with(&self.folder))?;
        let file = File::options().read(true).custom_flags(flags).open(path).ok()?;
        file.metadata().ok()?.is_file().then_some(file)
    }

    /// `None` if the file is missing, or larger than a blob may be.
    pub fn read(&self, name: impl AsRef<Path>) -> Option<Vec<u8>> {
        let mut content = Vec::new();
        self.open(name)?.take(farm_proto::MAX_BLOB_BYTES as u64).read_to_end(&mut content).ok()?;
        (content.len() < farm_proto::MAX_BLOB_BYTES).then_some(content)
    }

    pub fn read_text(&self, name: impl AsRef<Path>) -> Option<String> {
        self.read(name).map(|content| decoded(&content).into_owned())
    }

    /// The files in a folder of the job whose names end so, sorted.
    pub fn files_ending(&self, folder: &str, suffix: &str) -> io::Result<Vec<PathBuf>> {
        let paths = fs::read_dir(self.path(folder))?.flatten().map(|entry| entry.path());
        let mut paths: Vec<_> = paths.filter(|path| path.to_string_lossy().ends_with(suffix)).collect();
        paths.sort();
        Ok(paths)
    }

    pub async fn get(&self, blob: &Digest) -> anyhow::Result<Vec<u8>> {
        self.unless_stopped(self.machine.cache.get(blob)).await
    }

    pub async fn put(&self, content: &[u8]) -> anyhow::Result<Digest> {
        self.unless_stopped(self.machine.cache.put(content)).await
    }

    pub async fn into_outcome(self, product: Product, installation: Digest) -> anyhow::Result<Outcome> {
        let log = Some(self.put(self.log.as_bytes()).await?);
        Ok(Outcome { product, log, seconds: self.seconds, reused: false, installation: Some(installation) })
    }
}

/// How a command went wrong other than by its exit status, if it did.
pub(crate) fn abnormal_end(spec: &Spec, finished: &Finished) -> Option<Finding> {
    let Limits { time, memory_bytes, output_bytes, disk_bytes } = spec.limits;
    let (kind, title) = match finished.end {
        End::Signalled(nix::libc::SIGABRT) if let Some(cause) = assertion::first_in(&finished.output) => {
            return Some(cause);
        }
        End::TimedOut => (Kind::Timeout, format!("Still running after {} s", time.as_secs())),
        End::Flooded => (Kind::OutputFlood, format!("Wrote more than {} MiB of output", output_bytes >> 20)),
        End::OutOfMemory => (Kind::MemoryLimit, format!("Used more than {} MiB of memory", memory_bytes >> 20)),
        End::OutOfDisk => (Kind::OutputFlood, format!("Wrote more than {} MiB of files", disk_bytes >> 20)),
        End::TooManyProcesses => (Kind::StrayProcess, "Started hundreds of processes".into()),
        End::Signalled(signal) => {
            let name = nix::sys::signal::Signal::try_from(signal).map_or("a signal", |signal| signal.as_str());
            (Kind::Crash, format!("Crashed on the host with {name}"))
        }
        End::Exited(_) if finished.left_processes => (Kind::StrayProcess, "Left a process running".into()),
        End::Exited(_) => return None,
    };
    let identity = if kind == Kind::Crash { "host" } else { "" };
    Some(Finding::new(kind, &title, identity).quoting(last_lines(&finished.output)))
}
