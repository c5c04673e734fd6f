//! Builds one source file with nvcc.

use super::{Made, compile, dependencies, fingerprint::Fingerprint};
use crate::workspace::Workspace;
use anyhow::Context;
use farm_core::{
    Finding, Kind,
    commands::{CASE, PROGRAM, code_flags, compile_flags, tree_includes},
    job::{Code, Kernel},
    logs::ptxas,
    symbols::short_symbol,
};
use object::{Object, ObjectSymbol};
use std::path::Path;

const OBJECT: &str = "case.o";
const RULE: &str = "case.d";

pub(super) async fn build(workspace: &mut Workspace<'_>, tree: &Path) -> anyhow::Result<Made> {
    let target = workspace.target;
    let mut command = workspace.toolkit.nvcc();
    command.extend(compile_flags(target, &tree_includes(target), CASE));
    command.push(format!("{CASE}/{}", target.case.config.source));
    // What is kept includes the cubin, which saves a call of cuobjdump.
    command.extend(["-Xptxas", "-v", "-MD", "-MF", RULE, "--keep", "-c", "-o", OBJECT].map(String::from));
    let spec = workspace.spec(command, target.case.config.limits.build_seconds);
    let compiled = compile(workspace, &spec, Kind::CompileError).await?;
    let (reads, foreign) = dependencies::examine(workspace, tree, workspace.read_text(RULE).as_deref());
    let (findings, code) = match (foreign, compiled) {
        (Some(foreign), _) => (vec![foreign], None),
        (None, Err(findings)) => (findings, None),
        (None, Ok(log)) => match link(workspace, &log).await? {
            Ok(code) => (over_limit(workspace, &code.kernels), Some(code)),
            Err(findings) => (findings, None),
        },
    };
    Ok(Made { findings, code, reads })
}

async fn link(workspace: &mut Workspace<'_>, log: &str) -> anyhow::Result<Result<Code, Vec<Finding>>> {
    let content = workspace.read(OBJECT).context("nvcc succeeded and wrote no object file")?;
    let object = object::File::parse(&*content).context("nvcc's object file is unreadable")?;
    let has_main = object.symbols().any(|symbol| symbol.is_definition() && symbol.name() == Ok("main"));
    let mut needed = object.symbols().filter(ObjectSymbol::is_undefined).filter_map(|symbol| symbol.name().ok());
    let uses_gpu = needed.any(|name| name.starts_with("cuda") || name.starts_with("__cudaLaunch"));

    let module_id = workspace.names_ending(".module_id")?.first().and_then(|name| workspace.read_text(name));
    let mut fingerprint = Fingerprint::new(module_id.as_deref().unwrap_or_default());
    fingerprint.add(&content)?;
    for name in workspace.names_ending(".cubin")? {
        fingerprint.add(&workspace.read(&name).context("nvcc's cubin is unreadable")?)?;
    }
    if fingerprint.files() == 1 {
        // Flags such as -dlto leave no cubin, and then only the whole object can tell.
        fingerprint.add_opaque(&content);
    }
    let mut kernels = ptxas::kernels(log);
    kernels.iter_mut().for_each(|kernel| kernel.symbol = fingerprint.masked_name(&kernel.symbol));

    let mut program = None;
    if has_main {
        let mut command = workspace.toolkit.nvcc();
        command.push(OBJECT.into());
        command.extend(code_flags(workspace.target));
        command.extend([format!("-L{}/lib", workspace.toolkit.root.display()), "-o".into(), PROGRAM.into()]);
        let spec = workspace.spec(command, workspace.target.case.config.limits.build_seconds);
        if let Err(findings) = compile(workspace, &spec, Kind::LinkError).await? {
            return Ok(Err(findings));
        }
        let mut archive = farm_archive::Writer::new()?;
        archive.add(PROGRAM, &workspace.read(PROGRAM).context("nvcc succeeded and wrote no program")?, true)?;
        program = Some(workspace.put(&archive.finish()?).await?);
    }
    Ok(Ok(Code { fingerprint: fingerprint.finish(), program, uses_gpu, kernels }))
}

fn over_limit(workspace: &Workspace, kernels: &[Kernel]) -> Vec<Finding> {
    let Some(limit) = workspace.target.case.config.limits.registers else { return Vec::new() };
    let mut distinct = farm_core::logs::Distinct::default();
    for kernel in kernels.iter().filter(|kernel| kernel.registers > limit) {
        let (name, title) =
            (short_symbol(&kernel.symbol), format!("{} registers, over the limit of {limit}", kernel.registers));
        distinct.add(Finding::new(Kind::Resources, &title, &format!("registers of {name}")).in_function(&name));
    }
    distinct.into_findings()
}
