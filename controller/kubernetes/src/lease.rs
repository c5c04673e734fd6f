//! The Lease that says which controller leads.

use crate::{cluster::Cluster, error::Result};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use std::time::Duration;

impl Cluster {
    async fn lease(&self) -> Result<Lease> {
        let name = format!("{}-leader", self.release);
        let found = self.api::<Lease>().get_opt(&name).await?;
        Ok(found.unwrap_or(Lease {
            metadata: kube::api::ObjectMeta { name: Some(name), ..Default::default() },
            spec: None,
        }))
    }

    /// False if another controller changed it since it was read.
    async fn write_lease(&self, lease: &Lease) -> Result<bool> {
        let written = match (&lease.metadata.resource_version, &lease.metadata.name) {
            (Some(_), Some(name)) => self.api().replace(name, &Default::default(), lease).await,
            _ => self.api().create(&Default::default(), lease).await,
        };
        match written {
            Err(kube::Error::Api(status)) if status.code == 409 => Ok(false),
            written => Ok(written.map(|_| true)?),
        }
    }

    /// Takes or renews the Lease. False if another has it.
    pub async fn hold_lease(&self, holder: &str, duration: Duration) -> Result<bool> {
        let (mut lease, now) = (self.lease().await?, Timestamp::now());
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_deref() != Some(holder) {
            let term = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or_default().into());
            if spec.holder_identity.is_some() && spec.renew_time.as_ref().is_some_and(|renewed| renewed.0 + term > now)
            {
                return Ok(false);
            }
            (spec.holder_identity, spec.acquire_time) = (Some(holder.into()), Some(MicroTime(now)));
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count + 1));
        }
        (spec.renew_time, spec.lease_duration_seconds) = (Some(MicroTime(now)), Some(duration.as_secs() as i32));
        self.write_lease(&lease).await
    }

    pub async fn release_lease(&self, holder: &str) -> Result<()> {
        let mut lease = self.lease().await?;
        if lease.spec.get_or_insert_default().holder_identity.take().as_deref() == Some(holder) {
            self.write_lease(&lease).await?;
        }
        Ok(())
    }
}
