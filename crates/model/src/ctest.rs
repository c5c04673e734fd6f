//! The part of a suite that CTest itself runs, in a real build folder.

use crate::{digest::Digest, gpu::GpuKind};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Stands for the tests that CTest learns of after the build, and that run none of the suite's programs.
pub const DISCOVERED: &str = "discovered-tests";

/// A test that the farm cannot run by itself, or a program whose tests CTest learns of only after the build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CtestMember {
    pub name: String,
    pub needs: Needs,
    /// A script or a build is part of it, so any change may affect it.
    pub reads_anything: bool,
}

/// What must have been built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Needs {
    Targets(BTreeSet<String>),
    Everything,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Selection {
    Members(BTreeSet<String>),
    /// Every test of the suite in CTest's order, since one may need what an earlier one has left.
    All,
}

/// What one job has CTest do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CtestWork {
    pub needs: Needs,
    pub selection: Selection,
    pub gpu: Option<GpuKind>,
    /// Tells repeats apart.
    pub round: u32,
}

/// The archive of each object file that other jobs have compiled, by its path.
pub type Objects = BTreeMap<String, Digest>;

impl Needs {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Targets(own), Self::Targets(more)) => Self::Targets(&own | &more),
            _ => Self::Everything,
        }
    }

    pub fn nothing() -> Self {
        Self::Targets(BTreeSet::new())
    }
}
