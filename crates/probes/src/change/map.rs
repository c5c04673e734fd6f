//! Maps a change to declarations, from what clang has read at head and at base.

use super::{
    headers::PublicHeaders,
    names::mentions,
    unlisted,
    users::{Owners, STEP, Users, Way},
};
use crate::declarations::{Api, Declaration, Form, Parsed, lacks_a_file, last_name};
use farm_model::{
    ChangedFile, Digest, Files, Project,
    derived::{ChangeMap, ChangedDeclaration, Mode, PublicUser, Span},
    header::is_plain_header_name,
    text::{decoded, file_name},
};
use farm_toolchain::tokens::lines_with_code;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

/// How many public headers are parsed for the changed files, and for the files that name what has changed.
const NEAREST_HEADERS: usize = 48;
const HEADERS_OF_USERS: usize = 24;
/// A name in more files than this does not say where to look.
const COMMON_NAME: usize = 40;
const MOST_SUBJECTS: usize = 48;
const LEAST_OF_A_CAUSE: usize = 12;
const MOST_WITNESSES: usize = 24;
/// The headers whose types go into a library's algorithms.
const COMPANIONS: [&str; 2] = ["iterator", "execution_policy"];

pub struct Side<'a> {
    pub files: &'a Files,
    pub headers: PublicHeaders<'a>,
}

pub struct Mapper<'a> {
    project: &'a Project,
    base: Side<'a>,
    head: Side<'a>,
    change: Vec<ChangedFile>,
    mode: Mode,
}

pub struct Mapped {
    /// Without its `api`.
    pub map: ChangeMap,
    /// Those of base, and the public ones that only head has.
    pub declarations: Vec<Declaration>,
}

impl<'a> Side<'a> {
    fn path(&self, path: &str) -> Option<&'a str> {
        Some(self.files.get_key_value(path)?.0)
    }

    fn code_lines(&self, path: &str, lines: impl Iterator<Item = u32>) -> Vec<u32> {
        let with_code = self.files.get(path).map(|content| lines_with_code(content)).unwrap_or_default();
        lines.filter(|line| with_code.contains_key(line)).collect()
    }

    /// Adds the macros of the files that were read, and says which header each public declaration is for.
    fn complete(&self, project: &Project, declarations: &mut Vec<Declaration>, changed: &[ChangedFile]) {
        let mut header_of = HashMap::new();
        for declaration in declarations.iter_mut().filter(|it| it.is_accessible() && project.is_public(&it.qualified()))
        {
            let Some(path) = self.path(&declaration.span.file).filter(|path| !project.lists_as_private(path)) else {
                continue;
            };
            let header = header_of.entry(path).or_insert_with(|| self.headers.best_for(path));
            declaration.header = header.unwrap_or_default().to_owned();
        }
        let read: BTreeSet<_> = declarations
            .iter()
            .map(|it| it.span.file.clone())
            .chain(changed.iter().map(|it| it.path.clone()))
            .collect();
        let files = read.iter().filter_map(|path| self.files.get_key_value(path));
        let unlisted = unlisted::declarations(files, declarations);
        declarations.extend(unlisted);
    }
}

impl<'a> Mapper<'a> {
    pub fn new(project: &'a Project, base: &'a Files, head: &'a Files, paths: &[String], mode: Mode) -> Self {
        let between = |path: &String| {
            let before = base.get(path).filter(|_| mode != Mode::HuntAlone);
            ChangedFile::between(path, before.map(Vec::as_slice), head.get(path).map(Vec::as_slice))
        };
        let side = |files| Side { files, headers: PublicHeaders::new(project, files) };
        Self { project, base: side(base), head: side(head), change: paths.iter().map(between).collect(), mode }
    }

    /// Without one, what is parsed at head serves for both sides.
    pub fn has_a_base(&self) -> bool {
        self.mode != Mode::HuntAlone
    }

    /// For a library whose other headers do not compile by themselves.
    pub fn keep_to_outermost_headers(&mut self) {
        self.base.headers.keep_the_outermost();
        self.head.headers.keep_the_outermost();
    }

    /// What is to be parsed at head, so that every changed file is read.
    pub fn headers_at_head(&self) -> Vec<&'a str> {
        self.own_headers(&self.head)
    }

    fn own_headers(&self, side: &Side<'a>) -> Vec<&'a str> {
        let mut seen = HashSet::new();
        let paths = self.change.iter().filter_map(|file| side.path(&file.path));
        let nearest = paths.clone().filter_map(|path| side.headers.best_for(path).or(side.headers.graph.name_of(path)));
        let sure = paths.filter_map(|path| side.headers.of_the_same_part(path).first().copied());
        nearest.chain(sure).filter(|name| is_plain_header_name(name) && seen.insert(*name)).collect()
    }

    /// What is to be parsed at base, so that the users of the change are read too.
    pub fn headers_at_base(&self, at_head: &Parsed) -> Vec<&'a str> {
        let Side { files, headers } = &self.base;
        let changed = self.changed_at_head(&at_head.declarations);
        let names: BTreeSet<_> = changed
            .iter()
            .map(|&index| &at_head.declarations[index])
            .map(|it| if it.is_of_a_class() { last_name(&it.scope) } else { &it.name })
            .collect();
        let naming = |name: &&str| {
            Vec::from_iter(files.iter().filter(|(_, content)| mentions(content, name)).map(|(path, _)| path.as_str()))
        };
        let users = names.iter().take(MOST_SUBJECTS).map(naming).filter(|paths| paths.len() <= COMMON_NAME).flatten();
        let mut all = self.own_headers(&self.base);
        all.extend(headers.nearest(self.change.iter().filter_map(|file| self.base.path(&file.path)), NEAREST_HEADERS));
        all.extend(headers.nearest(BTreeSet::from_iter(users), HEADERS_OF_USERS));
        all.extend(self.own_headers(&self.base).into_iter().flat_map(|name| headers.beside(name)));
        let roots: HashSet<_> = all.iter().filter_map(|name| name.split('/').next()).collect();
        let is_of_a_root = |name: &&str| name.split('/').next().is_some_and(|root| roots.contains(root));
        let companions: Vec<_> = headers.names().filter(is_of_a_root).filter(|name| is_a_companion(name)).collect();
        let mut seen = HashSet::new();
        all.into_iter().chain(companions).filter(|name| seen.insert(*name)).collect()
    }

    /// The declarations that hold an added line, or that lines were removed from.
    fn changed_at_head(&self, all: &[Declaration]) -> BTreeSet<usize> {
        let mut changed = BTreeSet::new();
        for file in &self.change {
            let owners = owners_in(all, &file.path);
            changed
                .extend(self.head.code_lines(&file.path, file.added_lines()).iter().flat_map(|&line| owners.of(line)));
            let removed = self.base.code_lines(&file.path, file.removed_lines());
            for hunk in file.hunks.iter().filter(|hunk| removed.iter().any(|line| hunk.base.contains(line))) {
                changed.extend(around(&owners, hunk.head.start));
            }
        }
        changed
    }

    fn changed_at_base(&self, all: &[Declaration]) -> BTreeSet<usize> {
        let mut changed = BTreeSet::new();
        for file in &self.change {
            let owners = owners_in(all, &file.path);
            changed.extend(
                self.base.code_lines(&file.path, file.removed_lines()).iter().flat_map(|&line| owners.of(line)),
            );
            let added = self.head.code_lines(&file.path, file.added_lines());
            for hunk in file.hunks.iter().filter(|hunk| added.iter().any(|line| hunk.head.contains(line))) {
                changed.extend(around(&owners, hunk.base.start));
            }
        }
        changed
    }

    pub fn map(&self, mut at_base: Parsed, mut at_head: Parsed) -> Mapped {
        self.base.complete(self.project, &mut at_base.declarations, &self.change);
        self.head.complete(self.project, &mut at_head.declarations, &self.change);
        let (old, new) = (&at_base.declarations, &at_head.declarations);
        let users = Users::new(old, self.base.files, &self.base.headers.graph);
        let changed_at_head = self.changed_at_head(new);
        let known: HashSet<_> = old.iter().map(Declaration::qualified).collect();
        let is_new = |it: &Declaration| !known.contains(&it.qualified());

        let mut sources: Vec<&Declaration> = Vec::new();
        let mut starts = Vec::new();
        for index in self.changed_at_base(old) {
            starts.push((index, Way { distance: 0, from: sources.len() }));
            sources.push(&old[index]);
        }
        for declaration in changed_at_head.iter().map(|&index| &new[index]) {
            let from = sources.len();
            let is_a_namesake = |it: &Declaration| (&it.scope, &it.name) == (&declaration.scope, &declaration.name);
            if !sources.iter().any(|it| is_a_namesake(it)) {
                // A new overload or specialization competes with the old ones, and a new name with any of its spelling.
                starts.extend(
                    (0..old.len()).filter(|&it| is_a_namesake(&old[it])).map(|it| (it, Way { distance: 0, from })),
                );
                let rivals = users
                    .naming(&declaration.name)
                    .iter()
                    .filter(|_| declaration.is_public() && !declaration.is_of_a_class() && is_new(declaration));
                starts.extend(rivals.map(|&it| (it, Way { distance: STEP, from })));
            }
            sources.push(declaration);
        }
        let is_enough_for_a_hunt = !self.has_a_base() && starts.iter().any(|(index, _)| old[*index].is_public());
        let ways = if is_enough_for_a_hunt { starts.into_iter().collect() } else { users.ways(starts) };
        let mut distances = BTreeMap::new();
        let mut subjects = BTreeMap::new();
        let mut includers = HashMap::new();
        let mut by_distance = Vec::new();
        for (&index, &way) in ways.iter().filter(|(index, _)| old[**index].is_public()) {
            let file = sources[way.from].span.file.as_str();
            let includers = includers.entry(file).or_insert_with(|| self.base.headers.graph.distances_to(file));
            by_distance.push((way.weighed_with(includers.get(old[index].span.file.as_str()).copied()), index));
        }
        by_distance.sort();
        let api = Api::new(old);
        for (way, declaration) in by_distance.into_iter().map(|(way, index)| (way, &old[index])) {
            distances.entry(declaration.qualified()).or_insert(way.distance);
            add_subject(&mut subjects, declaration, way.distance, sources[way.from], false);
        }
        for subject in subjects.values_mut() {
            add_inherited(subject, &api, &ways, old);
        }
        let is_new_for_users = |it: &&Declaration| it.is_public() && is_new(it);
        let added: Vec<_> = changed_at_head.iter().map(|&index| &new[index]).filter(is_new_for_users).collect();
        added.iter().for_each(|it| add_subject(&mut subjects, it, 0, it, true));
        let mut subjects: Vec<_> = subjects.into_values().collect();
        subjects.sort_by_key(|subject| (subject.is_new, subject.distance));
        let lack_a_file: HashSet<_> = at_base
            .errors
            .iter()
            .filter(|(_, error)| lacks_a_file(error))
            .flat_map(|(path, _)| self.base.headers.of_the_same_part(path))
            .collect();
        subjects.retain(|subject| subject.distance == 0 || !lack_a_file.contains(subject.header.as_str()));
        if !is_enough_for_a_hunt {
            keep_some_for_each_cause(&mut subjects);
        }

        let mut changed = if self.has_a_base() { self.describe(new, &changed_at_head, is_new) } else { Vec::new() };
        let changes_directives = self.add_loose_lines(new, &mut changed);
        let mut unparsed = at_base.errors.clone();
        unparsed.retain(|path, _| self.change.iter().any(|file| file.path == *path));
        let only_at_head: Vec<_> =
            new.iter().filter(|it| is_new(it)).map(|it| Declaration { is_new: true, ..it.clone() }).collect();
        let umbrella = self.base.headers.umbrella().map(String::from);
        let map =
            ChangeMap { api: Digest::of(b""), umbrella, changed, subjects, distances, changes_directives, unparsed };
        let mut declarations = [at_base.declarations, only_at_head].concat();
        declarations.retain(|it| {
            !matches!(it.form, Form::Macro)
                && (it.is_accessible() || !it.is_of_a_class() || matches!(it.form, Form::Alias { .. }))
        });
        Mapped { map, declarations }
    }

    fn describe(
        &self,
        all: &[Declaration],
        changed: &BTreeSet<usize>,
        is_new: impl Fn(&Declaration) -> bool,
    ) -> Vec<ChangedDeclaration> {
        let users = Users::new(all, self.head.files, &self.head.headers.graph);
        let describe = |&index: &usize| {
            let declaration = &all[index];
            let witnesses = witnesses(index, all, &users);
            ChangedDeclaration {
                name: declaration.qualified(),
                place: declaration.span.clone(),
                witnesses,
                is_new: is_new(declaration),
            }
        };
        changed.iter().map(describe).collect()
    }

    /// Adds the changed code that the preprocessor hid from clang. True if any changed line is outside all declarations.
    fn add_loose_lines(&self, all: &[Declaration], changed: &mut Vec<ChangedDeclaration>) -> bool {
        let mut has_loose_lines = false;
        for file in &self.change {
            let owners = owners_in(all, &file.path);
            let text = self.head.files.get(&file.path).map(|content| decoded(content)).unwrap_or_default();
            let lines: Vec<_> = text.lines().collect();
            let mut loose = self.head.code_lines(&file.path, file.added_lines());
            loose.retain(|&line| owners.of(line).is_empty());
            let removed = file.hunks.iter().flat_map(|hunk| &hunk.text).flat_map(|text| &text.removed);
            has_loose_lines |= !loose.is_empty() || removed.into_iter().any(|line| line.trim_start().starts_with('#'));
            let is_a_statement = |line: &u32| {
                lines.get(*line as usize - 1).is_some_and(|text| text.starts_with([' ', '\t']) && text.contains(';'))
            };
            if let Some(line) = loose.into_iter().find(is_a_statement) {
                let place = Span { file: file.path.clone(), first: line, last: line };
                changed.push(ChangedDeclaration {
                    name: format!("{}:{line}", file_name(&file.path)),
                    witnesses: vec![place.clone()],
                    place,
                    is_new: false,
                });
            }
        }
        has_loose_lines
    }
}

pub fn is_a_companion(header: &str) -> bool {
    let is_of_a_back_end = header.matches('/').count() > 1 && !header.contains("/iterator");
    COMPANIONS.iter().any(|word| file_name(header).contains(word)) && !is_of_a_back_end
}

fn owners_in(all: &[Declaration], path: &str) -> Owners {
    Owners::new(all, (0..all.len()).filter(|&index| all[index].span.file == path).collect())
}

/// Those that hold both this line and the one before it.
fn around(owners: &Owners, line: u32) -> impl Iterator<Item = usize> {
    owners.of(line).iter().copied().filter(move |it| owners.of(line.saturating_sub(1)).contains(it))
}

/// A member is used through its class.
fn subject_of(declaration: &Declaration) -> String {
    if declaration.is_of_a_class() { declaration.scope.clone() } else { declaration.qualified() }
}

/// The nearest declarations come first.
fn add_subject(
    subjects: &mut BTreeMap<(String, bool), PublicUser>,
    declaration: &Declaration,
    distance: u32,
    source: &Declaration,
    is_new: bool,
) {
    let name = subject_of(declaration);
    let subject = subjects.entry((name.clone(), is_new)).or_insert_with(|| PublicUser {
        name,
        header: declaration.header.clone(),
        distance,
        members: BTreeMap::new(),
        nearest: BTreeSet::new(),
        through: source.qualified(),
        is_new,
    });
    subject.nearest.extend((distance == subject.distance).then(|| declaration.signature()));
    if declaration.is_of_a_class() {
        subject.members.entry(declaration.name.clone()).or_insert(distance);
    }
}

fn add_inherited(subject: &mut PublicUser, api: &Api, ways: &HashMap<usize, Way>, all: &[Declaration]) {
    if subject.distance > 4 * STEP {
        return;
    }
    let bases = api.lineage(&subject.name).split_off(1);
    for (member, way) in ways
        .iter()
        .map(|(&index, way)| (&all[index], way))
        .filter(|(it, _)| it.is_accessible() && bases.contains(&it.scope))
    {
        let known = subject.members.entry(member.name.clone()).or_insert(way.distance);
        *known = way.distance.min(*known);
    }
}

/// One changed declaration with many users must not crowd out another.
fn keep_some_for_each_cause(subjects: &mut Vec<PublicUser>) {
    let mut earlier: HashMap<String, Vec<u32>> = HashMap::new();
    let mut ranked = Vec::new();
    for subject in subjects.drain(..) {
        let distances = earlier.entry(subject.through.clone()).or_default();
        // What users can call themselves needs few others that call it.
        let farthest = match distances.first() {
            Some(0) => 2 * STEP,
            Some(nearest) if distances.len() >= LEAST_OF_A_CAUSE => nearest + 4 * STEP,
            _ => u32::MAX,
        };
        distances.push(subject.distance);
        if subject.distance <= farthest {
            ranked.push((subject.distance + distances.len() as u32, subject));
        }
    }
    ranked.sort_by_key(|(rank, subject)| (*rank, subject.is_new));
    subjects.extend(ranked.into_iter().map(|(_, subject)| subject).take(MOST_SUBJECTS));
}

/// Its own lines if it has code, and else those of the nearest declarations with code that name it.
fn witnesses(start: usize, all: &[Declaration], users: &Users) -> Vec<Span> {
    let mut found = Vec::new();
    let mut seen = BTreeSet::from([start]);
    let mut queue = VecDeque::from([start]);
    while let Some(declaration) = queue.pop_front().filter(|_| found.len() < MOST_WITNESSES).map(|index| &all[index]) {
        found.push(declaration.span.clone());
        if declaration.function().is_some() {
            continue;
        }
        let is_its_class = |it: &&Declaration| {
            declaration.is_of_a_class()
                && it.span.file == declaration.span.file
                && it.class().is_some()
                && it.span.holds(declaration.span.first)
        };
        found.extend(all.iter().filter(is_its_class).map(|class| class.span.clone()));
        if !declaration.is_of_a_class() && (declaration.class().is_none() || declaration.template.is_empty()) {
            queue.extend(users.naming(&declaration.name).iter().filter(|&&user| seen.insert(user)));
        }
    }
    found
}
