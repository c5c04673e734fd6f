//! Reads which lines became code from the DWARF line tables of an object file or a cubin.

use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use object::{Object, ObjectSection};
use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// By path as the compiler names it. The tables must be of DWARF 4 or older, whose names need no relocation.
/// What cannot be read is left out, and so counts as not exercised.
pub(crate) fn of(elf: &[u8]) -> BTreeMap<PathBuf, BTreeSet<u32>> {
    let mut lines = BTreeMap::new();
    let file = object::File::parse(elf).ok();
    let Some(section) = file.and_then(|file| file.section_by_name(".debug_line")?.data().ok()) else { return lines };
    let mut offset = 0;
    while offset < section.len() {
        match read_table(section, offset, &mut lines) {
            Ok(length) => offset += length,
            Err(error) => {
                tracing::debug!("a line table is unreadable: {error}");
                break;
            }
        }
    }
    lines
}

/// Gives the table's length in bytes.
fn read_table(section: &[u8], offset: usize, lines: &mut BTreeMap<PathBuf, BTreeSet<u32>>) -> gimli::Result<usize> {
    let program = DebugLine::new(section, LittleEndian).program(DebugLineOffset(offset), 8, None, None)?;
    let length = program.header().unit_length() + usize::from(program.header().format().initial_length_size());
    let mut by_file: BTreeMap<u64, BTreeSet<u32>> = BTreeMap::new();
    let mut rows = program.rows();
    while let Some((_, row)) = rows.next_row()? {
        let line: Option<u32> = row.line().filter(|_| !row.end_sequence()).and_then(|line| line.get().try_into().ok());
        by_file.entry(row.file_index()).or_default().extend(line);
    }
    let header = rows.header();
    let path = |name| match name {
        gimli::AttributeValue::String(name) => Some(Path::new(OsStr::from_bytes(gimli::EndianSlice::slice(&name)))),
        _ => None,
    };
    for (index, own) in by_file {
        let Some(file) = header.file(index) else { continue };
        let Some(name) = path(file.path_name()) else { continue };
        let folder = file.directory(header).and_then(path).unwrap_or(Path::new(""));
        lines.entry(folder.join(name)).or_default().extend(own);
    }
    Ok(length)
}
