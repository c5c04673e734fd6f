//! Carries a trace through the store and over gRPC, as a W3C `traceparent`.

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use std::collections::HashMap;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

const FIELD: &str = "traceparent";

/// Empty unless traces are exported.
pub fn current() -> String {
    let mut fields = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut fields);
    fields.remove(FIELD).unwrap_or_default()
}

/// Makes a span that has not been entered yet a child of `parent`.
pub fn follow(span: &Span, parent: &str) {
    if !parent.is_empty() {
        let fields = HashMap::from([(FIELD.to_owned(), parent.to_owned())]);
        // This fails if this process exports no traces, and then the parent does not matter.
        span.set_parent(TraceContextPropagator::new().extract(&fields)).ok();
    }
}
