//! Builds one source file.

use super::{Made, compile, cubin, dependencies, fingerprint::Fingerprint};
use crate::{explain::CUBIN, workspace::Workspace};
use anyhow::Context;
use farm_core::{
    Digest, Finding, Kind,
    commands::{CASE, PROGRAM, code_flags, compile_flags, libraries, resource_flags, tree_includes, words},
    job::Code,
    logs::ptxas,
    reads::Reads,
    toolchain::Dialect,
};
use object::{Object, ObjectSymbol};
use std::path::Path;

const OBJECT: &str = "case.o";
const RULE: &str = "case.d";

pub(super) async fn build(workspace: &mut Workspace<'_>, tree: &Path) -> anyhow::Result<Made> {
    let target = workspace.target;
    let mut command = workspace.toolkit.compiler();
    command.extend(compile_flags(target, &tree_includes(target), CASE));
    command.push(format!("{CASE}/{}", target.case.config.source));
    command.extend(resource_flags(target));
    command.extend(words(&format!("-MD -MF {RULE} -c -o {OBJECT}")));
    if target.toolchain.dialect() == Dialect::Clang {
        // clang includes this header of cuRAND and needs nothing in it. The farm's own toolkits lack it.
        std::fs::write(workspace.path("curand_mtgp32_kernel.h"), "")?;
        command.extend(words("-idirafter ."));
    }
    if target.toolchain.dialect() == Dialect::Nvcc && target.toolchain.version()[..] >= [12, 9][..] {
        // In a file without an external symbol, nvcc otherwise makes names from the time and its process id.
        command.push("-frandom-seed=1".into());
    }
    // What is kept includes the cubin, which saves a call of cuobjdump.
    command.extend((target.toolchain.dialect() == Dialect::Nvcc).then(|| "--keep".into()));
    let spec = workspace.spec(command, target.case.config.limits.build_seconds);
    let compiled = compile(workspace, &spec, Kind::CompileError).await?;
    let (reads, foreign) = dependencies::examine(workspace, tree, workspace.read_text(RULE).as_deref());
    // Only nvcc is known to list what the device side read too.
    let reads = if target.toolchain.dialect() == Dialect::Nvcc { reads } else { Reads::everything() };
    let (findings, code) = match (foreign, compiled) {
        (Some(foreign), _) => (vec![foreign], None),
        (None, Err(findings)) => (findings, None),
        (None, Ok(log)) => match link(workspace, &log).await? {
            Ok(code) => (Vec::new(), Some(code)),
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
    let (mut kernels, mut cubins) = (ptxas::kernels(log), None);
    for name in workspace.names_ending(".cubin")? {
        let cubin = workspace.read(&name).context("nvcc's cubin is unreadable")?;
        fingerprint.add(&cubin)?;
        cubin::describe(&cubin, &mut kernels);
        cubins = Some(put_file(workspace, CUBIN, &cubin).await?);
    }
    if fingerprint.files() == 1 {
        // Other compilers, and flags such as -dlto, leave no cubin, and then only the whole object can tell.
        fingerprint.add_opaque(&content);
    }
    kernels.iter_mut().for_each(|kernel| kernel.key = fingerprint.masked_name(&kernel.symbol));

    let mut program = None;
    if has_main {
        let mut command = workspace.toolkit.compiler();
        command.push(OBJECT.into());
        command.extend(code_flags(workspace.target));
        command.extend(["-o".into(), PROGRAM.into()]);
        command.extend(workspace.toolkit.library_flags());
        command.extend(libraries(workspace.target));
        let spec = workspace.spec(command, workspace.target.case.config.limits.build_seconds);
        if let Err(findings) = compile(workspace, &spec, Kind::LinkError).await? {
            return Ok(Err(findings));
        }
        let content = workspace.read(PROGRAM).context("the linker succeeded and wrote no program")?;
        program = Some(put_file(workspace, PROGRAM, &content).await?);
    }
    Ok(Ok(Code { fingerprint: fingerprint.finish(), program, uses_gpu, cubins, kernels }))
}

async fn put_file(workspace: &Workspace<'_>, name: &str, content: &[u8]) -> anyhow::Result<Digest> {
    let mut archive = farm_archive::Writer::new()?;
    archive.add(name, content, true)?;
    workspace.put(&archive.finish()?).await
}
