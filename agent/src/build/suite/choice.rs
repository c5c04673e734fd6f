//! Chooses the targets and tests of a configured project that belong to a suite.

use super::{
    ctest::{ListedTest, Listing},
    file_api::{CodeModel, TargetKind},
};
use farm_model::{Suite, folders::BUILD};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// Targets are known by their places in the model.
pub(super) struct Choice<'c> {
    pub suite: &'c Suite,
    pub model: &'c CodeModel,
    pub listing: &'c Listing,
    /// By their files.
    pub programs: HashMap<String, usize>,
    /// Each with the tests that run it, and no other program.
    pub targets: BTreeMap<usize, Vec<&'c ListedTest>>,
    /// The tests that run none of the targets, or several.
    pub others: Vec<&'c ListedTest>,
    /// The programs that CTest runs, whether or not those tests are chosen.
    pub tested: HashSet<usize>,
    /// Left to those tests, since such a target is often meant not to compile.
    built_by_tests: HashSet<&'c String>,
}

impl<'c> Choice<'c> {
    pub fn new(suite: &'c Suite, model: &'c CodeModel, listing: &'c Listing) -> Self {
        let programs = model.targets.iter().enumerate().filter(|(_, target)| target.kind == TargetKind::Executable);
        let mut choice = Self {
            suite,
            model,
            listing,
            programs: programs.filter_map(|(index, target)| Some((target.artifact()?, index))).collect(),
            targets: BTreeMap::new(),
            others: Vec::new(),
            tested: HashSet::new(),
            built_by_tests: listing.tests.iter().flat_map(ListedTest::built_targets).collect(),
        };
        for (index, target) in model.targets.iter().enumerate() {
            let is_wanted = !suite.chooses_by_test() || suite.names_benchmark(&target.name);
            if choice.takes_target(index) && (is_wanted || listing.discovered.contains(&index)) {
                choice.targets.insert(index, Vec::new());
            }
        }
        for test in &listing.tests {
            let programs = choice.programs_of(test);
            choice.tested.extend(&programs);
            if !choice.takes_test(test) {
                continue;
            }
            let taken = Vec::from_iter(programs.iter().copied().filter(|&index| choice.takes_target(index)));
            if let ([index], 1) = (&taken[..], programs.len()) {
                choice.targets.entry(*index).or_default().push(test);
                continue;
            }
            for index in taken {
                choice.targets.entry(index).or_default();
            }
            choice.others.push(test);
        }
        choice
    }

    fn is_named(&self, index: usize) -> bool {
        let target = &self.model.targets[index];
        target.is_own() && target.kind != TargetKind::Utility && self.suite.takes_target(&target.name)
    }

    pub fn takes_target(&self, index: usize) -> bool {
        self.is_named(index) && !self.built_by_tests.contains(&self.model.targets[index].name)
    }

    pub fn takes_test(&self, test: &ListedTest) -> bool {
        let programs = self.programs_of(test);
        let is_of_a_dependency = test.folder().starts_with(&format!("{BUILD}/_deps/"));
        let is_of_the_targets = programs.iter().any(|&index| self.is_named(index))
            || programs.is_empty() && !is_of_a_dependency && self.takes_a_script(test);
        is_of_the_targets && !test.is_disabled() && self.suite.takes_test(&test.name, &test.list("LABELS"))
    }

    fn takes_a_script(&self, test: &ListedTest) -> bool {
        test.built_targets().chain([&test.name]).any(|name| self.suite.takes_target(name))
    }

    pub fn programs_of(&self, test: &ListedTest) -> BTreeSet<usize> {
        test.named_files().iter().filter_map(|path| self.programs.get(path).copied()).collect()
    }

    /// The chosen targets, and their libraries.
    pub fn needed(&self) -> BTreeSet<usize> {
        self.targets.keys().flat_map(|&index| self.model.libraries(index).into_iter().chain([index])).collect()
    }

    pub fn other_tests(&self) -> Vec<String> {
        self.others.iter().map(|test| test.title()).collect()
    }
}

/// Those tests, and all of `listed` that they need.
pub(super) fn with_those_needed<'t>(mut tests: Vec<&'t ListedTest>, listed: &'t [ListedTest]) -> Vec<&'t ListedTest> {
    let mut known: HashSet<_> = tests.iter().map(|test| &test.name).collect();
    let mut next = 0;
    while let Some(&test) = tests.get(next) {
        if test.needs_others() {
            tests.extend(listed.iter().filter(|other| test.needs(other) && known.insert(&other.name)));
        }
        next += 1;
    }
    tests
}
