//! The commands that repeat a result: through the farm, and without it.

use crate::{
    Check, Source,
    commands::{PROGRAM, TREE, compile_flags, sanitizer_flags, shell_line},
    job::Target,
    report::Commands,
    request::{Run, Selected, Subject},
    source::Origin,
};

pub(super) fn commands(run: &Run, selected: &Selected, target: &Target, check: Check, source: &Source) -> Commands {
    Commands { farm: farmctl(run, selected, target, check, source), plain: plain(run, selected, target, check, source) }
}

fn farmctl(run: &Run, selected: &Selected, target: &Target, check: Check, source: &Source) -> String {
    let (action, revisions) = match &run.subject {
        Subject::Check { base: Some(base), head } if check == Check::Time => {
            ("check", vec![("--base", base), ("--head", head)])
        }
        _ => ("run", vec![("--rev", source)]),
    };
    let mut words = ["farmctl", action, "--project", &run.project.name].map(String::from).to_vec();
    let mut flag = |name: &str, value: &str| words.extend([name.to_owned(), value.to_owned()]);
    let repo = revisions.iter().find_map(|(_, source)| match &source.origin {
        Origin::Commit { repo, .. } => Some(repo),
        Origin::Release { .. } => None,
    });
    if let Some(repo) = repo {
        flag("--repo", repo);
    }
    for (name, source) in revisions {
        flag(name, &source.revision());
    }
    flag("--case", selected.path.as_ref().unwrap_or(&selected.case.name));
    flag("--arch", &target.arch.to_string());
    flag("--cuda", target.toolchain.release());
    shell_line(words)
}

fn plain(run: &Run, selected: &Selected, target: &Target, check: Check, source: &Source) -> String {
    let gpu = run.fleet.gpu_for(target.arch.capability()).filter(|_| check.needs_gpu());
    let gpu = gpu.map_or("no GPU needed".into(), |gpu| format!("{}, driver {}", gpu.kind.model, gpu.kind.driver));
    let mut lines = vec![format!("# CUDA {}, {}, {gpu}", target.toolchain.cuda, target.toolchain.host)];
    let includes = fetch(target, source, &mut lines);
    let config = &selected.case.config;
    let folder = match &selected.path {
        Some(path) => path.strip_suffix(&format!("/{}", config.source)).unwrap_or(path).to_owned(),
        None => {
            lines.push(format!(
                "# kernels/ is Kernelfarm's; {} writes it",
                shell_line(["farmctl", "cases", "--export", "kernels"])
            ));
            format!("kernels/{}", selected.case.name)
        }
    };
    let mut nvcc = vec!["nvcc".to_owned()];
    nvcc.extend(compile_flags(target, &includes, &folder));
    if selected.path.is_none() || selected.case.measures {
        nvcc.push("-Ikernels/include".into());
    }
    nvcc.push(format!("{folder}/{}", config.source));
    let output: &[&str] = if check == Check::Build { &["-Xptxas", "-v", "-c"] } else { &["-o", PROGRAM] };
    lines.push(shell_line(nvcc.iter().map(String::as_str).chain(output.iter().copied())));
    if check != Check::Build {
        let mut words = Vec::new();
        if check.is_sanitizer() {
            words.push("compute-sanitizer".into());
            words.extend(sanitizer_flags(check));
        }
        words.push(format!("./{PROGRAM}"));
        words.extend(if check == Check::Time { config.time_args.clone() } else { config.args.clone() });
        lines.push(shell_line(words));
    }
    lines.join("\n")
}

/// Adds the lines that bring the revision's headers, and returns their include folders.
fn fetch(target: &Target, source: &Source, lines: &mut Vec<String>) -> Vec<String> {
    let tree = format!("{TREE}-{}", source.label());
    let within = |root: &str| target.project.include.iter().map(|folder| format!("{root}/{folder}")).collect();
    match &source.origin {
        Origin::Commit { repo, uncommitted: true, .. } => within(repo),
        Origin::Commit { repo, commit, folders, .. } => {
            let mut clone = repo.as_str();
            if !repo.starts_with('/') {
                clone = "upstream.git";
                let fetch = shell_line(["git", "-C", clone, "fetch", "--depth=1", repo, commit]);
                lines.push(format!("git init -q --bare {clone} && {fetch}"));
            }
            let archives = folders.iter().map(|folder| {
                let object = format!("{commit}:{}", if folder == "." { "" } else { folder });
                let archive =
                    shell_line(["git", "-C", clone, "archive", &format!("--prefix={tree}/{folder}/"), &object]);
                format!("{archive} | tar x")
            });
            lines.extend(archives);
            within(&tree)
        }
        Origin::Release { package, version } => {
            lines.push(shell_line([
                "pip",
                "install",
                "--no-deps",
                "--target",
                &tree,
                &format!("{}=={version}", package.name),
            ]));
            let folders = target.project.include.iter().filter_map(|folder| package.wheel_include(folder));
            let mut includes: Vec<_> = folders.map(|folder| format!("{tree}/{folder}")).collect();
            includes.dedup();
            includes
        }
    }
}
