//! The compilers that build a run's cases.

use crate::text::version_numbers;
use serde::{Deserialize, Serialize};

/// Both sides of a comparison are built by one and the same toolchain.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Toolchain {
    /// nvcc's version, such as `13.0.88`.
    pub cuda: String,
    pub host: Compiler,
    /// What compiles CUDA, if not nvcc.
    pub compiler: Option<Compiler>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Compiler {
    /// As the agent was told to call it.
    pub name: String,
    /// Its version line.
    pub version: String,
}

/// Whose flags a CUDA compiler takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Nvcc,
    Clang,
    Nvcxx,
}

/// What a run asks of its toolchain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolchainChoice {
    pub cuda: Option<String>,
    pub compiler: Option<String>,
    pub host_compiler: Option<String>,
}

impl ToolchainChoice {
    pub(crate) fn is_met_by(&self, toolchain: &Toolchain) -> bool {
        self.cuda.as_ref().is_none_or(|cuda| toolchain.is(cuda))
            && self.compiler.as_deref().unwrap_or("nvcc") == toolchain.compiler_name()
            && self.host_compiler.as_ref().is_none_or(|name| *name == toolchain.host.name)
    }

    /// The same as flags of `farmctl` and `farm-agent`.
    pub fn flags(&self) -> Vec<String> {
        let flags = [("--cuda", &self.cuda), ("--compiler", &self.compiler), ("--host-compiler", &self.host_compiler)];
        flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value.clone()?])).flatten().collect()
    }
}

impl Toolchain {
    /// `13.0` for nvcc 13.0.88.
    pub fn release(&self) -> &str {
        self.cuda.rsplit_once('.').map_or(&self.cuda, |(release, _)| release)
    }

    pub fn compiler_name(&self) -> &str {
        self.compiler.as_ref().map_or("nvcc", |compiler| &compiler.name)
    }

    pub fn dialect(&self) -> Dialect {
        match &self.compiler {
            None => Dialect::Nvcc,
            Some(compiler) if compiler.version.contains("clang") => Dialect::Clang,
            Some(_) => Dialect::Nvcxx,
        }
    }

    /// What asks for this toolchain again.
    pub fn choice(&self) -> ToolchainChoice {
        let compiler = self.compiler.as_ref().map(|compiler| compiler.name.clone());
        ToolchainChoice {
            cuda: Some(self.release().into()),
            compiler,
            host_compiler: Some(self.host.name.clone()).filter(|name| name != "g++"),
        }
    }

    pub fn version(&self) -> Vec<u32> {
        version_numbers(&self.cuda)
    }

    pub fn is(&self, wanted: &str) -> bool {
        wanted == self.cuda || wanted == self.release()
    }
}
