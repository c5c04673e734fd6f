//! What each route does.

use super::{BOT, Call, Hub, MAINTAINER, objects::now};
use jiff::SignedDuration;
use serde_json::{Value, json};
use std::process::Command;

pub fn error(status: u16) -> (u16, Value) {
    (status, json!({ "message": axum::http::StatusCode::from_u16(status).unwrap().canonical_reason() }))
}

fn page(call: &Call, mut items: Vec<Value>) -> Value {
    if call.query.get("sort").is_some_and(|order| order == "updated") {
        items.sort_by_cached_key(|item| item["updated_at"].to_string());
        items.reverse();
    }
    let number = |name, usual| call.query.get(name).map_or(usual, |text| text.parse::<usize>().unwrap());
    let size = number("per_page", 30).min(100);
    items.into_iter().skip(size * (number("page", 1) - 1)).take(size).collect()
}

impl Hub {
    /// `None` is 404.
    pub(super) fn route(&mut self, call: &Call, caller: &str) -> Option<(u16, Value)> {
        let path: Vec<_> = call.path.split('/').skip(1).collect();
        match (call.method.as_str(), &path[..]) {
            ("GET", ["user"]) => Some((200, json!({ "login": BOT }))),
            ("GET", ["app"]) => Some((200, json!({ "slug": "farm-app" }))),
            ("POST", ["app", "installations", "7", "access_tokens"]) => {
                let until = now() + SignedDuration::from_hours(1);
                Some((201, json!({ "token": self.app_token(), "expires_at": until, "permissions": {} })))
            }
            ("GET", ["repos", _, _, "collaborators", ..]) if caller == BOT && self.token_cannot_push => {
                Some(error(403))
            }
            ("GET", ["repos", "acme", "toy", rest @ ..]) => Some((200, self.read(call, rest)?)),
            (_, ["repos", "acme", "toy", rest @ ..]) => self.write(call, rest, caller),
            _ => None,
        }
    }

    fn read(&self, call: &Call, path: &[&str]) -> Option<Value> {
        Some(match path {
            [] => self.repository(),
            ["installation"] => {
                json!({ "id": 7, "permissions": { "contents": "write", "checks": "read", "pull_requests": "write" } })
            }
            ["pulls"] => page(call, self.items.keys().filter_map(|&number| self.pull(number)).collect()),
            ["pulls", number] => self.pull(number.parse().ok()?)?,
            ["issues", "comments"] => page(call, self.comments.iter().map(|comment| comment.shown()).collect()),
            ["issues", number] => self.issue(number.parse().ok()?)?,
            ["issues", number, "comments"] => {
                let own = self.comments.iter().filter(|comment| comment.number.to_string() == *number);
                page(call, own.map(|comment| comment.shown()).collect())
            }
            // Anyone may read a public repository.
            ["collaborators", login, "permission"] => {
                json!({ "permission": if *login == MAINTAINER { "write" } else { "read" } })
            }
            ["git", "matching-refs", start @ ..] => self.references(&format!("refs/{}", start.join("/"))),
            ["commits", commit, "pulls"] => {
                let merged = self.items.iter().filter(|(_, item)| item.merged_as.as_deref() == Some(commit));
                merged.filter_map(|(&number, _)| self.pull(number)).collect()
            }
            ["commits", commit, "check-runs"] => {
                let own = self.check_runs.iter().filter(|run| run["head_sha"] == *commit);
                let own: Vec<_> = own.map(|run| json!({ "external_id": run["external_id"] })).collect();
                json!({ "total_count": own.len(), "check_runs": own })
            }
            _ => return None,
        })
    }

    fn references(&self, start: &str) -> Value {
        let listing = Command::new("git").args(["show-ref", "--heads"]).current_dir(&self.folder).output().unwrap();
        let listing = String::from_utf8(listing.stdout).unwrap();
        let found = listing.lines().filter_map(|line| line.split_once(' ')).filter(|(_, name)| name.starts_with(start));
        found.map(|(commit, name)| json!({ "ref": name, "object": { "sha": commit } })).collect()
    }

    fn write(&mut self, call: &Call, path: &[&str], caller: &str) -> Option<(u16, Value)> {
        let body = call.body["body"].as_str().unwrap_or_default();
        let index = path.get(2).and_then(|id| self.comments.iter().position(|comment| comment.id.to_string() == *id));
        Some(match (call.method.as_str(), path) {
            _ if body.chars().count() > 65_536 => error(422),
            ("POST", ["issues", number, "comments"]) => {
                (201, self.add_comment(number.parse().ok()?, caller, body).shown())
            }
            ("PATCH", ["issues", "comments", _]) => {
                let comment = &mut self.comments[index?];
                (comment.body, comment.updated) = (body.into(), now());
                (200, comment.shown())
            }
            ("DELETE", ["issues", "comments", _]) => {
                self.comments.remove(index?);
                (204, Value::Null)
            }
            ("POST", ["issues", "comments", _, "reactions"]) => {
                let reactions = &mut self.comments[index?].reactions;
                reactions.push(call.body["content"].as_str()?.into());
                reactions.dedup();
                (201, json!({ "content": call.body["content"] }))
            }
            ("POST", ["check-runs"]) if caller == BOT => error(403),
            ("POST", ["check-runs"]) => {
                self.check_runs.push(call.body.clone());
                (201, json!({ "html_url": "https://example.com/acme/toy/runs/1" }))
            }
            _ => return None,
        })
    }
}
