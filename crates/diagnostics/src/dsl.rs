//! Reads why a Python case failed. The CuTe DSL words and colours its errors differently in each release;
//! the MLIR line inside them stays the same.

use crate::program::{failures, last_lines};
use farm_model::{
    Finding, Kind,
    text::{uncolored, without_numbers},
};
use regex::Regex;
use std::sync::LazyLock;

pub fn error_in(line: &str) -> Option<Finding> {
    static OPERATION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"'[a-z_]+\.[a-z0-9_.]+' op [^,:\\]*").unwrap());
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\("(?<file>[^"]+)":(?<line>[0-9]+):[0-9]+\)+: (?:error: )?(?<message>.+)"#).unwrap()
    });
    let place = line.contains("error: ").then(|| PLACE.captures(line)).flatten();
    let of_an_operation = line.contains("' op ").then(|| OPERATION.find(line)).flatten();
    let message = of_an_operation.or(place.as_ref().and_then(|place| place.name("message")))?.as_str().trim_end();
    // Long messages are wrapped at varying places, so only their first words count.
    let words: Vec<_> = message.split_whitespace().take(6).collect();
    let finding = Finding::new(Kind::CompileError, message, &without_numbers(&words.join(" "))).quoting([line]);
    Some(place.map_or(finding.clone(), |place| finding.at(&place["file"], place["line"].parse().unwrap_or(0))))
}

/// The line that ends a traceback. A time or a process's name may stand before it.
pub(crate) fn exception_in(line: &str) -> Option<Finding> {
    static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:\S+Z |\[\w+\]: |E +|> )?(?:[\w.]+\.)?(\w*(?:Error|Exception|Interrupt)\b.*|error\[\w+\]: .+)$")
            .unwrap()
    });
    let found = EXCEPTION.captures(line.trim_end())?;
    // Paths name the job's folder, which differs each time.
    let title = found[1].split_whitespace().filter(|word| !word.contains('/')).collect::<Vec<_>>().join(" ");
    Some(Finding::new(Kind::Failure, &title, &without_numbers(&title)))
}

/// The module that a script could not import, if the script itself asks for it.
pub fn missing_module<'a>(output: &'a str, script: &str) -> Option<&'a str> {
    let (_, rest) = output.rsplit_once("ModuleNotFoundError: No module named '")?;
    let module = rest.split(['\'', '.']).next()?;
    let is_an_import = |line: &&str| line.starts_with("import ") || line.starts_with("from ");
    let mut words = script.lines().map(str::trim).filter(is_an_import).flat_map(|line| line.split([' ', ',', '.']));
    words.any(|word| word == module).then_some(module)
}

/// The farm's runner prints this between a script's own error and what Python's exit hooks print.
const AFTER_THE_ERROR: &str = "[The script has failed. Exit hooks follow.]";

/// What a script printed up to its own end.
pub fn before_exit_hooks(output: &str) -> &str {
    output.rsplit_once(AFTER_THE_ERROR).map_or(output, |(own, _)| own)
}

/// The line in which a script's error is that it found no GPU. A warning on the way there is no such error.
pub fn wants_gpu(output: &str) -> Option<String> {
    let own = before_exit_hooks(output);
    crate::machine::wants_gpu(own.find("Traceback (most recent call last)").map_or(own, |start| &own[start..]))
}

/// The findings of a script that ended with `status`.
pub fn failures_of_script(output: &str, status: i32) -> Vec<Finding> {
    let output = uncolored(before_exit_hooks(output));
    if status == 0 || output.lines().any(|line| line.starts_with("FAIL")) {
        return failures(&output, status);
    }
    let unwrapped =
        output.replace("\n      ", " ").split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    if let Some(finding) = unwrapped.lines().find_map(error_in) {
        return vec![finding];
    }
    match output.lines().rev().find_map(exception_in) {
        Some(finding) => vec![finding.quoting(last_lines(&output))],
        None => failures(&output, status),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_fault_has_one_signature_in_old_and_new_wording() {
        let new = "\x1b[91merror[INTERNAL]:\x1b[0m The compiler could not build valid IR.\n  error: IR verification failed: \
                   error: unknown: 'cute.print_view' op in host context can only print\n         view in host memory space, got 'x'";
        let old = "Traceback:\nMLIRError: error: 'cute.print_view' op in host context can only print view in host memory space, got 'x'";
        let [new, old] = [new, old].map(|log| failures_of_script(log, 1).remove(0));
        assert_eq!(new.title, "'cute.print_view' op in host context can only print view in host memory space");
        assert_eq!(new.signature, old.signature);
    }

    #[test]
    fn an_exception_is_named_without_paths() {
        let log = "Traceback (most recent call last):\n  File \"a.py\"\nImportError: cannot import name 'x' from 'y' (/jobs/1/y.py)";
        assert_eq!(failures_of_script(log, 1)[0].title, "ImportError: cannot import name 'x' from 'y'");
    }
}
