//! Makes a seccomp filter.

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, SeccompRule};
use std::io;

/// It allows every call that no rule matches.
pub(crate) fn filter_with(rules: Vec<(i64, Vec<SeccompRule>)>, action: SeccompAction) -> io::Result<BpfProgram> {
    // The x32 calls are the same ones under other numbers.
    let both = rules.into_iter().flat_map(|(call, rules)| [(call | 0x4000_0000, rules.clone()), (call, rules)]);
    let arch = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    let filter = SeccompFilter::new(both.collect(), SeccompAction::Allow, action, arch);
    filter.and_then(BpfProgram::try_from).map_err(io::Error::other)
}
