//! Obeys `/farm` commands. Someone who is not permitted gets no answer at all, and so cannot make the bot write.

use super::Watcher;
use crate::{Error, Result, resolve::Pinned, signals::Signal};
use farm_core::{
    model::{
        Action, Bisect, CaseChoice, Command, CommandComment, Config, FollowUp, Goal, Priority, Request, Run, Status,
        case::MANIFEST, text::one_line,
    },
    parse::comment::Reproducer,
    render::{bot::Reply, consequences::suspects},
};
use farm_github::Issue;
use farm_store::{Effects, Millis};

/// The comment itself moves the issue's time of change, by up to this many seconds.
const OWN_CHANGE: i64 = 1;

enum Answer<'a> {
    Start(Box<Run>),
    Done,
    Say(Reply<'a>),
    /// Another project that watches this repository answers.
    NotMine,
}

impl Watcher<'_> {
    pub(super) async fn obey(&self, order: &CommandComment) -> Result<Effects> {
        if !self.watch.allows(&order.author) && !self.github.may_write(self.repo, &order.author).await? {
            tracing::info!(author = order.author, "a command from someone who is not permitted is ignored");
            return Ok(Effects::default());
        }
        let issue = self.github.issue(self.repo, order.number).await?;
        let answer = match &order.command {
            Command::Help => Answer::Say(Reply::Help),
            Command::Unknown(line) => Answer::Say(Reply::Unknown(line)),
            Command::Cancel => self.cancel(order.number).await?,
            Command::Test { .. } if !issue.is_pull_request() => Answer::Say(Reply::NeedsPullRequest),
            Command::Test { commit } => self.test(order.number, commit.as_deref()).await?,
            Command::Repro if issue.is_pull_request() => Answer::Say(Reply::NeedsIssue),
            Command::Repro => self.reproduce(order, &issue).await?,
            Command::Bisect { ends: None, case } => {
                self.bisect_last_check(order.number, &issue, case.as_deref()).await?
            }
            Command::Bisect { case: None, .. } => Answer::Say(Reply::BisectWhat),
            Command::Bisect { ends: Some(ends), case: Some(case) } => {
                self.bisect(order.number, &issue, ends, case).await?
            }
        };
        let react = |content: &str| self.letter(Action::React { comment: order.comment, content: content.into() });
        let (run, letters) = match answer {
            Answer::Start(run) => (Some(*run), vec![react("+1")]),
            Answer::Done => (None, vec![react("+1")]),
            Answer::Say(reply @ Reply::Help) => (None, vec![react("+1"), self.reply(order.number, reply)]),
            Answer::Say(reply) => (None, vec![react("confused"), self.reply(order.number, reply)]),
            Answer::NotMine => (None, Vec::new()),
        };
        Ok(Effects { run, letters, ..Effects::default() })
    }

    async fn cancel(&self, number: u64) -> Result<Answer<'static>> {
        for kind in ["check", "bisect", "repro"] {
            if let Some(run) = self.controller.store.latest_on(&self.topic(kind, number)).await? {
                self.controller.store.stop_run(run.id, "cancelled", Millis::now()).await?;
                self.controller.signals.send(Signal::Outcome(run.id.0));
            }
        }
        Ok(Answer::Done)
    }

    async fn test<'a>(&self, number: u64, commit: Option<&'a str>) -> Result<Answer<'a>> {
        let pull = self.github.pull_request(self.repo, number).await?;
        Ok(match commit {
            _ if !pull.is_open() => Answer::Say(Reply::Closed),
            Some(named) if !pull.head.sha.starts_with(named) => Answer::Say(Reply::OtherHead { named }),
            _ if commit != Some(&pull.head.sha) && !self.is_approved(&pull).await? => Answer::Say(Reply::NeedsApproval),
            _ => Answer::Start(Box::new(self.check(pull, Priority::Person).await?)),
        })
    }

    /// What is new is looked for among the pull request's commits; what is not, on the branch since the last release.
    async fn bisect_last_check(&self, number: u64, issue: &Issue, case: Option<&str>) -> Result<Answer<'static>> {
        let nothing = Ok(Answer::Say(Reply::NothingToBisect));
        let Some(last) = self.last_check(number).await? else { return nothing };
        let Some(report) = self.controller.store.report(last.id).await? else { return nothing };
        let is_current = self.github.pull_request(self.repo, number).await?.head.sha == last.head;
        let Some((base, head)) = report.base.as_ref().zip(report.head.as_ref()).filter(|_| is_current) else {
            return nothing;
        };
        let pick = |status| {
            suspects(&report, status)
                .into_iter()
                .find(|suspect| case.is_none_or(|case| case.eq_ignore_ascii_case(&suspect.case)))
        };
        let (good, bad, suspect) = match (pick(Status::New), pick(Status::Existing)) {
            (Some(new), _) => (base.revision.clone(), &head.revision, new),
            (None, Some(old)) => (self.last_release().await?.unwrap_or("30d".into()), &base.revision, old),
            (None, None) => return nothing,
        };
        let run =
            self.controller.resolve(self.bisection_of(&good, bad, &suspect), Some(self.pinned(number).await?)).await?;
        Ok(self.start("bisect", number, issue, run))
    }

    async fn bisect(
        &self,
        number: u64,
        issue: &Issue,
        [good, bad]: &[String; 2],
        case: &str,
    ) -> Result<Answer<'static>> {
        let is_named = |known: &&farm_core::Case| known.name.eq_ignore_ascii_case(case);
        let project = self.controller.catalogue.cases().find(is_named).map(|case| case.config.project.as_str());
        if self.siblings().any(|sibling| Some(sibling) == project) {
            return Ok(Answer::NotMine);
        }
        let goal = Goal::Bisect(Bisect {
            good: good.clone(),
            bad: bad.clone(),
            pattern: None,
            narrow: false,
            over_cuda_at: None,
        });
        let request = Request { cases: vec![CaseChoice::Named(case.into())], tags: Vec::new(), ..self.request(goal) };
        let run = self.controller.resolve(request, Some(self.pinned(number).await?)).await?;
        if !run.subject.is_merged() {
            return Err(Error::BadInput("only merged commits and releases can be named as ends".into()));
        }
        Ok(self.start("bisect", number, issue, run))
    }

    async fn reproduce(&self, order: &CommandComment, issue: &Issue) -> Result<Answer<'static>> {
        let unchanged = issue.updated_at.as_second() <= order.written_unix + OWN_CHANGE;
        let Some(body) = order.issue_body.as_deref().or(unchanged.then(|| issue.body.as_deref().unwrap_or_default()))
        else {
            return Ok(Answer::Say(Reply::IssueChanged));
        };
        let Some(reproducer) = Reproducer::find(body) else { return Ok(Answer::Say(Reply::NoReproducer)) };
        let config = &self.controller.settings.config;
        let fits = |project: &str| config.projects[project].python.is_some() == reproducer.is_python;
        if !fits(self.project) {
            return Ok(if self.siblings().any(fits) { Answer::NotMine } else { Answer::Say(Reply::NoReproducer) });
        }
        let source = if reproducer.is_python { "repro.py" } else { "repro.cu" };
        let arches = if reproducer.is_python { vec!["sm_89", "sm_90a", "sm_100a", "sm_120a"] } else { Vec::new() };
        let arches: Vec<_> = arches.iter().filter_map(|arch| arch.parse().ok()).collect();
        let manifest = Config::for_bare_file(
            self.project,
            source,
            if self.watch.arch.is_empty() { &arches } else { &self.watch.arch },
        );
        let files = [(MANIFEST.into(), manifest.into_bytes()), (source.into(), reproducer.source.into_bytes())].into();
        let archive = farm_archive::pack(&files).map_err(|error| Error::Failed(error.to_string()))?;
        let files = self.controller.store.put_blob(archive, Millis::now()).await?;
        let cases = vec![CaseChoice::Uploaded { name: "repro".into(), path: format!("./{source}"), files }];
        let request =
            Request { cases, tags: Vec::new(), ..self.request(Goal::Survey { revision: self.tip().await?.1 }) };
        let pinned = Pinned { foreign_case: true, ..self.pinned(order.number).await? };
        Ok(self.start("repro", order.number, issue, self.controller.resolve(request, Some(pinned)).await?))
    }

    fn start(&self, kind: &str, number: u64, issue: &Issue, run: Run) -> Answer<'static> {
        let (label, posting) = (format!("#{number} {}", one_line(&issue.title, 200)), self.posting(kind, number, None));
        Answer::Start(Box::new(run.serving(Priority::Person, label, self.topic(kind, number), FollowUp::Post(posting))))
    }

    /// The other projects that watch this repository.
    fn siblings(&self) -> impl Iterator<Item = &str> {
        let watches = self.controller.settings.config.watch.iter();
        let others =
            watches.filter(|(project, watch)| *project != self.project && watch.repo.eq_ignore_ascii_case(self.repo));
        others.map(|(project, _)| project.as_str())
    }
}
