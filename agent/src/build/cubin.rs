//! What a cubin says of a kernel beyond what ptxas prints.

use super::fingerprint::Fingerprint;
use farm_model::{Digest, Kernel};
use object::{Object, ObjectSection};
use std::collections::HashSet;

/// The format of an attribute that has a length, and the attribute for launch bounds.
const SIZED: u8 = 4;
const MAX_THREADS: u8 = 5;

pub(super) fn describe(cubin: &[u8], kernels: &mut [Kernel]) {
    let Ok(file) = object::File::parse(cubin) else { return };
    for kernel in kernels {
        let section = |prefix| file.section_by_name(&format!("{prefix}.{}", kernel.symbol))?.data().ok();
        if let Some(text) = section(".text") {
            (kernel.threads, kernel.code) =
                (section(".nv.info").and_then(max_threads), Digest::of(text).as_str()[..16].into());
        }
    }
}

/// Gives each kernel a fingerprint of its own sections, and adds all other sections to `rest`.
pub(super) fn take_apart(cubin: &[u8], kernels: &mut [Kernel], rest: &mut Fingerprint) -> anyhow::Result<()> {
    for kernel in kernels.iter_mut() {
        let mut own = rest.sibling();
        own.add_sections(cubin, |section| owner(section) == kernel.symbol)?;
        kernel.fingerprint = Some(own.finish());
    }
    let symbols: HashSet<_> = kernels.iter().map(|kernel| kernel.symbol.as_str()).collect();
    // That one lists the registers and the stack of every kernel, which its own attributes and code imply.
    rest.add_sections(cubin, |section| !symbols.contains(owner(section)) && !section.ends_with(".nv.info"))
}

/// A kernel's sections have names such as `.nv.constant0.SYMBOL`.
fn owner(section: &str) -> &str {
    section.rsplit('.').next().unwrap_or_default()
}

fn max_threads(mut info: &[u8]) -> Option<u32> {
    while let [format, attribute, low, high, rest @ ..] = info {
        let (value, tail) =
            rest.split_at_checked(if *format == SIZED { u16::from_le_bytes([*low, *high]).into() } else { 0 })?;
        if (*format, *attribute) == (SIZED, MAX_THREADS) {
            return value
                .as_chunks()
                .0
                .iter()
                .try_fold(1u32, |threads, extent| threads.checked_mul(u32::from_le_bytes(*extent)));
        }
        info = tail;
    }
    None
}
