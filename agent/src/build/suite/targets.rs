//! Describes each of a suite's targets: its units, its link, its tests, and which of those are left to CTest itself.

use super::{
    choice::{Choice, with_those_needed},
    ctest::{ListedTest, usual_seconds},
    data::{Packer, Wanted, names_in_strings},
    file_api::{CodeModel, ModelTarget, TargetKind},
    files,
    makefiles::{Compile, compiles, has_commands_at_its_link, link_commands},
};
use crate::{
    suite::{
        commands,
        places::{Places, named_in},
    },
    workspace::Workspace,
};
use farm_model::{
    CMakeTarget, CtestMember, Digest, Files, Framework, Needs, PassRules, Test, TestKind, Unit,
    configured::JOB,
    ctest::DISCOVERED,
    folders::{TREE, dependency},
    suite::downstream_name,
    text::file_name,
};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Targets are known by their places in the model.
pub(super) struct Describer<'c> {
    choice: &'c Choice<'c>,
    model: &'c CodeModel,
    places: &'c Places,
    /// By the folder of their target.
    compiles: HashMap<String, Vec<Compile>>,
    /// The targets whose links the farm does only in part.
    with_more_commands: BTreeSet<usize>,
    /// The tests of one program that are left to CTest.
    left: Vec<&'c ListedTest>,
    /// For each program, the others that its code names.
    helpers: BTreeMap<usize, BTreeSet<usize>>,
    packer: Packer,
}

/// What the code of a program says of files.
struct Mentions {
    /// The definitions of macros that hold a path.
    definitions: BTreeSet<String>,
    strings: BTreeSet<String>,
}

impl<'c> Describer<'c> {
    pub fn new(workspace: &Workspace, choice: &'c Choice<'c>, places: &'c Places) -> anyhow::Result<Self> {
        let model = choice.model;
        let has_more = |index: &usize| has_commands_at_its_link(workspace, &model.targets[*index]);
        Ok(Self {
            choice,
            model,
            places,
            compiles: compiles(workspace, places)?,
            with_more_commands: choice.needed().into_iter().filter(has_more).collect(),
            left: Vec::new(),
            helpers: BTreeMap::new(),
            packer: Packer::new(workspace),
        })
    }

    /// Once the targets have been described.
    pub fn left_to_ctest(&self) -> Vec<CtestMember> {
        let mut members: Vec<_> = self.left.iter().chain(&self.choice.others).map(|test| self.member(test)).collect();
        let discovered = self.choice.listing.discovered.iter().filter(|index| self.choice.targets.contains_key(index));
        // A command after a link may fail the build, although no test runs the target.
        let untested =
            self.with_more_commands.iter().filter(|it| self.choice.targets.get(it).is_some_and(Vec::is_empty));
        for &index in BTreeSet::from_iter(discovered.chain(untested)) {
            let name = self.model.targets[index].name.clone();
            members.push(CtestMember { name, needs: self.needs([index].into()), reads_anything: false });
        }
        if self.choice.listing.may_grow {
            members.push(CtestMember { name: DISCOVERED.into(), needs: Needs::Everything, reads_anything: true });
        }
        members
    }

    fn member(&self, test: &ListedTest) -> CtestMember {
        let mut member = CtestMember { name: test.title(), needs: Needs::nothing(), reads_anything: false };
        for part in with_those_needed(vec![test], &self.choice.listing.tests) {
            let programs = self.choice.programs_of(part);
            let is_a_build = part.built_targets().next().is_some();
            member.reads_anything |= programs.is_empty() || !programs.iter().all(|&it| self.choice.takes_target(it));
            member.needs = member.needs.and(if programs.is_empty() && !is_a_build {
                Needs::Everything
            } else {
                self.needs(programs)
            });
        }
        member
    }

    fn needs(&self, programs: BTreeSet<usize>) -> Needs {
        let helpers = programs.iter().filter_map(|program| self.helpers.get(program)).flatten();
        let built = programs.iter().chain(helpers).filter(|&&index| self.choice.takes_target(index));
        Needs::Targets(built.map(|&index| self.model.targets[index].name.clone()).collect())
    }

    /// Their commands are added to `files`.
    pub async fn targets(&mut self, workspace: &Workspace<'_>, files: &mut Files) -> anyhow::Result<Vec<CMakeTarget>> {
        let model = self.model;
        let mut order = Vec::from_iter(self.choice.needed());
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
                is_chosen: self.choice.targets.contains_key(&index),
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

    fn mentions(&self, workspace: &Workspace, index: usize) -> Mentions {
        let parts = self.model.libraries(index).into_iter().chain([index]).map(|it| &self.model.targets[it]);
        let compiles: Vec<_> = parts.filter(|it| it.is_own()).flat_map(|it| self.compiles_of(it)).collect();
        let words = compiles.iter().flat_map(|compile| &compile.command.words);
        let sources = compiles.iter().filter_map(|compile| workspace.read_text(&compile.source));
        Mentions {
            definitions: words.filter(|word| word.starts_with("-D") && word.contains(JOB)).cloned().collect(),
            strings: sources.flat_map(|source| names_in_strings(&source)).collect(),
        }
    }

    /// The other programs that a program may start.
    fn helpers_of(&self, index: usize, mentions: &Mentions) -> BTreeSet<usize> {
        let defined: BTreeSet<_> = mentions.definitions.iter().flat_map(|word| named_in(word)).collect();
        let in_strings: BTreeSet<_> =
            mentions.strings.iter().filter(|it| it.contains('/')).map(|it| file_name(it)).collect();
        let named = self
            .choice
            .programs
            .iter()
            .filter(|(path, _)| defined.contains(*path) || in_strings.contains(file_name(path)));
        named.map(|(_, &other)| other).filter(|&other| other != index).collect()
    }

    async fn tests(&mut self, workspace: &Workspace<'_>, index: usize) -> anyhow::Result<Vec<Test>> {
        let (choice, target) = (self.choice, &self.model.targets[index]);
        let Some(listed) = choice.targets.get(&index).filter(|_| target.kind == TargetKind::Executable) else {
            return Ok(Vec::new());
        };
        let mentions = self.mentions(workspace, index);
        let helpers = self.helpers_of(index, &mentions);
        let mut parts = self.model.libraries(index).into_iter().chain([index]);
        let stands_alone = helpers.is_empty() && !parts.any(|part| self.with_more_commands.contains(&part));
        self.helpers.insert(index, helpers);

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
            is_left_to_ctest: kind == TestKind::WholeProgram && choice.listing.discovered.contains(&index),
        };
        let usual_seconds = usual_seconds(workspace);
        let mut tests = Vec::new();
        for &test in listed {
            let is_direct = test.command.first() == Some(&program);
            let own = Test {
                name: test.title(),
                command: test.command.clone(),
                is_direct,
                framework,
                folder: test.folder(),
                env: test.env(),
                seconds: test.seconds().or(Some(usual_seconds)),
                rules: test.rules(),
                is_left_to_ctest: !(is_direct && stands_alone && test.has_only_modelled_properties()),
                ..bare(TestKind::Ctest)
            };
            let own = match self.data_of(workspace, &own, &mentions, &test.list("REQUIRED_FILES")).await? {
                Some(data) => Test { data, ..own },
                None => Test { data: no_data(workspace).await?, is_left_to_ctest: true, ..own },
            };
            self.left.extend(own.is_left_to_ctest.then_some(test));
            tests.push(own);
        }
        let is_discovered = choice.listing.discovered.contains(&index);
        let kind = match () {
            () if target.links("nvbench") => Some(TestKind::Nvbench),
            () if choice.suite.names_benchmark(&target.name) => Some(TestKind::Benchmark),
            // All of its tests at once would be more than the suite has chosen.
            () if choice.suite.chooses_by_test() || choice.tested.contains(&index) => None,
            () if framework.is_some() || is_discovered => Some(TestKind::WholeProgram),
            () => None,
        };
        if let Some(mut own) = kind.map(bare) {
            if tests.iter().any(|test| test.name == own.name) {
                own.name += ".time";
            }
            own.data = match self.data_of(workspace, &own, &mentions, &[]).await? {
                Some(data) => data,
                None => no_data(workspace).await?,
            };
            tests.push(own);
        }
        Ok(tests)
    }

    /// The archive of what the test may read. `None` if that is more than can be packed.
    async fn data_of(
        &mut self,
        workspace: &Workspace<'_>,
        test: &Test,
        mentions: &Mentions,
        required: &[String],
    ) -> anyhow::Result<Option<Digest>> {
        let suite = self.choice.suite;
        let downstream = suite.repo.as_ref().map(|_| dependency(&downstream_name(workspace.target.case.suite_name())));
        let declared: Vec<_> =
            suite.data.iter().map(|it| format!("{}/{it}", downstream.as_deref().unwrap_or(TREE))).collect();
        let mut wanted = Wanted::new(&declared, &test.folder);
        for word in test.command.iter().chain(test.env.values()).chain(required).chain(&mentions.definitions) {
            wanted.add_named(workspace, word, &test.folder);
        }
        self.packer.add_files_like(&mentions.strings, &mut wanted);
        self.packer.pack(workspace, self.places, wanted).await
    }
}

async fn no_data(workspace: &Workspace<'_>) -> anyhow::Result<Digest> {
    workspace.put(&farm_archive::pack(&Files::new())?).await
}
