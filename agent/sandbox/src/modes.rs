//! Lets a program make its own files executable. Landlock does not cover `chmod`, and seccomp cannot read a path. So
//! the kernel hands each call to the supervisor, which makes it itself if the file lies in the program's folder.

use crate::filter::filter_with;
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::prctl,
};
use seccompiler::SeccompAction;
use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io,
    os::{
        fd::{AsFd, AsRawFd, FromRawFd, OwnedFd},
        unix::{
            ffi::OsStrExt,
            fs::{FileExt, OpenOptionsExt, PermissionsExt},
        },
    },
    path::{Path, PathBuf},
};

const FCHMODAT2: i64 = 452;
pub(crate) const CALLS: &[i64] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
];
pub(crate) const OWNERS_RIGHTS: u32 = 0o700;

/// What becomes of a program's calls of `chmod`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Modes {
    Ignored,
    Supervised,
}

/// The calls of the thread that made it, and of all processes that this thread starts.
pub(crate) struct Listener(OwnedFd);

impl Listener {
    /// It fails where a container's runtime listens already.
    pub fn for_this_thread() -> io::Result<Self> {
        // The library has no word for this action, so another stands in.
        let mut filter = filter_with(CALLS.iter().map(|&call| (call, vec![])).collect(), SeccompAction::Trace(0))?;
        for instruction in filter.iter_mut().filter(|instruction| instruction.k == libc::SECCOMP_RET_TRACE) {
            instruction.k = libc::SECCOMP_RET_USER_NOTIF;
        }
        prctl::set_no_new_privs()?;
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr().cast() };
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: both crates' instructions have the kernel's layout, and it copies them.
        let fd = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
        // SAFETY: the descriptor is new.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(Errno::result(fd)? as i32) }))
    }

    /// Until no process is left that could call. `folder` is a real path.
    pub fn serve(self, folder: &Path) {
        loop {
            let mut waiting = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
            if poll(&mut waiting, PollTimeout::NONE).is_ok() && waiting[0].revents() != Some(PollFlags::POLLIN) {
                return;
            }
            // SAFETY: it is only numbers, and the kernel wants them to be zero.
            let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: the request is for this structure. It fails if the caller has ended meanwhile.
            if unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } != 0 {
                continue;
            }
            let errno = carry_out(&call, folder).err().map_or(0, |error| error.raw_os_error().unwrap_or(libc::EPERM));
            let answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: -errno, flags: 0 };
            // SAFETY: as above.
            unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
        }
    }
}

fn carry_out(call: &libc::seccomp_notif, folder: &Path) -> io::Result<()> {
    let process = PathBuf::from(format!("/proc/{}", call.pid));
    let descriptor = |fd: u64| match fd as i32 {
        libc::AT_FDCWD => process.join("cwd"),
        fd => process.join(format!("fd/{fd}")),
    };
    let named = |start: PathBuf, address: u64| {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let length = File::open(process.join("mem"))?.read_at(&mut bytes, address)?;
        let name = Path::new(OsStr::from_bytes(bytes[..length].split(|&byte| byte == 0).next().unwrap_or_default()));
        io::Result::Ok(name.strip_prefix("/proc/self").map_or_else(|_| start.join(name), |rest| process.join(rest)))
    };
    let [first, second, third, ..] = call.data.args;
    match i64::from(call.data.nr) {
        libc::SYS_fchmod => set_within(folder, &descriptor(first), second as u32),
        libc::SYS_fchmodat | FCHMODAT2 => set_within(folder, &named(descriptor(first), second)?, third as u32),
        _ => set_within(folder, &named(process.join("cwd"), first)?, second as u32),
    }
}

/// Does nothing to a file elsewhere. The file is opened first, so that no link can be swapped in after the check.
pub(crate) fn set_within(folder: &Path, path: &Path, mode: u32) -> io::Result<()> {
    let file = File::options().read(true).custom_flags(libc::O_PATH).open(path)?;
    let opened = format!("/proc/self/fd/{}", file.as_raw_fd());
    if !fs::read_link(&opened)?.starts_with(folder) {
        return Ok(());
    }
    // The agent must be able to measure and remove every folder.
    let mode = if file.metadata()?.is_dir() { OWNERS_RIGHTS } else { mode & OWNERS_RIGHTS };
    fs::set_permissions(opened, Permissions::from_mode(mode))
}
