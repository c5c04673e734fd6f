//! What an operator's tools read: probes, metrics, logs and traces.

use crate::{fake_github::*, harness::*, stage::*};
use axum::body::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use std::sync::{Arc, Mutex};

fn get(stage: &Stage, path: &str) -> (u16, String) {
    let response =
        http().get(format!("http://{}{path}", stage.controller.as_ref().unwrap().address("pages"))).send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

#[test]
#[ignore = "needs promtool and PostgreSQL; .ci/run installs them and runs this"]
fn probes_and_metrics_tell_how_the_farm_is() {
    let (mut stage, mut database) = (Stage::new(), farm_testbed::Postgres::start());
    stage.world.env.push(("FARM_DATABASE_URL", database.url()));
    let stage = stage.watching("", "merged = false");
    stage.push(1, MAINTAINER, WRONG);
    stage.settle();
    let (_, metrics) = get(&stage, "/metrics");
    for line in
        ["farm_queue_wait_seconds_count{hardware=\"core\"} 8", "farm_agents 1", "farm_github_quota_remaining 4321"]
    {
        assert_has(&metrics, line);
    }
    stage.world.write("metrics", &metrics);
    let (promtool, alerts) =
        (farm_testbed::tool("promtool"), concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/alerts.yaml"));
    let checked = finish(
        stage
            .world
            .command("sh", &format!("-ec '{0} check metrics < metrics; {0} check rules {alerts}'", promtool.display())),
    );
    assert_eq!(checked.status, 0, "{}{}", checked.stdout, checked.stderr);
    let rules = std::fs::read_to_string(alerts).unwrap();
    regex::Regex::new(r"farm_\w+").unwrap().find_iter(&rules).for_each(|name| assert_has(&metrics, name.as_str()));

    database.crash(|| assert_eq!([get(&stage, "/healthz").0, get(&stage, "/readyz").0], [200, 503]));
    wait_until(|| get(&stage, "/readyz").0 == 200, || stage.log());
}

#[test]
fn one_trace_leads_from_a_webhook_to_the_agent_and_logs_are_json() {
    let (mut stage, spans) = (Stage::new(), Arc::new(Mutex::new(Vec::new())));
    let (listener, seen) =
        (stage.github.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap(), spans.clone());
    let collect = async move |body: Bytes| {
        let batches =
            ExportTraceServiceRequest::decode(body).unwrap().resource_spans.into_iter().flat_map(|it| it.scope_spans);
        seen.lock().unwrap().extend(batches.flat_map(|batch| batch.spans));
    };
    stage.world.env.push(("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", listener.local_addr().unwrap())));
    stage.world.env.extend([("OTEL_BSP_SCHEDULE_DELAY", "100".into()), ("FARM_LOG_FORMAT", "json".into())]);
    let collector = axum::Router::new().route("/v1/traces", axum::routing::post(collect));
    stage.github.runtime.spawn(axum::serve(listener, collector).into_future());
    let stage = stage.watching("poll_seconds = 3600", "merged = false");
    stage.webhook("pull_request", pushed(1, &stage.push(1, MAINTAINER, WRONG)));
    let lineage = || {
        let spans = spans.lock().unwrap();
        let parent = |child: &&opentelemetry_proto::tonic::trace::v1::Span| {
            spans.iter().find(|span| (&span.trace_id, &span.span_id) == (&child.trace_id, &child.parent_span_id))
        };
        std::iter::successors(spans.iter().find(|span| span.name == "job"), parent)
            .map(|span| span.name.clone())
            .collect::<Vec<_>>()
    };
    wait_until(|| lineage() == ["job", "errand", "webhook"], || format!("{:?}", lineage()));
    let lines: Vec<serde_json::Value> = stage.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"] == "run started" && line["run"] == "1"));
}

#[tokio::test]
async fn grpc_health_and_reflection_need_no_token() {
    use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
    use tonic_reflection::pb::v1::{server_reflection_client::*, server_reflection_request::MessageRequest, *};
    let mut world = World::new();
    let controller = world.controller();
    let channel =
        tonic::transport::Endpoint::new(format!("http://{}", controller.address("gRPC"))).unwrap().connect_lazy();
    let health = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await.unwrap();
    assert_eq!(health.get_ref().status(), ServingStatus::Serving);
    let question = ServerReflectionRequest {
        message_request: Some(MessageRequest::ListServices(String::new())),
        ..Default::default()
    };
    let answers = ServerReflectionClient::new(channel).server_reflection_info(tokio_stream::iter([question])).await;
    assert_has(&format!("{:?}", answers.unwrap().into_inner().message().await), "farm.v1.RunService");
}

#[test]
fn completions_and_the_example_configuration_work() {
    let world = World::new();
    world.write("farmctl.bash", &world.farmctl("completions bash").stdout);
    let complete =
        ". ./farmctl.bash; COMP_WORDS=(farmctl bis); COMP_CWORD=1; _farmctl farmctl bis farmctl; echo $COMPREPLY";
    assert_eq!(finish(world.command("bash", &format!("-c '{complete}'"))).stdout, "bisect\n");
    let example = world.farmctl("config").stdout;
    world.write("home/config.toml", &example.replace("#cache_mib = 20480", "cache_mib = 'lots'"));
    let line = 1 + example.lines().position(|line| line.starts_with("#cache_mib")).unwrap();
    assert_has(&world.farmctl("serve").stderr, &format!("line {line},"));
}
