//! Recognises output that shows the machine, and not the revision, to be at fault. A revision that forges it gains
//! only an incomplete run.

use farm_model::text::one_line;

/// The line in which a command met a full disk, or a GPU that does not work.
pub fn trouble_with_the_machine(output: &str) -> Option<&str> {
    const SIGNS: [&str; 11] = [
        "No space left on device",
        "Disk quota exceeded",
        "Input/output error",
        "Read-only file system",
        "cudaErrorInsufficientDriver",
        "cudaErrorNoDevice",
        "cudaErrorDevicesUnavailable",
        "cudaErrorSystemDriverMismatch",
        "cudaErrorSystemNotReady",
        "cudaErrorOperatingSystem",
        "cudaErrorECCUncorrectable",
    ];
    output.lines().find(|line| SIGNS.iter().any(|sign| line.contains(sign)))
}

/// The line in which the loader refuses a program that was built against a later C or C++ library than this machine's.
pub fn library_is_too_old(output: &str) -> Option<&str> {
    let names_a_version =
        |line: &str| ["GLIBC", "CXXABI"].iter().any(|name| line.contains(&format!("version `{name}")));
    output.lines().find(|line| names_a_version(line) && line.contains("' not found (required by "))
}

/// The line in which a build says that one of its tools was ended from outside, or that the machine ran out.
pub fn killed_tool(output: &str) -> Option<&str> {
    const SIGNS: [&str; 11] = [
        "died due to signal 9",
        "died due to signal 15",
        "Killed signal terminated",
        "Terminated signal terminated",
        "terminated with signal 9",
        "unable to execute command: Killed",
        "] Error 137",
        "Cannot allocate memory",
        "virtual memory exhausted",
        "Memory allocation failure",
        "Resource temporarily unavailable",
    ];
    // The shell through which nvcc and make start their tools says no more than this word.
    let is_the_shells =
        |line: &str| ["Killed", "Terminated"].iter().any(|word| line == *word || line.ends_with(&format!("] {word}")));
    output.lines().find(|line| is_the_shells(line.trim_end()) || SIGNS.iter().any(|sign| line.contains(sign)))
}

/// The line in which a test may have been refused by the sandbox, or missed a program or a package of the machine.
pub fn wants_more_of_the_machine(output: &str) -> Option<&str> {
    const SIGNS: [&str; 6] = [
        "Permission denied",
        "Operation not permitted",
        ": not found",
        ": command not found",
        "No module named",
        "Could not resolve host",
    ];
    output.lines().find(|line| SIGNS.iter().any(|sign| line.contains(sign)))
}

/// The line in which a program says that it found no GPU, or no driver.
pub fn wants_gpu(output: &str) -> Option<String> {
    const SIGNS: [&str; 23] = [
        // What CUDA says where a driver is installed, and the sandbox keeps the GPU from it.
        "os call failed or operation not supported",
        "cuda_error_operating_system",
        "cudaerroroperatingsystem",
        "dynamiclibnotfounderror",
        "cuda_error_insufficient_driver",
        "failed to dlopen libcuda",
        "cudaerrorinsufficientdriver",
        "cudaerrornodevice",
        "cuda_error_no_device",
        "cuda driver version is insufficient",
        "no cuda-capable device",
        "no cuda device",
        "no cuda gpu",
        "no gpu",
        "no nvidia driver",
        "needs a gpu",
        "requires a gpu",
        "cuda is not available",
        "libcuda.so.1: cannot open",
        "nvidia-smi: not found",
        "nvidia-smi: command not found",
        "nvidia-smi has failed",
        "no devices were found",
    ];
    let says_so = |line: &&str| {
        let line = line.to_lowercase();
        SIGNS.iter().any(|sign| line.contains(sign))
    };
    output.lines().find(says_so).map(|line| one_line(line, 200))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pytorch_asks_for_a_gpu_that_the_sandbox_keeps_from_it() {
        let on_an_h100 = "RuntimeError: Unexpected error from cudaGetDeviceCount(). Did you run some cuda functions before \
                          calling NumCudaDevices() that might have already set an error? Error 304: OS call failed or \
                          operation not supported on this OS";
        assert!(wants_gpu(on_an_h100).is_some());
    }

    #[test]
    fn a_killed_tool_is_told_from_an_error_that_only_uses_the_word() {
        for killed in [
            "Killed\n",
            "nvcc error   : 'cicc' died due to signal 9 (Kill signal)",
            "g++: fatal error: Killed signal terminated program cc1plus",
            "collect2: fatal error: ld terminated with signal 9 [Killed]",
            "make[2]: *** [CMakeFiles/t.dir/build.make:76: t.o] Killed",
        ] {
            assert!(killed_tool(killed).is_some(), "{killed}");
        }
        assert_eq!(killed_tool("a.cu(1): error: identifier \"Killed\" is undefined\n  Killed\n  ^"), None);
        assert_eq!(killed_tool("nvcc error   : 'cicc' died due to signal 11 (Invalid memory reference)"), None);
    }
}
