//! Reads what a compiler has made of one translation unit.

use super::{cubin, dependencies::in_tree, fingerprint::Fingerprint, lines};
use crate::workspace::Workspace;
use anyhow::Context;
use farm_diagnostics::ptxas;
use farm_model::{BesideKernels, Digest, Finding, Kernel, LineTable};
use object::{Object, ObjectSymbol};
use std::path::Path;

/// The launches that the timing header watches.
const LAUNCHES: [&str; 4] =
    ["cudaLaunchKernel", "cudaLaunchKernelExC", "cudaLaunchCooperativeKernel", "__cudaLaunchKernel"];
/// How the names start of the calls that launch kernels otherwise.
const UNWATCHED_LAUNCHES: [&str; 4] = ["cudaGraphLaunch", "cuGraphLaunch", "cuLaunch", "cudaGetDriverEntryPoint"];

pub(super) struct ObjectFile {
    /// Within the job's folder.
    pub path: String,
    pub fingerprint: Digest,
    pub beside_kernels: Option<BesideKernels>,
    pub has_main: bool,
    pub calls_cuda: bool,
    pub kernels: Vec<Kernel>,
    pub warnings: Vec<Finding>,
    pub cubin: Option<Vec<u8>>,
    pub lines: LineTable,
    /// The functions of the CUDA runtime for which it has a `__wrap_`, as the timing header does.
    pub wrapped: Vec<String>,
}

pub(super) struct DeviceCode {
    pub cubins: Vec<Vec<u8>>,
    pub kernels: Vec<Kernel>,
    pub warnings: Vec<Finding>,
    pub lines: LineTable,
    /// It is empty, and knows the unit's private names.
    blank: Fingerprint,
}

impl DeviceCode {
    /// `log` has what ptxas printed. The line table is left empty.
    pub fn examine(workspace: &Workspace, folder: &str, log: &str) -> anyhow::Result<Self> {
        let module_id =
            workspace.files_ending(folder, ".module_id")?.first().and_then(|file| workspace.read_text(file));
        let mut code = Self {
            cubins: Vec::new(),
            kernels: ptxas::kernels(log),
            warnings: ptxas::performance_warnings(log),
            lines: LineTable::new(),
            blank: Fingerprint::new(module_id.as_deref().unwrap_or_default()),
        };
        for file in workspace.files_ending(folder, ".cubin")? {
            let cubin = workspace.read(file).context("nvcc's cubin is unreadable")?;
            cubin::describe(&cubin, &mut code.kernels);
            code.cubins.push(cubin);
        }
        code.kernels.iter_mut().for_each(|kernel| kernel.key = code.blank.masked_name(&kernel.symbol));
        Ok(code)
    }

    pub fn with_lines_of_cubins(mut self, workspace: &Workspace, tree: &Path) -> Self {
        for cubin in &self.cubins {
            add_lines(workspace, tree, lines::of(cubin), &mut self.lines);
        }
        self
    }

    pub fn fingerprint(&self) -> anyhow::Result<Digest> {
        let mut fingerprint = self.blank.sibling();
        self.cubins.iter().try_for_each(|cubin| fingerprint.add(cubin))?;
        Ok(fingerprint.finish())
    }
}

/// Adds those that are in the tree.
pub(super) fn add_lines<P: AsRef<Path>, N: IntoIterator<Item = u32>>(
    workspace: &Workspace,
    tree: &Path,
    named: impl IntoIterator<Item = (P, N)>,
    table: &mut LineTable,
) {
    for (file, numbers) in named {
        if let Some(path) = in_tree(workspace, tree, file) {
            table.entry(path).or_default().extend(numbers);
        }
    }
}

pub(super) fn examine(
    workspace: &Workspace,
    tree: &Path,
    folder: &str,
    mut device: DeviceCode,
) -> anyhow::Result<ObjectFile> {
    let path = format!("{folder}/unit.o");
    let content = workspace.read(&path).context("the compiler succeeded and wrote no object file")?;
    let object = object::File::parse(&*content).context("the compiler's object file is unreadable")?;
    let has_main = object.symbols().any(|symbol| symbol.is_definition() && symbol.name() == Ok("main"));
    let needed = || object.symbols().filter(ObjectSymbol::is_undefined).filter_map(|symbol| symbol.name().ok());
    let defined = object.symbols().filter(|symbol| !symbol.is_undefined()).filter_map(|symbol| symbol.name().ok());
    let wrapped = defined.filter_map(|name| name.strip_prefix("__wrap_")).filter(|name| LAUNCHES.contains(name));
    add_lines(workspace, tree, lines::of(&content), &mut device.lines);

    let mut fingerprint = device.blank;
    fingerprint.add(&content)?;
    let mut beside_kernels = None;
    if let [cubin] = &device.cubins[..]
        && workspace.target.case.suite().is_none()
        && !workspace.target.arch.has_ptx()
    {
        let mut rest = fingerprint.clone();
        cubin::take_apart(cubin, &mut device.kernels, &mut rest)?;
        let hides_launches = needed().any(|name| UNWATCHED_LAUNCHES.iter().any(|start| name.starts_with(start)));
        beside_kernels = Some(BesideKernels { fingerprint: rest.finish(), hides_launches });
    }
    device.cubins.iter().try_for_each(|cubin| fingerprint.add(cubin))?;
    if device.cubins.is_empty() || workspace.target.arch.has_ptx() {
        // nvc++, and flags such as -dlto, leave no cubin, and PTX is in none. Then only the packed code can tell.
        fingerprint.add_packed_device_code(&content);
    }
    Ok(ObjectFile {
        path,
        fingerprint: fingerprint.finish(),
        beside_kernels,
        has_main,
        calls_cuda: needed().any(calls_the_gpu),
        kernels: device.kernels,
        warnings: device.warnings,
        cubin: device.cubins.pop(),
        lines: device.lines,
        wrapped: wrapped.map(String::from).collect(),
    })
}

/// Whether it is a function of the runtime, the driver or a library such as cuBLAS.
fn calls_the_gpu(name: &str) -> bool {
    let is_the_drivers = name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let starts = ["cuda", "__cudaLaunch", "cublas", "cufft", "curand", "cusolver", "cusparse"];
    is_the_drivers || starts.iter().any(|start| name.starts_with(start))
}

pub(super) async fn pack_cubins(workspace: &Workspace<'_>, objects: &[ObjectFile]) -> anyhow::Result<Option<Digest>> {
    let cubins: Vec<_> = objects.iter().filter_map(|object| object.cubin.as_deref()).collect();
    if cubins.is_empty() { Ok(None) } else { pack(workspace, &cubins).await.map(Some) }
}

pub(super) async fn pack(workspace: &Workspace<'_>, cubins: &[&[u8]]) -> anyhow::Result<Digest> {
    let mut archive = farm_archive::Writer::new()?;
    for (index, cubin) in cubins.iter().enumerate() {
        archive.add(&format!("kernels.{index}.cubin"), cubin, true)?;
    }
    workspace.put(&archive.finish()?).await
}
