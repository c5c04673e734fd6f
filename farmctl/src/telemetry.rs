//! Logs on standard error, and traces to a collector if one is named.

use anyhow::{Context, bail};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use std::{
    env,
    io::{self, IsTerminal},
};
use tracing_subscriber::{EnvFilter, Layer, fmt, layer::SubscriberExt, util::SubscriberInitExt};

/// Sends the last spans when it is dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

pub fn start(program: &'static str, level: &str) -> anyhow::Result<Telemetry> {
    let filter = EnvFilter::try_from_env("FARM_LOG").unwrap_or_else(|_| EnvFilter::new(format!("error,farm={level}")));
    let logs = fmt::layer().with_writer(io::stderr).with_target(false);
    let logs = match env::var("FARM_LOG_FORMAT").unwrap_or_default().trim().to_lowercase().as_str() {
        "" | "text" => logs.with_ansi(io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none()).boxed(),
        "json" => logs.json().flatten_event(true).with_span_list(false).boxed(),
        other => bail!("FARM_LOG_FORMAT is `{other}`: write text or json"),
    };
    let provider = exporter(program)?;
    let traces = provider.as_ref().map(|provider| {
        tracing_opentelemetry::layer().with_tracer(provider.tracer(program)).with_filter(EnvFilter::new("farm=info"))
    });
    tracing_subscriber::registry().with(logs.with_filter(filter)).with(traces).init();
    Ok(Telemetry(provider))
}

fn exporter(program: &'static str) -> anyhow::Result<Option<SdkTracerProvider>> {
    let variables = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"];
    if variables.iter().all(|name| env::var(name).unwrap_or_default().is_empty()) {
        return Ok(None);
    }
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build().context("cannot export traces")?;
    let resource = Resource::builder().with_service_name(program).build();
    Ok(Some(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource).build()))
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(provider) = &self.0
            && let Err(error) = provider.shutdown()
        {
            tracing::warn!(%error, "cannot send the last traces");
        }
    }
}
