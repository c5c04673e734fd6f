//! Chooses how each changed header can be brought before a compiler.

use farm_model::{
    Arch, ChangedFile, Digest, Edit, Files, HeaderCheck, Project, header::is_plain_header_name, text::file_name,
};
use farm_probes::change::headers::is_header;
use farm_toolchain::includes::IncludeGraph;
use regex::bytes::Regex;
use std::{collections::BTreeSet, sync::LazyLock};

/// With more changed headers than this, one that another of them includes waits to see whether that reads it.
const MANY: usize = 32;
/// How many removed headers are tried for a new one that does not compile.
const OLD_NAMES: usize = 3;

/// What the choice is made from.
pub struct Library<'a> {
    pub project: &'a Project,
    pub change: &'a [ChangedFile],
    /// All its files at head, and an empty one for each that the change removes.
    pub files: &'a Files,
    /// The content of every file of the run's cases.
    pub case_sources: Vec<&'a [u8]>,
}

/// `wanted` is `--arch`, and `case_files` the archive that header cases share.
pub fn choose(library: &Library, wanted: &[Arch], case_files: &Digest) -> Vec<HeaderCheck> {
    let graph = IncludeGraph::new(library.project, library.files);
    let name_of =
        |path| graph.name_of(path).filter(|name| is_plain_header_name(name) && is_header(path, &library.files[path]));
    let known = library.change.iter().filter(|file| library.files.contains_key(&file.path));
    let (removed, mut changed): (Vec<_>, Vec<_>) =
        known.filter(|file| name_of(&file.path).is_some()).partition(|file| file.edit == Edit::Removed);
    // What still includes a removed header is compiled in its place.
    changed.extend(removed.iter().filter(|file| graph.is_included(&file.path)));
    let mut maybe_read =
        graph.reached_from(library.case_sources.iter().flat_map(|source| graph.included_by(source, None)));
    if changed.len() > MANY {
        let unread = changed.iter().filter(|file| !maybe_read.contains(file.path.as_str()));
        let included: BTreeSet<_> =
            unread.flat_map(|file| graph.included_by(&library.files[&file.path], None)).collect();
        maybe_read.extend(graph.reached_from(included));
    }
    let check = |file: &'_ ChangedFile, path| {
        let includers: Vec<_> =
            graph.includers_of(path).into_iter().filter(|includer| name_of(includer).is_some()).collect();
        let nearest_public = includers.iter().find(|includer| library.project.is_public(includer));
        let nearest_top = includers.iter().find(|includer| !graph.is_included(includer));
        let mut routes = Vec::new();
        let itself = Some(&path).filter(|_| file.edit != Edit::Removed);
        for name in
            [itself, includers.first(), nearest_public, nearest_top].into_iter().flatten().filter_map(|it| name_of(it))
        {
            if !routes.iter().any(|route| route == name) {
                routes.push(name.to_owned());
            }
        }
        HeaderCheck {
            path: file.path.clone(),
            is_added: file.edit == Edit::Added,
            old_names: most_like(file, &removed).into_iter().filter_map(name_of).map(String::from).collect(),
            routes,
            arches: arches(&library.files[path], wanted),
            goes_first: !maybe_read.contains(path),
            files: case_files.clone(),
        }
    };
    changed.into_iter().map(|file| check(file, file.path.as_str())).filter(|it| !it.routes.is_empty()).collect()
}

/// The paths of the removed files that an added one may have been: those of its name, or else a few of about its length.
fn most_like<'a>(file: &ChangedFile, removed: &[&'a ChangedFile]) -> Vec<&'a str> {
    let mut others: Vec<_> = removed.iter().filter(|_| file.edit == Edit::Added).collect();
    others.sort_by_cached_key(|other| {
        let has_another_name = file_name(&other.path) != file_name(&file.path);
        (has_another_name, other.removed_lines().count().abs_diff(file.added_lines().count()))
    });
    others.into_iter().take(OLD_NAMES).map(|other| other.path.as_str()).collect()
}

/// One architecture, unless the header's text depends on which.
fn arches(content: &[u8], wanted: &[Arch]) -> Vec<Arch> {
    static DEPENDS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m-u)^[ \t]*#.*(ARCH|_SM[0-9])|NV_(IF|DISPATCH)_").unwrap());
    // The chip-specific targets see all that the plain ones do.
    let usual = ["sm_90a", "sm_89", "sm_100a", "sm_120a"].map(|name| name.parse().expect("it is one"));
    let all = if wanted.is_empty() { &usual[..] } else { wanted };
    all[..if DEPENDS.is_match(content) { all.len() } else { 1 }].to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_tried_alone_and_then_through_those_that_include_it() {
        let texts = [
            ("inc/lib/all.h", "#include <lib/sort.h>"),
            ("inc/lib/sort.h", "#  include \"detail/../detail/merge.h\""),
            ("inc/lib/detail/merge.h", "#include <lib/detail/step.inl>"),
            ("inc/lib/detail/step.inl", "#if __CUDA_ARCH__ >= 1000"),
            ("inc/lib/array", "\u{feff}// Title\r\n#pragma once\r\n"),
            ("inc/lib/LICENSE", "# include this notice"),
            ("inc/lib/$(odd).h", ""),
        ];
        let files: Files = texts.iter().map(|(path, text)| (path.to_string(), text.as_bytes().to_vec())).collect();
        let changed =
            ["inc/lib/$(odd).h", "inc/lib/LICENSE", "inc/lib/array", "inc/lib/detail/step.inl", "inc/lib/gone.h"];
        let library = Library {
            project: &Project { include: vec!["inc".into()], ..Project::default() },
            change: &changed.map(|path| ChangedFile::between(path, Some(b""), files.get(path).map(Vec::as_slice))),
            files: &files,
            case_sources: vec![b"#include <lib/array>"],
        };
        let [array, step] = &choose(&library, &[], &Digest::of(b""))[..] else { panic!("there are not two") };
        assert_eq!(
            (&array.routes[..], array.arches.len(), array.goes_first),
            (&["lib/array".to_owned()][..], 1, false)
        );
        assert_eq!(step.routes, ["lib/detail/step.inl", "lib/detail/merge.h", "lib/sort.h", "lib/all.h"]);
        assert_eq!((step.arches.len(), step.goes_first), (4, true));
    }
}
