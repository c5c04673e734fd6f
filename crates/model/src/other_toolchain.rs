//! A toolchain that a probe asks for in place of its run's. Agents install it from conda-forge.

use crate::text::words;
use serde::{Deserialize, Serialize};
use std::{env::consts::ARCH, fmt};

/// What it does not name stays as in the run's toolchain.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OtherToolchain {
    pub compiler: CudaCompiler,
    pub cuda: Option<Version>,
    /// The host compiler, or with `clang` the standard library.
    pub gcc: Option<Version>,
    pub clang: Option<Version>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", rename_all = "lowercase")]
pub enum CudaCompiler {
    #[default]
    Nvcc,
    Clang,
    Nvrtc,
}

/// Such as `12` or `12.9`. It becomes part of a path and of a package's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Version(String);

/// Packages that are installed together, in a folder of their own.
pub struct Environment {
    pub name: String,
    pub packages: Vec<String>,
}

impl OtherToolchain {
    pub fn checked(self) -> Result<Self, &'static str> {
        if self.clang.is_some() && self.gcc.is_none() {
            Err("`clang` needs `gcc` too, whose standard library it uses")
        } else if self.compiler == CudaCompiler::Clang && self.clang.is_none() {
            Err("this compiler needs the version of `clang`")
        } else if self.compiler != CudaCompiler::Nvcc && self.cuda.is_none() {
            Err("this compiler needs the version of `cuda`")
        } else if self.cuda.as_ref().is_some_and(|cuda| cuda.0.matches('.').count() != 1) {
            Err("write a CUDA version like 13.0 or 12.9")
        } else {
            Ok(self)
        }
    }

    pub fn is_the_runs_own(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_nvrtc(&self) -> bool {
        self.compiler == CudaCompiler::Nvrtc
    }

    pub fn cuda_environment(&self) -> Option<Environment> {
        let version = self.cuda.as_ref()?;
        let (name, compiler) = match self.compiler {
            CudaCompiler::Nvcc | CudaCompiler::Clang => ("cuda", "cuda-nvcc-impl cuda-cudart-static"),
            CudaCompiler::Nvrtc => ("nvrtc", "cuda-nvcc-impl cuda-nvrtc-dev"),
        };
        let packages = words(&format!("cuda-version={version} cuda-cudart-dev {compiler}"));
        Some(Environment { name: format!("{name}-{version}"), packages })
    }

    pub fn host_environment(&self) -> Option<Environment> {
        let gcc = self.gcc.as_ref()?;
        let mut name = format!("gcc-{gcc}");
        let mut packages = vec![format!("gxx_impl_linux-{}={gcc}", if ARCH == "x86_64" { "64" } else { ARCH })];
        if let Some(clang) = &self.clang {
            name += &format!("-clang-{clang}");
            packages.push(format!("clangxx={clang}"));
        }
        Some(Environment { name, packages })
    }

    /// Within the host's environment.
    pub fn host_compiler(&self) -> String {
        if self.clang.is_some() { "bin/clang++".into() } else { format!("bin/{ARCH}-conda-linux-gnu-g++") }
    }
}

impl Environment {
    /// For micromamba, mamba or conda.
    pub fn arguments(&self, folder: &str) -> Vec<String> {
        let create = words("create --yes --override-channels --channel conda-forge --prefix");
        [create, vec![folder.into()], self.packages.clone()].concat()
    }
}

/// Where an environment keeps CUDA's headers and libraries.
pub fn cuda_files() -> String {
    format!("targets/{}-linux", if ARCH == "aarch64" { "sbsa" } else { ARCH })
}

/// "CUDA 12.0 with GCC 12".
impl fmt::Display for OtherToolchain {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let parts = [
            self.is_nvrtc().then(|| "NVRTC".to_owned()),
            self.cuda.as_ref().map(|version| format!("CUDA {version}")),
            self.clang.as_ref().map(|version| format!("Clang {version}")),
            self.gcc.as_ref().filter(|_| self.clang.is_none()).map(|version| format!("GCC {version}")),
        ];
        out.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" with "))
    }
}

impl TryFrom<String> for CudaCompiler {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "nvcc" => Ok(Self::Nvcc),
            "clang" | "clang++" => Ok(Self::Clang),
            "nvrtc" => Ok(Self::Nvrtc),
            _ => Err(format!("unknown compiler `{text}`: use nvcc, clang or nvrtc")),
        }
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_number = |part: &str| (1..=5).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
        match text.trim().splitn(3, '.').all(is_number) {
            true => Ok(Self(text.trim().into())),
            false => Err(format!("`{text}` is no version: write one like \"12\" or \"12.9\"")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}
