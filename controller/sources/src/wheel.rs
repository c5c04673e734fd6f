//! Released packages, fetched by pip and laid out like the project's repository.

use crate::{Error, Result, Sources};
use farm_core::{
    Digest, Project, Source,
    project::Package,
    source::{Manifest, Origin, Tier},
    text::version_numbers,
};
use std::{collections::BTreeMap, fs, io::Read, path::PathBuf, process::Command};

impl Sources {
    /// Fetches a release of the project, unless it is at hand.
    pub fn release(&self, project: &Project, version: &str) -> Result<Source> {
        if !version.starts_with(|c: char| c.is_ascii_digit())
            || !version.chars().all(|c| c.is_ascii_alphanumeric() || c == '.')
        {
            return Err(Error::Unknown(format!("`pypi:{version}` is not a version: write it like pypi:13.0.85")));
        }
        let Some(package) = project.package_for(version) else {
            return Err(Error::Unknown(format!(
                "the project {} has no released package for version {version}: name a commit",
                project.name
            )));
        };
        if self.wheel_manifest(package, version)?.is_empty() {
            let folders = Vec::from_iter(package.layout.keys().cloned()).join(", ");
            return Err(Error::Unknown(format!(
                "{} {version} has none of the folders {folders}: try another version",
                package.name
            )));
        }
        Ok(release_of(package, version))
    }

    /// The two releases and all between them, the oldest first. Each is fetched when it is first needed.
    pub fn releases_between(&self, project: &Project, mut ends: [&str; 2]) -> Result<Vec<Source>> {
        ends.sort_by_key(|end| version_numbers(end));
        let mut versions: Vec<_> = ends.map(String::from).into();
        let between = version_numbers(ends[0])..version_numbers(ends[1]);
        versions.extend(released(project)?.into_iter().filter(|version| between.contains(&version_numbers(version))));
        versions.sort_by_key(|version| version_numbers(version));
        versions.dedup();
        Ok(versions.iter().filter_map(|version| Some(release_of(project.package_for(version)?, version))).collect())
    }

    /// The last release of each of the newest minor versions, the oldest first.
    pub fn recent_releases(&self, project: &Project, count: usize) -> Result<Vec<Source>> {
        let mut versions = released(project)?;
        versions.sort_by_key(|version| std::cmp::Reverse(version_numbers(version)));
        versions.dedup_by_key(|version| version_numbers(version).into_iter().take(2).collect::<Vec<_>>());
        versions.iter().take(count).rev().map(|version| self.release(project, version)).collect()
    }

    fn wheel(&self, package: &Package, version: &str) -> Result<zip::ZipArchive<fs::File>> {
        let path = self.folder.join("wheels").join(format!("{}-{version}.whl", package.name));
        if !path.exists() {
            fs::create_dir_all(self.folder.join("wheels"))?;
            let scratch = tempfile::tempdir_in(self.folder.join("wheels"))?;
            let requirement = format!("{}=={version}", package.name);
            pip(&[
                "download",
                "--no-deps",
                "--only-binary=:all:",
                "--dest",
                &scratch.path().to_string_lossy(),
                &requirement,
            ])
            .map_err(|error| Error::Unknown(format!("cannot fetch pypi:{version} of {}: {error}", package.name)))?;
            let wheel: Option<PathBuf> = fs::read_dir(scratch.path())?.next().transpose()?.map(|entry| entry.path());
            fs::rename(wheel.ok_or_else(|| Error::Failed(format!("pip saved no wheel for {requirement}")))?, &path)?;
        }
        Ok(zip::ZipArchive::new(fs::File::open(path)?).map_err(std::io::Error::from)?)
    }

    /// A release never changes, so its version names each file's content.
    pub(crate) fn wheel_manifest(&self, package: &Package, version: &str) -> Result<Manifest> {
        let wheel = self.wheel(package, version)?;
        let paths =
            wheel.file_names().filter(|name| !name.ends_with('/')).filter_map(|name| package.repository_path(name));
        Ok(paths
            .chain(package.requirements.clone())
            .map(|path| (path, format!("{}=={version}", package.name)))
            .collect())
    }

    pub(crate) fn wheel_files(&self, package: &Package, version: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut wheel = self.wheel(package, version)?;
        let pin = format!("{}=={version}\n", package.name);
        let mut files = BTreeMap::from_iter(package.requirements.clone().map(|path| (path, pin.into_bytes())));
        for index in 0..wheel.len() {
            let mut entry = wheel.by_index(index).map_err(std::io::Error::from)?;
            if let Some(path) = package.repository_path(entry.name()).filter(|_| entry.is_file()) {
                entry.read_to_end(files.entry(path).or_default())?;
            }
        }
        Ok(files)
    }
}

fn released(project: &Project) -> Result<Vec<String>> {
    let mut versions = Vec::new();
    for package in &project.packages {
        let listing = pip(&["index", "versions", &package.name])
            .map_err(|error| Error::Failed(format!("cannot list the releases of {}: {error}", package.name)))?;
        let listed = listing.lines().find_map(|line| line.strip_prefix("Available versions: ")).unwrap_or_default();
        let served = listed.split(", ").filter(|version| project.package_for(version) == Some(package));
        versions.extend(served.map(String::from));
    }
    Ok(versions)
}

fn release_of(package: &Package, version: &str) -> Source {
    let origin = Origin::Release { package: package.clone(), version: version.to_owned() };
    Source { tree: Digest::of_value(&origin), origin, tier: Tier::MERGED, overlay: None }
}

fn pip(args: &[&str]) -> std::result::Result<String, String> {
    let output = Command::new("python3").args(["-m", "pip", "--disable-pip-version-check"]).args(args).output();
    let output = output.map_err(|error| format!("cannot run python3 ({error}): install Python with pip"))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    Err(match errors.split_once("(from versions: ").and_then(|(_, rest)| rest.split_once(')')) {
        Some(("none", _)) => "pip finds no versions of it. Can this machine reach its package index?".into(),
        Some((versions, _)) => format!("there is no such version. Use one of {versions}"),
        None => farm_core::logs::program::last_lines(&errors).join(" "),
    })
}
