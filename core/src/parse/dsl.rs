//! Reads why a Python case failed. The CuTe DSL words and colours its errors differently in each release;
//! the MLIR line inside them stays the same.

use super::program::{failures, last_lines};
use crate::model::{
    Finding, Kind,
    text::{uncolored, without_numbers},
};
use regex::Regex;
use std::sync::LazyLock;

pub fn error_in(line: &str) -> Option<Finding> {
    static OPERATION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"'[a-z_]+\.[a-z0-9_.]+' op [^,:\\]*").unwrap());
    let message = OPERATION.find(line.contains("' op ").then_some(line)?)?.as_str().trim_end();
    // Long messages are wrapped at varying places, so only their first words count.
    let words: Vec<_> = message.split_whitespace().take(6).collect();
    Some(Finding::new(Kind::CompileError, message, &without_numbers(&words.join(" "))).quoting([line]))
}

/// The findings of a script that ended with `status`.
pub fn failures_of_script(output: &str, status: i32) -> Vec<Finding> {
    static EXCEPTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^(?:[\w.]+\.)?(\w*(?:Error|Exception)\b.*|error\[\w+\]: .+)$").unwrap());
    let output = uncolored(output);
    if status == 0 || output.lines().any(|line| line.starts_with("FAIL")) {
        return failures(&output, status);
    }
    let unwrapped =
        output.replace("\n      ", " ").split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    if let Some(finding) = unwrapped.lines().find_map(error_in) {
        return vec![finding];
    }
    match EXCEPTION.captures_iter(&output).last() {
        Some(found) => {
            // Paths name the job's folder, which differs each time.
            let words: Vec<_> = found[1].split_whitespace().filter(|word| !word.contains('/')).collect();
            vec![
                Finding::new(Kind::Failure, &words.join(" "), &without_numbers(&words.join(" ")))
                    .quoting(last_lines(&output)),
            ]
        }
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
