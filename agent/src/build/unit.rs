//! Compiles one translation unit.

use super::{
    compile::{Compiled, compile},
    cubin, dependencies,
    fingerprint::Fingerprint,
    lines,
};
use crate::workspace::Workspace;
use anyhow::Context;
use farm_core::{
    model::{
        Dialect, Digest, Finding, Kernel, Kind, LineTable, Reads,
        commands::{compile_flags, resource_flags, tree_includes, words},
        folders::CASE,
    },
    parse::ptxas,
};
use object::{Object, ObjectSymbol};
use std::path::Path;

/// The launches that the timing header watches.
const LAUNCHES: [&str; 4] =
    ["cudaLaunchKernel", "cudaLaunchKernelExC", "cudaLaunchCooperativeKernel", "__cudaLaunchKernel"];

pub(super) struct Unit {
    pub reads: Reads,
    pub object: Result<ObjectFile, Vec<Finding>>,
}

pub(super) struct ObjectFile {
    /// Within the job's folder.
    pub path: String,
    pub fingerprint: Digest,
    pub has_main: bool,
    pub calls_cuda: bool,
    pub kernels: Vec<Kernel>,
    pub warnings: Vec<Finding>,
    pub cubin: Option<Vec<u8>>,
    pub lines: LineTable,
    /// The functions of the CUDA runtime for which it has a `__wrap_`, as the timing header does.
    pub wrapped: Vec<String>,
}

/// `source` is a file of the case. `folder` is made for all that the compiler writes.
pub(super) async fn build(
    workspace: &mut Workspace<'_>,
    tree: &Path,
    source: &str,
    folder: &str,
) -> anyhow::Result<Unit> {
    let target = workspace.target;
    let dialect = target.dialect();
    std::fs::create_dir(workspace.path(folder))?;
    let mut command = workspace.toolkit.compiler();
    command.extend(compile_flags(target, &tree_includes(target), CASE));
    command.push(workspace.source(source));
    command.extend(resource_flags(target));
    command.extend(host_line_flags(dialect));
    command.extend(words(&format!("-MD -MF {folder}/unit.d -c -o {folder}/unit.o")));
    if dialect == Dialect::Clang {
        // clang includes this header of cuRAND and needs nothing in it. The farm's own toolkits lack it.
        std::fs::write(workspace.path(folder).join("curand_mtgp32_kernel.h"), "")?;
        command.extend(words(&format!("-idirafter {folder}")));
    }
    if dialect == Dialect::Nvcc {
        // What is kept includes the cubin, which saves a call of cuobjdump.
        command.extend(words(&format!("--keep --keep-dir {folder}")));
        // In a file without an external symbol, nvcc otherwise makes names from the time and its process id.
        command.extend(
            (workspace.toolkit.toolchain.version()[..] >= [12, 9][..]).then(|| format!("-frandom-seed={folder}")),
        );
    }
    let spec = workspace.spec(command, target.case.config.limits.build_seconds);
    let compiled = compile(workspace, &spec, Kind::CompileError).await?;
    let rule = workspace.read_text(format!("{folder}/unit.d"));
    let (mut reads, foreign_header) = dependencies::examine(workspace, tree, rule.as_deref());
    let object = match (foreign_header, compiled) {
        (Some(finding), _) => Err(vec![finding]),
        (None, Compiled::Failed(findings)) => Err(findings),
        (None, Compiled::Succeeded { log }) => Ok(examine(workspace, tree, folder, &log)?),
    };
    // Only nvcc is known to list what the device side read too.
    if dialect != Dialect::Nvcc {
        reads.merge(Reads::everything());
    }
    Ok(Unit { reads, object })
}

/// Line tables for the host, which change no code.
fn host_line_flags(dialect: Dialect) -> Vec<String> {
    words(match dialect {
        Dialect::Nvcc => "-Xcompiler -gdwarf-4,-g1",
        Dialect::Clang => "-gdwarf-4 -gline-tables-only",
        Dialect::Nvcxx => "",
    })
}

fn examine(workspace: &Workspace, tree: &Path, folder: &str, log: &str) -> anyhow::Result<ObjectFile> {
    let path = format!("{folder}/unit.o");
    let content = workspace.read(&path).context("the compiler succeeded and wrote no object file")?;
    let object = object::File::parse(&*content).context("the compiler's object file is unreadable")?;
    let has_main = object.symbols().any(|symbol| symbol.is_definition() && symbol.name() == Ok("main"));
    let mut needed = object.symbols().filter(ObjectSymbol::is_undefined).filter_map(|symbol| symbol.name().ok());
    let calls_cuda = needed.any(|name| name.starts_with("cuda") || name.starts_with("__cudaLaunch"));
    let defined = object.symbols().filter(|symbol| !symbol.is_undefined()).filter_map(|symbol| symbol.name().ok());
    let wrapped = defined.filter_map(|name| name.strip_prefix("__wrap_")).filter(|name| LAUNCHES.contains(name));
    let wrapped = wrapped.map(String::from).collect();
    let mut lines = LineTable::new();
    let mut add_lines = |elf: &[u8]| {
        for (named, own) in lines::of(elf) {
            let real = workspace.path("").join(named).canonicalize().unwrap_or_default();
            if let Ok(inside) = real.strip_prefix(tree) {
                lines.entry(inside.to_string_lossy().into_owned()).or_default().extend(own);
            }
        }
    };
    add_lines(&content);

    let module_id = workspace.files_ending(folder, ".module_id")?.first().and_then(|file| workspace.read_text(file));
    let mut fingerprint = Fingerprint::new(module_id.as_deref().unwrap_or_default());
    fingerprint.add(&content)?;
    let mut kernels = ptxas::kernels(log);
    let mut last_cubin = None;
    for file in workspace.files_ending(folder, ".cubin")? {
        let cubin = workspace.read(file).context("nvcc's cubin is unreadable")?;
        fingerprint.add(&cubin)?;
        cubin::describe(&cubin, &mut kernels);
        add_lines(&cubin);
        last_cubin = Some(cubin);
    }
    if last_cubin.is_none() {
        // Other compilers, and flags such as -dlto, leave no cubin, and then only the packed code can tell.
        fingerprint.add_packed_device_code(&content);
    }
    kernels.iter_mut().for_each(|kernel| kernel.key = fingerprint.masked_name(&kernel.symbol));
    Ok(ObjectFile {
        path,
        fingerprint: fingerprint.finish(),
        has_main,
        calls_cuda,
        kernels,
        warnings: ptxas::performance_warnings(log),
        cubin: last_cubin,
        lines,
        wrapped,
    })
}
