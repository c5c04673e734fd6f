//! A hash of what a program does: its code and data on host and device, and how they are linked.
//! Line tables, paths and version namespaces do not count.

use anyhow::Context;
use farm_model::{Digest, symbols::mask_versions};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind};
use regex::bytes::Regex;

/// Debug information, tool versions, the packed copy of the cubins, and tables that are hashed by what they mean.
const IGNORED: [&str; 8] =
    [".debug", "nv_debug", "merc.debug", ".comment", ".note.nv.tkinfo", "nv_fatbin", "nv_relfatbin", "nv_module_id"];

#[derive(Clone)]
pub(super) struct Fingerprint {
    hasher: blake3::Hasher,
    /// The hashes by which nvcc names a file's private symbols. They come from its path and content.
    module_hashes: Option<Regex>,
}

impl Fingerprint {
    pub fn new(module_id: &str) -> Self {
        let is_hash = |part: &&str| part.len() == 8 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        let hashes: Vec<_> = module_id.trim().split('_').filter(is_hash).collect();
        let module_hashes = Regex::new(&hashes.join("|")).ok().filter(|_| !hashes.is_empty());
        Self { hasher: blake3::Hasher::new(), module_hashes }
    }

    fn masked(&self, data: &[u8]) -> Vec<u8> {
        let data = mask_versions(data);
        self.module_hashes.as_ref().map_or(data.to_vec(), |hashes| hashes.replace_all(&data, b"00000000").into_owned())
    }

    pub fn masked_name(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.masked(name.as_bytes())).into_owned()
    }

    pub fn add_opaque(&mut self, data: &[u8]) {
        let data = self.masked(data);
        self.hasher.update(&(data.len() as u64).to_le_bytes()).update(&data);
    }

    /// An empty one that masks the same names.
    pub fn sibling(&self) -> Self {
        Self { hasher: blake3::Hasher::new(), module_hashes: self.module_hashes.clone() }
    }

    /// Adds an object file or a cubin.
    pub fn add(&mut self, elf: &[u8]) -> anyhow::Result<()> {
        self.add_sections(elf, |_| true)
    }

    /// Adds those of its sections whose names are wanted, and their symbols.
    pub fn add_sections(&mut self, elf: &[u8], is_wanted: impl Fn(&str) -> bool) -> anyhow::Result<()> {
        let file = object::File::parse(elf).context("the compiler's output is no ELF file")?;
        let counts = |name: &str| is_wanted(name) && !IGNORED.iter().any(|ignored| name.contains(ignored));
        let section_name = |index| file.section_by_index(index).and_then(|section| section.name()).unwrap_or_default();
        for section in file.sections().filter(|section| section.kind() != SectionKind::Metadata) {
            let name = section.name()?;
            if !counts(name) {
                continue;
            }
            self.add_opaque(format!("{name} {}", section.size()).as_bytes());
            self.add_opaque(section.data().unwrap_or_default());
            for (offset, relocation) in section.relocations() {
                let target = match relocation.target() {
                    RelocationTarget::Symbol(index) => file.symbol_by_index(index).ok(),
                    _ => None,
                };
                let target = target.map(|symbol| (symbol.name().ok(), symbol.section_index().map(section_name)));
                self.add_opaque(
                    format!("{offset} {:?} {} {target:?}", relocation.flags(), relocation.addend()).as_bytes(),
                );
            }
        }
        for symbol in file.symbols().filter(|symbol| symbol.kind() != object::SymbolKind::File) {
            if let Some(section) = symbol.section_index().map(section_name).filter(|name| counts(name)) {
                self.add_opaque(format!("{} {section} {}", symbol.name()?, symbol.address()).as_bytes());
            }
        }
        Ok(())
    }

    /// Adds the sections that [`Self::add`] leaves to the cubins.
    pub fn add_packed_device_code(&mut self, elf: &[u8]) {
        let Ok(file) = object::File::parse(elf) else { return self.add_opaque(elf) };
        for section in file.sections().filter(|section| section.name().is_ok_and(|name| name.contains("fatbin"))) {
            self.add_opaque(section.data().unwrap_or(elf));
        }
    }

    pub fn finish(self) -> Digest {
        self.hasher.finalize().into()
    }
}
