//! Reads a failed assertion, or an exception that nothing caught.

use farm_model::{Finding, Kind, text::without_numbers};
use regex::Regex;
use std::sync::LazyLock;

/// glibc's on the host, the driver's on the device, and MSVC's.
pub fn failed_in(line: &str) -> Option<Finding> {
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"(?<file>[^\s:]+):(?<line>[0-9]+): (?<function>.*?):? ?(?<device>block: \[[0-9,]+\], thread: \[[0-9,]+\] )?Assertion [`'](?<test>.*)[`'] failed",
            r"Assertion failed: (?<test>.*), file (?<file>.+), line (?<line>[0-9]+)",
        ]
        .map(|pattern| Regex::new(pattern).unwrap())
    });
    let found = FORMS.iter().find_map(|form| form.captures(line.contains("Assertion ").then_some(line)?))?;
    let (kind, side) =
        if found.name("device").is_some() { (Kind::DeviceException, " on the device") } else { (Kind::Crash, "") };
    let finding = Finding::new(
        kind,
        &format!("Assertion `{}` failed{side}", &found["test"]),
        &format!("assertion {}", &found["test"]),
    );
    Some(finding.at(&found["file"], found["line"].parse().unwrap_or(0)).quoting([&found[0]]))
}

/// `what` is the line after `terminate called after throwing`.
pub fn uncaught(line: &str, what: Option<&str>) -> Option<Finding> {
    let (_, class) = line.split_once("terminate called after throwing an instance of ")?;
    let class = class.trim().trim_matches('\'').rsplit("::").next().unwrap_or_default();
    let said = what.and_then(|what| what.split_once("what():")).map(|(_, said)| format!(": {}", said.trim()));
    let title = format!("Uncaught {class}{}", said.unwrap_or_default());
    Some(Finding::new(Kind::Crash, &title, &without_numbers(&title)).quoting([line].into_iter().chain(what)))
}

/// Why a program ended itself, if its output says.
pub fn first_in(output: &str) -> Option<Finding> {
    let lines: Vec<_> = output.lines().collect();
    let at = |(index, line): (usize, &&str)| failed_in(line).or_else(|| uncaught(line, lines.get(index + 1).copied()));
    lines.iter().enumerate().find_map(at)
}
