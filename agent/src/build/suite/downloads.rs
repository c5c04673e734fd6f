//! Names what CMake would have downloaded. Jobs have no network, so the controller must be told to fetch it.

use super::files;
use crate::workspace::Workspace;
use farm_diagnostics::cmake::{Call, Declared, DeclaredOrigin, calls, entry, unprovided};
use farm_model::{Dependency, file_kinds::is_cmake, folders::BUILD};

/// With the entries to add. `folders` hold the CMake files that may declare them.
pub(super) fn missing(workspace: &Workspace, folders: &[String], has_failed: bool) -> Option<String> {
    let cache = workspace.read_text(format!("{BUILD}/CMakeCache.txt"))?;
    let names = unprovided(&cache);
    if names.is_empty() {
        return None;
    }
    let scripts = folders.iter().flat_map(|folder| files::below(workspace, folder)).filter(|path| is_cmake(path));
    let all_calls: Vec<_> =
        scripts.filter_map(|path| workspace.read_text(path)).flat_map(|text| calls(&text)).collect();
    let declared: Vec<_> = all_calls.iter().filter_map(Call::declared).collect();
    let unknown = Dependency { repo: "OWNER/NAME".into(), revision: "TAG".into() };
    let mut entries = Vec::new();
    for name in names {
        let own = || declared.iter().filter(|it| it.name.eq_ignore_ascii_case(name));
        match own().find(|it| it.origin != DeclaredOrigin::Unknown).or(own().next()) {
            Some(Declared { name, origin: DeclaredOrigin::Git(dependency) }) => entries.push(entry(name, dependency)),
            Some(Declared { name, origin: DeclaredOrigin::Unknown }) => entries.push(entry(name, &unknown)),
            None if has_failed => entries.push(entry(&name.to_lowercase(), &unknown)),
            Some(Declared { origin: DeclaredOrigin::Folder, .. }) | None => {}
        }
    }
    let advice = "CMake would download what jobs cannot. Add to the project's `dependencies`";
    (!entries.is_empty()).then(|| format!("{advice}: {}", entries.join("  and  ")))
}
