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

/// How a unit is compiled, but for what the compiler is to write.
pub(super) struct Invocation {
    pub command: Vec<String>,
    /// Otherwise the host's compiler is called by itself.
    pub is_cuda: bool,
    /// Tells it from the other units of its program.
    pub seed: String,
    /// It is a dependency's, and so free to use the toolkit's copy of the project.
    pub may_read_foreign_headers: bool,
}

impl Invocation {
    /// `source` is a file of the case.
    pub fn of_case(workspace: &Workspace, source: &str, seed: &str) -> Self {
        let target = workspace.target;
        let mut command = workspace.compiler();
        command.extend(compile_flags(target, &tree_includes(target), CASE));
        // A standard that was asked for must come after the project's.
        command.extend(workspace.added_flags.iter().filter(|flag| flag.starts_with("-std")).cloned());
        command.push(workspace.source(source));
        Self { command, is_cuda: !target.case.config.host_only, seed: seed.into(), may_read_foreign_headers: false }
    }

    /// The commands that list what it reads. nvcc lists both sides at once, and clang the device's last.
    pub fn scans(&self, dialect: Dialect) -> Vec<Vec<String>> {
        let has_two_sides = self.is_cuda && dialect == Dialect::Clang;
        let flags: &[_] = if has_two_sides { &["-M --cuda-host-only", "-M --cuda-device-only"] } else { &["-M"] };
        flags.iter().map(|flags| [self.command.clone(), words(flags)].concat()).collect()
    }
}

/// `folder` is made for all that the compiler writes.
pub(super) async fn build(
    workspace: &mut Workspace<'_>,
    tree: &Path,
    mut invocation: Invocation,
    folder: &str,
) -> anyhow::Result<Unit> {
    let target = workspace.target;
    let dialect = invocation.is_cuda.then(|| target.dialect());
    let seconds = target.case.config.limits.build_seconds;
    std::fs::create_dir(workspace.path(folder))?;
    if dialect == Some(Dialect::Clang) {
        // clang includes this header of cuRAND and needs nothing in it. The farm's own toolkits lack it.
        std::fs::write(workspace.path(folder).join("curand_mtgp32_kernel.h"), "")?;
        invocation.command.extend(words(&format!("-idirafter {folder}")));
    }
    let mut command = invocation.command.clone();
    command.extend(dialect.into_iter().flat_map(|_| resource_flags(target)));
    command.extend(host_line_flags(dialect));
    command.extend(words(&format!("-MD -MF {folder}/unit.d -c -o {folder}/unit.o")));
    match dialect {
        Some(Dialect::Nvcc) => {
            // What is kept includes the cubin, which saves a call of cuobjdump.
            command.extend(words(&format!("--keep --keep-dir {folder}")));
            // In a file without an external symbol, nvcc otherwise makes names from the time and its process id.
            let takes_a_seed = workspace.toolkit.toolchain.version()[..] >= [12, 9][..];
            command.extend(takes_a_seed.then(|| format!("-frandom-seed={}", invocation.seed)));
        }
        // It otherwise makes names from the job's folder.
        Some(Dialect::Clang) => command.extend(words(&format!("-cuid={} -Qunused-arguments", invocation.seed))),
        Some(Dialect::Nvcxx) | None => {}
    }
    let spec = workspace.spec(command, seconds);
    let compiled = compile(workspace, &spec, Kind::CompileError).await?;
    let mut rule = workspace.read_text(format!("{folder}/unit.d"));
    if dialect == Some(Dialect::Clang) {
        let of_device = finish_for_clang(workspace, &invocation, folder).await?;
        rule = rule.zip(of_device).map(|(host, device)| format!("{host}\n{device}"));
    }
    let (mut reads, foreign_header) = dependencies::examine(workspace, tree, rule.as_deref());
    let object = match (foreign_header.filter(|_| !invocation.may_read_foreign_headers), compiled) {
        (Some(finding), _) => Err(vec![finding]),
        (None, Compiled::Failed(findings)) => Err(findings),
        (None, Compiled::Succeeded { log }) => Ok(examine(workspace, tree, folder, &log)?),
    };
    // It is not known to list what the device side read.
    if dialect == Some(Dialect::Nvcxx) {
        reads.merge(Reads::everything());
    }
    Ok(Unit { reads, object })
}

/// Takes the cubins out of the object, and gives the rule of what the device side read. nvcc leaves both by itself.
async fn finish_for_clang(
    workspace: &mut Workspace<'_>,
    invocation: &Invocation,
    folder: &str,
) -> anyhow::Result<Option<String>> {
    let rule = format!("{folder}/device.d");
    let scan = invocation.scans(Dialect::Clang).pop().unwrap_or_default();
    let cuobjdump = vec![workspace.toolkit.tool("cuobjdump")];
    let extract = [words(&format!("/usr/bin/env -C {folder}")), cuobjdump, words("-xelf all unit.o")].concat();
    for command in [[scan, words(&format!("-Qunused-arguments -MF {rule}"))].concat(), extract] {
        let spec = workspace.spec(command, workspace.target.case.config.limits.build_seconds);
        workspace.run(&spec).await?;
    }
    Ok(workspace.read_text(rule))
}

/// Line tables for the host, which change no code.
fn host_line_flags(dialect: Option<Dialect>) -> Vec<String> {
    words(match dialect {
        Some(Dialect::Nvcc) => "-Xcompiler -gdwarf-4,-g1",
        Some(Dialect::Clang) => "-gdwarf-4 -gline-tables-only",
        Some(Dialect::Nvcxx) => "",
        None => "-gdwarf-4 -g1",
    })
}

fn examine(workspace: &Workspace, tree: &Path, folder: &str, log: &str) -> anyhow::Result<ObjectFile> {
    let path = format!("{folder}/unit.o");
    let content = workspace.read(&path).context("the compiler succeeded and wrote no object file")?;
    let object = object::File::parse(&*content).context("the compiler's object file is unreadable")?;
    let has_main = object.symbols().any(|symbol| symbol.is_definition() && symbol.name() == Ok("main"));
    let mut needed = object.symbols().filter(ObjectSymbol::is_undefined).filter_map(|symbol| symbol.name().ok());
    let calls_cuda = needed.any(calls_the_gpu);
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
    if last_cubin.is_none() || workspace.target.arch.has_ptx() {
        // nvc++, and flags such as -dlto, leave no cubin, and PTX is in none. Then only the packed code can tell.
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

/// Whether it is a function of the runtime, the driver or a library such as cuBLAS.
fn calls_the_gpu(name: &str) -> bool {
    let is_the_drivers = name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let starts = ["cuda", "__cudaLaunch", "cublas", "cufft", "curand", "cusolver", "cusparse"];
    is_the_drivers || starts.iter().any(|start| name.starts_with(start))
}

pub(super) async fn pack_cubins(workspace: &Workspace<'_>, objects: &[ObjectFile]) -> anyhow::Result<Option<Digest>> {
    let cubins: Vec<_> = objects.iter().filter_map(|object| object.cubin.as_ref()).collect();
    if cubins.is_empty() {
        return Ok(None);
    }
    let mut archive = farm_archive::Writer::new()?;
    for (index, cubin) in cubins.into_iter().enumerate() {
        // An agent of the first protocol disassembles the one of this name.
        let name = if index == 0 { "kernels.cubin".into() } else { format!("kernels.{index}.cubin") };
        archive.add(&name, cubin, true)?;
    }
    workspace.put(&archive.finish()?).await.map(Some)
}
