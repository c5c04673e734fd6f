//! A bisection's answer.

use crate::{
    bisected::{Bisected, Culprit, TriedPoint},
    escape::{block, code, plain},
    report::Report,
    wording::{duration, section},
};
use farm_judge::Answer;
use farm_model::text::{counted, one_line};

/// How many candidates of a range are printed.
const LISTED: usize = 20;

impl TriedPoint {
    pub fn describe(&self) -> String {
        let seen = ["good", "bad", "skipped: it fails in another way"][self.seen as usize];
        self.microseconds.map_or(seen.into(), |time| format!("{seen}, {}", duration(time)))
    }
}

impl Bisected {
    pub(crate) fn headline(&self) -> String {
        let what = if self.finds_fix { "fix" } else { "culprit" };
        let labels: Vec<_> = self.steps.iter().map(|step| step.label.as_str()).collect();
        match (self.outcome, &labels[..]) {
            (Answer::Found, [label]) => format!("the {what} is {label}"),
            (Answer::Found, _) => format!("it came in {} steps, {}", labels.len(), labels.join(" and ")),
            (Answer::Range, _) => format!("the {what} is among {}", counted(self.candidates.len(), &self.over)),
            (Answer::Invalid, _) => "nothing to bisect".into(),
        }
    }

    /// "Searched 832 commits by probing 31. Confidence 99.8%."
    pub fn effort(&self) -> Option<String> {
        let (searched, percent) =
            (counted(self.searched, &self.over), (1000.0 * self.confidence + 0.01).floor() / 10.0);
        (self.outcome != Answer::Invalid)
            .then(|| format!("Searched {searched} by probing {}. Confidence {percent}%.", self.probed))
    }

    fn listed(&self) -> Vec<String> {
        let shown = if self.outcome == Answer::Range { &self.candidates[..] } else { &[] };
        let more = (shown.len() > LISTED).then(|| format!("and {} more", shown.len() - LISTED));
        shown.iter().take(LISTED).cloned().chain(more).collect()
    }

    pub fn files_heading(&self) -> String {
        format!("Of its changes, these {} the fault", if self.finds_fix { "remove" } else { "bring" })
    }
}

impl Culprit {
    /// "PR 6642, by A. Person, 97% of the slowdown".
    pub fn credits(&self) -> String {
        let author = Some(&self.author).filter(|author| !author.is_empty()).map(|author| format!("by {author}"));
        let share = self.share.map(|share| format!("{:.0}% of the slowdown", 100.0 * share));
        self.pull_request
            .map(|number| format!("PR {number}"))
            .into_iter()
            .chain(author)
            .chain(share)
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl Report {
    pub(crate) fn bisection_as_text(&self, bisected: &Bisected) -> String {
        let looking_for =
            Some(&bisected.looking_for).filter(|text| !text.is_empty()).map(|text| format!("Looked for: {text}"));
        let opening =
            [format!("Kernelfarm: {} · {}", bisected.headline(), self.project)].into_iter().chain(looking_for);
        let mut blocks = vec![opening.collect::<Vec<_>>().join("\n"), bisected.message.clone()];
        for step in &bisected.steps {
            let evidence =
                [format!("At {}: {}", step.parent, step.before), format!("At {}: {}", step.label, step.after)];
            let place = self.findings.first().map(|found| found.finding.place()).filter(|place| !place.is_empty());
            let lines =
                [step.credits()].into_iter().chain(evidence).chain(place.map(|place| format!("Reported at {place}")));
            blocks.extend(section(
                format!("{} {}", step.id, step.subject).trim_end(),
                lines.filter(|line| !line.is_empty()),
            ));
        }
        blocks.extend(section("Candidates", bisected.listed()));
        blocks.extend(section(&bisected.files_heading(), bisected.files.iter().map(|file| one_line(file, 300))));
        blocks.extend(section("What changed in the kernels", self.changes_as_text()));
        blocks.extend(section("Notes", self.notes.iter().cloned()));
        let repeats = self.reproductions().into_iter().map(|(_, commands)| commands.farm.clone());
        blocks
            .extend(section("Repeat", repeats.chain([bisected.repeat.clone()]).filter(|command| !command.is_empty())));
        blocks.push(
            bisected.effort().into_iter().chain([format!("Cost: {}.", self.spending())]).collect::<Vec<_>>().join("\n"),
        );
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n\n") + "\n"
    }

    pub(crate) fn bisection_as_markdown(&self, bisected: &Bisected) -> Vec<String> {
        let list = |entries: &[String]| {
            entries.iter().take(LISTED + 1).map(|entry| format!("- {}", code(entry))).collect::<Vec<_>>().join("\n")
        };
        let mut blocks = vec![plain(&bisected.looking_for), plain(&bisected.message), list(&bisected.listed())];
        blocks.extend(bisected.steps.iter().map(|step| {
            let (before, after) = (plain(&step.before), plain(&step.after));
            let title = format!("{} {} {}", code(&step.id), plain(&step.subject), plain(&step.credits()));
            format!(
                "{}\n\n- At {}: {before}\n- At {}: {after}",
                title.trim_end(),
                code(&step.parent),
                code(&step.label)
            )
        }));
        blocks.extend(
            (!bisected.files.is_empty()).then(|| format!("{}:\n\n{}", bisected.files_heading(), list(&bisected.files))),
        );
        blocks.extend(bisected.effort().map(|effort| format!("{effort}\n\n{}", block("sh", &bisected.repeat))));
        blocks.retain(|block| !block.is_empty());
        blocks
    }
}
