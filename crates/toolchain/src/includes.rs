//! Which of a library's files include which, going by their text. Every `#if` is taken as true.

use crate::macro_includes::{self, MacroInclude};
use farm_model::{
    Files, Project,
    text::{file_name, is_within, joined_path},
};
use regex::bytes::Regex;
use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::LazyLock,
};

pub struct IncludeGraph<'a> {
    project: &'a Project,
    files: &'a Files,
    includes: HashMap<&'a str, Vec<&'a str>>,
    includers: HashMap<&'a str, Vec<&'a str>>,
    /// Those of `includers` that have the file's own name, but for the extension.
    namesakes: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> IncludeGraph<'a> {
    /// `files` are by their paths in the repository.
    pub fn new(project: &'a Project, files: &'a Files) -> Self {
        let mut graph =
            Self { project, files, includes: HashMap::new(), includers: HashMap::new(), namesakes: HashMap::new() };
        let stem = |path: &'a str| file_name(path).split('.').next();
        for (path, content) in files {
            let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
            for included in graph.included_by(content, Some(folder)) {
                graph.includes.entry(path).or_default().push(included);
                graph.includers.entry(included).or_default().push(path);
                if stem(path) == stem(included) {
                    graph.namesakes.entry(included).or_default().push(path);
                }
            }
        }
        graph
    }

    /// The library's files that a text names. `folder` is its own, if it is in the repository.
    pub fn included_by(&self, content: &[u8], folder: Option<&str>) -> Vec<&'a str> {
        static INCLUDE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?-u)#[ \t]*include[ \t]*([<"])([^>"\n]+)"#).unwrap());
        let mut found = Vec::new();
        for directive in INCLUDE.captures_iter(content) {
            let name = String::from_utf8_lossy(&directive[2]);
            let own_folder = folder.filter(|_| &directive[1] == b"\"");
            let mut folders = own_folder.into_iter().chain(self.project.include.iter().map(String::as_str));
            found.extend(
                folders.find_map(|folder| Some(self.files.get_key_value(&joined_path(folder, &name))?.0.as_str())),
            );
        }
        found
    }

    /// The files, and all that they include.
    pub fn reached_from(&self, files: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        nearest_first(&self.includes, files).into_iter().collect()
    }

    /// All that include a file, themselves or through others, the nearest first.
    pub fn includers_of(&self, file: &'a str) -> Vec<&'a str> {
        nearest_first(&self.includers, [file]).split_off(1)
    }

    /// The files, and all that may include one of them under some flags, also through a macro.
    pub fn that_may_lead_to(&self, files: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let mut includers = self.includers.clone();
        let mut starts = Vec::from_iter(files);
        for MacroInclude { includer, file_names } in macro_includes::in_library(self.files) {
            let Some(names) = file_names else {
                starts.push(includer);
                continue;
            };
            for included in self.files.keys().filter(|path| names.iter().any(|name| name == file_name(path))) {
                includers.entry(included).or_default().push(includer);
            }
        }
        nearest_first(&includers, starts).into_iter().collect()
    }

    /// How many `#include`s lead to a file, from each file that has a way there. One between files of the same name,
    /// as from `sort.h` to `detail/sort.inl`, stays within one subject and is not counted.
    pub fn distances_to(&self, file: &'a str) -> HashMap<&'a str, u32> {
        self.distances_within(file, u32::MAX)
    }

    pub fn distances_within(&self, file: &'a str, farthest: u32) -> HashMap<&'a str, u32> {
        let mut distances = HashMap::new();
        let mut queue = VecDeque::from([(file, 0)]);
        while let Some((nearer, distance)) = queue.pop_front() {
            if distances.contains_key(nearer) {
                continue;
            }
            distances.insert(nearer, distance);
            self.namesakes.get(nearer).into_iter().flatten().for_each(|path| queue.push_front((path, distance)));
            let further = self.includers.get(nearer).filter(|_| distance < farthest);
            queue.extend(further.into_iter().flatten().map(|path| (*path, distance + 1)));
        }
        distances
    }

    /// The file that `#include <name>` finds.
    pub fn path_of(&self, name: &str) -> Option<&'a str> {
        self.project
            .include
            .iter()
            .find_map(|folder| Some(self.files.get_key_value(&joined_path(folder, name))?.0.as_str()))
    }

    pub fn is_included(&self, file: &str) -> bool {
        self.includers.contains_key(file)
    }

    /// What an `#include` calls a file, if it lies in an include folder.
    pub fn name_of(&self, path: &'a str) -> Option<&'a str> {
        let folder = self.project.include.iter().filter(|folder| is_within(path, folder)).max_by_key(|it| it.len())?;
        if folder == "." { Some(path) } else { path.get(folder.len() + 1..) }
    }
}

fn nearest_first<'a>(
    edges: &HashMap<&'a str, Vec<&'a str>>,
    starts: impl IntoIterator<Item = &'a str>,
) -> Vec<&'a str> {
    let mut queue = VecDeque::from_iter(starts);
    let mut seen = BTreeSet::new();
    let mut order = Vec::new();
    while let Some(file) = queue.pop_front() {
        if seen.insert(file) {
            order.push(file);
            queue.extend(edges.get(file).into_iter().flatten());
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_include_of_a_macro_may_lead_to_any_file_of_a_name_that_it_has() {
        let files = [
            ("omp/scan.h", ""),
            ("omp/sort.h", ""),
            ("by_argument.h", "#include SYSTEM(scan.h)"),
            ("config.h", "#define SCAN <SYSTEM/scan.h>\n#define OTHER <SYSTEM/NAME>\n#define STANDARD <memory>"),
            ("by_definition.h", "#  include SCAN"),
            ("by_a_second_macro.h", "#include OTHER"),
            ("of_the_standard.h", "#include STANDARD"),
            ("by_another_name.h", "#define SORT <SYSTEM/sort.h>\n#include SORT\n#include SYSTEM(sort.h)"),
            ("by_anything.h", "#include CONFIGURATION"),
            ("outer.h", "#if 0\n#include <by_argument.h>\n#endif"),
        ];
        let files = files.map(|(path, text)| (path.to_owned(), text.as_bytes().to_vec())).into();
        let project = Project { include: vec![".".into()], ..Project::default() };
        let found = Vec::from_iter(IncludeGraph::new(&project, &files).that_may_lead_to(["omp/scan.h"]));
        assert_eq!(
            found,
            ["by_a_second_macro.h", "by_anything.h", "by_argument.h", "by_definition.h", "omp/scan.h", "outer.h"]
        );
    }
}
