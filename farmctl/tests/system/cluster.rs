//! The chart and the operator on a real control plane. The test stands in for the kubelet: it runs the controller
//! under the chart's service account, and an agent for each pod that the scheduler has placed.

use crate::{gpu::*, harness::*};
use base64::{Engine, prelude::BASE64_STANDARD};
use farm_testbed::Kubernetes;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/chart");
const VALUES: &str = "pools: {builders: {idleSeconds: 1, max: 1}, hopper: {idleSeconds: 1}, sm100: {idleSeconds: 1},
                              sm120: {idleSeconds: 1, freshPods: true}}";

struct Farm {
    world: World,
    cluster: Kubernetes,
    agents: BTreeMap<String, Background>,
    /// The pool and the node of each pod that has run.
    placed: Vec<String>,
}

fn add_node(cluster: &Kubernetes, name: &str, capability: &str, sharing: &str) {
    let labels = capability.split_once('.').map_or(json!({}), |(major, minor)| {
        json!({ "nvidia.com/gpu.compute.major": major, "nvidia.com/gpu.compute.minor": minor,
                "nvidia.com/gpu.sharing-strategy": sharing })
    });
    let room = json!({ "cpu": "64", "memory": "512Gi", "pods": "99", "nvidia.com/gpu": if capability.is_empty() { "0" } else { "2" } });
    let node = json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": name, "labels": labels },
                       "status": { "capacity": room, "allocatable": room } });
    cluster.run("kubectl", &["create", "-f", "-"], &node.to_string()).unwrap();
    cluster.kubectl(&format!("taint node {name} node.kubernetes.io/not-ready-"));
    if !capability.is_empty() {
        cluster.kubectl(&format!("taint node {name} nvidia.com/gpu=present:NoSchedule"));
    }
}

impl Farm {
    fn install() -> Self {
        let cluster = Kubernetes::start();
        for (name, capability) in [("cpu", ""), ("h100", "9.0"), ("b200", "10.0"), ("rtx", "12.0")] {
            add_node(&cluster, name, capability, "none");
        }
        add_node(&cluster, "sliced", "9.0", "time-slicing");
        cluster.kubectl("create namespace farm");
        cluster.kubectl("label namespace farm pod-security.kubernetes.io/enforce=restricted");
        cluster.run("helm", &["install", "farm", CHART, "--values=-"], VALUES).unwrap();
        Self { world: World::new(), cluster, agents: BTreeMap::new(), placed: Vec::new() }
    }

    fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.cluster.kubectl(&format!("get {what} -o json"))).unwrap()
    }

    fn secret(&self, name: &str, key: &str) -> String {
        let encoded = self.get(&format!("secret {name}"))["data"][key].take();
        String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
    }

    fn controller(&mut self, port: u16) -> Background {
        ["ca.crt", "tls.crt", "tls.key"].iter().for_each(|file| self.world.write(file, &self.secret("farm-tls", file)));
        let account = self.cluster.kubeconfig("controller", &self.cluster.kubectl("create token farm"));
        let access = [("FARM_TOKEN", self.secret("farm-token", "FARM_TOKEN")), ("FARM_CA_FILE", "ca.crt".into())];
        self.world.env.extend(access.into_iter().chain([("FARM_SERVER", format!("https://127.0.0.1:{port}"))]));
        let line = format!(
            "--kubernetes farm --grpc 127.0.0.1:{port} --http 127.0.0.1:0 --tls-cert tls.crt --tls-key tls.key"
        );
        self.world.start_with(CONTROLLER, &line, &[("KUBECONFIG", &account.display().to_string())])
    }

    fn token_of(&self, pod: &str, audience: &str) -> String {
        self.cluster.kubectl(&format!(
            "create token farm-agent --audience {audience} --bound-object-kind Pod --bound-object-name {pod}"
        ))
    }

    /// Does a kubelet's round, and returns the pods that it runs.
    fn tend(&mut self) -> usize {
        for pod in self.get("pods -l kernelfarm.dev/pool")["items"].as_array().unwrap() {
            let (name, Some(node)) = (pod["metadata"]["name"].as_str().unwrap(), pod["spec"]["nodeName"].as_str())
            else {
                continue;
            };
            if pod["metadata"]["deletionTimestamp"].is_string() {
                // An agent leaves by itself once it is drained, and only then.
                if let Some(agent) = self.agents.remove(name) {
                    assert_has(&agent.finish().stderr, "drained");
                }
                self.cluster.kubectl(&format!("delete pod {name} --force --ignore-not-found"));
            } else if !self.agents.contains_key(name) {
                let flags = pod["spec"]["containers"][0]["args"].as_array().unwrap().iter().skip(4);
                let flags = flags.map(|flag| flag.as_str().unwrap()).collect::<Vec<_>>().join(" ");
                let (program, line) = match node {
                    "cpu" => (AGENT.into(), flags),
                    _ => (
                        replay_agent(),
                        format!(
                            "{flags} {}",
                            [("h100", "sm_90"), ("b200", "sm_100"), ("rtx", "sm_120")]
                                .iter()
                                .find(|it| it.0 == node)
                                .unwrap()
                                .1
                        ),
                    ),
                };
                let token = self.token_of(name, "kernelfarm");
                self.agents.insert(name.into(), self.world.start_with(program, &line, &[("FARM_TOKEN", &token)]));
                self.placed
                    .push(format!("{} on {node}", pod["metadata"]["labels"]["kernelfarm.dev/pool"].as_str().unwrap()));
            }
        }
        self.agents.len()
    }

    fn pools(&self) -> String {
        self.cluster.kubectl("get gpupools -o jsonpath={.items[*].status.conditions[0].reason}")
    }

    /// Runs a command to its end and the pools back to zero. Returns the pods that it took.
    fn see_through(&mut self, mut command: Background, controller: &Background) -> (Value, Vec<String>) {
        wait_until(|| self.tend() == 0 && command.has_ended(), || controller.stderr());
        let output = command.finish();
        assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
        (serde_json::from_str(&output.stdout).unwrap(), std::mem::take(&mut self.placed))
    }
}

fn distinct(placed: Vec<String>) -> Vec<String> {
    BTreeSet::from_iter(placed).into_iter().collect()
}

#[test]
#[ignore = "needs Kubernetes and Helm; .ci/run installs them and runs this"]
fn pools_follow_the_queue_to_the_right_nodes_and_back_to_zero() {
    let mut farm = Farm::install();
    toolkit_root();
    farm.world.write("gpu", "");
    farm.world.header(&behaviour("clean", 547));
    let port = farm_testbed::free_port();
    let controller = farm.controller(port);
    let admitted = || farm.cluster.kubectl("get pods -l app.kubernetes.io/component=controller -o name");
    wait_until(|| !admitted().is_empty(), || farm.cluster.kubectl("get events"));

    // Builders, Hopper, sm_100, sm_120, and SM89, which has no node.
    wait_until(|| farm.tend() == 0 && farm.pools() == "Known Known Known Known Unschedulable", || controller.stderr());
    assert_eq!(std::mem::take(&mut farm.placed).len(), 4);

    let run = |arch: &str| format!("run --project toy --rev HEAD --case on-gpu --format json --no-skip --arch {arch}");
    farm.world.case("on-gpu", ON_GPU, "checks = ['run']\narch = ['sm_89', 'sm_90', 'sm_100', 'sm_120']");
    for (arch, pod) in [("sm_89,sm_90", "hopper on h100"), ("sm_100", "sm100 on b200")] {
        let (report, placed) = farm.see_through(farm.world.start(FARMCTL, &run(arch)), &controller);
        assert_eq!(distinct(placed), ["builders on cpu", pod]);
        assert_eq!(listed(&report, "not_run", "arch cause"), &["sm_89 hardware"][..usize::from(arch != "sm_100")]);
    }

    // Each job of unmerged code gets a pod of its own.
    farm.world.git("-C toy checkout -q --detach");
    farm.world.header(&behaviour("clean", 548));
    farm.world.case("second", ON_GPU, "checks = ['run']\narch = ['sm_120']");
    let (_, mut placed) = farm.see_through(farm.world.start(FARMCTL, &run("sm_120 --case second")), &controller);
    placed.retain(|pod| pod != "builders on cpu");
    assert!(placed.len() >= 2 && distinct(placed) == ["sm120 on rtx"]);

    // The pool is told to shrink to nothing under a job.
    farm.world.case("on-gpu", &ON_GPU.replace("usleep(150000)", "sleep(12)"), "checks = ['run']");
    let command = farm.world.start(FARMCTL, &run("sm_90"));
    wait_until(|| farm.tend() > 0 && command.stderr().contains("] run on-gpu"), || controller.stderr());
    let pod = farm.agents.keys().find(|name| name.starts_with("hopper")).unwrap().clone();
    let (own, foreign) = (farm.token_of(&pod, "kernelfarm"), farm.token_of(&pod, "another"));
    assert_has(&farm.world.start_with(FARMCTL, "runs", &[("FARM_TOKEN", &own)]).finish().stderr, "only its own jobs");
    farm.cluster.kubectl(r#"patch gpupool hopper --type merge -p {"spec":{"max":0}}"#);
    controller.wait_for(&format!("Draining {pod}"));
    assert!(!controller.stderr().contains(&format!("Removed {pod}")));
    farm.see_through(command, &controller);
    assert_eq!(listed(&farm.world.json("logs", 0), "", "attempts"), ["1", "1"]);
    assert_has(&farm.cluster.kubectl("get events"), &format!("Removed {pod}"));
    assert!(!controller.stderr().contains("forbidden"), "{}", controller.stderr());

    // A controller that remembers nothing. The token of a pod that is gone has expired with it.
    drop(controller);
    let controller = farm.controller(port);
    controller.wait_for("leading");
    assert_eq!(farm.get("lease farm-leader")["spec"]["holderIdentity"], "controller");
    for token in [&own, &foreign, &farm.cluster.kubectl("create token default --audience kernelfarm")] {
        assert_has(&farm.world.start_with(AGENT, "", &[("FARM_TOKEN", token)]).finish().stderr, "wrong or has expired");
    }
    for denied in ["get secrets", "create deployments", "update gpupools", "list pods -n default", "list nodes"] {
        let question = format!("auth can-i {denied} --as system:serviceaccount:farm:farm");
        assert!(farm.cluster.run("kubectl", &Vec::from_iter(question.split(' ')), "").is_err(), "it may {denied}");
    }
}

#[test]
#[ignore = "needs Kubernetes and Helm; .ci/run installs them and runs this"]
fn an_upgrade_keeps_the_secrets_and_bad_values_are_refused() {
    let farm = Farm::install();
    let secrets = || [farm.secret("farm-token", "FARM_TOKEN"), farm.secret("farm-tls", "ca.crt")];
    let (before, upgrade) =
        (secrets(), |values| farm.cluster.run("helm", &["upgrade", "farm", CHART, "--values=-"], values));
    for (values, cause) in [
        ("controller: {replicas: 2}", "set secrets.database and secrets.blobs"),
        ("pools: {hopper: {computeCapability: 9.0}}", "computeCapability"),
        ("pools: {hopper: {maximum: 3}}", "maximum"),
        ("pools: {hopper: {byNodeSelector: true}}", "needs a nodeSelector"),
        ("pools: {hopper: {gpuResource: nvidia.com/gpu.shared}}", "needs sharedGpu"),
        ("pools: {hopper: {min: 3}}", "min must not be above max"),
    ] {
        assert_has(&upgrade(values).unwrap_err(), cause);
    }
    upgrade("{controller: {replicas: 2}, secrets: {database: a, blobs: b, github: c, githubAppKey: d}}").unwrap();
    assert_eq!(secrets(), before);
    let pods = || farm.cluster.kubectl("get deployment farm -o jsonpath={.status.updatedReplicas}");
    wait_until(|| !pods().is_empty(), || farm.cluster.kubectl("get events"));
    assert_eq!(farm.get("deployment farm")["spec"]["template"]["spec"]["volumes"][0]["emptyDir"]["sizeLimit"], "50Gi");
}

#[test]
#[ignore = "needs Kubernetes and Helm; .ci/run installs them and runs this"]
fn a_pool_whose_pod_finds_no_gpu_is_degraded_and_its_runs_are_incomplete() {
    let mut farm = Farm::install();
    toolkit_root();
    farm.world.header(&behaviour("clean", 547));
    let pool = r#"{"spec":{"byNodeSelector":true,"nodeSelector":{"gpus":"promised"}}}"#;
    farm.cluster.kubectl("label node cpu gpus=promised");
    let room = r#"{"status":{"allocatable":{"nvidia.com/gpu":"1"},"capacity":{"nvidia.com/gpu":"1"}}}"#;
    farm.cluster.kubectl(&format!("patch node cpu --subresource status --type merge -p {room}"));
    farm.cluster.kubectl(&format!("patch gpupool sm89 --type merge -p {pool}"));
    farm.world.write("gpu", "");
    let controller = farm.controller(farm_testbed::free_port());
    let degraded = |farm: &Farm| farm.get("gpupool sm89")["status"]["conditions"][1].clone();
    let is_known = |farm: &Farm| farm.pools() == "Known Known Known Known Known";
    wait_until(|| farm.tend() > 0 && is_known(&farm) && degraded(&farm)["status"] == "True", || controller.stderr());
    assert_eq!(degraded(&farm)["reason"], "NoUsableGpu");

    farm.world.case("on-gpu", ON_GPU, "checks = ['run']\narch = ['sm_89']");
    let mut command = farm.world.start(FARMCTL, "run --project toy --rev HEAD --case on-gpu");
    wait_until(|| farm.tend() > 0 && command.has_ended(), || controller.stderr());
    let output = command.finish();
    assert_eq!(output.status, 3, "{}", output.stdout);
    assert_has(&output.stdout, "the farm's GPU cannot be used: ");
}
