//! This machine's GPUs, through NVML.

use crate::{
    canary::Canary,
    device::{Device, Monitor},
};
use farm_model::{Capability, Gpu, GpuKind, UnusableGpu};
use nvml_wrapper::{Nvml, bitmasks::device::ThrottleReasons, enum_wrappers::device::Clock, error::NvmlError};
use std::{
    env, fs,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

/// The share of its default clock below which nvbench, too, discards a measurement.
const LEAST_CLOCK: f64 = 0.75;
/// Any CUDA context takes more of a GPU's memory.
const LEAST_CONTEXT_BYTES: u64 = 64 << 20;
/// NVML's utilisation is that of its last sample period, which lasts a second at most.
const SAMPLE_PERIOD: Duration = Duration::from_millis(1100);
/// In percent. A desktop at rest stays below it.
const BUSY: u32 = 10;
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Found {
    pub devices: Vec<Device>,
    pub unusable: Vec<UnusableGpu>,
}

/// The GPUs that `CUDA_VISIBLE_DEVICES` leaves visible. An error says why there are none.
pub fn look() -> Result<Found, String> {
    let visible = env::var("CUDA_VISIBLE_DEVICES").ok();
    let is_visible = |index: u32, id: &str| {
        let names_it = |name: &str| name == index.to_string() || name.len() > 4 && id.starts_with(name);
        visible.as_ref().is_none_or(|names| names.split(',').map(str::trim).any(names_it))
    };
    let nvml = Arc::new(Nvml::init().map_err(|error| match error {
        NvmlError::LibloadingError(_) => {
            "no NVIDIA driver is installed, or LD_LIBRARY_PATH lacks its folder".to_owned()
        }
        other => format!("NVML does not start: {other}"),
    })?);
    let mut found = Found::default();
    for index in 0..nvml.device_count().map_err(|error| error.to_string())? {
        match describe(&nvml, index) {
            Ok(parts) => found.devices.extend(parts.into_iter().filter(|device| is_visible(index, &device.id))),
            Err(error) if is_visible(index, "") => {
                found
                    .unusable
                    .push(UnusableGpu { capability: None, why: format!("GPU {index} does not answer: {error}") });
            }
            Err(_) => {}
        }
    }
    // The device plugin sets it, and lets none but the MPS server open the GPU.
    if env::var_os("CUDA_MPS_PIPE_DIRECTORY").is_some() {
        found.set_aside(|_| {
            Some("it is shared by MPS, whose server a sandboxed job may not reach: share it by time".into())
        });
    }
    if found.devices.is_empty() && found.unusable.is_empty() {
        return Err("none is present, or CUDA_VISIBLE_DEVICES hides them".into());
    }
    Ok(found)
}

/// Those of [`look`] that can be used.
pub fn find() -> Result<Vec<Device>, String> {
    let Found { devices, unusable } = look()?;
    match unusable.into_iter().next() {
        Some(gpu) if devices.is_empty() => Err(gpu.why),
        _ => Ok(devices),
    }
}

impl Found {
    pub(crate) fn set_aside(&mut self, objection: impl Fn(&Device) -> Option<String>) {
        for device in std::mem::take(&mut self.devices) {
            match objection(&device) {
                Some(why) => self.unusable.push(UnusableGpu { capability: Some(device.gpu.kind.capability), why }),
                None => self.devices.push(device),
            }
        }
    }
}

/// The GPU, or with MIG each of its instances.
fn describe(nvml: &Arc<Nvml>, index: u32) -> Result<Vec<Device>, NvmlError> {
    let whole = nvml.device_by_index(index)?;
    let capability = whole.cuda_compute_capability()?;
    let capability = Capability((capability.major * 10 + capability.minor) as u32);
    let is_sliced = whole.mig_mode().is_ok_and(|mode| mode.current != 0);
    let shared = is_sliced || env::var_os("FARM_SHARED_GPU").is_some_and(|value| !value.is_empty());
    let mut files = vec![PathBuf::from(format!("/dev/nvidia{}", whole.minor_number()?))];
    let nodes = fs::read_dir("/dev").into_iter().flatten().flatten();
    files.extend(nodes.filter(|node| node.file_name().to_string_lossy().starts_with("nvidia")).map(|node| node.path()));
    let device = |part: &nvml_wrapper::Device| {
        Ok(Device {
            gpu: Gpu { kind: GpuKind { capability, model: part.name()?, driver: nvml.sys_driver_version()? }, shared },
            cuda_major: (nvml.sys_cuda_driver_version()? / 1000) as u32,
            id: part.uuid()?,
            files: files.clone(),
            monitor: Box::new(NvmlMonitor { nvml: nvml.clone(), index, neighbours: Mutex::default() }),
            canary: Canary::new(include_str!("canary.cu")),
        })
    };
    if !is_sliced {
        return Ok(vec![device(&whole)?]);
    }
    // A place may be empty, or another container's.
    let instances = (0..whole.mig_device_count()?).filter_map(|place| whole.mig_device_by_index(place).ok());
    instances.map(|instance| device(&instance)).collect()
}

struct NvmlMonitor {
    nvml: Arc<Nvml>,
    index: u32,
    neighbours: Mutex<Neighbours>,
}

/// The processes of other containers, which NVML does not list. Their memory and their work give them away.
#[derive(Default)]
struct Neighbours {
    last_seen_idle: Option<Idle>,
}

struct Idle {
    at: Instant,
    used_bytes: u64,
}

impl Neighbours {
    /// For a GPU on which nothing of ours runs. `utilisation` takes long, and is asked only where there is doubt.
    fn are_busy<E>(&mut self, used_bytes: u64, utilisation: impl FnOnce() -> Result<u32, E>) -> Result<bool, E> {
        let is_as_it_was = |idle: &Idle| {
            idle.used_bytes.abs_diff(used_bytes) < LEAST_CONTEXT_BYTES && idle.at.elapsed() < LOOK_AGAIN_AFTER
        };
        if used_bytes < LEAST_CONTEXT_BYTES || self.last_seen_idle.as_ref().is_some_and(is_as_it_was) {
            return Ok(false);
        }
        let are_busy = utilisation()? >= BUSY;
        self.last_seen_idle = (!are_busy).then(|| Idle { at: Instant::now(), used_bytes });
        Ok(are_busy)
    }
}

/// In MHz.
struct Clocks {
    now: u32,
    default: u32,
}

/// An L4 or an RTX card under load is always at its power cap, so that counts only by what it does to the clock.
fn is_throttled(reasons: ThrottleReasons, clocks: Clocks) -> bool {
    let slowdowns = ThrottleReasons::HW_SLOWDOWN
        | ThrottleReasons::SW_THERMAL_SLOWDOWN
        | ThrottleReasons::HW_THERMAL_SLOWDOWN
        | ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN;
    let is_slow = f64::from(clocks.now) < LEAST_CLOCK * f64::from(clocks.default);
    reasons.intersects(slowdowns) || reasons.contains(ThrottleReasons::SW_POWER_CAP) && is_slow
}

impl Monitor for NvmlMonitor {
    fn disturbance(&self, own_processes: u32) -> anyhow::Result<Option<&'static str>> {
        let device = self.nvml.device_by_index(self.index)?;
        // In a container NVML's process ids are the host's, so they can only be counted.
        if device.running_compute_processes()?.len() as u32 > own_processes {
            return Ok(Some("another process used the GPU"));
        }
        // A GPU that shares the host's memory does not say how much is used.
        if let (0, Ok(memory)) = (own_processes, device.memory_info()) {
            let utilisation = || {
                std::thread::sleep(SAMPLE_PERIOD);
                device.utilization_rates().map(|rates| rates.gpu)
            };
            if self.neighbours.lock().expect("nothing panics while it is held").are_busy(memory.used, utilisation)? {
                return Ok(Some("a process of another container used the GPU"));
            }
        }
        // GeForce cards have no application clocks.
        let default = device.default_applications_clock(Clock::SM).or_else(|_| device.max_clock_info(Clock::SM))?;
        let clocks = Clocks { now: device.clock_info(Clock::SM)?, default };
        Ok(is_throttled(device.current_throttle_reasons()?, clocks).then_some("the GPU was throttled"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_power_cap_counts_only_below_three_quarters_of_the_default_clock() {
        let of_an_l4 = |reasons, now| is_throttled(reasons, Clocks { now, default: 2040 });
        assert!(!of_an_l4(ThrottleReasons::SW_POWER_CAP, 1530));
        assert!(of_an_l4(ThrottleReasons::SW_POWER_CAP, 1515));
        assert!(!of_an_l4(ThrottleReasons::GPU_IDLE, 210));
        assert!(of_an_l4(ThrottleReasons::SW_THERMAL_SLOWDOWN, 1900));
    }

    #[test]
    fn a_process_that_nvml_does_not_list_shows_by_its_memory_and_its_work() {
        let mut neighbours = Neighbours::default();
        let mut are_busy = |mib: u64, utilisation| neighbours.are_busy(mib << 20, || utilisation);
        let unasked = Err("it was asked for");
        assert_eq!(are_busy(1, unasked), Ok(false));
        assert_eq!(are_busy(520, Ok(97)), Ok(true));
        assert_eq!(are_busy(520, Ok(0)), Ok(false));
        assert_eq!(are_busy(520, unasked), Ok(false));
        assert_eq!(are_busy(1040, Ok(45)), Ok(true));
    }
}
