//! The libraries of the CUDA toolkit that a case or suite may ask for.

use serde::{Deserialize, Serialize};
use strum::VariantNames;

/// Each is spelt as the extra of NVIDIA's `cuda-toolkit` package that installs it.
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
    Cufft,
    Curand,
    Cusolver,
    Cusparse,
    Nvjitlink,
    Nvrtc,
    Nvtx,
}

impl Library {
    /// A header by which a toolkit shows that it has the library.
    pub fn header(self) -> &'static str {
        match self {
            Self::Cublas => "cublas_v2.h",
            Self::Cufft => "cufft.h",
            Self::Curand => "curand.h",
            Self::Cusolver => "cusolverDn.h",
            Self::Cusparse => "cusparse.h",
            Self::Nvjitlink => "nvJitLink.h",
            Self::Nvrtc => "nvrtc.h",
            Self::Nvtx => "nvtx3/nvToolsExt.h",
        }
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
