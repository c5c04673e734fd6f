//! GitHub's objects, as its API shows them.

use super::Hub;
use jiff::Timestamp;
use serde_json::{Value, json};

/// A pull request, or without a head an issue.
#[derive(Clone, Default)]
pub struct Item {
    pub author: String,
    pub title: String,
    pub body: String,
    pub head: Option<String>,
    pub base: String,
    pub closed: bool,
    pub draft: bool,
    pub merged_as: Option<String>,
    pub updated: Timestamp,
}

#[derive(Clone)]
pub struct Comment {
    pub id: u64,
    pub number: u64,
    pub author: String,
    pub body: String,
    pub created: Timestamp,
    pub updated: Timestamp,
    pub reactions: Vec<String>,
}

/// In whole seconds, as GitHub has it.
pub fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap()
}

impl Comment {
    pub fn shown(&self) -> Value {
        let Self { id, number, .. } = self;
        json!({ "id": id, "user": { "login": self.author }, "body": self.body,
                "html_url": format!("https://example.com/acme/toy/pull/{number}#issuecomment-{id}"),
                "issue_url": format!("https://api.example.com/repos/acme/toy/issues/{number}"),
                "created_at": self.created, "updated_at": self.updated })
    }
}

impl Hub {
    /// Adds or changes a pull request or an issue.
    pub fn change(&mut self, number: u64, change: impl FnOnce(&mut Item)) {
        let item = self.items.entry(number).or_default();
        item.updated = now();
        change(item);
    }

    pub(super) fn repository(&self) -> Value {
        let clone_url = self.clone_url.clone().unwrap_or_else(|| format!("file://{}", self.folder.display()));
        json!({ "clone_url": clone_url, "default_branch": "main" })
    }

    pub(super) fn pull(&self, number: u64) -> Option<Value> {
        let item = self.items.get(&number)?;
        Some(json!({ "number": number, "title": item.title, "user": { "login": item.author }, "draft": item.draft,
                     "state": if item.closed { "closed" } else { "open" }, "updated_at": item.updated,
                     "merged_at": item.merged_as.as_ref().map(|_| item.updated), "head": { "sha": item.head.as_ref()? },
                     "base": { "ref": "main", "sha": item.base, "repo": self.repository() } }))
    }

    pub fn issue(&self, number: u64) -> Option<Value> {
        let item = self.items.get(&number)?;
        let mut issue = json!({ "title": item.title, "body": item.body, "updated_at": item.updated });
        if item.head.is_some() {
            issue["pull_request"] = json!({});
        }
        Some(issue)
    }
}
