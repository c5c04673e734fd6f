//! The libraries of the CUDA toolkit that a case or suite may ask for.

use serde::{Deserialize, Serialize};
use strum::VariantNames;

/// Each but the driver is spelt as the extra of NVIDIA's `cuda-toolkit` package that installs it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(try_from = "String", into = "&'static str")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Library {
    Cublas,
    /// What a program links in place of the driver's library.
    Cuda,
    Cufft,
    Curand,
    Cusolver,
    Cusparse,
    Nvjitlink,
    Nvrtc,
    Nvtx,
}

impl Library {
    /// The file by which a toolkit shows that it has the library.
    pub fn sign(self) -> &'static str {
        match self {
            Self::Cublas => "include/cublas_v2.h",
            Self::Cuda => "lib64/stubs/libcuda.so",
            Self::Cufft => "include/cufft.h",
            Self::Curand => "include/curand.h",
            Self::Cusolver => "include/cusolverDn.h",
            Self::Cusparse => "include/cusparse.h",
            Self::Nvjitlink => "include/nvJitLink.h",
            Self::Nvrtc => "include/nvrtc.h",
            Self::Nvtx => "include/nvtx3/nvToolsExt.h",
        }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().filter_map(|name| name.parse().ok())
    }

    /// Whether a source has an `#include` of one of its headers. `cuda.h` is included for its types as often.
    pub fn is_included_by(self, source: &str) -> bool {
        let headers = source.lines().filter_map(|line| line.trim_start().strip_prefix("#include"));
        let mut names = headers.map(|rest| rest.trim_start().trim_start_matches(['<', '"']).to_lowercase());
        self != Self::Cuda && names.any(|name| name.starts_with(&self.to_string()))
    }

    /// The library that has a header, such as `curand_kernel.h`.
    pub fn of_header(name: &str) -> Option<Self> {
        Self::all().find(|library| library.is_included_by(&format!("#include <{name}>")))
    }

    /// `None` for one that is only headers.
    pub fn link_flag(self) -> Option<String> {
        match self {
            Self::Nvtx => None,
            Self::Nvjitlink => Some("-lnvJitLink".into()),
            other => Some(format!("-l{other}")),
        }
    }
}

impl TryFrom<String> for Library {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.trim().parse().map_err(|_| format!("unknown library `{text}`: use {}", Self::VARIANTS.join(", ")))
    }
}
