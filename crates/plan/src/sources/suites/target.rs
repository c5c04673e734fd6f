//! Plans one target that a change may affect: its units, its link, and then its tests.

use super::{
    steps::{Sides, TargetSteps},
    test_queue::{EndedTest, TestQueue},
};
use crate::{
    cell::{Revisions, reason_for},
    checks::{
        self,
        context::{Context, Side},
        coverage, harm, suite_test,
    },
    ledger::{Ledger, Missing},
};
use farm_model::{
    Build, Built, Case, Cell, Check, Checked, Code, Config, Evidence, Gap, Job, LinkStep, Policy, Reason, Run, Status,
    Step, Target, Test, TestKind, finding::difference_after, folders::TREE, text::is_within,
};
use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

/// Of one program's tests, so many are open for each core.
const TESTS_FOR_A_CORE: usize = 64;

/// How a library came out at one revision.
#[derive(Clone)]
pub(super) enum Library {
    Linked(Code),
    Broken,
    /// The farm did not get to the end of it.
    Unfinished(Reason),
}

/// What is known of a suite's libraries so far, by name.
pub(super) type Libraries = HashMap<String, Sides<Library>>;

pub(super) struct TargetPlan<'p> {
    pub run: &'p Run,
    pub revisions: Revisions<'p>,
    /// Its case is the suite, as far as the run wants it.
    pub suite: &'p Target,
    pub name: &'p str,
    pub sides: Sides<TargetSteps<'p>>,
    /// The object files of the units that may differ at head.
    pub affected_units: &'p BTreeSet<String>,
    pub removed_units: &'p [Build],
    pub policy: Policy,
}

pub(super) struct Examined {
    /// Set for each side as soon as it is known.
    pub library: Sides<Library>,
    /// `None` while it waits for a job or a library.
    pub cells: Option<Vec<Cell>>,
    pub doubts: Vec<Doubt>,
}

/// A test that has failed, perhaps only because the farm ran it with less than CTest would.
pub(super) struct Doubt {
    pub test: String,
    pub cell: String,
}

/// Why one side has not come further.
#[derive(Clone)]
enum Stop {
    Waits,
    Unfinished(Reason),
    UnitFailed,
    LibraryFailed(String),
}

/// One side, up to its link.
struct Assembly<'a> {
    units: Vec<&'a Built>,
    link: Result<LinkStep, Stop>,
}

type Linked<'a> = Result<&'a Built, Stop>;

impl From<Missing<'_>> for Stop {
    fn from(missing: Missing) -> Self {
        reason_for(missing).map_or(Self::Waits, Self::Unfinished)
    }
}

impl TargetPlan<'_> {
    pub fn examine(&self, libraries: &Libraries, tests: &mut TestQueue, ledger: &mut Ledger) -> Examined {
        let library_at = |name: &str| libraries.get(name);
        let base = self.sides.base.map(|base| {
            let units = ledger.ask_all(base.target.units.iter().map(|unit| base.compile(unit)));
            assemble(base, units, |name| library_at(name)?.base.as_ref())
        });
        let head = self.sides.head.map(|head| {
            // What the change cannot affect is compiled once, for both.
            let job = |unit| match self.sides.base.and_then(|base| Some((base, base.counterpart(unit)?))) {
                Some((base, old)) if !self.affected_units.contains(&unit.object) => base.compile(old),
                _ => head.compile(unit),
            };
            assemble(head, ledger.ask_all(head.target.units.iter().map(job)), |name| library_at(name)?.head.as_ref())
        });
        let assemblies = Sides { base, head };
        let linked = self.link(&assemblies, ledger);
        let library =
            Sides { base: linked.base.as_ref().and_then(library), head: linked.head.as_ref().and_then(library) };
        let mut doubts = Vec::new();
        let cells = self.cells(&assemblies, &linked, tests, &mut doubts, ledger).ok();
        // A check does not wait for a job that only explains.
        Examined { library, cells: cells.filter(|_| !ledger.wants_more()), doubts }
    }

    fn is_program(&self) -> bool {
        self.sides.head.is_some_and(|head| head.target.is_program)
    }

    fn kernels(&self) -> harm::Kernels {
        let mut sources = self.sides.head.iter().flat_map(|head| &head.target.units).map(|unit| &unit.source);
        let is_the_librarys =
            |source: &String| self.run.project.folders().iter().any(|it| is_within(source, &format!("{TREE}/{it}")));
        let is_in_use =
            self.tests().any(|test| test.is_benchmark()) || !self.is_program() && sources.any(is_the_librarys);
        if is_in_use { harm::Kernels::InUse } else { harm::Kernels::OfTests }
    }

    fn is_the_same(&self, assemblies: &Sides<Assembly>) -> bool {
        let links: Vec<_> = assemblies.iter().filter_map(|assembly| assembly.link.as_ref().ok()).collect();
        !self.run.options.no_skip && matches!(links[..], [base, head] if base.fingerprint == head.fingerprint)
    }

    /// Empty for a program that has come out the same, and is run in the same way.
    fn link<'a>(&self, assemblies: &Sides<Assembly>, ledger: &mut Ledger<'a>) -> Sides<Linked<'a>> {
        let is_same = self.is_the_same(assemblies);
        let waits = assemblies.iter().any(|assembly| matches!(assembly.link, Err(Stop::Waits)));
        if self.is_program() && waits {
            return Sides { base: None, head: Some(Err(Stop::Waits)) };
        }
        if self.is_program() && is_same && self.tests().all(|test| self.test_at_base(test) == Some(test)) {
            return Sides::default();
        }
        let mut ask = |steps: Option<TargetSteps>, assembly: &Option<Assembly>| {
            let (steps, link) = (steps?, assembly.as_ref()?.link.clone());
            Some(link.and_then(|link| Ok(ledger.ask(steps.job(Step::Link(link)))?)))
        };
        let base = ask(self.sides.base, &assemblies.base);
        let parts: Vec<_> = assemblies.iter().flat_map(|it| &it.link).map(|it| (&it.objects, &it.libraries)).collect();
        let is_one_link = is_same && parts[0] == parts[1];
        Sides { head: if is_one_link { base.clone() } else { ask(self.sides.head, &assemblies.head) }, base }
    }

    /// Those of head that the run wants.
    fn tests(&self) -> impl Iterator<Item = &Arc<Test>> {
        let wants_all = self.suite.case.has_member(self.name);
        let all = self.sides.head.into_iter().flat_map(|head| &head.target.tests);
        all.filter(move |test| wants_all || self.suite.case.has_member(&test.name))
    }

    fn test_at_base(&self, test: &Test) -> Option<&Arc<Test>> {
        self.sides.base?.test(&test.name)
    }

    fn cells(
        &self,
        assemblies: &Sides<Assembly>,
        linked: &Sides<Linked>,
        tests: &mut TestQueue,
        doubts: &mut Vec<Doubt>,
        ledger: &mut Ledger,
    ) -> Result<Vec<Cell>, Stop> {
        let (Some(head), Some(assembly)) = (self.sides.head, &assemblies.head) else {
            // Only programs of base link it.
            return if matches!(linked.base, Some(Err(Stop::Waits))) { Err(Stop::Waits) } else { Ok(Vec::new()) };
        };
        let mut own = self.cell(self.name, None);
        for stop in linked.iter().filter_map(|linked| linked.as_ref().err()) {
            match stop {
                Stop::Waits => return Err(Stop::Waits),
                Stop::Unfinished(reason) => {
                    let reason = match self.error_at_head(ledger) {
                        Some(title) if *reason == Reason::OverBudget => Reason::SeenAtHead(title),
                        _ => reason.clone(),
                    };
                    return Ok(vec![Cell { checks: vec![Checked::inconclusive(Check::Build, reason)], ..own }]);
                }
                Stop::UnitFailed | Stop::LibraryFailed(_) => {}
            }
        }
        let mut build = Checked::new(Check::Build, self.proof(assemblies, linked));
        for (unit, built) in head.target.units.iter().zip(&assembly.units) {
            let olds = self.sides.base.into_iter().flat_map(|base| &base.target.units);
            let mut olds = olds.zip(assemblies.base.iter().flat_map(|base| &base.units));
            let old = match olds.find(|(old, _)| old.object == unit.object) {
                Some((_, old)) => Some(*old),
                None => self.failed_under_an_old_name(built, ledger)?,
            };
            let context = self.context(self.name, old, built);
            let checked = checks::examine(Check::Build, &context, ledger)?;
            build.findings.extend(checked.findings);
            build.kernels.extend(checked.kernels);
            build.notes.extend(checked.notes);
            build.left_out.extend(checked.left_out);
            // A unit that the change adds has no base, and what it reads is still looked at.
            coverage::merge(
                &mut own.reach,
                coverage::reach_of(&self.context(self.name, old.or(Some(built)), built), ledger),
            );
        }
        let [at_base, at_head] = [&linked.base, &linked.head].map(|linked| linked.clone().and_then(Result::ok));
        if let Some(at_head) = at_head {
            build.findings.extend(difference_after(
                &self.run.review.renames,
                at_base.map_or(&[], |built| &built.findings),
                &at_head.findings,
            ));
        }
        own.checks.push(build);
        let mut cells = vec![own];
        if let Some(at_head) = at_head.filter(|built| built.code.is_some()) {
            self.advance(tests, at_base, at_head, ledger);
            self.add_tests(tests.ended().ok_or(Stop::Waits)?, &mut cells, doubts);
        }
        let kernels = self.kernels();
        for cell in &mut cells {
            harm::weigh(&mut cell.checks, &self.run.review.rules, kernels);
        }
        Ok(cells)
    }

    /// The title of an error in a unit that head has compiled.
    fn error_at_head(&self, ledger: &Ledger) -> Option<String> {
        let head = self.sides.head?;
        let mut outcomes = head.target.units.iter().filter_map(|unit| ledger.outcome(&Job::Build(head.compile(unit))));
        outcomes.find_map(|outcome| Some(outcome.findings().next()?.title.clone()))
    }

    /// The unit of base that has all the errors of a new one.
    fn failed_under_an_old_name<'a>(&self, new: &Built, ledger: &mut Ledger<'a>) -> Result<Option<&'a Built>, Stop> {
        let removed = self.removed_units.iter().filter(|_| new.code.is_none()).cloned();
        let has_the_same_errors = |old: &&Built| {
            let errors = difference_after(&self.run.review.renames, &old.findings, &new.findings);
            errors.iter().all(|(status, _)| *status != Status::New)
        };
        Ok(ledger.ask_all(removed)?.into_iter().find(has_the_same_errors))
    }

    /// A failure is beyond doubt if the very same test passed at base, and so has all that it needs.
    fn is_in_doubt(&self, test: &Arc<Test>, run: &Checked, at_base: Option<&Built>) -> bool {
        let fails = run.findings.iter().any(|(status, _)| *status != Status::Fixed);
        let passed_at_base = at_base.is_some_and(|base| base.code.is_some())
            && run.findings.iter().all(|(status, _)| *status == Status::New);
        let is_the_same = self.test_at_base(test) == Some(test) && !self.sides.have_other_sources();
        test.kind == TestKind::Ctest && !run.check.is_sanitizer() && fails && !(passed_at_base && is_the_same)
    }

    fn proof(&self, assemblies: &Sides<Assembly>, linked: &Sides<Linked>) -> Result<Evidence, Gap> {
        let is_built = |linked: &Linked| linked.as_ref().is_ok_and(|built| built.code.is_some());
        let head = assemblies.head.as_ref().expect("only a target of head has a cell");
        match &head.link {
            Ok(link) if linked.head.iter().all(is_built) && self.is_the_same(assemblies) => {
                Ok(Evidence::SameProgram(link.fingerprint.clone()))
            }
            Ok(link) if linked.head.iter().all(is_built) => Ok(Evidence::Object(link.fingerprint.clone())),
            Err(Stop::LibraryFailed(name)) => Err(Reason::LibraryDoesNotBuild(name.clone()).into()),
            _ => match head.units.iter().flat_map(|built| &built.findings).find(|it| it.kind.cuts_short()) {
                Some(finding) => Err(Reason::CutShort(finding.title.clone()).into()),
                None if linked.base.iter().any(is_built) => {
                    Err(Gap { reason: Reason::DoesNotBuild, worked_at_base: true })
                }
                None if self.revisions.base.is_none() || self.run.review.is_narrowed => {
                    Err(Reason::DoesNotBuild.into())
                }
                None => Err(Reason::BuildsOnNeitherSide.into()),
            },
        }
    }

    /// The only test of a target, or the one of its name, shares its cell.
    fn shares_the_cell(&self, test: &Test) -> bool {
        test.name == self.name || self.sides.head.is_some_and(|head| head.target.tests.len() == 1)
    }

    fn cell_name<'n>(&'n self, test: &'n Test) -> &'n str {
        if self.shares_the_cell(test) { self.name } else { &test.name }
    }

    fn advance(&self, queue: &mut TestQueue, base: Option<&Built>, head: &Built, ledger: &mut Ledger) {
        let tests: Vec<_> = self.tests().collect();
        let most_open = TESTS_FOR_A_CORE * self.run.fleet.build_slots.max(1) as usize;
        queue.advance(tests.len(), most_open, ledger, |place, ledger| {
            self.examine_test(tests[place], base, head, ledger)
        });
    }

    /// `None` while it waits.
    fn examine_test(
        &self,
        test: &Arc<Test>,
        base: Option<&Built>,
        head: &Built,
        ledger: &mut Ledger,
    ) -> Option<EndedTest> {
        let run_as =
            |built: &Built, test| Built { code: built.code.clone().map(|it| it.run_as(test)), ..Built::default() };
        let old = base.zip(self.test_at_base(test)).map(|(built, test)| run_as(built, test));
        let new = run_as(head, test);
        let wanted_before = ledger.jobs_wanted();
        let mut checks = Vec::new();
        for (check, result) in
            suite_test::examine(test, &self.context(self.cell_name(test), old.as_ref(), &new), ledger)
        {
            checks.push(match result {
                Ok(checked) => self.sides.with_removed_tests_noted(checked),
                Err(missing) => Checked::inconclusive(check, reason_for(missing)?),
            });
        }
        let is_in_doubt = checks.first().is_some_and(|run| self.is_in_doubt(test, run, old.as_ref()));
        (ledger.jobs_wanted() == wanted_before).then_some(EndedTest { checks, is_in_doubt })
    }

    /// The target's own cell is the first.
    fn add_tests<'e>(
        &self,
        ended: impl Iterator<Item = &'e EndedTest>,
        cells: &mut Vec<Cell>,
        doubts: &mut Vec<Doubt>,
    ) {
        for (test, ended) in self.tests().zip(ended) {
            let cell = self.cell(self.cell_name(test), Some(test));
            let mut checks = ended.checks.clone();
            if ended.is_in_doubt {
                doubts.push(Doubt { test: test.name.clone(), cell: cell.case.clone() });
            }
            if self.shares_the_cell(test) {
                cells[0].checks.extend(checks);
                cells[0].member = cell.member;
            } else {
                checks.insert(0, Checked::new(Check::Build, cells[0].checks[0].proof.clone()));
                cells.push(Cell { checks, reach: cells[0].reach.clone(), ..cell });
            }
        }
    }

    fn cell(&self, name: &str, test: Option<&Arc<Test>>) -> Cell {
        let case = self.suite.case.member(name);
        let command = test.map(|test| test.command_line()).unwrap_or_default();
        let config = Config { target: Some(self.name.into()), command, ..case.config.clone() };
        let cell = Cell::new(&case.name, Some(self.suite.arch), Vec::new());
        Cell { member: Some(Arc::new(Case { config, algorithm: Some(name.into()), ..case })), ..cell }
    }

    fn context<'c>(&'c self, name: &str, base: Option<&'c Built>, head: &'c Built) -> Context<'c> {
        Context {
            run: self.run,
            target: Target { case: Arc::new(self.suite.case.member(name)), ..self.suite.clone() },
            base: self.revisions.base.zip(base).map(|(source, built)| Side { source, built }),
            head: Side { source: self.revisions.head, built: head },
            policy: self.policy,
        }
    }
}

fn assemble<'a, 'l>(
    steps: TargetSteps,
    units: Result<Vec<&'a Built>, Missing>,
    library: impl Fn(&str) -> Option<&'l Library>,
) -> Assembly<'a> {
    let units = match units {
        Ok(units) => units,
        Err(missing) => return Assembly { units: Vec::new(), link: Err(missing.into()) },
    };
    let code = |name: &String| match library(name) {
        None => Err(Stop::Waits),
        Some(Library::Linked(code)) => Ok(code),
        Some(Library::Broken) => Err(Stop::LibraryFailed(name.clone())),
        Some(Library::Unfinished(reason)) => Err(Stop::Unfinished(reason.clone())),
    };
    let link = if units.iter().any(|unit| unit.code.is_none()) {
        Err(Stop::UnitFailed)
    } else {
        let libraries: Result<Vec<_>, _> = steps.target.needs.iter().map(code).collect();
        libraries.and_then(|libraries| steps.link(&units, &libraries).ok_or(Stop::UnitFailed))
    };
    Assembly { units, link }
}

fn library(linked: &Linked) -> Option<Library> {
    Some(match linked {
        Ok(built) => built.code.clone().map_or(Library::Broken, Library::Linked),
        Err(Stop::Waits) => return None,
        Err(Stop::Unfinished(reason)) => Library::Unfinished(reason.clone()),
        Err(Stop::UnitFailed | Stop::LibraryFailed(_)) => Library::Broken,
    })
}
