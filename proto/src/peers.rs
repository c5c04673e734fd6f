//! Tells whose process has made a connection on loopback. Without a token, that is all that there is to go by.

use std::{
    net::{IpAddr, SocketAddr},
    os::unix::fs::MetadataExt,
};

const ESTABLISHED: &str = "01";

/// Whether the other end belongs to this process's user, or to root.
pub fn is_the_owners(own_end: SocketAddr, other_end: SocketAddr) -> bool {
    // Even for a process that protects its memory, the folder is its user's.
    let owner = std::fs::metadata("/proc/self").map(|folder| folder.uid());
    let user = other_end.ip().to_canonical().is_loopback().then(|| user_at(other_end, own_end)).flatten();
    user.is_some_and(|user| user == 0 || owner.is_ok_and(|owner| owner == user))
}

fn user_at(other_end: SocketAddr, own_end: SocketAddr) -> Option<u32> {
    let canonical = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
    let ends = [other_end, own_end].map(|end| Some(canonical(end)));
    let user_in = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        // A socket that its process has closed has no inode, and passes for root's.
        [_, own, other, ESTABLISHED, _, _, _, user, _, inode, ..] if inode != "0" => {
            ([own, other].map(|end| address(end).map(canonical)) == ends).then(|| user.parse().ok())?
        }
        _ => None,
    };
    let mut tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().filter_map(|it| std::fs::read_to_string(it).ok());
    tables.find_map(|table| table.lines().find_map(user_in))
}

/// Such as `0100007F:1B9E`. The kernel prints each four bytes as a number.
fn address(text: &str) -> Option<SocketAddr> {
    let (digits, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..digits.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(digits.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let ip = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from).or(<[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some(SocketAddr::new(ip.ok()?, u16::from_str_radix(port, 16).ok()?))
}
