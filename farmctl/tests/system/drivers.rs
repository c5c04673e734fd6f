//! GPUs as NVML describes them, from a stand-in for its library.

use crate::{gpu::ON_GPU, gpu::behaviour, harness::*};

/// GPU 0 has fallen off the bus, 1 is an A100 with two MIG instances, and 2 is an L4. The driver is for CUDA 12.4.
const NVML: &str = r#"#include <cstring>
struct Device { const char *name, *uuid; int major, minor; unsigned mig; };
Device whole[] = {{}, {"NVIDIA A100-SXM4-40GB", "GPU-aaaa", 8, 0, 1}, {"NVIDIA L4", "GPU-bbbb", 8, 9, 0}};
Device instances[] = {{"NVIDIA A100 MIG 1g.5gb", "MIG-1111"}, {}, {"NVIDIA A100 MIG 3g.20gb", "MIG-3333"}};
enum { SUCCESS, NOT_FOUND = 6, GPU_IS_LOST = 15 };
extern "C" {
int nvmlInit_v2() { return SUCCESS; }
int nvmlShutdown() { return SUCCESS; }
int nvmlSystemGetDriverVersion(char* to, unsigned) { return !std::strcpy(to, "550.54.15"); }
int nvmlSystemGetCudaDriverVersion_v2(int* to) { return *to = 12040, SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned* to) { return *to = 3, SUCCESS; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device** to) { return *to = whole + index, index ? SUCCESS : GPU_IS_LOST; }
int nvmlDeviceGetCudaComputeCapability(Device* it, int* major, int* minor) { return *major = it->major, *minor = it->minor, SUCCESS; }
int nvmlDeviceGetName(Device* it, char* to, unsigned) { return !std::strcpy(to, it->name); }
int nvmlDeviceGetUUID(Device* it, char* to, unsigned) { return !std::strcpy(to, it->uuid); }
int nvmlDeviceGetMinorNumber(Device* it, unsigned* to) { return *to = it - whole, SUCCESS; }
int nvmlDeviceGetMigMode(Device* it, unsigned* now, unsigned* next) { return *now = *next = it->mig, SUCCESS; }
int nvmlDeviceGetMaxMigDeviceCount(Device*, unsigned* to) { return *to = 3, SUCCESS; }
int nvmlDeviceGetMigDeviceHandleByIndex(Device*, unsigned index, Device** to) {
  return *to = instances + index, (*to)->name ? SUCCESS : NOT_FOUND;
}
}"#;

fn world_seeing(visible: &str) -> World {
    let mut world = World::new();
    world.write("driver/nvml.cpp", NVML);
    let built = finish(world.command("g++", "-shared -fPIC driver/nvml.cpp -o driver/libnvidia-ml.so.1"));
    assert_eq!(built.status, 0, "{}", built.stderr);
    world.env.push(("LD_LIBRARY_PATH", world.path("driver").display().to_string()));
    world.env.push(("CUDA_VISIBLE_DEVICES", visible.into()));
    world
}

fn gpu_row(world: &World) -> String {
    listed(&world.json("doctor", 0), "", "check state detail").into_iter().find(|row| row.starts_with("gpu ")).unwrap()
}

#[test]
fn a_lost_gpu_does_not_hide_its_neighbours() {
    let row = gpu_row(&world_seeing("0,1,2"));
    for part in ["gpu limited", "GPU 0 does not answer", "1g.5gb (sm_80, shared)", "3g.20gb", "L4 (sm_89)"] {
        assert_has(&row, part);
    }
}

#[test]
fn a_mig_instance_is_chosen_by_its_id() {
    assert_eq!(gpu_row(&world_seeing("MIG-3333")), "gpu ok A100 MIG 3g.20gb (sm_80, shared), driver 550.54.15");
}

#[test]
fn mps_is_refused_with_the_reason() {
    let mut world = world_seeing("2");
    world.env.push(("CUDA_MPS_PIPE_DIRECTORY", "/mps/nvidia.com/gpu/pipe".into()));
    assert_has(&gpu_row(&world), "cannot be used: it is shared by MPS");
}

#[test]
fn a_gpu_with_too_old_a_driver_leaves_the_run_incomplete() {
    let world = world_seeing("2");
    world.header(&behaviour("clean", 547));
    world.case("on-gpu", ON_GPU, "checks = ['run']\narch = ['sm_89', 'sm_90']");
    let report = world.json("run --project toy --rev HEAD --case on-gpu --cuda 13.0", 3);
    assert_eq!(listed(&report, "not_run", "arch cause"), ["sm_89 farm", "sm_90 hardware"]);
    assert_has(&report["not_run"].to_string(), "its driver 550.54.15 runs nothing newer than CUDA 12");
}

#[test]
fn a_c_library_older_than_the_builders_is_a_fault_of_the_farm() {
    let mut world = World::new();
    let _controller = world.controller();
    let _agent = world.agent("");
    let platform = listed(&world.json("agents", 0), "", "platform").remove(0);
    assert_has(&platform, &format!("{}, glibc 2.", std::env::consts::ARCH));
    // As glibc's loader words it.
    let said = "./program: /lib/x86_64-linux-gnu/libc.so.6: version `GLIBC_2.38' not found (required by ./program)";
    world.case("refused", &format!("#include <cstdio>\nint main() {{ return std::puts(\"{said}\"), 1; }}"), "");
    let report = world.json("run --project toy --rev HEAD --case refused", 3);
    assert_eq!(listed(&report, "not_run", "cause"), ["farm"]);
    assert_has(&report["not_run"].to_string(), "older than its builders");
}
