//! Turns a command's flags into a request, and uploads the user's own cases.

use crate::{args::RunArgs, farm::Farm};
use anyhow::{Context, bail, ensure};
use farm_core::model::{
    CaseChoice, Config, Files, Goal, Options, Request, ToolchainChoice,
    case::{MANIFEST, MAX_BYTES},
    text::stays_inside,
};
use regex::bytes::Regex;
use std::path::Path;

pub async fn request(farm: &Farm, args: &RunArgs, goal: Goal) -> anyhow::Result<Request> {
    let mut cases = Vec::new();
    for typed in &args.cases {
        let own = read_case(Path::new(typed), args).with_context(|| format!("case `{typed}`"))?;
        cases.push(match own {
            None => CaseChoice::Named(typed.clone()),
            Some((name, files)) => {
                let files =
                    farm.client.put(&farm_archive::pack(&files)?).await.map_err(|status| farm.explain(status))?;
                let path = typed.strip_suffix(MANIFEST).unwrap_or(typed).trim_end_matches('/');
                CaseChoice::Uploaded {
                    name,
                    path: if path.contains('/') { path.into() } else { format!("./{path}") },
                    files,
                }
            }
        });
    }
    ensure!(args.agent.cuda.len() <= 1, "one run uses one toolkit: pass --cuda once");
    let repo = args.repo.as_deref().map(absolute_if_a_path);
    let options = Options {
        arches: args.arches.clone(),
        require: args.require.clone(),
        trusted: args.trusted,
        no_skip: args.no_skip,
        fresh: false,
        threshold: args.sensitivity.threshold(),
        gpu_budget: args.gpu_budget,
        budget: args.budget,
        merge: args.merges,
    };
    let farm_agent::Options { cuda, compiler, host_compiler, .. } = args.agent.clone();
    let toolchain = ToolchainChoice { cuda: cuda.into_iter().next(), compiler, host_compiler };
    let (project, project_file) = (args.project.to_lowercase(), args.project_file.clone());
    Ok(Request { project, project_file, repo, goal, cases, tags: args.tags.clone(), toolchain, options })
}

pub fn absolute_if_a_path(repo: &str) -> String {
    Path::new(repo).canonicalize().map_or(repo.into(), |folder| folder.to_string_lossy().into_owned())
}

/// The name and files of the case at `path`, or `None` if that is a name from the catalogue.
fn read_case(path: &Path, args: &RunArgs) -> anyhow::Result<Option<(String, Files)>> {
    // As in `probe:merge`, `header:cub/cub.cuh` and `tests:cub.test.scan`.
    let is_part_of_another = path.iter().next().is_some_and(|first| first.to_string_lossy().contains(':'));
    let spelt_as_path = !is_part_of_another && (path.components().count() > 1 || path.extension().is_some());
    let Ok(real) = path.canonicalize() else {
        ensure!(!spelt_as_path, "there is no such file or folder");
        return Ok(None);
    };
    let name_of = |name: Option<&std::ffi::OsStr>| name.unwrap_or_default().to_string_lossy().into_owned();
    let parent = real.parent().unwrap_or(&real);
    let folder = if real.is_dir() { Some(&*real) } else { real.ends_with(MANIFEST).then_some(parent) };
    match folder {
        Some(folder) if folder.join(MANIFEST).exists() => {
            Ok(Some((name_of(folder.file_name()), farm_archive::read_folder(folder, MAX_BYTES)?)))
        }
        Some(_) if !spelt_as_path => Ok(None),
        Some(_) => bail!("the folder has no {MANIFEST}: add one, or name a source file"),
        None => {
            let source = name_of(real.file_name());
            let mut files = with_includes(parent, &source)?;
            files.insert(MANIFEST.into(), Config::for_bare_file(&args.project, &source, &args.arches).into_bytes());
            Ok(Some((name_of(real.file_stem()), files)))
        }
    }
}

/// A source and the files beside it that it includes. Its folder may be anything, so the rest stays here.
fn with_includes(folder: &Path, source: &str) -> anyhow::Result<Files> {
    let include = Regex::new(r#"(?-u)#[ \t]*include[ \t]*"([^"\n]+)""#)?;
    let (mut files, mut pending, mut total) = (Files::new(), vec![source.to_owned()], 0);
    while let Some(name) = pending.pop() {
        total += folder.join(&name).metadata()?.len();
        ensure!(total <= MAX_BYTES, "its files hold more than the limit of {} MiB", MAX_BYTES >> 20);
        let content = std::fs::read(folder.join(&name))?;
        for found in include.captures_iter(&content) {
            let path = Path::new(&name).with_file_name("").join(&*String::from_utf8_lossy(&found[1]));
            let path = path.to_string_lossy().replace("/./", "/").trim_start_matches("./").to_owned();
            let is_new = path != name && !files.contains_key(&path) && !pending.contains(&path);
            if is_new && stays_inside(&path) && folder.join(&path).is_file() {
                pending.push(path);
            }
        }
        files.insert(name, content);
    }
    Ok(files)
}
