//! Who is calling.

use farm_kubernetes::Cluster;
use farm_proto::{AgentKey, Token};
use std::sync::Arc;
use tonic::{Request, Status, metadata::MetadataMap};

pub(super) enum Caller {
    Person,
    /// `pod` is empty unless Kubernetes vouches for it.
    Agent {
        name: String,
        pod: String,
    },
}

pub(crate) struct Access {
    /// For people. Agents may use it too. Without it, only the owner's processes get this far.
    pub token: Option<Token>,
    pub agent_token: Option<Token>,
    /// Vouches for the tokens of pods.
    pub cluster: Option<Arc<Cluster>>,
}

impl Access {
    pub(super) async fn caller(&self, metadata: &MetadataMap) -> Result<Caller, Status> {
        let given = Token::presented(metadata);
        let is = |token: &Option<Token>| token.as_ref().zip(given).is_some_and(|(token, given)| token.is(given));
        let agent = |pod| AgentKey::presented(metadata).map(|key| Caller::Agent { name: key.name(), pod });
        if self.token.is_none() || is(&self.token) {
            return Ok(agent(String::new()).unwrap_or(Caller::Person));
        }
        let pod = match (given, &self.cluster) {
            (None, _) => {
                return Err(Status::unauthenticated(
                    "this controller wants a token: set FARM_TOKEN or pass --token-file",
                ));
            }
            _ if is(&self.agent_token) => Some(String::new()),
            (Some(given), Some(cluster)) => cluster.pod_of(given).await.map_err(|error| {
                Status::unavailable(format!("Kubernetes could not be asked about the token: {error}"))
            })?,
            (Some(_), None) => None,
        };
        let wrong = || Status::unauthenticated("the token is wrong or has expired: check FARM_TOKEN or --token-file");
        agent(pod.ok_or_else(wrong)?).ok_or_else(for_people)
    }

    /// The request's message, if a person sent it.
    pub(super) async fn of_person<T>(&self, request: Request<T>) -> Result<T, Status> {
        let (metadata, _, message) = request.into_parts();
        match self.caller(&metadata).await? {
            Caller::Person => Ok(message),
            Caller::Agent { .. } => Err(for_people()),
        }
    }
}

fn for_people() -> Status {
    Status::permission_denied("an agent's token reaches only its own jobs: use the controller's FARM_TOKEN")
}
