//! Says what a change did to the compiled code.

use super::{Ledger, ask};
use crate::{
    Source,
    job::{Code, Explain, Program, Target},
    kernel::Kernel,
    report::KernelChange,
    symbols::instance_name,
};

/// How many kernels of one program are disassembled.
const EXPLAINED: usize = 16;

/// `sides` are base and head. A disassembly that fails takes nothing from the verdict.
pub(super) fn of_kernels(
    ledger: &mut Ledger,
    target: &Target,
    sides: [(&Source, &Code); 2],
    pairs: &[(&Kernel, &Kernel)],
) -> Vec<KernelChange> {
    let cubins = sides.map(|(source, code)| {
        let (archive, fingerprint) = (code.cubins.clone()?, code.fingerprint.clone());
        Some(Program { archive, fingerprint, label: source.label(), tier: source.tier.clone() })
    });
    let kernels = pairs.iter().take(EXPLAINED).map(|(old, new)| [old.symbol.clone(), new.symbol.clone()]).collect();
    let explained = match cubins {
        [Some(base), Some(head)] if !pairs.is_empty() => {
            ask!(ledger, Explain(Explain { target: target.clone(), sides: [base, head], kernels }) -> Explained).ok()
        }
        _ => None,
    };
    let change = |(index, (old, new)): (usize, &(&Kernel, &Kernel))| KernelChange {
        case: target.case.name.clone(),
        arch: target.arch.to_string(),
        kernel: new.name(),
        instance: instance_name(&new.symbol),
        base: old.uses,
        head: new.uses,
        sass: explained.and_then(|explained| explained.get(index)).cloned(),
    };
    pairs.iter().enumerate().map(change).collect()
}

/// One compile of each side on a busy machine can show only a large change.
pub(super) fn of_compile_time(target: &Target, seconds: [Option<f64>; 2]) -> Option<String> {
    let (base, head) = (seconds[0]?, seconds[1]?);
    ((head - base).abs() > 5.0 && head.max(base) > 1.4 * head.min(base)).then(|| {
        let (case, arch) = (&target.case.name, target.arch);
        format!("{case} for {arch} compiled in {head:.0} s, against {base:.0} s at base, which load alone can cause.")
    })
}
