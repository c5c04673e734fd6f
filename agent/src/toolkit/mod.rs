//! CUDA toolkits and the host compiler: those on this machine, or else installed ones.

pub(crate) mod cmake;
pub(crate) mod install;
mod libraries;
mod options;
pub mod others;
mod stamp;

pub use options::{Options, version};

use anyhow::{Context, bail};
use farm_model::{Arch, Compiler, Dialect, Toolchain};
use farm_sandbox::Spec;
use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
};

/// What is installed when no version is asked for.
pub const PINNED: &str = "13.0.88";
/// The first release that builds for Blackwell. An older one is used only when asked for.
const OLDEST_DEFAULT: [u32; 2] = [12, 8];

#[derive(Clone, Debug)]
pub struct Toolkit {
    pub toolchain: Toolchain,
    pub root: PathBuf,
    pub(crate) host_compiler: PathBuf,
    /// What compiles CUDA, if not nvcc.
    compiler: Option<PathBuf>,
    /// The folders of libraries that were added to it, each with an `include` and a `lib`.
    libraries: Vec<PathBuf>,
}

/// Where toolkits are installed.
pub fn folder(home: &Path) -> PathBuf {
    let moved = env::var_os("FARM_TOOLKITS").filter(|path| !path.is_empty());
    moved.and_then(|path| std::path::absolute(path).ok()).unwrap_or_else(|| home.join("toolkits"))
}

pub fn find_compiler(name: &str) -> anyhow::Result<(PathBuf, Compiler)> {
    let advice = if name == "g++" {
        "install g++ (apt install g++), or name another with --host-compiler"
    } else {
        "install it"
    };
    let path = which::which(name).ok().with_context(|| format!("there is no compiler `{name}` on PATH: {advice}"))?;
    let version = version_text(&path).with_context(|| format!("{} --version fails: reinstall it", path.display()))?;
    let version = version.trim().lines().next().unwrap_or_default();
    // The line is the same on every CPU, and what the compiler makes is not.
    let version = other_cpu().map_or(version.to_owned(), |cpu| format!("{version} on {cpu}"));
    Ok((std::path::absolute(path)?, Compiler { name: name.into(), version }))
}

/// This machine's, unless that is x86-64.
pub(crate) fn other_cpu() -> Option<&'static str> {
    Some(env::consts::ARCH).filter(|cpu| *cpu != "x86_64")
}

pub(crate) fn c_library() -> Option<String> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// The toolkits at hand, the machine's own first. This asks each for its version only when it is reached.
pub fn present(home: &Path, options: &Options) -> anyhow::Result<impl Iterator<Item = Toolkit> + use<>> {
    let (host_compiler, host) = find_compiler(options.host_compiler.as_deref().unwrap_or("g++"))?;
    let (path, compiler) =
        options.compiler.as_deref().filter(|name| *name != "nvcc").map(find_compiler).transpose()?.unzip();
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let on_path =
        which::which("nvcc").ok().and_then(|nvcc| Some(nvcc.canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let usual =
        folders_in(Path::new("/usr/local")).filter(|path| path.to_string_lossy().starts_with("/usr/local/cuda"));
    let mut installed: Vec<_> = folders_in(&folder(home)).filter(|root| install::is_complete(root)).collect();
    // What an earlier `--cuda` installed must not change the default.
    installed.sort_by_key(|root| !root.ends_with(PINNED));
    let mut seen = std::collections::HashSet::new();
    let roots = named.chain(on_path).chain(usual).chain(installed).filter_map(|root| root.canonicalize().ok());
    Ok(roots.filter(move |root| seen.insert(root.clone())).filter_map(move |root| {
        let cuda = version_text(&root.join("bin/nvcc"))?.split_once(", V")?.1.split_whitespace().next()?.to_owned();
        let toolchain = Toolchain { cuda, host: host.clone(), compiler: compiler.clone() };
        Some(Toolkit {
            toolchain,
            root,
            host_compiler: host_compiler.clone(),
            compiler: path.clone(),
            libraries: Vec::new(),
        })
    }))
}

/// One toolkit for each wanted version, or the default one.
pub(crate) fn provide(home: &Path, options: &Options) -> anyhow::Result<Vec<Toolkit>> {
    let wanted = &options.cuda;
    let provide = |version: Option<&str>| {
        let fits = |toolkit: &Toolkit| match version {
            Some(version) => toolkit.toolchain.is(version),
            None if install::is_complete(&toolkit.root) => toolkit.toolchain.is(PINNED),
            None => toolkit.toolchain.version()[..] >= OLDEST_DEFAULT[..],
        };
        if let Some(toolkit) = present(home, options)?.find(fits) {
            return Ok(toolkit);
        }
        let version = version.unwrap_or(PINNED);
        let (host, _) = find_compiler(options.host_compiler.as_deref().unwrap_or("g++"))?;
        install::toolkit(&folder(home).join(version), version, &host)
            .with_context(|| format!("cannot install CUDA {version}"))?;
        match present(home, options)?.find(fits) {
            Some(toolkit) => Ok(toolkit),
            None => {
                bail!("the nvcc of CUDA {version} does not run here: remove {} and try again", folder(home).display())
            }
        }
    };
    if wanted.is_empty() {
        Ok(vec![provide(None)?])
    } else {
        wanted.iter().map(|version| provide(Some(version))).collect()
    }
}

impl Toolkit {
    pub fn tool(&self, name: &str) -> String {
        self.root.join("bin").join(name).to_string_lossy().into_owned()
    }

    pub(crate) fn stamp(&self) -> stamp::Stamp {
        stamp::Stamp::of(&self.root, &self.host_compiler)
    }

    pub(crate) fn nvcc(&self) -> Vec<String> {
        vec![self.tool("nvcc"), "-ccbin".into(), self.host_compiler.display().to_string()]
    }

    /// The CUDA compiler, told where the rest of the toolchain is.
    pub(crate) fn compiler(&self) -> Vec<String> {
        let (program, root) =
            (self.compiler.as_ref().map_or(self.tool("nvcc"), |path| path.display().to_string()), self.root.display());
        match self.toolchain.dialect() {
            Dialect::Nvcc => vec![program, "-ccbin".into(), self.host_compiler.display().to_string()],
            Dialect::Clang => vec![program, format!("--cuda-path={root}"), "-Wno-unknown-cuda-version".into()],
            Dialect::Nvcxx => vec![program],
        }
    }

    /// For code without kernels. It may still call CUDA's runtime.
    pub(crate) fn host_compiler(&self) -> Vec<String> {
        vec![
            self.host_compiler.display().to_string(),
            "-idirafter".into(),
            self.root.join("include").display().to_string(),
        ]
    }

    /// Whether its nvcc has `-fdevice-syntax-only`.
    pub(crate) fn can_stop_after_parsing(&self) -> bool {
        self.toolchain.version()[..] >= [12, 9][..]
    }

    pub(crate) fn library_flags(&self) -> [String; 2] {
        ["lib64", "lib"].map(|folder| format!("-L{}/{folder}", self.root.display()))
    }

    /// What tells CMake, and scripts, which toolchain to use.
    pub(crate) fn variables(&self, arch: Arch) -> [(String, String); 6] {
        let (host, root) = (self.host_compiler.display().to_string(), self.root.display().to_string());
        let cuda = self.compiler().swap_remove(0);
        [
            ("CXX", host.clone()),
            ("CUDAHOSTCXX", host),
            ("CUDACXX", cuda),
            // nvcc looks in `lib64`, and NVIDIA's wheels have only `lib`.
            ("LIBRARY_PATH", [self.in_each_library("lib"), vec![format!("{root}/lib")]].concat().join(":")),
            ("CUDA_HOME", root),
            ("CUDAARCHS", arch.code()),
        ]
        .map(|(name, value)| (name.into(), value))
    }

    pub(crate) fn grant(&self, spec: &mut Spec) {
        let host_bin = self.host_compiler.parent().unwrap_or(&self.root);
        spec.env
            .push(("PATH".into(), format!("{}:{}:/usr/local/bin:/usr/bin:/bin", self.tool(""), host_bin.display())));
        spec.readable.push(self.root.clone());
        spec.readable
            .extend(self.compiler.iter().chain([&self.host_compiler]).flat_map(|program| installation_of(program)));
        // Containers find the driver's libraries through this variable.
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let inherited: Vec<_> = env::split_paths(&inherited).filter(|path| path.is_absolute()).collect();
        let own = [self.root.join("lib64")].into_iter().chain(self.libraries.iter().map(|root| root.join("lib")));
        let libraries = env::join_paths(inherited.iter().cloned().chain(own)).unwrap_or_default();
        spec.env.push(("LD_LIBRARY_PATH".into(), libraries.to_string_lossy().into_owned()));
        spec.readable.extend(inherited);
        spec.readable.extend(self.libraries.iter().cloned());
        if !self.libraries.is_empty() {
            let searched = [("CPATH", "include"), ("LIBRARY_PATH", "lib"), ("CMAKE_PREFIX_PATH", "")];
            spec.env.extend(searched.map(|(name, folder)| (name.into(), self.in_each_library(folder).join(":"))));
        }
    }
}

/// The folders that a program in `PREFIX/bin` needs. Not all of `PREFIX`, which may be a home folder.
pub(crate) fn installation_of(program: &Path) -> Vec<PathBuf> {
    // Every command asks.
    static FOUND: Mutex<BTreeMap<PathBuf, Vec<PathBuf>>> = Mutex::new(BTreeMap::new());
    let mut found = FOUND.lock().expect("nothing panics while it is held");
    found.entry(program.into()).or_insert_with(|| find_installation(program)).clone()
}

fn find_installation(program: &Path) -> Vec<PathBuf> {
    let real = program.canonicalize().unwrap_or_else(|_| program.into());
    let prefixes = [program, &real].into_iter().filter_map(|path| path.parent()?.parent());
    let of_conda = format!("{}-conda-linux-gnu", env::consts::ARCH);
    let parts = ["bin", "include", "lib", "lib64", "libexec", &of_conda];
    let is_cmakes =
        |folder: &PathBuf| folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with("cmake"));
    let folders = |prefix: &Path| {
        parts.map(|part| prefix.join(part)).into_iter().chain(folders_in(&prefix.join("share")).filter(is_cmakes))
    };
    prefixes.flat_map(folders).collect()
}

fn folders_in(parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut folders: Vec<_> = parent.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    folders.sort();
    folders.into_iter()
}

fn version_text(program: &Path) -> Option<String> {
    let output = Command::new(program).arg("--version").output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
