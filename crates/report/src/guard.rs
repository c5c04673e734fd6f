//! Turns a reproducer and its bisection into a case that guards against the fault, and into an issue for upstream.

use crate::{
    bisected::{Bisected, Culprit},
    escape::{block, code, plain},
    report::Report,
};
use farm_judge::Answer;
use farm_model::{Check, Config, Expectation, Expected, Files, case::MANIFEST, file_kinds::is_source, text::decoded};

pub const ISSUE: &str = "issue.md";

/// What the bisection found, whether a finding or a slower row.
struct Fault<'a> {
    title: String,
    check: Check,
    arch: Option<farm_model::Arch>,
    script: Option<&'a str>,
    excerpt: &'a str,
}

/// `files` are the case's, and `config` is what its manifest holds. The error says why the report will not do.
pub fn case_and_issue(mut files: Files, config: Config, report: &Report) -> Result<Files, &'static str> {
    let bisected = report.bisection.as_ref().ok_or("it is no bisection")?;
    let culprit =
        bisected.steps.first().filter(|_| bisected.outcome == Answer::Found).ok_or("it has found no culprit")?;
    let fault = fault_of(report, bisected).ok_or("it names no fault")?;
    let issue = issue(&files, report, bisected, culprit, &fault);
    let (state, event) =
        if bisected.finds_fix { (Expectation::Fixed, "Fixed") } else { (Expectation::Fails, "Brought") };
    let expected = Expected {
        state,
        finding: fault.title.clone(),
        arch: Vec::from_iter(fault.arch),
        revision: bisected.finds_fix.then(|| culprit.label.clone()),
        note: format!("{event} by {} {}", culprit.label, culprit.subject).trim_end().to_owned(),
    };
    let config = Config {
        description: Some(config.description.clone()).filter(|text| !text.is_empty()).unwrap_or(fault.title.clone()),
        checks: Some(vec![fault.check]),
        arch: fault.arch.map_or(config.arch.clone(), |arch| vec![arch]),
        // A slowdown is between two revisions, and no one of them fails.
        expected: (fault.check != Check::Time).then_some(expected),
        ..config
    };
    files.extend([(MANIFEST.into(), config.to_manifest().into_bytes()), (ISSUE.into(), issue.into_bytes())]);
    Ok(files)
}

fn fault_of<'a>(report: &'a Report, bisected: &Bisected) -> Option<Fault<'a>> {
    if let Some(found) = report.findings.first() {
        let script = found.reproduce.as_ref().map(|commands| commands.plain.as_str());
        let title = found.finding.title.trim_end_matches('…').to_owned();
        return Some(Fault { title, check: found.check?, arch: found.arch, script, excerpt: &found.finding.excerpt });
    }
    let timing = report.timings.first()?;
    let script = timing.reproduce.as_ref().map(|commands| commands.plain.as_str());
    Some(Fault { title: bisected.looking_for.clone(), check: Check::Time, arch: timing.arch, script, excerpt: "" })
}

fn issue(files: &Files, report: &Report, bisected: &Bisected, culprit: &Culprit, fault: &Fault) -> String {
    let event = if bisected.finds_fix { "It was fixed by" } else { "It came with" };
    let credits = Some(culprit.credits()).filter(|it| !it.is_empty()).map(|it| format!(" ({})", plain(&it)));
    let mut blocks = vec![
        format!("# {}", plain(&fault.title)),
        format!("{event} {} {}{}.", code(&culprit.id), plain(&culprit.subject), credits.unwrap_or_default()),
        format!(
            "- At {}: {}\n- At {}: {}",
            code(&culprit.parent),
            plain(&culprit.before),
            code(&culprit.label),
            plain(&culprit.after)
        ),
        "## Reproducer".into(),
    ];
    for (name, content) in files.iter().filter(|(name, _)| is_source(name) || name.ends_with(".py")) {
        let language = if name.ends_with(".py") { "python" } else { "cpp" };
        blocks.push(format!("{}:\n\n{}", code(name), block(language, decoded(content).trim_end())));
    }
    blocks.extend(fault.script.map(|script| format!("## How to reproduce\n\n{}", block("sh", script))));
    blocks.extend((!fault.excerpt.is_empty()).then(|| format!("## Output\n\n{}", block("text", fault.excerpt))));
    if let Some(toolchain) = &report.toolchain {
        let arch = fault.arch.map(|arch| format!(", for {arch}")).unwrap_or_default();
        blocks.push(format!(
            "## Environment\n\nCUDA {} with {}{arch}.",
            toolchain.cuda,
            plain(&toolchain.host.version)
        ));
    }
    blocks.extend(bisected.effort());
    blocks.join("\n\n") + "\n"
}
