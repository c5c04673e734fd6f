//! Reads webhooks. They only say where to look, so their order and their number do not matter.

use crate::model::{Comment, Issue};
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;

/// The events that the farm uses are far smaller.
pub const MAX_BYTES: usize = 5 << 20;

#[derive(Debug)]
pub struct Webhook {
    /// `OWNER/NAME`.
    pub repo: String,
    pub event: Event,
}

#[derive(Debug)]
pub enum Event {
    PullRequest {
        number: u64,
    },
    NewComment {
        comment: Box<Comment>,
        issue: Issue,
    },
    Push {
        branch: String,
    },
    /// A merge queue asks for checks.
    MergeGroup {
        head_ref: String,
        head_sha: String,
    },
}

/// `signature` is the header `X-Hub-Signature-256`.
pub fn is_signed(secret: &str, body: &[u8], signature: &str) -> bool {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).expect("a key may have any length");
    let given = signature.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
    given.is_some_and(|given| mac.chain_update(body).verify_slice(&given).is_ok())
}

/// `name` is the header `X-GitHub-Event`. `None` for an event that the farm has no use for.
pub fn read(name: &str, body: &[u8]) -> serde_json::Result<Option<Webhook>> {
    #[derive(Deserialize)]
    struct Payload {
        repository: Repository,
        action: Option<String>,
        pull_request: Option<Numbered>,
        comment: Option<Box<Comment>>,
        issue: Option<Issue>,
        #[serde(rename = "ref")]
        reference: Option<String>,
        merge_group: Option<MergeGroup>,
    }
    #[derive(Deserialize)]
    struct MergeGroup {
        head_ref: String,
        head_sha: String,
    }
    #[derive(Deserialize)]
    struct Repository {
        full_name: String,
    }
    #[derive(Deserialize)]
    struct Numbered {
        number: u64,
    }
    if !matches!(name, "pull_request" | "issue_comment" | "push" | "merge_group") {
        return Ok(None);
    }
    let payload: Payload = serde_json::from_slice(body)?;
    let event = match (name, payload.action.as_deref()) {
        ("pull_request", _) => payload.pull_request.map(|pull| Event::PullRequest { number: pull.number }),
        ("issue_comment", Some("created")) => {
            payload.comment.zip(payload.issue).map(|(comment, issue)| Event::NewComment { comment, issue })
        }
        ("merge_group", Some("checks_requested")) => {
            payload.merge_group.map(|MergeGroup { head_ref, head_sha }| Event::MergeGroup { head_ref, head_sha })
        }
        _ => payload.reference.and_then(|name| Some(Event::Push { branch: name.strip_prefix("refs/heads/")?.into() })),
    };
    Ok(event.map(|event| Webhook { repo: payload.repository.full_name, event }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_of_githubs_documentation_verifies() {
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        assert!(is_signed("It's a Secret to Everybody", b"Hello, World!", signature));
        assert!(!is_signed("It's a Secret to Everybody", b"Hello, World?", signature));
        assert!(!is_signed("It's a Secret to Everybody", b"Hello, World!", "sha256="));
    }
}
