//! Everything that the bot says, beside reports.

use crate::{
    escape::{code, plain},
    markdown::MAX_BYTES,
    report::Report,
};
use farm_issues::issue::Unclear;
use farm_judge::survey::Turn;
use farm_model::{Place, Run, text::counted};

/// Of a comment's 65,000 bytes. Two projects may watch one repository, and share the comment.
const SECTION_BYTES: usize = 30_000;
/// The slot of answers to commands. It is shown until anything newer comes.
pub const REPLY: &str = "reply";

const HELP: &str = "\
| Command | What it does |
|---|---|
| `/farm test` | Checks this pull request again |
| `/farm test SHA` | Approves that commit, named in full, and checks it |
| `/farm accept ID REASON` | Marks a finding of this pull request as intended, for as long as it gets no worse |
| `/farm bisect [CASE]` | Finds the commit behind what the last check found |
| `/farm bisect GOOD BAD CASE` | Bisects merged commits, or releases (`pypi:VERSION`) |
| `/farm repro` | On an issue: runs its code with recent releases and the main branch, and bisects a regression |
| `/farm shrink` | After that: takes away all the code that the fault does not need |
| `/farm cancel` | Stops what is running for this pull request or issue |";

/// The answer to a command that starts no run.
#[derive(Debug)]
pub enum Reply<'a> {
    Help,
    Unknown(&'a str),
    NeedsPullRequest,
    NeedsIssue,
    Closed,
    NeedsApproval,
    OtherHead {
        named: &'a str,
    },
    NothingToBisect,
    BisectWhat,
    AcceptWhy,
    NoSuchFinding(&'a str),
    NoReproducer,
    Unclear(Unclear),
    /// The issue builds its code with this compiler.
    OtherCompiler(String),
    NothingToShrink,
    IssueChanged,
    Failed(&'a str),
}

impl Reply<'_> {
    pub fn text(&self) -> String {
        let text = match self {
            Reply::Help => format!("these commands are for people with write access.\n\n{HELP}"),
            Reply::Unknown(line) => format!("{} is no command.\n\n{HELP}", code(line)),
            Reply::NeedsPullRequest => "that command is for pull requests. On an issue, use `/farm repro`.".into(),
            Reply::NeedsIssue => "that command is for issues. On a pull request, use `/farm test`.".into(),
            Reply::Closed => "this pull request is closed, so it is not checked.".into(),
            Reply::NeedsApproval => "this code is not approved. Review it, then write `/farm test SHA` with all 40 \
                                     digits of the commit that you read: a shorter id can be forged."
                .into(),
            Reply::OtherHead { named } => {
                format!("{} is not the head of this pull request. Review what was pushed, and name that.", code(named))
            }
            Reply::NothingToBisect => "no finished check of this head has found anything to bisect. \
                                       Name what to search: `/farm bisect GOOD BAD CASE`."
                .into(),
            Reply::BisectWhat => "name a case too: `/farm bisect GOOD BAD CASE`.".into(),
            Reply::AcceptWhy => "say why, for whoever reads this later: `/farm accept ID REASON`.".into(),
            Reply::NoSuchFinding(id) => format!("the last check of this pull request has no new finding {}.", code(id)),
            Reply::NoReproducer => "the issue has no fenced code block with a program for this project.".into(),
            Reply::Unclear(unclear) => format!("nothing ran: {}", in_markdown(unclear)),
            Reply::OtherCompiler(name) => {
                format!("nothing ran: the issue builds with {}, and the farm with nvcc.", code(name))
            }
            Reply::NothingToShrink => "first write `/farm repro`. Its code must fail there to be shrunk.".into(),
            Reply::IssueChanged => "the issue has changed since that command, so its code was not run. \
                                    Read it again, and repeat `/farm repro`."
                .into(),
            Reply::Failed(reason) => format!("nothing ran, because the farm could not start: {}", plain(reason)),
        };
        format!("**Kernelfarm:** {text}\n")
    }
}

pub fn describe_unclear(unclear: &Unclear) -> String {
    worded(unclear, |text| format!("`{text}`"))
}

fn in_markdown(unclear: &Unclear) -> String {
    let choose = if let Unclear::SeveralPrograms(_) = unclear { " Choose one, as in `/farm repro 1`." } else { "" };
    worded(unclear, code) + choose
}

fn worded(unclear: &Unclear, quoted: impl Fn(&str) -> String) -> String {
    match unclear {
        Unclear::NoCode { other_blocks: 0 } => {
            "the issue has no block of code. Put a whole program in a fenced block.".into()
        }
        Unclear::NoCode { other_blocks } => {
            format!(
                "the issue has {} of logs or commands, and no program. Add one in a fenced block.",
                counted(*other_blocks, "block")
            )
        }
        Unclear::Fragment(start) => {
            format!(
                "the code at {} is only a part of a program. Add all that it needs, such as its includes or imports and `main`.",
                quoted(start)
            )
        }
        Unclear::SeveralPrograms(starts) => {
            let listed: Vec<_> =
                starts.iter().zip(1..).take(10).map(|(start, number)| format!("{number}: {}", quoted(start))).collect();
            format!("the issue has {} ({}).", counted(starts.len(), "program"), listed.join(", "))
        }
        Unclear::MissingFile(name) => {
            format!("the code includes {}, which the issue lacks. Add it in a block under its name.", quoted(name))
        }
        Unclear::NotTheDsl => "the issue's script is not CuTe DSL code, and the farm runs no other Python.".into(),
    }
}

/// Ends the table of where an issue's code fails.
pub fn what_follows(run: &Run, turn: &Turn) -> String {
    let bisects =
        turn.good.as_ref().map(|good| format!("It passes at {}, so the farm bisects from there. ", code(good)));
    let offer = if run.project.python.is_some() {
        ""
    } else {
        "`/farm shrink` takes away the code that the fault does not need."
    };
    format!("\n{}{offer}\n", bisects.unwrap_or_default())
}

pub const GOES_ON: &str = "*The run goes on. This comment will be edited when it ends.*";
pub const WAS_STOPPED: &str = "*The run was stopped before its end, so there may be more.*";

pub fn section(report: &Report, link: Option<&str>) -> String {
    report.to_markdown_within(SECTION_BYTES) + &link_line(link)
}

/// `state` is [`GOES_ON`] or [`WAS_STOPPED`].
pub fn early_section(report: &Report, state: &str, link: Option<&str>) -> String {
    format!("{}\n\n{state}\n{}", report.faults_as_markdown(), link_line(link))
}

fn link_line(link: Option<&str>) -> String {
    link.map(|link| format!("\n[Logs and plots]({link})\n")).unwrap_or_default()
}

pub fn regression(report: &Report, branch: &str, link: Option<&str>) -> String {
    format!("Since this pull request was merged, {} has a regression.\n\n{}", code(branch), section(report, link))
}

/// The comment for the newest text of each slot. `sections` has slots and texts, the oldest first.
pub fn comment(place: &Place, sections: &[(String, String)]) -> String {
    let (mut newest, mut room) = (std::collections::BTreeMap::new(), MAX_BYTES + 2000);
    for (slot, text) in sections {
        newest.remove(&(0, REPLY));
        // What an issue's code does comes before why.
        let rank = [REPLY, "repro "].iter().position(|start| slot.starts_with(start)).unwrap_or(2);
        newest.insert((rank, slot.as_str()), text.as_str());
    }
    let texts = newest.into_values().map(|text| {
        let fitting = if text.len() <= room { text } else { text.lines().next().unwrap_or_default() };
        room = room.saturating_sub(fitting.len());
        fitting.trim_end()
    });
    format!("{}\n{}\n", place.marker(), texts.collect::<Vec<_>>().join("\n\n---\n\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compose(sections: &[(&str, &str)]) -> String {
        let place = Place {
            number: 1,
            thread: farm_model::Thread::Report,
            comment_name: String::new(),
            slot: String::new(),
            head: None,
        };
        comment(&place, &sections.iter().map(|&(slot, text)| (slot.into(), text.into())).collect::<Vec<_>>())
    }

    #[test]
    fn newer_text_replaces_its_slot_and_any_reply() {
        let text = compose(&[("b", "old"), (REPLY, "help"), ("a", "other"), ("b", "new")]);
        assert_eq!(text, "<!-- kernelfarm -->\nother\n\n---\n\nnew\n");
        assert_eq!(compose(&[("a", "report"), (REPLY, "help")]), "<!-- kernelfarm -->\nhelp\n\n---\n\nreport\n");
    }

    #[test]
    fn sections_that_do_not_fit_keep_their_headline() {
        let long = format!("Headline\n{}", "x".repeat(SECTION_BYTES));
        let text = compose(&["a", "b", "c", "d"].map(|slot| (slot, long.as_str())));
        assert!(text.len() < 65_000 && text.matches("Headline").count() == 4);
    }
}
