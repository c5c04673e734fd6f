//! What the farm writes to GitHub. Each call looks first, makes one write at most, and is safe to repeat.

use crate::{
    client::GitHub,
    error::{Error, Result},
    reads::escaped,
};
use farm_model::{CheckRun, Place};
use http::Method;
use serde::Deserialize;
use serde_json::json;

/// What [`GitHub::keep_comment`] did.
#[derive(Debug, PartialEq)]
pub enum CommentUpdate {
    /// With the comment's URL.
    Current(String),
    Created(String),
    /// There is none, and none was to be started.
    Absent,
    /// A second comment, from a write that landed late, was removed. Call again.
    Tidied,
}

impl GitHub {
    /// Makes `body` the farm's one comment for that place.
    pub async fn keep_comment(&self, repo: &str, place: &Place, body: &str, may_start: bool) -> Result<CommentUpdate> {
        let number = place.number;
        let (login, content) = (self.login().await?, json!({ "body": body }));
        let mut own = self.comments(repo, number).await?;
        own.retain(|comment| comment.author() == login && comment.body.starts_with(&place.marker()));
        match &own[..] {
            [] if !may_start => Ok(CommentUpdate::Absent),
            [] => self
                .write(Method::POST, repo, &format!("/issues/{number}/comments"), Some(&content))
                .await
                .map(CommentUpdate::Created),
            [old] if old.body.trim_end() == body.trim_end() => Ok(CommentUpdate::Current(old.html_url.clone())),
            [old] => {
                match self.write(Method::PATCH, repo, &format!("/issues/comments/{}", old.id), Some(&content)).await {
                    Err(Error::Refused { status: 404, .. }) => {
                        Err(Error::Unavailable("the comment was deleted just now".into()))
                    }
                    edited => edited.map(CommentUpdate::Current),
                }
            }
            [.., extra] => self
                .write(Method::DELETE, repo, &format!("/issues/comments/{}", extra.id), None)
                .await
                .map(|_| CommentUpdate::Tidied),
        }
    }

    pub async fn react(&self, repo: &str, comment: u64, content: &str) -> Result<String> {
        let route = format!("/issues/comments/{comment}/reactions");
        self.write(Method::POST, repo, &route, Some(&json!({ "content": content }))).await
    }

    /// Adds a finished check run, unless one with this `id` of the farm's is there. Returns its URL.
    pub async fn add_check_run(&self, repo: &str, id: &str, check: &CheckRun) -> Result<String> {
        #[derive(Clone, Deserialize)]
        struct Listing {
            check_runs: Vec<Existing>,
        }
        #[derive(Clone, Deserialize)]
        struct Existing {
            external_id: Option<String>,
            html_url: Option<String>,
        }
        let route =
            format!("/commits/{}/check-runs?check_name={}&filter=all&per_page=100", check.head, escaped(&check.name));
        let existing = self.get::<Listing>(repo, &route).await?.check_runs;
        if let Some(same) = existing.into_iter().find(|run| run.external_id.as_deref() == Some(id)) {
            return Ok(same.html_url.unwrap_or_default());
        }
        let level = if check.conclusion == "failure" { "failure" } else { "warning" };
        let annotations = check.annotations.iter().map(|it| {
            json!({ "path": it.path, "start_line": it.line, "end_line": it.line, "annotation_level": level,
                    "title": it.title, "message": it.message })
        });
        let output =
            json!({ "title": check.title, "summary": check.summary, "annotations": annotations.collect::<Vec<_>>() });
        let mut content = json!({ "name": check.name, "head_sha": check.head, "external_id": id, "status": "completed",
                                  "conclusion": check.conclusion, "output": output });
        if let Some(link) = &check.link {
            content["details_url"] = json!(link);
        }
        self.write(Method::POST, repo, "/check-runs", Some(&content)).await
    }
}
