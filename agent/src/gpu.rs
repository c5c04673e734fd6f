//! This machine's GPUs, through NVML.

pub use crate::canary::Canary;
use farm_core::model::{Capability, Gpu, GpuKind, Toolchain};
use farm_sandbox::Spec;
use nvml_wrapper::{Nvml, bitmasks::device::ThrottleReasons, error::NvmlError};
use std::{
    fs::{self, File, TryLockError},
    io,
    path::PathBuf,
    sync::Arc,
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

/// The GPUs that `CUDA_VISIBLE_DEVICES` leaves visible. An error says why there are none.
pub fn find() -> Result<Vec<Device>, String> {
    let visible = std::env::var("CUDA_VISIBLE_DEVICES").ok();
    let nvml = Arc::new(Nvml::init().map_err(|error| match error {
        NvmlError::LibloadingError(_) => "no NVIDIA driver is installed".to_owned(),
        other => format!("NVML does not start: {other}"),
    })?);
    let mut devices = Vec::new();
    for index in 0..nvml.device_count().map_err(|error| error.to_string())? {
        let device = describe(&nvml, index).map_err(|error| format!("NVML cannot describe GPU {index}: {error}"))?;
        let names_it = |name: &str| name == index.to_string() || name.len() > 4 && device.id.starts_with(name);
        if visible.as_ref().is_none_or(|names| names.split(',').map(str::trim).any(names_it)) {
            devices.push(device);
        }
    }
    if devices.is_empty() { Err("none is present, or CUDA_VISIBLE_DEVICES hides them".into()) } else { Ok(devices) }
}

fn describe(nvml: &Arc<Nvml>, index: u32) -> Result<Device, NvmlError> {
    let device = nvml.device_by_index(index)?;
    let capability = device.cuda_compute_capability()?;
    let capability = Capability((capability.major * 10 + capability.minor) as u32);
    let kind = GpuKind { capability, model: device.name()?, driver: nvml.sys_driver_version()? };
    let sliced = device.mig_mode().is_ok_and(|mode| mode.current != 0);
    let mut files = vec![PathBuf::from(format!("/dev/nvidia{}", device.minor_number()?))];
    let nodes = fs::read_dir("/dev").into_iter().flatten().flatten();
    files.extend(nodes.filter(|node| node.file_name().to_string_lossy().starts_with("nvidia")).map(|node| node.path()));
    Ok(Device {
        gpu: Gpu { kind, shared: sliced || std::env::var_os("FARM_SHARED_GPU").is_some_and(|value| !value.is_empty()) },
        cuda_major: (nvml.sys_cuda_driver_version()? / 1000) as u32,
        id: device.uuid()?,
        files,
        monitor: Box::new(NvmlMonitor { nvml: nvml.clone(), index }),
        canary: Canary::new(include_str!("canary.cu")),
    })
}

struct NvmlMonitor {
    nvml: Arc<Nvml>,
    index: u32,
}

impl Monitor for NvmlMonitor {
    fn disturbance(&self, own_processes: u32) -> anyhow::Result<Option<&'static str>> {
        let device = self.nvml.device_by_index(self.index)?;
        let slowdowns = ThrottleReasons::SW_POWER_CAP
            | ThrottleReasons::HW_SLOWDOWN
            | ThrottleReasons::SW_THERMAL_SLOWDOWN
            | ThrottleReasons::HW_THERMAL_SLOWDOWN
            | ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN;
        // In a container NVML's process ids are the host's, so they can only be counted.
        Ok(if device.running_compute_processes()?.len() as u32 > own_processes {
            Some("another process used the GPU")
        } else {
            device.current_throttle_reasons()?.intersects(slowdowns).then_some("the GPU was throttled")
        })
    }
}
