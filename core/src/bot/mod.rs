//! The bot's side of a run: who it is for, and what its end leads to.

pub mod command;
pub mod wording;

use crate::{
    Report,
    finding::Status,
    report::{Outcome, Verdict},
    request::Run,
    timing,
};
use command::Command;
use serde::{Deserialize, Serialize};

/// Of a comment's 65,000 bytes. Two projects may watch one repository, and share the comment.
const SECTION_BYTES: usize = 30_000;
/// How many cases of one report are bisected unasked.
const BISECTIONS: usize = 3;

/// Whose jobs go first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    #[default]
    Person,
    PullRequest,
    Background,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Purpose {
    pub priority: Priority,
    /// What people know the run by, such as a pull request's title.
    pub label: String,
    /// A run ends the earlier ones on its topic.
    pub topic: String,
    pub sequel: Sequel,
    /// The case came from an issue, and is trusted no more than a pull request.
    pub foreign_case: bool,
    /// The W3C `traceparent` of what started the run, if traces are exported.
    pub trace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sequel {
    #[default]
    Nothing,
    Post(Posting),
    /// Head is on the main branch: what is new is bisected.
    Investigate,
    /// The culprit's pull request is told.
    Blame,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Posting {
    /// The watched project that this is for; absent for `check --post`.
    pub watch: Option<String>,
    pub repo: String,
    pub place: Place,
    /// A clean report edits the comment if there is one, and starts none.
    pub quiet_when_clean: bool,
    pub check_run: Option<Enforcement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Enforcement {
    Advisory,
    Blocking,
}

/// A part of one of the farm's comments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// A pull request or an issue.
    pub number: u64,
    pub thread: Thread,
    /// Newer text for a slot replaces the older.
    pub slot: String,
    /// The text is dropped unless this is still the pull request's head.
    pub head: Option<String>,
}

/// An edit notifies nobody, so a regression found after the merge has a comment of its own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Thread {
    Report,
    Regression,
}

impl Thread {
    /// Starts the comment. Anyone can type it, so the author is checked too.
    pub fn marker(self) -> &'static str {
        match self {
            Thread::Report => "<!-- kernelfarm -->",
            Thread::Regression => "<!-- kernelfarm regression -->",
        }
    }
}

/// A write that the farm owes to GitHub.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Letter {
    pub watch: Option<String>,
    /// `OWNER/NAME`.
    pub repo: String,
    pub act: Act,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Comment { place: Place, body: String, quiet: bool },
    CheckRun(CheckRun),
    React { comment: u64, content: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    pub name: String,
    pub head: String,
    pub conclusion: String,
    pub title: String,
    pub summary: String,
    pub link: Option<String>,
    pub annotations: Vec<Annotation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    pub path: String,
    pub line: u32,
    pub title: String,
    pub message: String,
}

/// Something for the bot to do. One key is done once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Errand {
    pub project: String,
    pub key: String,
    pub task: Task,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Bring the runs of a pull request in line with how it stands now.
    Pull {
        number: u64,
    },
    Obey(Order),
    /// Find the commits that the main branch has gained.
    Branch,
    Merged {
        base: String,
        head: String,
    },
    /// Compare the main branch with the last release.
    Drift,
    Bisect {
        good: String,
        bad: String,
        suspect: Suspect,
    },
    Blame {
        run: i64,
    },
}

/// A command in a comment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub number: u64,
    pub comment: u64,
    pub author: String,
    pub written_unix: i64,
    pub command: Command,
    /// The issue's text when the comment was written, if a webhook told.
    pub issue_body: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspect {
    pub case: String,
    pub arch: String,
    /// For `--match`.
    pub pattern: String,
}

impl Order {
    /// Its commits come from GitHub and not from the person, so a missing one is no mistake of theirs.
    pub fn names_a_pull_request(&self) -> bool {
        matches!(self.command, Command::Test { .. })
    }
}

impl Task {
    pub fn priority(&self) -> Priority {
        match self {
            Task::Obey(_) => Priority::Person,
            Task::Pull { .. } => Priority::PullRequest,
            _ => Priority::Background,
        }
    }
}

impl Letter {
    /// Such as "comment on NVIDIA/cccl#6642".
    pub fn describe(&self) -> String {
        match &self.act {
            Act::Comment { place, .. } => format!("comment on {}#{}", self.repo, place.number),
            Act::CheckRun(check) => format!("check run on {}@{:.8}", self.repo, check.head),
            Act::React { comment, .. } => format!("reaction to comment {comment} of {}", self.repo),
        }
    }

    pub fn text(&self) -> &str {
        match &self.act {
            Act::Comment { body, .. } => body,
            Act::CheckRun(check) => &check.summary,
            Act::React { content, .. } => content,
        }
    }
}

/// What must be stored together with a change, so that none of it is lost or done twice.
#[derive(Debug, Default)]
pub struct Consequences {
    pub letters: Vec<Letter>,
    pub errands: Vec<Errand>,
    /// Set if what was measured belongs to the history of the main branch.
    pub on_main: Option<crate::source::OnMain>,
}

/// `link` is the run's page.
pub fn consequences(id: i64, run: &Run, report: &Report, link: Option<&str>) -> Consequences {
    let errand = |key: String, task| Errand { project: run.project.name.clone(), key, task };
    let mut all = Consequences::default();
    match (&run.purpose.sequel, &report.base, &report.head, &report.bisection) {
        (Sequel::Post(posting), ..) => {
            let letter = |act| Letter { watch: posting.watch.clone(), repo: posting.repo.clone(), act };
            let body = wording::section(report, link);
            let quiet = posting.quiet_when_clean && report.verdict == Verdict::Clean;
            all.letters.push(letter(Act::Comment { place: posting.place.clone(), body, quiet }));
            if let Some((enforcement, head)) = posting.check_run.zip(posting.place.head.as_ref()) {
                all.letters.push(letter(Act::CheckRun(wording::check_run(run, report, head, enforcement, link))));
            }
        }
        (Sequel::Investigate, Some(base), Some(head), _) => {
            all.errands.extend(suspects(report, Status::New).into_iter().take(BISECTIONS).map(|suspect| {
                let key = format!("bisect {} {} {}", base.revision, head.revision, suspect.case);
                errand(key, Task::Bisect { good: base.revision.clone(), bad: head.revision.clone(), suspect })
            }));
        }
        (Sequel::Blame, _, _, Some(bisected)) if bisected.outcome == Outcome::Found && !bisected.finds_fix => {
            let key = |culprit| format!("blame {culprit}");
            all.errands.extend(bisected.culprit.iter().map(|culprit| errand(key(culprit), Task::Blame { run: id })));
        }
        _ => {}
    }
    all
}

/// For each case with a finding of that status, or with a slowdown, what to follow in it.
pub fn suspects(report: &Report, status: Status) -> Vec<Suspect> {
    let suspect = |case: &str, arch: &str, text: &str| Suspect {
        case: case.into(),
        arch: arch.into(),
        pattern: regex::escape(text),
    };
    // A title's numbers may differ from one commit to the next, so a finding is not matched by it.
    let findings = report.findings.iter().filter(|found| found.status == status);
    let findings = findings.map(|found| suspect(&found.case, &found.arch, ""));
    let slower = report.rows(timing::Verdict::Slower).filter(|_| status == Status::New);
    let mut all = Vec::<Suspect>::new();
    for next in findings.chain(slower.map(|timing| suspect(&timing.case, &timing.arch, &timing.row.name))) {
        if !all.iter().any(|known| known.case == next.case) {
            all.push(next);
        }
    }
    all
}
