//! Asks Kubernetes whose a projected service-account token is.

use crate::{
    cluster::{Cluster, ReviewedToken},
    error::Result,
};
use farm_model::Digest;
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use kube::Api;
use std::time::{Duration, Instant};

/// A token for this audience opens nothing in Kubernetes itself.
const AUDIENCE: &str = "kernelfarm";
const REMEMBERED: Duration = Duration::from_secs(30);

impl Cluster {
    /// The agent's pod, or `None` if the token is not that of a living agent pod.
    pub async fn pod_of(&self, token: &str) -> Result<Option<String>> {
        let digest = Digest::of(token.as_bytes());
        let reviewed = || self.reviewed.lock().expect("nothing panics while it is held");
        if let Some(known) = reviewed().get(&digest).filter(|known| known.at.elapsed() < REMEMBERED) {
            return Ok(Some(known.pod.clone()));
        }
        let spec = TokenReviewSpec { audiences: Some(vec![AUDIENCE.into()]), token: Some(token.into()) };
        let review = TokenReview { spec, ..TokenReview::default() };
        let status =
            Api::all(self.client.clone()).create(&Default::default(), &review).await?.status.unwrap_or_default();
        let account = format!("system:serviceaccount:{}:{}", self.client.default_namespace(), self.agent_name());
        let is_for_us = status.authenticated == Some(true) && status.audiences.unwrap_or_default() == [AUDIENCE];
        let user = status.user.filter(|user| is_for_us && user.username.as_ref() == Some(&account));
        let pod = user.and_then(|user| user.extra?.remove("authentication.kubernetes.io/pod-name")?.pop());
        let mut reviewed = reviewed();
        reviewed.retain(|_, known| known.at.elapsed() < REMEMBERED);
        reviewed.extend(pod.clone().map(|pod| (digest, ReviewedToken { at: Instant::now(), pod })));
        Ok(pod)
    }
}
