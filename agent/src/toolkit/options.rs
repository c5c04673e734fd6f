//! The flags that choose the toolchains of an agent.

use std::num::NonZeroU32;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Options {
    /// How many builds run at once [default: what cores and memory allow]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroU32>,
    /// The CUDA toolkit, installed if it is missing [default: the one on this machine, else 13.0]
    #[arg(long, value_name = "VERSION", value_parser = version)]
    pub cuda: Vec<String>,
    /// What compiles CUDA: nvcc, clang++ or nvc++ [default: nvcc]
    #[arg(long, value_name = "PROGRAM")]
    pub compiler: Option<String>,
    /// nvcc's host compiler [default: g++]
    #[arg(long, value_name = "PROGRAM")]
    pub host_compiler: Option<String>,
    /// Install none of the compilers and libraries that probes and cases ask for. Those are listed as not run
    #[arg(long, env = "FARM_NO_INSTALL", value_parser = clap::builder::BoolishValueParser::new())]
    pub no_install: bool,
}

/// Checks a version as typed.
pub fn version(text: &str) -> Result<String, String> {
    let parts: Vec<_> = text.trim().split('.').collect();
    let valid = matches!(parts.len(), 2 | 3) && parts.iter().all(|part| part.parse::<u16>().is_ok());
    valid.then(|| parts.join(".")).ok_or_else(|| "write a CUDA version like 13.0 or 12.9".into())
}
