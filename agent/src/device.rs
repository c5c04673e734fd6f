//! A GPU as jobs use it.

use crate::canary::Canary;
use farm_model::{Gpu, Toolchain};
use farm_sandbox::Spec;
use std::{
    fs::{File, TryLockError},
    io,
    path::PathBuf,
    time::Duration,
};

pub struct Device {
    pub gpu: Gpu,
    /// The newest major version of CUDA that its driver runs.
    pub cuda_major: u32,
    /// What `CUDA_VISIBLE_DEVICES` is set to.
    pub id: String,
    /// The files through which programs reach it. The first is its own.
    pub files: Vec<PathBuf>,
    pub monitor: Box<dyn Monitor>,
    pub canary: Canary,
}

/// Watches a GPU for what would spoil a timing.
pub trait Monitor: Send + Sync {
    /// What is wrong just now, given how many processes of ours may be on it.
    fn disturbance(&self, own_processes: u32) -> anyhow::Result<Option<&'static str>>;
}

impl Device {
    pub(crate) fn can_run(&self, toolchain: &Toolchain) -> bool {
        toolchain.version().first().is_some_and(|&major| major <= self.cuda_major)
    }

    pub(crate) fn driver_is_too_old(&self) -> String {
        let (driver, major) = (&self.gpu.kind.driver, self.cuda_major);
        format!("its driver {driver} runs nothing newer than CUDA {major}: update it, or try --cuda 12.9")
    }

    pub(crate) fn grant(&self, spec: &mut Spec) {
        spec.devices.clone_from(&self.files);
        spec.env.push(("CUDA_VISIBLE_DEVICES".into(), self.id.clone()));
    }

    /// Keeps other agents on this machine away for as long as the file is open.
    pub(crate) async fn lock(&self) -> io::Result<File> {
        let file = File::open(&self.files[0])?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(50)).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}
