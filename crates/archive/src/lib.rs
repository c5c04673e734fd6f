//! The archive in which trees, cases and programs travel: regular files in a tar, compressed with zstd.
//! Equal files give equal bytes, so an archive's digest names its content.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Component, Path},
};

/// What an archive may hold when unpacked.
pub const MAX_BYTES: u64 = 4 << 30;
/// How much of a file is held while it is unpacked.
const WRITE_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the archive's entry `{0}` is not a regular file inside it")]
    Escapes(String),
    #[error("its files hold more than the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A file that is about to be packed.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub path: &'a str,
    pub size: u64,
    pub executable: bool,
}

pub struct Writer(tar::Builder<zstd::Encoder<'static, Vec<u8>>>);

impl Writer {
    pub fn new() -> io::Result<Self> {
        Ok(Self(tar::Builder::new(zstd::Encoder::new(Vec::new(), 1)?)))
    }

    pub fn add(&mut self, path: &str, content: &[u8], executable: bool) -> io::Result<()> {
        self.add_from(Entry { path, size: content.len() as u64, executable }, content)
    }

    /// Copies the entry's bytes as they come. It is an error if there are fewer.
    pub fn add_from(&mut self, entry: Entry, content: impl Read) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(entry.size);
        header.set_mode(if entry.executable { 0o755 } else { 0o644 });
        let mut content = content.take(entry.size);
        self.0.append_data(&mut header, entry.path, &mut content)?;
        if content.limit() > 0 {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, format!("{} is cut short", entry.path)));
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        self.0.into_inner()?.finish()
    }
}

/// Packs files that are in memory. Scripts become executable.
pub fn pack(files: &BTreeMap<String, Vec<u8>>) -> io::Result<Vec<u8>> {
    let mut writer = Writer::new()?;
    for (path, content) in files {
        writer.add(path, content, content.starts_with(b"#!"))?;
    }
    writer.finish()
}

/// Reads a folder's files into memory, leaving out hidden ones.
pub fn read_folder(folder: &Path, limit: u64) -> Result<BTreeMap<String, Vec<u8>>, Error> {
    let visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let mut files = BTreeMap::new();
    let mut total = 0;
    for entry in walkdir::WalkDir::new(folder).follow_links(true).into_iter().filter_entry(visible) {
        let entry = entry.map_err(io::Error::from)?;
        if entry.file_type().is_file() {
            total += entry.metadata().map_err(io::Error::from)?.len();
            if total > limit {
                return Err(Error::TooLarge(limit));
            }
            let path = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            files.insert(path.to_string_lossy().into_owned(), fs::read(entry.path())?);
        }
    }
    Ok(files)
}

pub fn read(archive: &[u8], limit: u64) -> Result<BTreeMap<String, Vec<u8>>, Error> {
    let mut files = BTreeMap::new();
    each_file(archive, limit, |path, _, content| {
        content.read_to_end(files.entry(path.to_string_lossy().into_owned()).or_default())?;
        Ok(())
    })?;
    Ok(files)
}

/// Writes an archive's files below `folder`, where none of them may exist yet.
pub fn unpack(archive: &[u8], folder: &Path) -> Result<(), Error> {
    fs::create_dir_all(folder)?;
    let mut made = folder.to_owned();
    let mut buffer = Vec::new();
    each_file(archive, MAX_BYTES, |path, mode, content| {
        // A tree is thousands of small files, so each system call saved counts.
        let path = folder.join(path);
        if let Some(parent) = path.parent().filter(|parent| !made.starts_with(parent)) {
            fs::create_dir_all(parent)?;
            made = parent.to_owned();
        }
        let mut file = fs::File::options().write(true).create_new(true).mode(mode & 0o755).open(path)?;
        while content.take(WRITE_BYTES).read_to_end(&mut buffer)? > 0 {
            file.write_all(&buffer)?;
            buffer.clear();
        }
        Ok(())
    })
}

fn each_file(
    archive: &[u8],
    limit: u64,
    mut visit: impl FnMut(&Path, u32, &mut dyn Read) -> io::Result<()>,
) -> Result<(), Error> {
    let mut total = 0u64;
    for entry in tar::Archive::new(zstd::Decoder::new(archive)?).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        if !inside || !entry.header().entry_type().is_file() {
            return Err(Error::Escapes(path.display().to_string()));
        }
        total = total.saturating_add(entry.size());
        if total > limit {
            return Err(Error::TooLarge(limit));
        }
        visit(&path, entry.header().mode()?, &mut entry)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crafted(name: &str, kind: tar::EntryType) -> Vec<u8> {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_mode(0o644);
        header.set_cksum();
        let mut writer = Writer::new().unwrap();
        writer.0.append(&header, io::empty()).unwrap();
        writer.finish().unwrap()
    }

    #[test]
    fn files_come_back_as_they_went_in() {
        let files =
            BTreeMap::from([("a/b.h".to_owned(), b"int x;".to_vec()), ("long/".repeat(40) + "c", vec![0, 255])]);
        assert_eq!(read(&pack(&files).unwrap(), 100).unwrap(), files);
        assert!(matches!(read(&pack(&files).unwrap(), 7), Err(Error::TooLarge(7))));
    }

    #[test]
    fn a_large_file_is_unpacked_whole() {
        let content: Vec<u8> = (0..5 * WRITE_BYTES / 2).map(|index| (index % 251) as u8).collect();
        let folder = tempfile::tempdir().unwrap();
        unpack(&pack(&[("large".into(), content.clone())].into()).unwrap(), folder.path()).unwrap();
        assert!(fs::read(folder.path().join("large")).unwrap() == content);
    }

    #[test]
    fn a_stream_that_ends_early_is_an_error() {
        let entry = Entry { path: "a.h", size: 7, executable: false };
        let error = Writer::new().unwrap().add_from(entry, &b"int x;"[..]).unwrap_err();
        assert_eq!(error.to_string(), "a.h is cut short");
    }

    #[test]
    fn nothing_climbs_out() {
        let folder = tempfile::tempdir().unwrap();
        let absolute = folder.path().join("outside").display().to_string();
        let regular = tar::EntryType::Regular;
        for (name, kind) in [("../outside", regular), (&absolute, regular), ("link", tar::EntryType::Symlink)] {
            assert!(
                matches!(unpack(&crafted(name, kind), &folder.path().join("in")), Err(Error::Escapes(_))),
                "{name}"
            );
        }
        assert!(!folder.path().join("outside").exists());
    }
}
