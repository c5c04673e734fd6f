//! Reads each kernel's resources from `ptxas -v`.

use crate::model::Kernel;

pub fn kernels(log: &str) -> Vec<Kernel> {
    let mut kernels: Vec<Kernel> = Vec::new();
    // Called functions have properties too, and they come in between.
    let mut in_kernel = false;
    for line in log.lines() {
        if let Some((_, rest)) = line.split_once("Compiling entry function '") {
            let symbol = rest.split('\'').next().unwrap_or_default().to_owned();
            kernels.push(Kernel { symbol, ..Kernel::default() });
            continue;
        }
        let Some(kernel) = kernels.last_mut() else { continue };
        if let Some((_, symbol)) = line.split_once("Function properties for ") {
            in_kernel = symbol.trim() == kernel.symbol;
        } else if in_kernel && line.contains(" bytes stack frame") {
            kernel.uses.stack_bytes = number_before(line, " bytes stack frame");
            kernel.uses.spill_bytes = number_before(line, " bytes spill stores");
        } else if line.starts_with("ptxas info") && line.contains(": Used ") {
            kernel.uses.registers = number_before(line, " registers");
            kernel.uses.shared_bytes = number_before(line, " bytes smem");
        }
    }
    kernels
}

fn number_before(line: &str, unit: &str) -> u32 {
    line.split_once(unit).and_then(|(before, _)| before.rsplit(' ').next()?.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callees_spills_are_not_the_kernels() {
        let log = "ptxas info    : Compiling entry function '_Z1kv' for 'sm_90'
ptxas info    : Function properties for _Z1kv
    16 bytes stack frame, 8 bytes spill stores, 12 bytes spill loads
ptxas info    : Used 70 registers, used 1 barriers, 23040 bytes smem
ptxas info    : Function properties for _Z5blenddd
    328 bytes stack frame, 324 bytes spill stores, 324 bytes spill loads";
        let [kernel] = &kernels(log)[..] else { panic!() };
        assert_eq!(
            (kernel.uses.registers, kernel.uses.spill_bytes, kernel.uses.stack_bytes, kernel.uses.shared_bytes),
            (70, 8, 16, 23040)
        );
    }
}
