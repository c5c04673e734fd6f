//! Recognises a build or a program that has failed for want of a library of the CUDA toolkit.

use farm_model::Library;
use regex::Regex;
use std::sync::LazyLock;

/// How the headers and libraries start that a whole toolkit has, and that the farm cannot install.
const OTHERS: [&str; 9] =
    ["nvml", "nvidia-ml", "npp", "cupti", "nvjpeg", "cufile", "nvfatbin", "nvptxcompiler", "cuda_profiler_api"];

#[derive(Debug, PartialEq)]
pub enum MissingLibrary {
    Installable(Library),
    /// With the name of the header or the library.
    Other(String),
}

/// In the order of the log.
pub fn missing_libraries(log: &str) -> Vec<MissingLibrary> {
    static SIGNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [
            r"fatal error: '?([\w/]+\.\w+)(?:: No such file|' file not found)",
            r#"(?:cannot|could not) open source file "([\w/]+\.\w+)""#,
            r"cannot find (?:-l|\S*/lib)([\w-]+)",
            r"(?m)^\s+CUDA::(\w+)$",
            r"error while loading shared libraries: lib(\w+)\.so",
        ]
        .map(|sign| Regex::new(sign).unwrap())
    });
    let mut missing = Vec::new();
    for found in SIGNS.iter().flat_map(|sign| sign.captures_iter(log)) {
        let name = &found[1];
        // A program that misses the driver wants a GPU, and no stub.
        if matches!(name, "cuda" | "cuda_driver") && !found[0].contains("loading") {
            missing.push(MissingLibrary::Installable(Library::Cuda));
        } else if let Some(library) = Library::of_header(name) {
            missing.push(MissingLibrary::Installable(library));
        } else if OTHERS.iter().any(|start| name.to_lowercase().starts_with(start)) {
            missing.push(MissingLibrary::Other(name.into()));
        }
    }
    missing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_names_the_library_in_its_own_way() {
        for log in [
            "a.cu:1:10: fatal error: curand_kernel.h: No such file or directory",
            "a.cu:1:10: fatal error: 'curand.h' file not found",
            "/usr/bin/ld: cannot find -lcurand: No such file or directory",
            "  Target \"t\" links to:\n\n    CUDA::curand\n\n  but the target was not found.",
            "t: error while loading shared libraries: libcurand.so.10: cannot open shared object file",
        ] {
            assert_eq!(missing_libraries(log), [MissingLibrary::Installable(Library::Curand)], "{log}");
        }
        assert_eq!(missing_libraries("fatal error: nvml.h: No such file"), [MissingLibrary::Other("nvml.h".into())]);
        assert_eq!(missing_libraries("fatal error: toy/gone.h: No such file\nlibraries: libcuda.so.1"), []);
    }
}
