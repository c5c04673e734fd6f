//! An agent's pod: the chart's template, with what its pool adds.

use crate::pool::{GpuPool, PoolSpec, Trust};
use farm_model::Digest;
use k8s_openapi::{
    api::core::v1::{
        Container, EnvVar, NodeSelectorRequirement, NodeSelectorTerm, Pod, PodSpec, PodTemplate, Toleration,
    },
    apimachinery::pkg::api::resource::Quantity,
};
use kube::{Resource, ResourceExt};

pub(crate) const POOL_LABEL: &str = "kernelfarm.dev/pool";
/// A hash of the pod as it was asked for.
pub(crate) const TEMPLATE_LABEL: &str = "kernelfarm.dev/template";
const GPU: &str = "nvidia.com/gpu";

pub(crate) fn pod_for(pool: &GpuPool, template: &PodTemplate) -> Pod {
    let (template, wanted) = (template.template.clone().unwrap_or_default(), &pool.spec);
    let (mut metadata, mut spec) = (template.metadata.unwrap_or_default(), template.spec.unwrap_or_default());
    spec.node_selector.get_or_insert_default().extend(wanted.node_selector.clone());
    spec.tolerations.get_or_insert_default().extend(wanted.tolerations.clone());
    spec.runtime_class_name = wanted.runtime_class_name.clone().or(spec.runtime_class_name);
    if let Some((major, minor)) = wanted.compute_capability.as_ref().and_then(|capability| capability.split_once('.')) {
        place_on_gpu(&mut spec, major, minor, wanted);
    }
    spec.containers.iter_mut().take(1).for_each(|container| configure_container(container, pool));
    let hash = Digest::of_value(&(&metadata, &spec)).as_str()[..16].to_owned();
    metadata
        .labels
        .get_or_insert_default()
        .extend([(POOL_LABEL.into(), pool.name_any()), (TEMPLATE_LABEL.into(), hash)]);
    metadata.generate_name = Some(format!("{}-", pool.name_any()));
    metadata.owner_references = pool.controller_owner_ref(&()).map(|owner| vec![owner]);
    Pod { metadata, spec: Some(spec), status: None }
}

/// By major and minor: the label `gpu.family` says "blackwell" of both 10.0 and 12.0.
fn place_on_gpu(spec: &mut PodSpec, major: &str, minor: &str, pool: &PoolSpec) {
    let labels =
        [("major", major), ("minor", minor)].map(|(part, value)| (format!("{GPU}.compute.{part}"), value.into()));
    // Autoscalers do not know these labels, and start no node for a pod that asks for them.
    if !pool.by_node_selector {
        spec.node_selector.get_or_insert_default().extend(labels);
    }
    let (key, operator) = (Some(GPU.into()), Some("Exists".into()));
    spec.tolerations.get_or_insert_default().push(Toleration { key, operator, ..Toleration::default() });
    if !pool.shared_gpu {
        let values = Some(vec!["time-slicing".into(), "mps".into()]);
        let unshared =
            NodeSelectorRequirement { key: format!("{GPU}.sharing-strategy"), operator: "NotIn".into(), values };
        let affinity = spec.affinity.get_or_insert_default().node_affinity.get_or_insert_default();
        let terms = &mut affinity
            .required_during_scheduling_ignored_during_execution
            .get_or_insert_default()
            .node_selector_terms;
        terms.push(NodeSelectorTerm { match_expressions: Some(vec![unshared]), match_fields: None });
    }
}

fn configure_container(container: &mut Container, pool: &GpuPool) {
    let wanted = &pool.spec;
    container.image = wanted.image.clone().or(container.image.take());
    container.resources = wanted.resources.clone().or(container.resources.take());
    let flags = [("--merged-only", wanted.trust == Trust::Trusted), ("--single-use", wanted.fresh_pods)];
    let flags = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned());
    container.args.get_or_insert_default().extend(flags.chain(wanted.args.clone()));
    let variables: &[_] = match (&wanted.compute_capability, wanted.shared_gpu) {
        // A container that asks for no GPU may otherwise see them all.
        (None, _) => &[("NVIDIA_VISIBLE_DEVICES", "void"), ("CUDA_VISIBLE_DEVICES", "")],
        (Some(_), true) => &[("FARM_SHARED_GPU", "1")],
        (Some(_), false) => &[],
    };
    let variable =
        |&(name, value): &(&str, &str)| EnvVar { name: name.into(), value: Some(value.into()), value_from: None };
    container.env.get_or_insert_default().extend(variables.iter().map(variable));
    if wanted.compute_capability.is_some() {
        container
            .resources
            .get_or_insert_default()
            .limits
            .get_or_insert_default()
            .insert(wanted.gpu_resource.clone().unwrap_or(GPU.into()), Quantity("1".into()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn pod(spec: Value) -> Value {
        let template = json!({ "template": { "spec": { "containers": [{ "name": "agent" }] } } });
        let pool = GpuPool::new("l4", serde_json::from_value(spec).unwrap());
        serde_json::to_value(pod_for(&pool, &serde_json::from_value(template).unwrap()).spec).unwrap()
    }

    #[test]
    fn an_autoscaled_pool_asks_only_for_labels_that_its_autoscaler_knows() {
        let labels = json!({ "karpenter.k8s.aws/instance-gpu-name": "l4" });
        let pod = pod(json!({ "computeCapability": "8.9", "byNodeSelector": true, "nodeSelector": labels }));
        assert_eq!(pod["nodeSelector"], labels);
        assert_eq!(pod["containers"][0]["resources"]["limits"], json!({ "nvidia.com/gpu": "1" }));
    }

    #[test]
    fn a_shared_gpu_may_have_a_name_of_its_own() {
        let pod = pod(json!({ "computeCapability": "8.9", "sharedGpu": true, "gpuResource": "nvidia.com/gpu.shared" }));
        assert_eq!(pod["containers"][0]["resources"]["limits"], json!({ "nvidia.com/gpu.shared": "1" }));
    }
}
