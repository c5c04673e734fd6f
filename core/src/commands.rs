//! Command lines. Agents run them and reports print them, so the two cannot drift apart.

use crate::{Check, job::Target};

/// Folder and file names within a job's folder. They are relative so that no path ends up in a program.
pub const TREE: &str = "tree";
pub const CASE: &str = "case";
pub const PROGRAM: &str = "program";

/// The status with which a program says that it cannot test anything here.
pub const SKIP_STATUS: i32 = 77;

/// The flags that decide what is compiled, without input and output.
pub fn compile_flags(target: &Target, includes: &[String], case_folder: &str) -> Vec<String> {
    let mut flags = code_flags(target);
    flags.push("-lineinfo".into());
    flags.extend(includes.iter().map(String::as_str).chain([case_folder]).map(|folder| format!("-I{folder}")));
    flags
}

/// The flags that compiling and linking share. A case's own standard replaces the project's.
pub fn code_flags(target: &Target) -> Vec<String> {
    let own = &target.case.config.flags;
    let replaced =
        |flag: &&String| ["-std", "-O"].iter().any(|p| flag.starts_with(p) && own.iter().any(|f| f.starts_with(p)));
    let code = target.arch.code();
    let mut flags = vec!["-gencode".into(), format!("arch=compute_{code},code=sm_{code}")];
    flags.extend(target.project.flags.iter().filter(|flag| !replaced(flag)).chain(own).cloned());
    flags
}

pub fn tree_includes(target: &Target) -> Vec<String> {
    target.project.include.iter().map(|folder| format!("{TREE}/{folder}")).collect()
}

/// compute-sanitizer's flags for one of its tools.
pub fn sanitizer_flags(check: Check) -> Vec<String> {
    let mut flags = vec!["--tool".into(), check.to_string()];
    if check == Check::Memcheck {
        flags.extend(["--leak-check", "full", "--padding", "512"].map(String::from));
    }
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
