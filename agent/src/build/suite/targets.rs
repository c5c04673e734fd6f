//! Chooses among a configured project's targets, and describes each: its units, its link and its tests.

use super::{
    ctest::ListedTest,
    data::{self, Packer, Wanted},
    file_api::{CodeModel, ModelTarget, TargetKind},
    files,
    makefiles::{Compile, compiles, link_commands},
};
use crate::{
    suite::{
        commands,
        places::{Places, named_in},
    },
    workspace::Workspace,
};
use farm_core::model::{
    CMakeTarget, Digest, Files, Framework, PassRules, Suite, Test, TestKind, Unit,
    configured::JOB,
    folders::{TREE, dependency},
    suite::downstream_name,
    text::one_line,
};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

const MAX_NAME: usize = 200;

pub(super) struct Describer<'c> {
    suite: &'c Suite,
    model: &'c CodeModel,
    places: &'c Places,
    /// By the folder of their target.
    compiles: HashMap<String, Vec<Compile>>,
    /// The chosen targets by their places in the model, each with its chosen tests.
    chosen: BTreeMap<usize, Vec<&'c ListedTest>>,
    /// The programs that CTest runs, whether or not those tests are chosen.
    tested: HashSet<usize>,
    pub other_tests: Vec<String>,
    packer: Packer,
}

impl<'c> Describer<'c> {
    pub fn new(
        workspace: &Workspace,
        suite: &'c Suite,
        model: &'c CodeModel,
        places: &'c Places,
        tests: &'c [ListedTest],
    ) -> anyhow::Result<Self> {
        let mut describer = Self {
            suite,
            model,
            places,
            compiles: compiles(workspace, places)?,
            chosen: BTreeMap::new(),
            tested: HashSet::new(),
            other_tests: Vec::new(),
            packer: Packer::default(),
        };
        describer.choose(tests);
        Ok(describer)
    }

    fn choose(&mut self, tests: &'c [ListedTest]) {
        let (suite, targets) = (self.suite, &self.model.targets);
        let programs = targets.iter().enumerate().filter(|(_, target)| target.kind == TargetKind::Executable);
        let programs: HashMap<_, _> =
            programs.filter_map(|(index, target)| Some((target.artifact()?, index))).collect();
        let built_by_tests: HashSet<_> = tests.iter().filter_map(ListedTest::built_target).collect();
        let is_taken = |target: &ModelTarget| {
            target.is_own()
                && target.kind != TargetKind::Utility
                && suite.takes_target(&target.name)
                && !built_by_tests.contains(&target.name)
        };
        for (index, target) in targets.iter().enumerate() {
            if is_taken(target) && (!suite.chooses_by_test() || suite.names_benchmark(&target.name)) {
                self.chosen.insert(index, Vec::new());
            }
        }
        for test in tests.iter().filter(|test| !test.is_a_stand_in()) {
            let named = test.command.iter().flat_map(|word| named_in(word));
            let run: BTreeSet<_> = named.filter_map(|path| programs.get(&path).copied()).collect();
            self.tested.extend(&run);
            if test.is_disabled() || !suite.takes_test(&test.name, &test.list("LABELS")) {
                continue;
            }
            match Vec::from_iter(run)[..] {
                [index] if is_taken(&targets[index]) => self.chosen.entry(index).or_default().push(test),
                [_] => {}
                _ if suite.takes_target(&test.name) => self.other_tests.push(one_line(&test.name, MAX_NAME)),
                _ => {}
            }
        }
    }

    /// The chosen targets, and their libraries.
    pub fn needed(&self) -> BTreeSet<usize> {
        self.chosen.keys().flat_map(|&index| self.model.libraries(index).into_iter().chain([index])).collect()
    }

    /// Their commands are added to `files`.
    pub async fn targets(&mut self, workspace: &Workspace<'_>, files: &mut Files) -> anyhow::Result<Vec<CMakeTarget>> {
        let model = self.model;
        let mut order = Vec::from_iter(self.needed());
        // A library needs fewer than whatever needs it.
        order.sort_by_cached_key(|&index| model.libraries(index).len());
        let mut targets = Vec::new();
        for index in order {
            let target = &model.targets[index];
            let mut units = Vec::new();
            for Compile { source, object, command } in self.compiles_of(target) {
                let content = Digest::of(&files::content(workspace, self.places, source).unwrap_or_default());
                let command = commands::keep(command, files)?;
                units.push(Unit { source: source.clone(), content, object: object.clone(), command });
            }
            targets.push(CMakeTarget {
                name: target.name.clone(),
                is_program: target.kind == TargetKind::Executable,
                is_chosen: self.chosen.contains_key(&index),
                units,
                link: commands::keep(&link_commands(workspace, self.places, target, self.compiles_of(target))?, files)?,
                needs: model.libraries(index).into_iter().map(|it| model.targets[it].name.clone()).collect(),
                tests: self.tests(workspace, index).await?.into_iter().map(Into::into).collect(),
            });
        }
        Ok(targets)
    }

    fn compiles_of(&self, target: &ModelTarget) -> &[Compile] {
        self.compiles.get(&target.own_folder()).map_or(&[], Vec::as_slice)
    }

    async fn tests(&mut self, workspace: &Workspace<'_>, index: usize) -> anyhow::Result<Vec<Test>> {
        let target = &self.model.targets[index];
        let Some(listed) = self.chosen.get(&index).filter(|_| target.kind == TargetKind::Executable) else {
            return Ok(Vec::new());
        };
        let program = format!("{JOB}/{}", target.artifact().unwrap_or_default());
        let frameworks = [("Catch2", Framework::Catch2), ("gtest", Framework::Gtest)];
        let framework = frameworks.into_iter().find(|(name, _)| target.links(name)).map(|(_, framework)| framework);
        let bare = |kind| Test {
            name: target.name.clone(),
            kind,
            command: vec![program.clone()],
            is_direct: true,
            framework: framework.filter(|_| kind == TestKind::WholeProgram),
            folder: target.folder(),
            env: BTreeMap::new(),
            data: Digest::of(b""),
            seconds: None,
            rules: PassRules::default(),
            lacks_fixture: false,
            obstacle: None,
        };
        let mut tests = Vec::new();
        for test in listed {
            let own = Test {
                name: one_line(&test.name, MAX_NAME),
                command: test.command.clone(),
                is_direct: test.command.first() == Some(&program),
                framework,
                folder: test.folder(),
                env: test.env(),
                seconds: test.seconds(),
                rules: test.rules(),
                lacks_fixture: !test.list("FIXTURES_REQUIRED").is_empty(),
                ..bare(TestKind::Ctest)
            };
            tests.push((own, test.list("REQUIRED_FILES")));
        }
        let kind = match () {
            () if target.links("nvbench") => Some(TestKind::Nvbench),
            () if self.suite.names_benchmark(&target.name) => Some(TestKind::Benchmark),
            () if framework.is_some() && !self.tested.contains(&index) => Some(TestKind::WholeProgram),
            () => None,
        };
        if let Some(mut own) = kind.map(bare) {
            if tests.iter().any(|(test, _)| test.name == own.name) {
                own.name += ".time";
            }
            tests.push((own, Vec::new()));
        }
        let mut with_data = Vec::new();
        for (test, required) in tests {
            with_data.push(self.add_data(workspace, index, test, &required).await?);
        }
        Ok(with_data)
    }

    async fn add_data(
        &mut self,
        workspace: &Workspace<'_>,
        index: usize,
        test: Test,
        required: &[String],
    ) -> anyhow::Result<Test> {
        let downstream =
            self.suite.repo.as_ref().map(|_| dependency(&downstream_name(workspace.target.case.suite_name())));
        let declared: Vec<_> =
            self.suite.data.iter().map(|it| format!("{}/{it}", downstream.as_deref().unwrap_or(TREE))).collect();
        let mut wanted = Wanted::new(&declared, &test.folder);
        let parts = self.model.libraries(index).into_iter().chain([index]).map(|it| &self.model.targets[it]);
        let flags = parts.filter(|it| it.is_own()).flat_map(|it| self.compiles_of(it)).flat_map(|it| &it.command.words);
        let definitions: BTreeSet<_> = flags.filter(|word| word.starts_with("-D") && word.contains(JOB)).collect();
        for word in test.command.iter().chain(test.env.values()).chain(required).chain(definitions) {
            wanted.add_named(workspace, word, &test.folder);
        }
        Ok(match self.packer.pack(workspace, self.places, wanted).await? {
            Some(data) => Test { data, ..test },
            None => {
                let obstacle = Some(format!("its folders hold more than {} MiB of data", data::MAX_MIB));
                Test { obstacle, data: workspace.put(&farm_archive::pack(&Files::new())?).await?, ..test }
            }
        })
    }
}
