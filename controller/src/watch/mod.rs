//! The bot. Polls and webhooks leave errands in the store; the leader runs them, one at a time.

pub(crate) mod config;
mod mainline;
mod orders;
mod poll;
mod pulls;
pub(crate) mod webhook;

use crate::{Controller, Error, Result, backoff, resolve::Pinned, signals::Signal};
use config::Watch;
use farm_core::{
    model::{
        Action, CaseChoice, Goal, Options, OutboxEntry, Place, Posting, Request, Task, TaskKind, Thread, Tier,
        ToolchainChoice,
    },
    render::bot::Reply,
};
use farm_github::GitHub;
use farm_store::{Effects, ErrandRow, Millis};
use std::{sync::Arc, time::Duration};
use tracing::Instrument;

/// How often an errand is tried whose trouble may be git's, and pass.
const TRIES: u32 = 9;

/// One watched project.
struct Watcher<'a> {
    controller: &'a Controller,
    github: &'a GitHub,
    project: &'a str,
    watch: &'a Watch,
    repo: &'a str,
}

impl Controller {
    /// Refuses at start what would otherwise fail on every pull request.
    pub(crate) async fn check_watches(&self) -> Result<()> {
        for project in self.settings.config.watch.keys() {
            let bad = |problem: String| Error::BadInput(format!("[watch.{project}]: {problem}"));
            if !self.settings.github.has_credentials() {
                return Err(bad("set GITHUB_TOKEN, or GITHUB_APP_ID and GITHUB_APP_KEY_FILE".into()));
            }
            let watcher = self.watcher(project).await.map_err(|error| bad(error.to_string()))?;
            let request = watcher.request(Goal::Run { revision: String::new() });
            self.select_cases(project, &request).await.map_err(|error| bad(error.to_string()))?;
            let mode = if watcher.watch.post {
                "posting"
            } else {
                "in shadow mode: `farmctl outbox` shows what it would post"
            };
            tracing::info!("watching {} for {project}, {mode}", watcher.repo);
        }
        Ok(())
    }

    async fn watcher<'a>(&'a self, project: &'a str) -> Result<Watcher<'a>> {
        let watch = self.settings.config.watch.get(project);
        let watch = watch.ok_or_else(|| Error::BadInput(format!("{project} is no longer watched")))?;
        Ok(Watcher { controller: self, github: self.github().await?, project, watch, repo: &watch.repo })
    }

    /// An App's tokens last an hour, and any controller may have to fetch.
    pub(crate) async fn keep_git_tokens(self: Arc<Self>) {
        while self.settings.github.is_app() {
            for project in self.settings.config.watch.keys() {
                if let Err(error) = async { self.watcher(project).await?.clone_url().await }.await {
                    tracing::warn!(%error, project, "cannot get a token for git");
                }
            }
            tokio::time::sleep(Duration::from_secs(120)).await;
        }
    }

    pub(crate) async fn run_errands(self: Arc<Self>) {
        let mut mail = self.signals.subscribe(Signal::Mail);
        while !self.settings.config.watch.is_empty() {
            let ran = async {
                let Some(row) = self.store.next_errand(Millis::now()).await? else { return Ok(false) };
                let span = tracing::info_span!("errand", key = row.errand.key);
                farm_proto::trace::follow(&span, &row.trace);
                self.run_errand(&row).instrument(span).await.map(|()| true)
            };
            if !ran.await.inspect_err(|error| tracing::warn!(%error, "cannot run errands")).unwrap_or(false) {
                mail.wait().await;
            }
        }
    }

    async fn run_errand(self: &Arc<Self>, row: &ErrandRow) -> Result<()> {
        let Task { project, kind: task, .. } = &row.errand;
        let effects = match self.watcher(project).await {
            Err(_) => Effects::default(),
            Ok(watcher) => match watcher.carry_out(task).await {
                Ok(effects) => effects,
                Err(error) => {
                    tracing::warn!(%error, "the errand failed");
                    if let Some(wait) = retry_after(&error, row) {
                        return Ok(self.store.postpone_errand(row.id, Millis::now().after(wait)).await?);
                    }
                    watcher.give_up(task, &error)
                }
            },
        };
        let started = self.store.finish_errand(row, &effects, &self.identity.name, Millis::now()).await?;
        if let Some((id, run)) = started.zip(effects.run) {
            tracing::info!(run = %id, title = run.title(), "run started");
            self.start_driving(id, run);
        }
        self.signals.send(Signal::Mail);
        Ok(())
    }
}

/// Outages are waited out, however long. A person who made a mistake hears of it at once.
fn retry_after(error: &Error, row: &ErrandRow) -> Option<Duration> {
    use farm_github::Error::{Limited, Refused};
    let tries = match error {
        Error::GitHub(Limited(pause)) => return Some(*pause),
        Error::GitHub(Refused { status: 404 | 410 | 422, .. }) => 3,
        Error::GitHub(_) | Error::Store(_) | Error::NoFleet(_) => u32::MAX,
        Error::BadInput(_) if matches!(row.errand.kind, TaskKind::Obey(ref order) if !order.names_a_pull_request()) => {
            0
        }
        Error::BadInput(_) | Error::Failed(_) => TRIES,
    };
    (row.tries < tries).then(|| backoff(row.tries))
}

impl Watcher<'_> {
    async fn carry_out(&self, task: &TaskKind) -> Result<Effects> {
        match task {
            TaskKind::Pull { number } => self.follow_pull(*number).await,
            TaskKind::Obey(order) => self.obey(order).await,
            TaskKind::Branch => self.follow_branch().await,
            TaskKind::Merged { base, head } => self.check_merged(base, head).await,
            TaskKind::Drift => self.check_drift().await,
            TaskKind::Bisect { good, bad, suspect } => self.investigate(good, bad, suspect).await,
            TaskKind::Blame { run } => self.blame(*run).await,
        }
    }

    /// Silence means clean, so whoever expects a result is told that there is none.
    fn give_up(&self, task: &TaskKind, error: &Error) -> Effects {
        let number = match (task, error) {
            // Whether they may ask, or whether the pull request is there at all, is not known.
            (_, Error::GitHub(_)) => None,
            (TaskKind::Pull { number }, _) => Some(*number),
            (TaskKind::Obey(order), _) => Some(order.number),
            _ => None,
        };
        let letters = number.map(|number| self.reply(number, Reply::Failed(&error.to_string())));
        Effects { letters: letters.into_iter().collect(), ..Effects::default() }
    }

    fn errand(&self, key: String, task: TaskKind) -> Task {
        Task { project: self.project.into(), key, kind: task }
    }

    /// The name of a mark, or of a topic.
    fn own(&self, what: impl std::fmt::Display) -> String {
        format!("{} {} {what}", self.project, self.repo.to_lowercase())
    }

    fn letter(&self, action: Action) -> OutboxEntry {
        OutboxEntry { watch: Some(self.project.into()), repo: self.repo.into(), action }
    }

    fn reply(&self, number: u64, reply: Reply) -> OutboxEntry {
        let place = Place { number, thread: Thread::Report, slot: farm_core::render::bot::REPLY.into(), head: None };
        self.letter(Action::Comment { place, body: reply.text(), quiet: false })
    }

    /// Where the result of a `check`, `bisect` or `repro` goes.
    fn posting(&self, kind: &str, number: u64, head: Option<String>) -> Posting {
        let place = Place { number, thread: Thread::Report, slot: format!("{kind} {}", self.project), head };
        Posting {
            watch: Some(self.project.into()),
            repo: self.repo.into(),
            place,
            quiet_when_clean: false,
            check_run: None,
        }
    }

    fn topic(&self, kind: &str, number: u64) -> String {
        self.own(format_args!("{kind} {number}"))
    }

    fn request(&self, goal: Goal) -> Request {
        Request {
            project: self.project.into(),
            repo: None,
            goal,
            cases: self.watch.cases.iter().cloned().map(CaseChoice::Named).collect(),
            tags: self.watch.tags.clone(),
            toolchain: ToolchainChoice { cuda: self.watch.cuda.clone(), ..ToolchainChoice::default() },
            options: Options { arches: self.watch.arch.clone(), ..Options::default() },
        }
    }

    /// Also sees to it that git can reach it.
    async fn clone_url(&self) -> Result<String> {
        let url = self.github.repository(self.repo).await?.clone_url;
        if self.controller.settings.github.is_app() {
            self.controller.sources.authorize(url.clone(), self.github.installation_token(self.repo).await?);
        }
        Ok(url)
    }

    /// `origin` is whose any unmerged code is: a pull request's number, or a branch.
    async fn pinned(&self, origin: impl std::fmt::Display) -> Result<Pinned> {
        let location = farm_sources::Location::Url(self.clone_url().await?);
        Ok(Pinned {
            location,
            unmerged: Tier::unmerged(&format!("{}#{origin}", self.repo)),
            pull: None,
            foreign_case: false,
        })
    }
}
