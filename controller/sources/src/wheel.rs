//! Released packages, fetched by pip and laid out like the project's repository.

use crate::{
    error::{Error, Result},
    tree::MAX_TREE_BYTES,
};
use farm_model::{Digest, Manifest, Origin, Package, Project, Source, Tier};
use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    process::Command,
};

type Zip = zip::ZipArchive<fs::File>;

/// One release of a package. It is fetched when it is first read.
pub(crate) struct Wheel<'a> {
    /// Where wheels are kept.
    pub folder: PathBuf,
    pub package: &'a Package,
    pub version: &'a str,
}

/// What becomes a file of the repository.
enum Member {
    /// By its index in the wheel.
    Packed(usize),
    /// The file that names this release.
    Requirements,
}

impl Wheel<'_> {
    pub fn source(&self) -> Source {
        let origin = Origin::Release { package: self.package.clone(), version: self.version.to_owned() };
        Source { tree: Digest::of_value(&origin), origin, tier: Tier::MERGED, overlay: None }
    }

    /// A release never changes, so its version names each file's content.
    pub fn manifest(&self) -> Result<Manifest> {
        self.read(|zip| Ok(self.members(zip).into_keys().map(|path| (path, self.requirement())).collect()))
    }

    /// One file at a time is held in memory.
    pub fn archive(&self) -> Result<Vec<u8>> {
        self.read(|zip| {
            let mut writer = farm_archive::Writer::new()?;
            let mut room = MAX_TREE_BYTES;
            for (path, member) in self.members(zip) {
                let mut content = Vec::new();
                match member {
                    Member::Packed(index) => zip.by_index(index)?.take(room + 1).read_to_end(&mut content)?,
                    Member::Requirements => format!("{}\n", self.requirement()).as_bytes().read_to_end(&mut content)?,
                };
                let too_large = || io::Error::other(format!("it holds more than {} MiB", MAX_TREE_BYTES >> 20));
                room = room.checked_sub(content.len() as u64).ok_or_else(too_large)?;
                writer.add(&path, &content, content.starts_with(b"#!"))?;
            }
            writer.finish()
        })
    }

    fn requirement(&self) -> String {
        format!("{}=={}", self.package.name, self.version)
    }

    /// By their paths in the repository.
    fn members(&self, zip: &Zip) -> BTreeMap<String, Member> {
        let mut members = BTreeMap::new();
        for (index, name) in zip.file_names().enumerate().filter(|(_, name)| !name.ends_with('/')) {
            members.extend(self.package.repository_path(name).map(|path| (path, Member::Packed(index))));
        }
        members.extend(self.package.requirements.clone().map(|path| (path, Member::Requirements)));
        members
    }

    /// A kept wheel that cannot be read is fetched again, and replaced.
    fn read<T>(&self, read: impl Fn(&mut Zip) -> io::Result<T>) -> Result<T> {
        let path = self.folder.join(format!("{}-{}.whl", self.package.name, self.version));
        let attempt = || read(&mut Zip::new(fs::File::open(&path)?)?);
        attempt().or_else(|_missing_or_damaged| {
            self.download(&path)?;
            attempt()
                .map_err(|error| Error::Failed(format!("cannot read the wheel of {}: {error}", self.requirement())))
        })
    }

    fn download(&self, path: &Path) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let destination = scratch.path().to_string_lossy();
        let what = format!("cannot fetch pypi:{} of {}", self.version, self.package.name);
        let download = ["download", "--no-deps", "--only-binary=:all:", "--dest", &destination, &self.requirement()];
        pip(&download).map_err(|why| Error::Unknown(format!("{what}: {why}")))?;
        let Some(saved) = fs::read_dir(scratch.path())?.next() else {
            return Err(Error::Failed(format!("{what}: pip saved no wheel")));
        };
        Ok(fs::rename(saved?.path(), path)?)
    }
}

pub(crate) fn released_versions(project: &Project) -> Result<Vec<String>> {
    let mut versions = Vec::new();
    for package in &project.packages {
        let listing = pip(&["index", "versions", &package.name])
            .map_err(|why| Error::Failed(format!("cannot list the releases of {}: {why}", package.name)))?;
        let listed = listing.lines().find_map(|line| line.strip_prefix("Available versions: ")).unwrap_or_default();
        let served = listed.split(", ").filter(|version| project.package_for(version) == Some(package));
        versions.extend(served.map(String::from));
    }
    Ok(versions)
}

/// Its output, or why it failed. pip repeats failed requests by itself.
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
        None => farm_diagnostics::program::last_lines(&errors).join(" "),
    })
}
