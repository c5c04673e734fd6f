//! The `GpuPool` resource. Its schema, with the defaults and what each field means, is in the chart's `crds`.

use farm_model::Capability;
use k8s_openapi::{
    api::core::v1::{ResourceRequirements, Toleration},
    apimachinery::pkg::apis::meta::v1::Condition,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(kube::CustomResource, Clone, Debug, Default, Serialize, Deserialize)]
#[kube(group = "kernelfarm.dev", version = "v1alpha1", kind = "GpuPool", namespaced)]
#[kube(status = "PoolStatus", schema = "disabled")]
#[serde(default, rename_all = "camelCase")]
pub struct PoolSpec {
    pub compute_capability: Option<String>,
    pub image: Option<String>,
    pub min: u32,
    pub max: u32,
    pub idle_seconds: u32,
    pub trust: Trust,
    pub fresh_pods: bool,
    pub shared_gpu: bool,
    /// `nvidia.com/gpu` when absent.
    pub gpu_resource: Option<String>,
    pub by_node_selector: bool,
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
    pub runtime_class_name: Option<String>,
    pub resources: Option<ResourceRequirements>,
    pub args: Vec<String>,
}

impl PoolSpec {
    pub(crate) fn capability(&self) -> Option<Capability> {
        self.compute_capability.as_ref()?.replace('.', "").parse().ok().map(Capability)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trust {
    /// Merged code only.
    Trusted,
    #[default]
    Untrusted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolStatus {
    pub pods: u32,
    pub agents: u32,
    pub busy: u32,
    pub queued: u32,
    pub conditions: Vec<Condition>,
}
