//! The planner with made-up sources, whose parts each need one build.

use super::Planner;
use crate::{
    ledger::{Allowance, Known, Ledger, Missing},
    work::{Backlog, Gathered, Manner, Opened, Part, Situation, WorkSource},
};
use farm_model::{Arch, Build, Built, Case, Digest, Job, Outcome, Product, Run};
use serde_json::json;
use std::{ops::Range, sync::Arc, time::Duration};

struct Toy {
    name: &'static str,
    unopened: Range<Part>,
    unfinished: usize,
    parts_in_a_turn: usize,
    most_jobs: Option<usize>,
    waits_for_earlier: bool,
}

fn toy(name: &'static str, parts: usize) -> Toy {
    Toy {
        name,
        unopened: 0..parts,
        unfinished: parts,
        parts_in_a_turn: 1,
        most_jobs: Some(1),
        waits_for_earlier: false,
    }
}

impl WorkSource for Toy {
    fn open_now(&mut self, _: &Situation, earlier: &[Box<dyn WorkSource>]) -> Vec<Opened> {
        self.waits_for_earlier &= !earlier.iter().all(|source| source.is_finished());
        Vec::new()
    }

    fn open_in_turn(&mut self) -> Option<Opened> {
        let part = if self.waits_for_earlier { None } else { self.unopened.next() };
        Some(Opened { part: part?, expected_jobs: 1 })
    }

    fn backlog(&self, _: &Situation) -> Backlog {
        Backlog { expected_jobs: self.unopened.len(), most_jobs: self.most_jobs }
    }

    fn plan<'a>(&mut self, part: Part, now: &Situation<'a>, ledger: &mut Ledger<'a>) {
        let job = build(now.run, &format!("{}{part}", self.name));
        self.unfinished -= usize::from(!matches!(ledger.ask(job), Err(Missing::Pending)));
    }

    fn is_finished(&self) -> bool {
        self.unfinished == 0
    }

    fn evidence(&self) -> Gathered {
        Gathered::Cells(Vec::new())
    }

    fn manner(&self) -> Manner {
        Manner { parts_in_a_turn: self.parts_in_a_turn, ..Manner::default() }
    }
}

fn build(run: &Run, header: &str) -> Build {
    let case = Case::for_header("p", header, Vec::new(), Digest::of(b""));
    run.build(&run.target(&case.into(), Arch::DEFAULT[0]), run.subject.sources()[0])
}

fn run() -> Run {
    let run = json!({
        "project": {}, "cases": [], "options": { "budget": 100 }, "notes": [],
        "fleet": { "toolchain": { "cuda": "13.0.88", "host": { "name": "g++", "version": "" } }, "build_slots": 1, "gpus": [] },
        "subject": { "check": { "head": { "tree": Digest::of(b""), "tier": "",
            "origin": { "commit": { "repo": "/", "commit": "c", "folders": [], "uncommitted": false } } } } },
    });
    serde_json::from_value(run).unwrap()
}

fn planner(toys: [Toy; 2]) -> Planner {
    let sources = toys.into_iter().map(|toy| Box::new(toy) as _).collect();
    Planner::with_sources(sources, Arc::new(run()))
}

/// The names of the jobs, as they are handed out. The cache answers those that start with `cached`.
fn order(mut planner: Planner, cached: &str) -> String {
    let mut names = Vec::new();
    while let Some(job) = planner.new_jobs().pop() {
        assert!(planner.results().is_none());
        let name = job.target().case.name.replace("header:", "");
        planner.record(
            &job,
            Outcome { reused: name.starts_with(cached), ..Outcome::undone(Product::Built(Built::default())) },
        );
        names.push(name);
    }
    assert!(planner.results().is_some());
    assert_eq!(planner.expected_jobs(), names.len());
    names.join(" ")
}

#[test]
fn sources_take_turns_and_a_cached_part_gives_its_turn_back() {
    let toys = || [toy("a", 3), Toy { parts_in_a_turn: 2, ..toy("b", 5) }];
    assert_eq!(order(planner(toys()), "none"), "b0 b1 a0 b2 b3 a1 b4 a2");
    assert_eq!(order(planner(toys()), "a"), "b0 b1 a0 a1 a2 b2 b3 b4");
}

#[test]
fn a_source_can_wait_for_those_before_it() {
    assert_eq!(order(planner([toy("a", 2), Toy { waits_for_earlier: true, ..toy("b", 1) }]), "none"), "a0 a1 b0");
}

#[test]
fn without_a_limit_every_part_opens_at_once() {
    let mut planner = planner(["a", "b"].map(|name| Toy { most_jobs: None, ..toy(name, 3) }));
    assert_eq!(planner.expected_jobs(), 6);
    assert_eq!(planner.new_jobs().len(), 6);
}

#[test]
fn the_end_of_the_budget_gives_up_what_waits_and_ends_every_part() {
    let mut planner = planner([toy("a", 3), toy("b", 3)]);
    let started = planner.new_jobs();
    planner.set_elapsed(Duration::from_secs(100));
    assert_eq!(planner.new_jobs(), []);
    assert!(planner.has_given_up(&started[0].key()) && planner.results().is_some());
}

#[test]
fn a_wait_goes_on_until_any_of_its_jobs_or_the_budget_has_ended() {
    let [first, second] = ["a", "b"].map(|header| build(&run(), header));
    let mut known = Known::default();
    let mut ledger = Ledger::new(&known, Allowance::Any);
    assert!(ledger.ask_all([first, second.clone()]).is_err());
    let wait = ledger.wanted_since(0);

    let mut later = Ledger::new(&known, Allowance::Any);
    assert!(later.goes_on_with(&wait));
    assert!(later.wants_more());
    assert!(!Ledger::new(&known, Allowance::None).goes_on_with(&wait));

    known.outcomes.insert(Job::Build(second).key(), Box::new(Outcome::undone(Product::Built(Built::default()))));
    assert!(!Ledger::new(&known, Allowance::Any).goes_on_with(&wait));
}
