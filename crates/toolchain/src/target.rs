//! What the flags of a case and its project say about its build.

use crate::flags::{self, Flag, Role};
use farm_model::{Dialect, Form, Target, folders::TREE};

/// Whether it is one CUDA source for nvcc, which can be stopped after any of its steps.
pub fn can_stop_early(target: &Target) -> bool {
    let config = &target.case.config;
    let is_one_source = config.form() == Form::Source && config.more_sources.is_empty();
    let is_for_nvcc = target.dialect() == Dialect::Nvcc && !config.host_only && !target.case.is_for_nvrtc();
    target.marks.is_none()
        && is_one_source
        && is_for_nvcc
        && config.source.ends_with(".cu")
        && !needs_a_device_link(target)
}

pub fn project_flags(target: &Target) -> Vec<String> {
    if target.case.config.own_command.is_some() {
        return Vec::new();
    }
    target.project.flags_for(&target.case.headers_chosen_by_the_farm())
}

/// The project's and the case's, as far as they go to the compiler.
pub fn all_flags(target: &Target) -> Vec<Flag> {
    let config = &target.case.config;
    [&project_flags(target), &config.flags, &config.compile_flags].into_iter().flat_map(flags::parse).collect()
}

fn needs_a_device_link(target: &Target) -> bool {
    let decides = |flag: &Flag| matches!(flag.role(), Role::Relocatable | Role::RelocatableObject);
    all_flags(target).into_iter().rfind(decides).is_some_and(|flag| flag.value != "false")
}

/// Files and folders of the tree that the flags name, such as `lib` for `-Ltree/lib`. The linker and other tools
/// read them, and the compiler's dependency list does not say so.
pub fn tree_paths_in_flags(target: &Target) -> Vec<String> {
    let config = &target.case.config;
    if config.form() != Form::Source {
        return Vec::new();
    }
    let flags = [all_flags(target), flags::parse(&config.link_flags)].concat();
    let words = flags::words_of(flags.into_iter().filter(|flag| flag.role() != Role::IncludeFolder));
    let mut paths = Vec::new();
    for word in words.iter().flat_map(|flag| flag.split([',', '=', ' ', '@'])) {
        let path = word.strip_prefix("-L").or(word.strip_prefix("-T")).unwrap_or(word);
        let mut parts = path.split('/').filter(|part| !matches!(*part, "" | "."));
        if !path.starts_with('/') && parts.next() == Some(TREE) {
            let inside: Vec<_> = parts.collect();
            paths.push(if inside.is_empty() || inside.contains(&"..") { ".".into() } else { inside.join("/") });
        }
    }
    paths
}
