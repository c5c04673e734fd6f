//! Writes probes out as cases: one by itself, or many in a batch.

use crate::{
    change::surroundings::value_named,
    probe::{Probe, distinct},
};
use farm_model::{
    CaseKind,
    arch::Arch,
    case::{Case, Depth, Generated},
    case_config::Config,
    check::Check,
    digest::Digest,
    header::is_plain_header_name,
    sweep::{Entry, SWEEP, Sweep, Trial},
    text::suggestion,
};
use std::fmt::Write;

/// Starts the name of a case of one probe, as in `probe:cub::DeviceReduce::Sum,T=char`.
pub const PROBE_CASE: &str = "probe:";
/// In a batch, each probe's lines claim to be from a file of this name and the probe's number.
pub const PROBE_FILE: &str = "probe-";
/// May end the name of a probe's case, with a scenario and the hash of its result: `,expect=1000-items:9f3a`.
const EXPECT: &str = ",expect=";
/// A batch tries many scenarios with each probe, and gives one that hangs some time.
const RUN_SECONDS: u32 = 180;

/// The case that `--case probe:NAME` means, with all the checks that its probe is fit for.
pub fn named(sweep: &Sweep, project: &str, name: &str, arches: &[Arch]) -> Result<Case, String> {
    let (name, expected) = name.split_once(EXPECT).map_or((name, None), |(name, hash)| (name, Some(hash)));
    let mut parts = name.split(',');
    let mut sweep = sweep.clone();
    let of_a_change = parts.clone().filter_map(|part| value_named(part.trim().strip_prefix("surroundings=")?));
    sweep.add_surroundings(of_a_change.collect());
    let sweep = &sweep;
    let wanted = parts.next().unwrap_or_default().trim();
    let header = Entry::for_header(wanted);
    let is_a_header = !sweep.is_python && is_plain_header_name(wanted) && wanted.contains(['/', '.']);
    let known = sweep.entries.iter().find(|entry| entry.name.eq_ignore_ascii_case(wanted));
    let Some(entry) = known.or(is_a_header.then_some(&header)) else {
        let hint = suggestion(wanted, sweep.entries.iter().map(|entry| entry.name.as_str()));
        return Err(format!("{project} has no entry point `{wanted}`.{hint}"));
    };
    let probe = parts.try_fold(Probe::usual(sweep, entry), |probe, choice| probe.with_named(choice))?;
    let mut case = of_probe(project, &probe, expected);
    if entry.arch.is_empty() && !arches.is_empty() {
        case.config.arch = arches.into();
    }
    Ok(case)
}

pub fn of_probe(project: &str, probe: &Probe, expected: Option<&str>) -> Case {
    let probes = std::slice::from_ref(probe);
    let mut case = generated(project, probes, source(probes, Depth::Whole, Purpose::Alone), Depth::Whole);
    case.name = format!("{PROBE_CASE}{}", probe.name());
    case.algorithm = Some(match probe.entry.is_a_header() {
        true => format!("<{}>", probe.entry.name),
        false => probe.entry.subject().into(),
    });
    case.config.checks = Some(match probe.trial() {
        Trial::Compile | Trial::Ptxas => vec![Check::Build],
        Trial::HostRun => vec![Check::HostRun],
        Trial::Run | Trial::Time => {
            let timed = (probe.trial() == Trial::Time).then_some(Check::Time);
            [Check::Run].into_iter().chain(Check::SANITIZERS).chain(timed).collect()
        }
    });
    if let Some(expected) = expected {
        case.name += &format!("{EXPECT}{expected}");
        case.config.args = vec!["--expect".into(), expected.into()];
    }
    case
}

/// The probes must agree in their flags, and in what goes before their includes.
pub fn of_batch(project: &str, probes: &[Probe], depth: Depth) -> Case {
    generated(project, probes, source(probes, depth, Purpose::Batch), depth)
}

/// The probes are of an entry point's reference. They run only in these scenarios.
pub fn of_references(project: &str, probes: &[Probe], scenarios: &[&str]) -> Case {
    let mut case = of_batch(project, probes, Depth::Whole);
    case.config.args = vec!["--only".into(), scenarios.join(",")];
    case.name += &format!(",only={}", scenarios.join("+"));
    case
}

/// Those includes of a batch that all its probes have, and nothing else.
pub fn of_shared_includes(project: &str, probes: &[Probe], depth: Depth) -> Case {
    let mut shared = probes[0].includes();
    for includes in probes.iter().map(Probe::includes) {
        shared.retain(|include| includes.contains(include));
    }
    generated(project, probes, opening(&probes[0]) + &include_lines(&probes[0], &shared), depth)
}

/// Every include of a batch, to see what the batch would read.
pub fn of_all_includes(project: &str, probes: &[Probe]) -> Case {
    let all = distinct(probes.iter().flat_map(Probe::includes));
    generated(project, probes, include_lines(&probes[0], &all), Depth::Preprocessor)
}

/// The same for some headers, without any probe's flags.
pub fn of_headers(project: &str, sweep: &Sweep, names: &[String]) -> Case {
    let entry = Entry { include: names.into(), ..Entry::for_header(&names[0]) };
    of_all_includes(project, &[Probe::usual(sweep, &entry)])
}

fn generated(project: &str, probes: &[Probe], text: String, depth: Depth) -> Case {
    let first = &probes[0];
    let mut config = Config {
        project: project.into(),
        source: match () {
            () if first.sweep.is_python => "probe.py",
            () if first.is_host_only() => "probe.cpp",
            () => "probe.cu",
        }
        .into(),
        host_only: first.is_host_only(),
        flags: first.flags(),
        arch: if first.entry.arch.is_empty() { Arch::DEFAULT.into() } else { first.entry.arch.clone() },
        checks: Some(vec![Check::Build]),
        time_args: vec!["--time".into()],
        ..Config::default()
    };
    config.limits.run_seconds = RUN_SECONDS;
    let files = first.sweep.files.clone();
    // What a batch would read is asked of the run's own preprocessor.
    let toolchain = first.toolchain().filter(|_| depth != Depth::Preprocessor).cloned();
    let content = Digest::of_value(&(&files, &text, depth, &toolchain));
    // A job is known by the name of its case.
    let identity = Digest::of_value(&(&content, &config.flags, config.host_only));
    let about = first.entry.include.first().unwrap_or(&first.entry.name);
    Case {
        name: format!("{SWEEP}:{about}#{}", &identity.as_str()[..10]),
        files,
        content,
        measures: probes.iter().any(|probe| probe.trial() == Trial::Time),
        algorithm: None,
        config,
        kind: CaseKind::Generated(Generated { text, depth, toolchain, tests: None }),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Alone,
    Batch,
}

fn source(probes: &[Probe], depth: Depth, purpose: Purpose) -> String {
    let is_python = probes[0].sweep.is_python;
    let id = |index: usize| if purpose == Purpose::Batch { format!("{PROBE_FILE}{index}") } else { String::new() };
    let marker = |index: usize| match purpose {
        Purpose::Batch if !is_python => format!("#line 1 \"{}\"\n", id(index)),
        _ => String::new(),
    };
    let mut text = opening(&probes[0]);
    let mut included = Vec::new();
    for (index, probe) in probes.iter().enumerate() {
        let new: Vec<_> = probe.includes().into_iter().filter(|include| !included.contains(include)).collect();
        if !new.is_empty() {
            text += &(marker(index) + &include_lines(probe, &new));
        }
        included.extend(new);
    }
    if probes[0].entry.is_a_header() {
        return text;
    }
    let runs = depth == Depth::Whole && probes.iter().all(|probe| probe.trial() >= Trial::HostRun);
    if !is_python {
        text += if runs { "#include <farm/probe_main.cuh>\n" } else { "#include <farm/probe.cuh>\n" };
    }
    for (index, probe) in probes.iter().enumerate() {
        let code = probe.code(&id(index)).expect("its slots were checked when the sweep was read");
        text += &match is_python {
            true => format!("\n{}\n", code.trim_end()),
            false => format!("\n{}namespace probe_{index} {{\n{}\n}}\n", marker(index), code.trim_end()),
        };
    }
    if runs && !is_python {
        text += &main_function(probes, purpose);
    }
    text
}

fn opening(probe: &Probe) -> String {
    probe.before().into_iter().map(|text| format!("{}\n", text.trim_end())).collect()
}

fn include_lines(probe: &Probe, includes: &[&String]) -> String {
    let line = |name| if probe.sweep.is_python { format!("import {name}\n") } else { format!("#include <{name}>\n") };
    includes.iter().map(line).collect()
}

fn main_function(probes: &[Probe], purpose: Purpose) -> String {
    let mut text = String::from(if purpose == Purpose::Batch { "\n#line 1 \"main\"\n" } else { "\n" });
    text += "int main(int argc, char** argv) {\n  return farm::try_probes(argc, argv, {\n";
    for (index, probe) in probes.iter().enumerate() {
        let trial = match probe.trial() {
            Trial::Time => "time",
            Trial::Run => "run",
            _ => "host_run",
        };
        let counts = probe.further_counts(", ");
        writeln!(text, "    {{\"{}\", probe_{index}::run, farm::Trial::{trial}, {{{counts}}}}},", probe.name())
            .expect("it is in memory");
    }
    text + "  });\n}\n"
}
