//! Reads each kernel's resources from `ptxas -v`, and its warnings of slow code.

use farm_model::{
    Distinct, Finding, Kernel, Kind,
    symbols::{bare_name, short_symbol},
};
use regex::Regex;
use std::sync::LazyLock;

/// Such as C7510, which says that `wgmma` instructions are serialized.
pub fn performance_warning_in(line: &str) -> Option<Finding> {
    static WARNING: LazyLock<Regex> = LazyLock::new(|| {
        let function = r"(?: in (?:the )?function(?: '(?<symbol>[^']*)'?)?.*)?";
        Regex::new(&format!(r"\((?<code>C[0-9]+)\) Potential Performance Loss: (?<message>.+?){function}\.?$")).unwrap()
    });
    let found = WARNING.captures(line.contains("Performance Loss").then_some(line.trim_end())?)?;
    let function = found.name("symbol").map(|symbol| short_symbol(symbol.as_str())).unwrap_or_default();
    let title = format!("{} ({})", &found["message"], &found["code"]);
    let identity = format!("{} {}", &found["code"], bare_name(&function));
    Some(Finding::new(Kind::PerformanceWarning, &title, &identity).in_function(&function).quoting([line]))
}

pub fn performance_warnings(log: &str) -> Vec<Finding> {
    let mut distinct = Distinct::default();
    log.lines().filter_map(performance_warning_in).for_each(|warning| distinct.add(warning));
    distinct.into_findings()
}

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
    fn a_warning_of_slow_code_is_known_by_its_code_and_kernel() {
        let start = "ptxas info    : (C7510) Potential Performance Loss: wgmma.mma_async instructions are serialized";
        let log = format!(
            "{start} due to a call in the function '_Z4gemmILi64EEvv'\r\n{start} due to a call in the function '_Z4gemmILi8EEvv'
ptxas info    : (C7508) Potential Performance Loss: 'setmaxnreg' ignored; unable to determine register count at entry."
        );
        let [wgmma, registers] = &performance_warnings(&log)[..] else { panic!("there are not two") };
        assert_eq!(wgmma.title, "wgmma.mma_async instructions are serialized due to a call (C7510)");
        assert_eq!((wgmma.function.as_str(), wgmma.count), ("gemm", 2));
        assert_eq!(registers.title, "'setmaxnreg' ignored; unable to determine register count at entry (C7508)");
    }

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
