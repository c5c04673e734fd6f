//! This machine's GPUs.

pub use crate::{
    canary::Canary,
    device::{Device, Monitor},
    nvml::{Found, find, look},
};
