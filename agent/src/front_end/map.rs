//! Parses the headers near a change at head and at base, and maps the change to their declarations.

use super::{declarations::HELPER, driver::Clang};
use crate::workspace::{Workspace, abnormal_end};
use farm_model::{
    Files,
    derived::{BASE, ChangeMap, Mode},
    folders::TREE,
    text::one_line,
};
use farm_probes::{
    change::map::{Mapped, Mapper},
    declarations::Parsed,
};

const SECONDS_TO_PARSE: u32 = 300;

pub(super) async fn map(
    workspace: &mut Workspace<'_>,
    clang: &Clang,
    base: Files,
    head: Files,
    paths: &[String],
    mode: Mode,
) -> anyhow::Result<ChangeMap> {
    let project = workspace.target.project.clone();
    let mut mapper = Mapper::new(&project, &base, &head, paths, mode);
    let Mapped { mut map, mut declarations } = parse_and_map(workspace, clang, &mapper, paths).await?;
    if !map.unparsed.is_empty() {
        mapper.keep_to_outermost_headers();
        let again = parse_and_map(workspace, clang, &mapper, paths).await?;
        let has_read = |path: &String| again.declarations.iter().any(|it| it.span.file == *path);
        if again.map.unparsed.len() < map.unparsed.len() && map.unparsed.keys().all(has_read) {
            Mapped { map, declarations } = again;
        }
    }
    for subject in &map.subjects {
        workspace.note(&format!("{} uses {}, at a distance of {}", subject.name, subject.through, subject.distance));
    }
    Ok(ChangeMap { api: workspace.put(&serde_json::to_vec(&declarations)?).await?, ..map })
}

async fn parse_and_map(
    workspace: &mut Workspace<'_>,
    clang: &Clang,
    mapper: &Mapper<'_>,
    paths: &[String],
) -> anyhow::Result<Mapped> {
    let at_head = parse(workspace, clang, TREE, &mapper.headers_at_head(), paths).await?;
    let at_base = match mapper.has_a_base() {
        true => parse(workspace, clang, BASE, &mapper.headers_at_base(&at_head), paths).await?,
        false => at_head.clone(),
    };
    for (path, error) in &at_base.errors {
        workspace.note(&format!("clang cannot parse {path} at base: {error}"));
    }
    Ok(tokio::task::block_in_place(|| mapper.map(at_base, at_head)))
}

/// If clang does not come to its end, that is the error of each changed file.
async fn parse(
    workspace: &mut Workspace<'_>,
    clang: &Clang,
    tree: &str,
    headers: &[&str],
    paths: &[String],
) -> anyhow::Result<Parsed> {
    let (source, output) = (format!("{tree}.cu"), format!("{tree}.json"));
    workspace.discard(&output)?;
    workspace
        .replace(&source, headers.iter().map(|name| format!("#include <{name}>\n")).collect::<String>().as_bytes())?;
    let program = std::env::current_exe()?;
    let mut command = vec![program.display().to_string(), HELPER.into(), tree.into(), source, output.clone()];
    command.extend(clang.parsing_flags(workspace, tree));
    let mut spec = clang.spec(workspace, command, SECONDS_TO_PARSE);
    spec.readable.push(program);
    let finished = workspace.run(&spec).await?;
    if let Some(parsed) = workspace.read(&output).and_then(|json| serde_json::from_slice(&json).ok()) {
        return Ok(parsed);
    }
    let why = abnormal_end(&spec, &finished).map_or_else(|| one_line(&finished.output, 200), |finding| finding.title);
    Ok(Parsed { declarations: Vec::new(), errors: paths.iter().map(|path| (path.clone(), why.clone())).collect() })
}
