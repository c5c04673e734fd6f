//! What a program may touch: Landlock for files, seccomp for what Landlock does not cover.

use crate::{
    filter::filter_with,
    modes::{self, Modes},
    spec::Spec,
};
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use nix::{
    mount::{MsFlags, mount},
    sched::{CloneFlags, unshare},
    sys::{
        prctl,
        resource::{Resource, setrlimit},
        signal::SigSet,
        statvfs::{FsFlags, statvfs},
    },
    unistd::{geteuid, setsid},
};
use seccompiler::{BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};
use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs, io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
};

const SYSTEM: [&str; 9] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/localtime", "/proc", "/sys/devices/system"];
const HARMLESS_DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];
const MAX_FILE_BYTES: u64 = 2 << 30;
/// The newest Landlock that this was tried with.
const LANDLOCK: ABI = ABI::V6;

/// What this kernel can enforce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Full,
    /// All but that a job can send signals to the user's other processes.
    WithoutSignals,
    None,
}

impl Support {
    pub fn of_this_kernel() -> Self {
        let files = has_landlock(ABI::V1);
        let signals = strict().scope(Scope::from_all(ABI::V6)).and_then(Ruleset::create).is_ok();
        // SAFETY: this only asks.
        let seccomp = unsafe { libc::prctl(libc::PR_GET_SECCOMP) } >= 0;
        match (files && seccomp, signals) {
            (true, true) => Self::Full,
            (true, false) => Self::WithoutSignals,
            (false, _) => Self::None,
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Full => "Landlock and seccomp",
            Self::WithoutSignals => "Landlock and seccomp; before Linux 6.12 a job can signal this user's processes",
            Self::None => "none: it needs Linux 5.13 or later with Landlock on, so only --trusted runs are taken",
        }
    }
}

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn has_landlock(version: ABI) -> bool {
    strict().handle_access(AccessFs::from_all(version)).and_then(Ruleset::create).is_ok()
}

/// Keeps this process's memory and environment from others of the same user.
pub fn protect_this_process() {
    prctl::set_dumpable(false).expect("any process may do this");
}

pub(crate) struct Confinement(Option<(RulesetCreated, Vec<BpfProgram>)>);

pub(crate) fn prepare(spec: &Spec, modes: Modes) -> io::Result<Confinement> {
    let landlock = if has_landlock(ABI::V3) {
        LANDLOCK
    } else if has_landlock(ABI::V2) {
        ABI::V2
    } else {
        ABI::V1
    };
    prepare_for(spec, modes, landlock)
}

fn prepare_for(spec: &Spec, modes: Modes, landlock: ABI) -> io::Result<Confinement> {
    if spec.unconfined {
        return Ok(Confinement(None));
    }
    if !spec.devices.is_empty() {
        freeze_kernel_settings().map_err(|error| {
            io::Error::other(format!("cannot protect /proc/sys from a job of root ({error}): run as another user"))
        })?;
    }
    let mut filters = vec![denied_calls(spec.may_connect)?, ignored_calls(modes)?, against_reserving()?];
    if !AccessFs::from_all(landlock).contains(AccessFs::Truncate) {
        filters.extend(against_truncation()?);
    }
    Ok(Confinement(Some((file_rules(spec, landlock).map_err(io::Error::other)?, filters))))
}

impl Confinement {
    pub fn enter(self) -> io::Result<()> {
        SigSet::all().thread_unblock()?;
        setsid()?;
        nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o077));
        setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
        // This fails only if the limit is lower already.
        setrlimit(Resource::RLIMIT_FSIZE, MAX_FILE_BYTES, MAX_FILE_BYTES).ok();
        // If memory runs out between two of the supervisor's looks, the job goes and not the agent.
        // Where /proc is read-only, the kernel chooses by size alone.
        fs::write("/proc/self/oom_score_adj", "1000").ok();
        let Some((rules, filters)) = self.0 else { return Ok(()) };
        drop_capabilities()?;
        rules.restrict_self().map_err(io::Error::other)?;
        filters.iter().try_for_each(|filter| seccompiler::apply_filter(filter).map_err(io::Error::other))
    }
}

pub(crate) fn exec_without_connect(mut command: impl Iterator<Item = OsString>) -> ! {
    let mut confined = || -> Result<io::Error, Box<dyn std::error::Error>> {
        // A domain of its own, however empty, keeps it from tracing the tool that may connect.
        Ruleset::default().handle_access(AccessFs::MakeBlock)?.create()?.restrict_self()?;
        seccompiler::apply_filter(&denied_calls(false)?)?;
        Ok(std::process::Command::new(command.next().unwrap_or_default()).args(&mut command).exec())
    };
    eprintln!("cannot start the program: {}", confined().map_or_else(|e| e.to_string(), |e| e.to_string()));
    std::process::exit(127)
}

fn file_rules(spec: &Spec, landlock: ABI) -> Result<RulesetCreated, RulesetError> {
    let (read, all) = (AccessFs::from_read(landlock), AccessFs::from_all(landlock));
    let write = all & (AccessFs::WriteFile | AccessFs::Truncate);
    let use_device = all & (AccessFs::ReadFile | AccessFs::IoctlDev | write);
    let secrets: Vec<_> = spec.secret.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let gpu = !spec.devices.is_empty();
    let roots = SYSTEM.iter().chain(gpu.then_some(&"/sys")).map(PathBuf::from).chain(spec.readable.iter().cloned());
    let roots: BTreeSet<_> = BTreeSet::from_iter(roots).iter().filter_map(|root| root.canonicalize().ok()).collect();
    let readable = roots.into_iter().flat_map(|root| without(root, &secrets));
    let devices = HARMLESS_DEVICES.iter().map(Path::new).chain(spec.devices.iter().map(PathBuf::as_path));
    Ruleset::default()
        .handle_access(all)?
        .handle_access(AccessNet::from_all(LANDLOCK))?
        .scope(Scope::from_all(LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(readable, read))?
        .add_rules(path_beneath_rules(devices, use_device))?
        // CUDA names its threads through /proc, and gives up if it cannot.
        .add_rules(path_beneath_rules(gpu.then_some("/proc"), write))?
        .add_rules(path_beneath_rules([&spec.folder], all & !(AccessFs::MakeBlock | AccessFs::MakeChar)))
}

/// Landlock only grants, so a folder with a secret in it is granted piece by piece.
fn without(path: PathBuf, secrets: &[PathBuf]) -> Vec<PathBuf> {
    if !secrets.iter().any(|secret| secret.starts_with(&path)) {
        return vec![path];
    }
    let entries = fs::read_dir(&path).ok().filter(|_| !secrets.contains(&path)).into_iter().flatten().flatten();
    entries.filter(|entry| !entry.path().is_symlink()).flat_map(|entry| without(entry.path(), secrets)).collect()
}

/// Root may write the kernel's settings even without capabilities, and GPU jobs may write to /proc.
fn freeze_kernel_settings() -> nix::Result<()> {
    let writable = |path: &&str| statvfs(*path).is_ok_and(|mounted| !mounted.flags().contains(FsFlags::ST_RDONLY));
    if !geteuid().is_root() || !writable(&"/proc/sys") {
        return Ok(());
    }
    let none = None::<&str>;
    unshare(CloneFlags::CLONE_NEWNS)?;
    // So that the mounts below it stay in this namespace. In a chroot, `/` is no mount.
    mount(none, "/proc", none, MsFlags::MS_REC | MsFlags::MS_SLAVE, none)?;
    let settings = ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs", "/proc/driver"];
    for path in settings.into_iter().filter(writable) {
        mount(Some(path), path, none, MsFlags::MS_BIND | MsFlags::MS_REC, none)?;
        mount(none, path, none, MsFlags::MS_BIND | MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY, none)?;
    }
    Ok(())
}

/// Together with `no_new_privs`, which Landlock sets, this lasts across exec.
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (header, none) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: both arrays have the layout of that version, and outlive the call.
    nix::errno::Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_ptr(), none.as_ptr()) })?;
    Ok(())
}

/// The rule that matches a call by one of its arguments.
fn when(index: u8, operator: SeccompCmpOp, value: i32) -> SeccompRule {
    let condition = SeccompCondition::new(index, SeccompCmpArgLen::Dword, operator, value as u64);
    SeccompRule::new(vec![condition.expect("the index is small")]).expect("it has a condition")
}

fn denied_calls(may_connect: bool) -> io::Result<BpfProgram> {
    // CUDA listens on local sockets. A datagram socket could send without connecting.
    let datagram = |kind| when(1, SeccompCmpOp::MaskedEq(0xf), kind);
    let sockets = vec![when(0, SeccompCmpOp::Ne, libc::AF_UNIX), datagram(libc::SOCK_DGRAM), datagram(libc::SOCK_RAW)];
    let mut rules = vec![
        (libc::SYS_socket, sockets.clone()),
        (libc::SYS_socketpair, sockets),
        (libc::SYS_prlimit64, vec![when(0, SeccompCmpOp::Ne, 0)]),
    ];
    let always = [
        libc::SYS_io_uring_setup,
        libc::SYS_keyctl,
        libc::SYS_add_key,
        libc::SYS_request_key,
        libc::SYS_bpf,
        libc::SYS_unshare,
        libc::SYS_setns,
        libc::SYS_shmget,
        libc::SYS_shmat,
        libc::SYS_msgget,
    ];
    rules.extend(always.into_iter().chain((!may_connect).then_some(libc::SYS_connect)).map(|call| (call, vec![])));
    filter(rules, libc::EPERM)
}

/// Before Linux 6.2 Landlock let any file be truncated by its name, and any readable one by opening it. What is left
/// takes the right to write.
fn against_truncation() -> io::Result<[BpfProgram; 2]> {
    use libc::*;
    let without_writing = |index| {
        let truncating = |mode| when(index, SeccompCmpOp::MaskedEq((O_ACCMODE | O_TRUNC) as u64), mode | O_TRUNC);
        vec![truncating(O_RDONLY), truncating(O_ACCMODE)]
    };
    let calls = vec![
        (SYS_truncate, vec![]),
        (SYS_openat, without_writing(2)),
        #[cfg(target_arch = "x86_64")]
        (SYS_open, without_writing(1)),
    ];
    // The flags of openat2 are out of seccomp's sight. Programs do without it where the kernel lacks it.
    Ok([filter(calls, EACCES)?, filter(vec![(SYS_openat2, vec![])], ENOSYS)?])
}

/// Landlock lets a file's owner change its mode, owner, times and attributes anywhere.
/// Tools expect these calls to succeed, so they do, without any effect.
fn ignored_calls(modes: Modes) -> io::Result<BpfProgram> {
    use libc::*;
    // setxattrat, removexattrat and file_setattr have these numbers everywhere.
    let mut calls = vec![463, 466, 469, SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_setxattr, SYS_lsetxattr];
    calls.extend([SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr]);
    #[cfg(target_arch = "x86_64")]
    calls.extend([SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat]);
    if modes == Modes::Ignored {
        calls.extend(modes::CALLS);
    }
    filter(calls.into_iter().map(|call| (call, vec![])).collect(), 0)
}

/// One call could take the whole disk between two looks at the folder. The C library writes zeros instead.
fn against_reserving() -> io::Result<BpfProgram> {
    filter(vec![(libc::SYS_fallocate, vec![])], libc::EOPNOTSUPP)
}

fn filter(rules: Vec<(i64, Vec<SeccompRule>)>, errno: i32) -> io::Result<BpfProgram> {
    filter_with(rules, SeccompAction::Errno(errno as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRIES: &str = r#"
import ctypes, os, subprocess, sys
path = sys.argv[1]
how = (ctypes.c_uint64 * 3)(os.O_TRUNC, 0, 0)
ctypes.CDLL(None).syscall(437, -100, path.encode(), how, 24)
ways = [lambda: os.truncate(path, 0), lambda: os.ftruncate(os.open(path, os.O_RDONLY), 0)]
for way in ways + [lambda mode=mode: os.open(path, mode | os.O_TRUNC) for mode in range(4)]:
    try:
        way()
    except OSError:
        pass
for _ in range(2):
    open("a.cpp", "w").write("int main() {}")
subprocess.run("g++ a.cpp && test -s a.out", shell=True, check=True)
"#;

    #[test]
    fn with_the_landlock_of_older_kernels_a_job_builds_and_truncates_no_file_of_others() {
        for landlock in [ABI::V1, ABI::V2, LANDLOCK] {
            let [job, others] = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let file = others.path().join("header.h");
            fs::write(&file, "kept").unwrap();
            let spec = Spec { folder: job.path().into(), readable: vec![others.path().into()], ..Spec::default() };
            let mut confinement = Some(prepare_for(&spec, Modes::Ignored, landlock).unwrap());
            let mut command = std::process::Command::new("/usr/bin/python3");
            command.args(["-c", TRIES]).arg(&file).current_dir(&job).env("TMPDIR", job.path());
            // SAFETY: the child only confines itself, and this is the crate's one test, so no thread holds a lock.
            unsafe { command.pre_exec(move || confinement.take().unwrap().enter()) };
            let output = command.output().unwrap();
            assert!(output.status.success(), "{landlock:?}: {}", String::from_utf8_lossy(&output.stderr));
            assert_eq!(fs::read_to_string(&file).unwrap(), "kept", "{landlock:?}");
        }
    }
}
