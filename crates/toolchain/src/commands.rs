//! Command lines. Agents run them and reports print them, so the two cannot drift apart.

use crate::{
    flags::{self, Flag, Role},
    target::{all_flags, project_flags},
};
use farm_model::{
    case_config::{Form, Framework},
    check::Check,
    folders::{BUILD, TREE},
    job::Target,
    suite::{Suite, downstream_name},
    text::words,
    toolchain::Dialect,
};
use std::collections::BTreeMap;

/// The status with which a program says that it cannot test anything here.
pub const SKIP_STATUS: i32 = 77;

/// The flags that decide what is compiled, without input and output.
pub fn compile_flags(target: &Target, includes: &[String], case_folder: &str) -> Vec<String> {
    let mut flags = code_flags(target);
    flags.extend(target.case.config.compile_flags.iter().cloned());
    flags.extend(line_flags(target));
    let Some(command) = &target.case.config.own_command else {
        flags.extend(includes.iter().map(String::as_str).chain([case_folder]).map(|folder| format!("-I{folder}")));
        return flags;
    };
    let search = |folder: &str, is_system| match is_system {
        true => vec!["-isystem".into(), folder.into()],
        false => vec![format!("-I{folder}")],
    };
    // The toolkit's own copy of a library would come before a system folder.
    let is_system = command.has_the_library_as_system && !target.project.owns_header("/include/cuda/std");
    flags.extend(includes.iter().flat_map(|folder| search(folder, is_system)));
    flags.extend(command.search.iter().flat_map(|it| search(&format!("{case_folder}/{}", it.path), it.is_system)));
    flags.extend(command.forced.iter().flat_map(|path| ["-include".into(), format!("{case_folder}/{path}")]));
    flags
}

/// What gives device code its line tables.
pub fn line_flags(target: &Target) -> Vec<String> {
    words(match target.dialect() {
        // Debug information has them, and nvcc warns of both.
        _ if target.case.config.host_only || all_flags(target).iter().any(|flag| flag.role() == Role::DeviceDebug) => {
            ""
        }
        Dialect::Nvcc => "-lineinfo",
        Dialect::Clang => "-gline-tables-only",
        Dialect::Nvcxx => "-gpu=lineinfo",
    })
}

/// What makes ptxas tell each kernel's resources.
pub fn resource_flags(target: &Target) -> Vec<String> {
    words(match target.dialect() {
        _ if target.case.config.host_only => "",
        Dialect::Nvcc => "-Xptxas -v",
        Dialect::Clang => "-Xcuda-ptxas -v",
        Dialect::Nvcxx => "-gpu=ptxinfo",
    })
}

/// The flags that compiling and linking share. A case's own standard replaces the project's.
pub fn code_flags(target: &Target) -> Vec<String> {
    let code = target.arch.code();
    let dialect = target.dialect();
    let is_host_only = target.case.config.host_only;
    let mut flags = words(&match dialect {
        _ if is_host_only => String::new(),
        Dialect::Nvcc if target.arch.has_ptx() => format!("-arch=sm_{code}"),
        Dialect::Clang if target.arch.has_ptx() => format!("--cuda-gpu-arch=sm_{code} --cuda-include-ptx=all"),
        Dialect::Nvcc => format!("-gencode arch=compute_{code},code=sm_{code}"),
        Dialect::Clang => format!("--cuda-gpu-arch=sm_{code}"),
        Dialect::Nvcxx => format!("-cuda -gpu=cc{}", target.arch.capability().0),
    });
    // The other compilers allow what nvcc's experimental flags switch on.
    let is_for_nvcc = dialect == Dialect::Nvcc && !is_host_only;
    for flag in flags::overridden(flags::parse(&project_flags(target)), flags::parse(&target.case.config.flags)) {
        match flag.role() {
            Role::NvccOnly if !is_for_nvcc => {}
            // The farm says itself when to stop at an object file.
            Role::StopAtObject => {}
            Role::RelocatableObject => flags.extend(flag.tidied()),
            _ => flags.extend(flag.words),
        }
    }
    flags
}

/// Without the language of the sources, which would be taken for that of the objects.
pub fn link_flags(target: &Target) -> Vec<String> {
    flags::words_of(flags::parse(&code_flags(target)).into_iter().filter(|flag| flag.role() != Role::Language))
}

/// The call that builds a case, as its first comment may have it. It lacks the project's include folders.
pub fn reporters_line(target: &Target) -> String {
    let config = &target.case.config;
    let mut line = words(if config.host_only { "g++" } else { "nvcc" });
    line.extend(code_flags(target).into_iter().chain(config.compile_flags.iter().cloned()));
    if target.arch.is_plain() && line.get(1).is_some_and(|flag| flag == "-gencode") {
        line.splice(1..3, [format!("-arch={}", target.arch)]);
    }
    line.extend(config.units().chain(&config.link_flags).cloned());
    shell_line(line.into_iter().chain(config.libraries.iter().filter_map(|library| library.link_flag())))
}

/// What follows the objects in a link: the case's own flags and libraries, and what nvcc and nvc++ add by themselves.
pub fn libraries(target: &Target) -> Vec<String> {
    let config = &target.case.config;
    let mut flags = config.link_flags.clone();
    flags.extend(config.libraries.iter().filter_map(|library| library.link_flag()));
    flags.extend(words(if target.dialect() == Dialect::Clang || config.host_only {
        "-lcudart_static -ldl -lrt -pthread"
    } else {
        ""
    }));
    flags
}

/// Among a sweep's files, the source of a program that gives a file to NVRTC.
pub const NVRTC_DRIVER: &str = "farm/nvrtc.cpp";

/// The arguments with which a host compiler builds that program as `nvrtc`. `cuda` has NVRTC's `include` and `lib`.
pub fn nvrtc_driver_flags(sweep_folder: &str, cuda: &str) -> Vec<String> {
    let paths = [format!("-I{cuda}/include"), format!("-L{cuda}/lib"), format!("-Wl,-rpath,{cuda}/lib")];
    [vec![format!("{sweep_folder}/{NVRTC_DRIVER}")], paths.into(), words("-lnvrtc -o nvrtc")].concat()
}

/// The call of that program. NVRTC knows few of nvcc's flags.
pub fn nvrtc_command(target: &Target, includes: &[String], cuda: &str) -> Vec<String> {
    let mut command = vec!["./nvrtc".into(), target.case.config.source.clone(), format!("-arch={}", target.arch)];
    let is_known = |flag: &Flag| matches!(flag.role(), Role::Standard | Role::Macro | Role::NvrtcOnly);
    command.extend(flags::parse(&code_flags(target)).iter().filter(|flag| is_known(flag)).flat_map(Flag::tidied));
    // CCCL itself must not fall back on the toolkit's copy.
    let cccl = Some(format!("{cuda}/include/cccl")).filter(|it| !target.project.owns_header(&format!("{it}/cuda/std")));
    let folders = includes.iter().cloned().chain([format!("{cuda}/include")]).chain(cccl);
    command.extend(folders.map(|folder| format!("-I{folder}")));
    command
}

pub fn tree_includes(target: &Target) -> Vec<String> {
    target.project.include.iter().map(|folder| format!("{TREE}/{folder}")).collect()
}

/// The commands that configure and build a CMake target. `more` are the machine's own settings.
pub fn cmake_commands(target: &Target, tree: &str, more: Vec<String>) -> [Vec<String>; 2] {
    let config = &target.case.config;
    let mut configure = [words("cmake -B build -DCMAKE_BUILD_TYPE=Release -S"), vec![tree.into()], more].concat();
    configure.extend([format!("-DCMAKE_CUDA_ARCHITECTURES={}-real", target.arch.code())]);
    configure.extend(target.project.cmake_flags.iter().chain(&config.flags).cloned());
    [configure, [words("cmake --build build --target"), config.target.iter().cloned().collect()].concat()]
}

/// What gives CMake a folder in place of a download.
pub fn dependency_settings(name: &str, folder: &str) -> [String; 2] {
    [format!("-DFETCHCONTENT_SOURCE_DIR_{}={folder}", name.to_uppercase()), format!("-DCPM_{name}_SOURCE={folder}")]
}

/// Where the trees of a suite are.
pub struct SuiteFolders<'a> {
    pub tree: &'a str,
    /// By name, a downstream suite's own repository among them.
    pub dependencies: &'a BTreeMap<String, String>,
}

/// The command that configures a suite in the folder `build`.
pub fn configure_command(target: &Target, suite: &Suite, folders: &SuiteFolders) -> Vec<String> {
    let downstream = folders.dependencies.get(&downstream_name(target.case.suite_name()));
    let source = format!("{}/{}", downstream.map_or(folders.tree, String::as_str), suite.source);
    let mut command = words("cmake -S");
    command.extend([source.trim_end_matches("/.").into(), "-B".into(), BUILD.into()]);
    command.push(suite.preset.as_ref().map_or("-DCMAKE_BUILD_TYPE=Release".into(), |name| format!("--preset={name}")));
    command.push(format!("-DCMAKE_CUDA_ARCHITECTURES={}-real", target.arch.code()));
    if downstream.is_some() {
        let package = suite.package.as_ref().unwrap_or(&target.project.name);
        command.extend(dependency_settings(package, folders.tree));
        command.push(format!("-D{package}_ROOT={}", folders.tree));
    }
    for (name, folder) in
        folders.dependencies.iter().filter(|(name, _)| target.project.dependencies.contains_key(*name))
    {
        command.extend(dependency_settings(name, folder));
    }
    for flag in target.project.cmake_flags.iter().chain(&suite.flags) {
        let with_folder =
            |flag: String, (name, folder): (&String, &String)| flag.replace(&format!("{{{name}}}"), folder);
        let flag = flag.replace("{tree}", folders.tree).replace("{arch}", &target.arch.code());
        command.push(folders.dependencies.iter().fold(flag, with_folder));
    }
    command
}

/// The program's arguments for a check. With `report`, a test framework writes its JUnit XML there.
pub fn arguments(target: &Target, check: Check, report: Option<&str>) -> Vec<String> {
    let config = &target.case.config;
    if check == Check::Time {
        return config.time_args.clone();
    }
    let mut arguments = config.args.clone();
    if check.is_sanitizer() && target.case.generated().is_some() {
        // Gigabytes would take a sanitizer minutes.
        arguments.push("--small".into());
    }
    match config.framework {
        Some(Framework::Gtest) => arguments.extend(config.filter.iter().map(|it| format!("--gtest_filter={it}"))),
        Some(Framework::Catch2) => arguments.extend(config.filter.clone()),
        None => {}
    }
    arguments.extend(config.framework.zip(report).into_iter().flat_map(|(it, report)| report_flags(it, report)));
    arguments
}

/// What makes a framework write its JUnit XML.
pub fn report_flags(framework: Framework, report: &str) -> Vec<String> {
    match framework {
        Framework::Gtest => vec![format!("--gtest_output=xml:{report}")],
        Framework::Catch2 => ["--reporter", "junit", "--out", report].map(String::from).into(),
    }
}

/// compute-sanitizer's flags for one of its tools.
pub fn sanitizer_flags(target: &Target, check: Check, suppressions: Option<String>) -> Vec<String> {
    let (project, case) = (&target.project.sanitizer, &target.case.config.sanitizer);
    let own = [project.flags_for(check), case.flags_for(check)].concat();
    let mut flags = vec!["--tool".into(), check.to_string()];
    // Python frees little at its end, and its packages try calls that may fail.
    let is_python = target.case.config.form() == Form::Python;
    let leaks = if is_python { ("--report-api-errors", "no") } else { ("--leak-check", "full") };
    for (name, value) in [leaks, ("--padding", "512")] {
        if check == Check::Memcheck && !own.iter().any(|flag| flag.starts_with(name)) {
            flags.extend([name.into(), value.into()]);
        }
    }
    flags.extend(suppressions.into_iter().flat_map(|file| ["--suppressions".into(), file]).chain(own));
    flags
}

/// A command line that can be pasted into a shell.
pub fn shell_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quoted = words.into_iter().map(|word| {
        let word = word.as_ref().replace('\0', "");
        let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=,./:+@".contains(c));
        if plain { word } else { shlex::try_quote(&word).expect("no NUL is left").into_owned() }
    });
    quoted.collect::<Vec<_>>().join(" ")
}
