//! What the farm does in a Kubernetes cluster: it scales pools of agents, elects a leader and checks pods' tokens.

mod identity;
mod lease;
mod operator;
mod pod;
mod pool;
mod scaling;
mod status;

pub use operator::Operator;

use farm_core::Digest;
use std::{collections::HashMap, sync::Mutex, time::Instant};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Kubernetes: {0}")]
    Api(Box<kube::Error>),
    #[error(transparent)]
    Store(#[from] farm_store::Error),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Api(Box::new(error))
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// One Helm release, which has its namespace to itself.
pub struct Cluster {
    client: kube::Client,
    release: String,
    /// Tokens that were good a moment ago, with their pods.
    reviewed: Mutex<HashMap<Digest, (Instant, String)>>,
}

impl Cluster {
    /// As the pod's service account, or else as `KUBECONFIG` says.
    pub async fn connect(release: &str) -> Result<Self> {
        let mut config = kube::Config::infer().await.map_err(kube::Error::InferConfig)?;
        config.read_timeout = Some(std::time::Duration::from_secs(20));
        Ok(Self { client: config.try_into()?, release: release.into(), reviewed: Mutex::default() })
    }

    /// The name of the agents' service account, and of their pod template.
    fn agent(&self) -> String {
        format!("{}-agent", self.release)
    }

    fn api<K>(&self) -> kube::Api<K>
    where
        K: kube::Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>,
    {
        kube::Api::default_namespaced(self.client.clone())
    }
}
