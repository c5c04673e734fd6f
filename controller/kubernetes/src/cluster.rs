//! The connection to Kubernetes.

use crate::error::Result;
use farm_model::Digest;
use std::{collections::HashMap, sync::Mutex, time::Instant};

/// One Helm release, which has its namespace to itself.
pub struct Cluster {
    pub(crate) client: kube::Client,
    pub(crate) release: String,
    /// Tokens that were good a moment ago, by their digests.
    pub(crate) reviewed: Mutex<HashMap<Digest, ReviewedToken>>,
}

pub(crate) struct ReviewedToken {
    pub at: Instant,
    pub pod: String,
}

impl Cluster {
    /// As the pod's service account, or else as `KUBECONFIG` says.
    pub async fn connect(release: &str) -> Result<Self> {
        let mut config = kube::Config::infer().await.map_err(kube::Error::InferConfig)?;
        config.read_timeout = Some(std::time::Duration::from_secs(20));
        Ok(Self { client: config.try_into()?, release: release.into(), reviewed: Mutex::default() })
    }

    /// The name of the agents' service account, and of their pod template.
    pub(crate) fn agent_name(&self) -> String {
        format!("{}-agent", self.release)
    }

    pub(crate) fn api<K>(&self) -> kube::Api<K>
    where
        K: kube::Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>,
    {
        kube::Api::default_namespaced(self.client.clone())
    }
}
