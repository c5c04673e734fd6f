//! Finds a repository's own tests and examples, and how to build one without its build system.

use super::names::mentions;
use farm_model::{
    Files, Project,
    derived::Seed,
    header::is_plain_header_name,
    text::{decoded, words},
};
use regex::Regex;
use std::sync::LazyLock;

const FOLDERS: [&str; 9] =
    ["test", "tests", "testing", "unittest", "unittests", "example", "examples", "sample", "samples"];
const DEEPEST_FOLDER: usize = 3;
const MOST_SEEDS: usize = 24;
const MOST_INCLUDED: usize = 200;

/// The outermost folders of tests and examples, among all folders of a repository.
pub fn folders<'a>(all: impl Iterator<Item = &'a str>, project: &Project) -> Vec<String> {
    let is_for_tests = |name: &str| FOLDERS.contains(&name.to_lowercase().as_str());
    let is_outermost = |path: &&str| {
        let parts: Vec<_> = path.split('/').collect();
        parts.len() <= DEEPEST_FOLDER && parts.iter().position(|part| is_for_tests(part)) == Some(parts.len() - 1)
    };
    let is_foreign = |path: &str| ["third", "3rd", "extern", "vendor", "."].iter().any(|start| path.starts_with(start));
    all.filter(is_outermost)
        .filter(|path| !is_foreign(path) && !project.leaves_unchecked(path))
        .map(String::from)
        .collect()
}

pub fn is_a_program(path: &str) -> bool {
    [".cu", ".cpp", ".cc", ".cxx"].iter().any(|end| path.ends_with(end)) && is_plain_header_name(path)
}

/// `wanted`, and then the programs that have most to do with the names. Earlier names weigh more.
pub fn find(tests: &Files, names: &[String], wanted: &[String]) -> Vec<Seed> {
    let weight = |(path, content): (&String, &Vec<u8>)| {
        let of_name = |(place, name): (usize, &String)| {
            let parts = name.rsplit("::").take(2).filter(|part| !part.starts_with("operator"));
            let in_path = parts.clone().filter(|part| path.to_lowercase().contains(&part.to_lowercase())).count();
            let is_named = parts.take(1).all(|part| mentions(content, part));
            if is_named { (1 + 3 * in_path) as f64 / (1 + place) as f64 } else { 0.0 }
        };
        names.iter().enumerate().map(of_name).sum::<f64>()
    };
    let programs =
        tests.iter().filter(|(path, _)| is_a_program(path) && !path.contains("fail") && !wanted.contains(path));
    let mut ranked: Vec<_> = programs.map(|file| (weight(file), file.0)).filter(|(weight, _)| *weight > 0.0).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let paths = wanted
        .iter()
        .filter(|path| tests.contains_key(*path))
        .chain(ranked.into_iter().map(|(_, path)| path).take(MOST_SEEDS));
    paths.map(|path| seed(path, tests)).collect()
}

fn seed(path: &str, tests: &Files) -> Seed {
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?m)^\s*#\s*include\s*[<"]([^>"\n]+)"#).unwrap());
    let mut seed = Seed { path: path.into(), include: Vec::new(), flags: Vec::new() };
    let mut read = vec![path];
    let mut next = 0;
    while let Some(&file) = read.get(next).filter(|_| next < MOST_INCLUDED) {
        for found in INCLUDE.captures_iter(&decoded(&tests[file])) {
            let ending = format!("/{}", &found[1]);
            let shared = |other: &&String| other.split('/').zip(file.split('/')).take_while(|(a, b)| a == b).count();
            let is_a_standard_header = !found[1].contains('.');
            let Some(other) =
                tests.keys().filter(|it| it.ends_with(&ending) && !is_a_standard_header).max_by_key(shared)
            else {
                if ending == "/gtest/gtest.h" && seed.flags.is_empty() {
                    seed.flags = words("-lgtest_main -lgtest");
                }
                continue;
            };
            let folder = other[..other.len() - ending.len()].to_owned();
            if !seed.include.contains(&folder) && is_plain_header_name(&folder) {
                seed.include.push(folder);
            }
            if !read.contains(&other.as_str()) {
                read.push(other);
            }
        }
        next += 1;
    }
    seed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_that_name_a_declaration_are_found_with_their_helpers() {
        let all = ["a", "a/Tests", "a/Tests/examples", "third_party/test", "a/b/c/test"];
        assert_eq!(folders(all.into_iter(), &Project::default()), ["a/Tests"]);
        let files = [
            ("t/other.cpp", "sum();"),
            ("t/sum.cu", "#include \"helper.h\"\nsum();"),
            ("t/support/helper.h", "#include <gtest/gtest.h>"),
            ("t/unrelated.cpp", "summary();"),
        ];
        let seeds = find(&files.map(|(path, text)| (path.into(), text.into())).into(), &["lib::sum".into()], &[]);
        assert_eq!(Vec::from_iter(seeds.iter().map(|seed| &seed.path)), ["t/sum.cu", "t/other.cpp"]);
        assert_eq!([&seeds[0].include[0], &seeds[0].flags[0]], ["t/support", "-lgtest_main"]);
    }
}
