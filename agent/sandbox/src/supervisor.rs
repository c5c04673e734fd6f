//! The process between the agent and one program. Orphans fall to it, so none gets away.

use crate::{
    confine, disk,
    modes::{Listener, Modes},
    processes,
    spec::{End, Finished, Spec},
};
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, poll},
    sys::{
        prctl,
        signal::{SigSet, Signal, kill},
        signalfd::{SfdFlags, SignalFd},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};
use std::{
    io::{self, Write},
    os::{fd::AsFd, unix::process::CommandExt},
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

const MAX_PROCESSES: usize = 512;
/// How long helpers, such as a sanitizer's, may outlive the program.
const GRACE: Duration = Duration::from_secs(1);

/// Reads a [`Spec`] from standard input and answers on standard output. The program writes to standard error.
pub(crate) fn main() -> ! {
    let answer = supervise().map_err(|error| error.to_string());
    end_all();
    // This fails only if the caller is gone, and then nobody is left to tell.
    io::stdout().write_all(&serde_json::to_vec(&answer).expect("it has only string keys")).ok();
    std::process::exit(0)
}

fn supervise() -> io::Result<Finished> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let spec: Spec = serde_json::from_str(&line)?;
    prctl::set_child_subreaper(true)?;
    let signals = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]);
    signals.thread_block()?;
    let signals = SignalFd::with_flags(&signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
    let mut last_look = Instant::now();
    let mut looked_away = false;
    let folder = spec.folder.canonicalize()?;
    let program = start(&spec, folder.clone())?;
    let disk_watch = std::thread::spawn(move || disk::wait_until_above(spec.limits.disk_bytes, &folder));
    let started = Instant::now();
    let stdin = io::stdin();
    let mut ended = None::<(End, Duration)>;
    let mut opened_device = false;
    loop {
        let pause = if opened_device || spec.devices.is_empty() { 100u8 } else { 10 };
        let mut waiting = [stdin.as_fd(), signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        match poll(&mut waiting, pause) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let abandoned = waiting[0].any().unwrap_or(true);
        while let Some(signal) = signals.read_signal()? {
            if signal.ssi_signo != Signal::SIGCHLD as u32 {
                return Err(io::Error::other("the sandbox was told to stop"));
            }
        }
        let any_left = reap(|pid, end| {
            if pid == program {
                ended = Some((end, started.elapsed()));
            }
        });
        let look = Instant::now();
        let alive = if any_left { processes::descendants()? } else { Vec::new() };
        opened_device =
            opened_device || !spec.devices.is_empty() && alive.iter().any(|one| one.has_open(&spec.devices));
        // Starting CUDA takes a tenth of a second or more.
        looked_away |= std::mem::replace(&mut last_look, look).elapsed() > Duration::from_millis(100);
        let now = started.elapsed();
        let (end, elapsed) = match ended {
            Some((end, at)) if !any_left || now > at + GRACE => (end, at),
            _ if alive.len() > MAX_PROCESSES => (End::TooManyProcesses, now),
            _ if alive.iter().map(|one| one.resident_bytes).sum::<u64>() > spec.limits.memory_bytes => {
                (End::OutOfMemory, now)
            }
            _ if disk_watch.is_finished() => (End::OutOfDisk, now),
            _ if abandoned => (End::Flooded, now),
            None if now > spec.limits.time => (End::TimedOut, now),
            _ => continue,
        };
        let left_processes = any_left && ended.is_some();
        return Ok(Finished {
            end,
            left_processes,
            opened_device,
            looked_away: looked_away && !opened_device && !spec.devices.is_empty(),
            seconds: elapsed.as_secs_f64(),
            cpu_seconds: cpu_seconds_of_children()?,
            output: String::new(),
        });
    }
}

fn cpu_seconds_of_children() -> io::Result<f64> {
    use nix::sys::{
        resource::{UsageWho, getrusage},
        time::TimeValLike,
    };
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// `folder` is the real path of the program's.
fn start(spec: &Spec, folder: PathBuf) -> io::Result<Pid> {
    if !spec.may_make_executable || spec.unconfined {
        return spawn(spec, Modes::Ignored);
    }
    // In a thread of its own, since the supervisor's own calls must not be handed to itself.
    let listen_and_spawn = || {
        let listener = Listener::for_this_thread().ok();
        (spawn(spec, if listener.is_some() { Modes::Supervised } else { Modes::Ignored }), listener)
    };
    let (program, listener) =
        std::thread::scope(|scope| scope.spawn(listen_and_spawn).join()).expect("it does not panic");
    if let Some(listener) = listener {
        std::thread::spawn(move || listener.serve(&folder));
    }
    program
}

fn spawn(spec: &Spec, modes: Modes) -> io::Result<Pid> {
    let (program, args) = spec.command.split_first().ok_or_else(|| io::Error::other("there is no command"))?;
    let mut command = Command::new(program);
    command.args(args).env_clear().envs(spec.env.iter().cloned()).current_dir(&spec.folder);
    command.stdin(Stdio::null()).stdout(io::stderr());
    let mut confinement = Some(confine::prepare(spec, modes)?);
    // SAFETY: no other thread of the supervisor is at work yet, so its child may do anything before it execs.
    unsafe { command.pre_exec(move || confinement.take().expect("it is started once").enter()) };
    let child = command.spawn().map_err(|error| io::Error::other(format!("cannot start {program}: {error}")))?;
    Ok(Pid::from_raw(child.id() as i32))
}

/// Collects the children that have ended. Returns whether any is left.
fn reap(mut ended: impl FnMut(Pid, End)) -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL)) {
            Ok(WaitStatus::Exited(pid, status)) => ended(pid, End::Exited(status)),
            Ok(WaitStatus::Signaled(pid, Signal::SIGXFSZ, _)) => ended(pid, End::Flooded),
            Ok(WaitStatus::Signaled(pid, signal, _)) => ended(pid, End::Signalled(signal as i32)),
            Ok(WaitStatus::StillAlive) => return true,
            Err(Errno::ECHILD) => return false,
            _ => {}
        }
    }
}

fn end_all() {
    // A process stuck in a broken driver cannot be killed, and must not take the agent with it.
    let deadline = Instant::now() + Duration::from_secs(30);
    // A process may end before it is signalled, and whatever a round misses the next one finds.
    while reap(|_, _| ()) && Instant::now() < deadline {
        for process in processes::descendants().unwrap_or_default() {
            // A whole group ends at once, however fast it forks.
            if process.group != nix::unistd::getpgrp() && process.group.as_raw() > 1 {
                nix::sys::signal::killpg(process.group, Signal::SIGKILL).ok();
            }
            kill(process.pid, Signal::SIGKILL).ok();
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}
