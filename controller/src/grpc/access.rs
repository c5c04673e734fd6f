//! Who is calling.

use super::Api;
use farm_proto::{AgentKey, Token};
use tonic::{Request, Status, metadata::MetadataMap};

pub(super) enum Caller {
    Person,
    /// `pod` is empty unless Kubernetes vouches for it.
    Agent {
        name: String,
        pod: String,
    },
}

impl Api {
    pub(super) async fn caller(&self, metadata: &MetadataMap) -> Result<Caller, Status> {
        let (settings, given) = (&self.0.settings, Token::presented(metadata));
        let is = |token: &Option<Token>| token.as_ref().zip(given).is_some_and(|(token, given)| token.is(given));
        let agent = |pod| AgentKey::presented(metadata).map(|key| Caller::Agent { name: key.name(), pod });
        if settings.token.is_none() || is(&settings.token) {
            return Ok(agent(String::new()).unwrap_or(Caller::Person));
        }
        let pod = match (given, &settings.cluster) {
            (None, _) => {
                return Err(Status::unauthenticated(
                    "this controller wants a token: set FARM_TOKEN or pass --token-file",
                ));
            }
            _ if is(&settings.agent_token) => Some(String::new()),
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
