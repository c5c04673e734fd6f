//! A built program, and the shared libraries that travel with it.

use crate::workspace::Workspace;
use farm_model::{Digest, folders::PROGRAM};
use memchr::memmem;
use std::collections::BTreeMap;

/// Where a program's archive has its shared libraries.
pub(crate) const LIBRARIES: &str = "lib";

/// By file name.
#[derive(Default)]
pub(super) struct Libraries(BTreeMap<String, Vec<u8>>);

impl Libraries {
    /// The first of a name stays.
    pub fn add(&mut self, name: &str, content: Vec<u8>) {
        self.0.entry(name.to_owned()).or_insert(content);
    }

    /// Whether one that the program names, itself or through others, holds kernels.
    pub fn bring_device_code(&self, program: &[u8]) -> bool {
        let mut unnamed: Vec<_> = self.0.iter().collect();
        let mut loaded = vec![program];
        while let Some(file) = loaded.pop() {
            for (_, library) in unnamed.extract_if(.., |(name, _)| memmem::find(file, name.as_bytes()).is_some()) {
                if has_device_code(library) {
                    return true;
                }
                loaded.push(library);
            }
        }
        false
    }

    pub async fn pack_with(&self, program: Option<&[u8]>, workspace: &Workspace<'_>) -> anyhow::Result<Digest> {
        let mut archive = farm_archive::Writer::new()?;
        if let Some(program) = program {
            archive.add(PROGRAM, program, true)?;
        }
        for (name, content) in &self.0 {
            archive.add(&format!("{LIBRARIES}/{name}"), content, true)?;
        }
        workspace.put(&archive.finish()?).await
    }
}

pub(super) fn has_device_code(elf: &[u8]) -> bool {
    use object::Object;
    object::File::parse(elf).is_ok_and(|file| file.section_by_name(".nv_fatbin").is_some())
}
