//! Walks from changed declarations to those that name them, and on to those that name these.
//!
//! A template's calls are bound only when it is instantiated, so this goes by names alone. It finds more users than
//! there are, and a name that many declare or use counts as a longer step.

use super::names::{self, Word};
use crate::declarations::{Declaration, last_name};
use farm_model::Files;
use farm_toolchain::includes::IncludeGraph;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap, HashMap, HashSet},
};

/// A step through a rare name has this length.
pub const STEP: u32 = 2;
const FARTHEST: u32 = 14 * STEP;
const MOST_INCLUDES: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Way {
    pub distance: u32,
    /// The changed declaration at its start.
    pub from: usize,
}

impl Way {
    /// A long way by names may have gone astray, so the number of `#include`s between its ends has an equal say.
    pub fn weighed_with(self, includes: Option<u32>) -> Self {
        let by_includes = 3 * includes.unwrap_or(MOST_INCLUDES).min(MOST_INCLUDES);
        let weighed = self.distance.midpoint(by_includes).max(2 * STEP + 1);
        if self.distance <= 2 * STEP { self } else { Self { distance: weighed, ..self } }
    }
}

/// Declarations are known by their places in `all`.
pub struct Users<'a> {
    all: &'a [Declaration],
    by_mention: HashMap<&'a str, Vec<usize>>,
    /// The scopes that declare each name, with the files in which they do.
    namesakes: HashMap<&'a str, HashMap<&'a str, HashSet<&'a str>>>,
    classes: HashMap<String, Vec<usize>>,
    graph: &'a IncludeGraph<'a>,
}

impl<'a> Users<'a> {
    pub fn new(all: &'a [Declaration], files: &'a Files, graph: &'a IncludeGraph<'a>) -> Self {
        let mut users =
            Self { all, by_mention: HashMap::new(), namesakes: HashMap::new(), classes: HashMap::new(), graph };
        let mut by_file: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, declaration) in all.iter().enumerate() {
            by_file.entry(&declaration.span.file).or_default().push(index);
            users
                .namesakes
                .entry(&declaration.name)
                .or_default()
                .entry(&declaration.scope)
                .or_default()
                .insert(&declaration.span.file);
            if declaration.class().is_some() {
                users.classes.entry(declaration.qualified()).or_default().push(index);
            }
        }
        for (file, declarations) in by_file {
            let words = files.get(file).map(|content| names::words(content)).unwrap_or_default();
            let owners = Owners::new(all, declarations);
            for Word { line, text } in words {
                for &owner in owners.of(line) {
                    let known = users.by_mention.entry(text).or_default();
                    if !known.iter().rev().take(owners.of(line).len()).any(|&last| last == owner) {
                        known.push(owner);
                    }
                }
            }
        }
        users
    }

    pub fn naming(&self, name: &str) -> &[usize] {
        self.by_mention.get(name).map_or(&[], Vec::as_slice)
    }

    /// The shortest way to each declaration that has one, from these starts.
    pub fn ways(&self, starts: impl IntoIterator<Item = (usize, Way)>) -> HashMap<usize, Way> {
        let mut queue: BinaryHeap<_> = starts.into_iter().map(|(index, way)| Reverse((way, index))).collect();
        let mut ways = HashMap::new();
        let mut followed = HashSet::new();
        let mut includers = HashMap::new();
        let mut scopes = HashMap::new();
        while let Some(Reverse((way, index))) = queue.pop() {
            if way.distance > FARTHEST || ways.contains_key(&index) {
                continue;
            }
            ways.insert(index, way);
            let declaration = &self.all[index];
            if followed.insert((&declaration.scope, &declaration.name)) {
                let file = declaration.span.file.as_str();
                let includers = includers.entry(file).or_insert_with(|| self.graph.distances_to(file));
                let nearby = scopes.entry(&declaration.name).or_insert_with(|| self.nearby_scopes(&declaration.name));
                let steps = self
                    .steps_from(declaration, includers, nearby)
                    .into_iter()
                    .filter(|(user, _)| !ways.contains_key(user));
                queue.extend(
                    steps.map(|(user, length)| Reverse((Way { distance: way.distance + length, ..way }, user))),
                );
            }
        }
        ways
    }

    /// `includers` are the files that can see the declaration.
    fn steps_from(
        &self,
        used: &Declaration,
        includers: &HashMap<&str, u32>,
        nearby: &NearbyScopes,
    ) -> Vec<(usize, u32)> {
        let naming = self.naming(&used.name);
        let namesakes = self.namesakes[used.name.as_str()].len() as u32;
        let usual = STEP + namesakes.ilog2() + (naming.len() as u32 / 16).max(1).ilog2();
        let sees_it = |user: &Declaration| includers.contains_key(user.span.file.as_str());
        let means_another = |user: &Declaration| {
            let file = user.span.file.as_str();
            nearby
                .distance_to_another(file, &used.scope)
                .is_some_and(|rival| includers.get(file).is_none_or(|own| rival < *own))
        };
        if !used.is_of_a_class() {
            let length = |user: &Declaration| match user {
                _ if user.span.file == used.span.file => Some(STEP),
                // A function often hands on to its namesake, perhaps through a header that a macro names.
                _ if user.name == used.name && used.class().is_none() && root(&user.scope) == root(&used.scope) => {
                    Some(STEP)
                }
                _ if means_another(user) => sees_it(user).then_some(usual + 4 * STEP),
                _ if sees_it(user) => Some(usual),
                _ => (namesakes <= 2).then_some(usual + STEP),
            };
            return naming.iter().filter_map(|&user| Some((user, length(&self.all[user])?))).collect();
        }
        // Whoever has the class may call the member without its name, as for an operator.
        let class = self.classes.get(&used.scope).into_iter().flatten().map(|&class| (class, STEP));
        let files_with_the_class: HashSet<_> =
            self.naming(last_name(&used.scope)).iter().map(|&it| &self.all[it].span.file).collect();
        let callers = naming.iter().filter_map(|&user| match &self.all[user] {
            other if other.scope == used.scope => Some((user, 1)),
            other if means_another(other) => None,
            other if files_with_the_class.contains(&other.span.file) && sees_it(other) => Some((user, usual)),
            other => (namesakes <= 2 && (used.function().is_some() || sees_it(other))).then_some((user, usual + STEP)),
        });
        class.chain(callers).collect()
    }

    fn nearby_scopes(&self, name: &str) -> NearbyScopes<'a> {
        let mut nearby = NearbyScopes::default();
        for (&scope, files) in &self.namesakes[name] {
            for (file, distance) in files.iter().flat_map(|file| self.graph.distances_within(file, 1)) {
                nearby.add(file, scope, distance);
            }
        }
        nearby
    }
}

/// For the files that declare a name or include one that does: the two nearest scopes in which it is declared.
#[derive(Default)]
struct NearbyScopes<'a>(HashMap<&'a str, Vec<(u32, &'a str)>>);

impl<'a> NearbyScopes<'a> {
    fn add(&mut self, file: &'a str, scope: &'a str, distance: u32) {
        let nearest = self.0.entry(file).or_default();
        nearest.push((distance, scope));
        nearest.sort();
        nearest.dedup_by_key(|(_, scope)| *scope);
        nearest.truncate(2);
    }

    fn distance_to_another(&self, file: &str, own_scope: &str) -> Option<u32> {
        self.0.get(file)?.iter().find(|(_, scope)| *scope != own_scope).map(|(distance, _)| *distance)
    }
}

fn root(scope: &str) -> &str {
    scope.split("::").next().unwrap_or_default()
}

/// The innermost declarations at each line of one file.
pub struct Owners(HashMap<u32, Vec<usize>>);

impl Owners {
    pub fn new(all: &[Declaration], mut own: Vec<usize>) -> Self {
        own.sort_by_key(|&index| Reverse(all[index].span.last - all[index].span.first));
        let mut by_line: HashMap<u32, Vec<usize>> = HashMap::new();
        for index in own {
            let span = &all[index].span;
            for line in span.first..=span.last {
                let owners = by_line.entry(line).or_default();
                owners.retain(|&other| all[other].span == *span);
                owners.push(index);
            }
        }
        Self(by_line)
    }

    pub fn of(&self, line: u32) -> &[usize] {
        self.0.get(&line).map_or(&[], Vec::as_slice)
    }
}
