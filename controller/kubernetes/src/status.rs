//! What a pool says of itself: counts, conditions and events.

use crate::{
    cluster::Cluster,
    error::Result,
    pool::{GpuPool, PoolStatus},
};
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource},
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
};
use kube::{
    Resource, ResourceExt,
    api::{ObjectMeta, Patch},
};

pub(crate) fn condition(pool: &GpuPool, kind: &str, holds: bool, reason: &str, message: String) -> Condition {
    let (status, old) =
        (if holds { "True" } else { "False" }, pool.status.iter().flat_map(|status| &status.conditions));
    let since = old.into_iter().find(|old| old.type_ == kind && old.status == status);
    Condition {
        last_transition_time: since.map_or(Time(Timestamp::now()), |old| old.last_transition_time.clone()),
        observed_generation: pool.metadata.generation,
        type_: kind.into(),
        status: status.into(),
        reason: reason.into(),
        message,
    }
}

impl Cluster {
    pub(crate) async fn set_status(&self, pool: &GpuPool, status: PoolStatus) -> Result<()> {
        if pool.status.as_ref() == Some(&status) {
            return Ok(());
        }
        let old = pool.status.clone().unwrap_or_default().conditions;
        for new in &status.conditions {
            let is_trouble = matches!(new.reason.as_str(), "Unschedulable" | "NoAgent" | "Refused")
                || new.type_ == "Degraded" && new.status == "True";
            if is_trouble && !old.iter().any(|old| old.reason == new.reason) {
                self.record_event(pool, "Warning", &new.reason, new.message.clone()).await;
            }
        }
        let patch = Patch::Merge(serde_json::json!({ "status": status }));
        self.api::<GpuPool>().patch_status(&pool.name_any(), &Default::default(), &patch).await?;
        Ok(())
    }

    pub(crate) async fn record_event(&self, pool: &GpuPool, kind: &str, reason: &str, message: String) {
        tracing::info!(pool = pool.name_any(), "{message}");
        let event = Event {
            metadata: ObjectMeta { generate_name: Some(format!("{}-", pool.name_any())), ..ObjectMeta::default() },
            involved_object: pool.object_ref(&()),
            source: Some(EventSource { component: Some("kernelfarm".into()), host: None }),
            first_timestamp: Some(Time(Timestamp::now())),
            last_timestamp: Some(Time(Timestamp::now())),
            type_: Some(kind.into()),
            reason: Some(reason.into()),
            message: Some(message),
            ..Event::default()
        };
        if let Err(error) = self.api().create(&Default::default(), &event).await {
            tracing::warn!(%error, "cannot record an event");
        }
    }
}
