//! Configures and builds a suite in one folder as its authors would, and has CTest run some of its tests there.

use super::{
    choice::{Choice, with_those_needed},
    configure::{configure, run_cmake},
    ctest::{self, ListedTest},
    file_api::CodeModel,
    files,
    makefiles::compiles,
    unit::OBJECT,
    verdicts::{Ended, members},
};
use crate::{
    loader::LoaderLog,
    suite::places::{Places, allow_cmake},
    toolkit::cmake::find_cmake,
    workspace::{Trees, Workspace},
};
use anyhow::{Context, ensure};
use farm_diagnostics::{
    ctest::{TestEnd, TestResult, results},
    machine::wants_gpu,
    program::last_lines,
};
use farm_model::{
    Ctest, CtestRun, Finding, Needs, Objects, Product, Selection, configured::JOB, ctest::DISCOVERED,
    file_kinds::is_source, folders::BUILD, text::words,
};
use farm_sandbox::End;
use std::collections::HashSet;

pub(crate) async fn run(workspace: &mut Workspace<'_>, job: &Ctest, trees: &Trees<'_>) -> anyhow::Result<Product> {
    let suite = job.target.case.suite().context("CTest was asked for, and the case is no suite")?;
    workspace.copy_trees(trees).await?;
    if let Some(error) = configure(workspace, suite, trees).await?.first() {
        anyhow::bail!("the suite does not configure a second time: {}", error.title);
    }
    let model = CodeModel::read(workspace)?;
    let places = Places::of(workspace);
    let listing = ctest::list_before_the_build(workspace, &model, &places).await?;
    let choice = Choice::new(suite, &model, &listing);
    let units = take_objects(workspace, &places, &job.objects).await?;
    let mut build_errors = build(workspace, &choice, &job.work.needs, units).await?;
    build_errors.iter_mut().for_each(Finding::relocate);

    let listed = ctest::list(workspace, &places).await?;
    let member_of = Members::new(&choice);
    let is_selected = |member: &String| match &job.work.selection {
        Selection::Members(names) => names.contains(member),
        Selection::All => true,
    };
    let chosen: Vec<_> = listed.iter().filter(|test| member_of.test(test).as_ref().is_some_and(is_selected)).collect();
    let mut runner = Runner { listed: &listed, places: &places, runs: 0 };
    let mut ran = runner.run(workspace, chosen.clone()).await?;

    let mut ended = Vec::new();
    for test in chosen {
        let at = ran.results.iter().position(|result| result.name == test.name);
        let result = ran.results.remove(at.with_context(|| format!("CTest did not run {}", test.title()))?);
        let mut wants_a_gpu = ran.asked_for_a_gpu && result.end != TestEnd::Passed;
        if wants_a_gpu && wants_gpu(&result.output).is_none() {
            wants_a_gpu = runner.run(workspace, vec![test]).await?.asked_for_a_gpu;
        }
        ended.push(Ended { member: member_of.test(test).unwrap_or_default(), test, result, wants_a_gpu });
    }
    let stayed_on_host = workspace.device.is_none() && !ran.asked_for_a_gpu;
    let members = members(&ended, stayed_on_host);
    Ok(Product::Tested(CtestRun { build_errors, members, asked_for_a_gpu: ran.asked_for_a_gpu }))
}

/// Puts what other jobs have compiled where `make` finds it up to date. Gives how many units the project has.
async fn take_objects(workspace: &Workspace<'_>, places: &Places, objects: &Objects) -> anyhow::Result<usize> {
    let compiles: Vec<_> = compiles(workspace, places)?.into_values().flatten().collect();
    // Those jobs made every path in a program relative, and here a test may look for its files by one.
    let mut generated = files::below(workspace, BUILD).into_iter().filter(|path| is_source(path));
    let has_a_path =
        |text: String| text.lines().any(|line| !line.starts_with("#include") && places.hide(line).contains(JOB));
    if generated.any(|path| workspace.read_text(path).is_some_and(has_a_path)) {
        return Ok(compiles.len());
    }
    for compile in &compiles {
        let defines_a_path = compile.command.words.iter().any(|word| word.starts_with("-D") && word.contains(JOB));
        let knows_its_place = workspace.read_text(&compile.source).is_none_or(|source| source.contains("__FILE__"));
        if let Some(archive) = objects.get(&compile.object).filter(|_| !defines_a_path && !knows_its_place) {
            let object = workspace.files_of(archive).await?.remove(OBJECT).context("an object file is missing")?;
            workspace.write(&compile.object, &object)?;
        }
    }
    Ok(compiles.len())
}

/// Gives the errors. It goes on after one, since most tests need only some of the targets.
async fn build(
    workspace: &mut Workspace<'_>,
    choice: &Choice<'_>,
    needs: &Needs,
    units: usize,
) -> anyhow::Result<Vec<Finding>> {
    let chosen = choice.targets.keys().map(|&index| choice.model.targets[index].name.clone());
    let is_whole = choice.suite.targets.is_empty() && choice.suite.exclude.is_empty();
    let targets: Vec<_> = match needs {
        Needs::Targets(names) => chosen.filter(|name| names.contains(name)).collect(),
        Needs::Everything => is_whole.then(|| "all".into()).into_iter().chain(chosen).collect(),
    };
    if targets.is_empty() {
        return Ok(Vec::new());
    }
    let seconds = workspace.target.case.config.limits.build_seconds.saturating_mul(units.max(1) as u32);
    run_cmake(workspace, [words("cmake --build build --target"), targets, words("-- -k")].concat(), seconds).await
}

/// Says under which name a test is reported.
struct Members<'c> {
    choice: &'c Choice<'c>,
    known_before_the_build: HashSet<&'c String>,
    chosen: HashSet<&'c String>,
}

impl<'c> Members<'c> {
    fn new(choice: &'c Choice<'c>) -> Self {
        let chosen = choice.targets.values().flatten().chain(&choice.others).map(|test| &test.name).collect();
        Self { choice, known_before_the_build: choice.listing.tests.iter().map(|test| &test.name).collect(), chosen }
    }

    /// `None` for one that is not of the suite.
    fn test(&self, test: &ListedTest) -> Option<String> {
        if self.known_before_the_build.contains(&test.name) {
            return self.chosen.contains(&test.name).then(|| test.title());
        }
        let targets = &self.choice.model.targets;
        let mut discovered = self.choice.listing.discovered.iter().filter(|it| self.choice.targets.contains_key(it));
        if let Some(name) = test.unbuilt_program() {
            return discovered.any(|&index| targets[index].name == name).then(|| name.into());
        }
        let programs = self.choice.programs_of(test);
        let program = discovered.find(|index| programs.contains(index));
        self.choice.takes_test(test).then(|| program.map_or(DISCOVERED, |&index| &targets[index].name).into())
    }
}

struct Runner<'r> {
    listed: &'r [ListedTest],
    places: &'r Places,
    /// Each run has files of its own.
    runs: usize,
}

#[derive(Default)]
struct Ran {
    results: Vec<TestResult>,
    asked_for_a_gpu: bool,
}

impl<'r> Runner<'r> {
    async fn run(&mut self, workspace: &mut Workspace<'_>, tests: Vec<&'r ListedTest>) -> anyhow::Result<Ran> {
        if tests.is_empty() {
            return Ok(Ran::default());
        }
        self.runs += 1;
        let folder = format!("ctest-{}", self.runs);
        let tests = with_those_needed(tests, self.listed);
        let names: HashSet<_> = tests.iter().map(|test| &test.name).collect();
        let numbers = (1..).zip(self.listed).filter(|(_, test)| names.contains(&test.name));
        // No range, and then single tests.
        let selection = format!("0,0,0{}\n", String::from_iter(numbers.map(|(number, _)| format!(",{number}"))));
        let [numbers, report] = ["numbers", "report.xml"].map(|name| format!("{folder}/{name}"));
        workspace.write(&numbers, selection.as_bytes())?;

        let usual = ctest::usual_seconds(workspace);
        let place = |name: &str| workspace.path(name).to_string_lossy().into_owned();
        let mut command = vec![find_cmake()?.with_file_name("ctest").to_string_lossy().into_owned()];
        command.extend(words(&format!("--test-dir {BUILD} --timeout {usual}")));
        command.extend(["-I".into(), place(&numbers), "--output-junit".into(), place(&report)]);
        let seconds = tests.iter().map(|test| test.seconds().unwrap_or(usual)).fold(usual, u32::saturating_add);
        let mut spec = workspace.spec(command, seconds);
        allow_cmake(&mut spec);
        let loader = LoaderLog(format!("{folder}/loader"));
        if workspace.device.is_none() {
            spec.env.extend(loader.variables(workspace)?);
        }
        let finished = workspace.run(&spec).await?;
        ensure!(
            matches!(finished.end, End::Exited(_)),
            "CTest was stopped at one of the suite's `limits`: {:?}",
            finished.end
        );

        let advice =
            || format!("CTest wrote no report, which needs CMake 3.21: {}", last_lines(&finished.output).join(" "));
        let report = self.places.without_the_jobs_folder(&workspace.read_text(report).with_context(advice)?);
        let results = results(&report).context("CTest's report is unreadable")?;
        for failed in results.iter().filter(|result| result.end != TestEnd::Passed) {
            workspace.note(&format!("[{}]\n{}", failed.name, failed.output));
        }
        Ok(Ran { results, asked_for_a_gpu: loader.shows_the_driver(workspace) == Some(true) })
    }
}
