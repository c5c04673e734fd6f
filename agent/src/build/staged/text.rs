//! A unit's preprocessed text, for the host and for the device.

use crate::{build::dependencies::in_tree, workspace::Workspace};
use farm_model::{Depth, Digest, HostText, LineTable};
use farm_toolchain::preprocessed::Preprocessed;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, ops::Range, path::Path};

pub(super) struct Text {
    host: Pass,
    device: Pass,
}

struct Pass {
    text: Preprocessed,
    /// For each of its files, the path within the tree.
    paths: Vec<Option<String>>,
}

/// The lines that became code, given by their tokens. So they can be found again after lines have moved.
#[derive(Serialize, Deserialize)]
pub(super) struct TokensInCode {
    host: Vec<Range<u32>>,
    device: Vec<Range<u32>>,
}

/// Tokens that have passed a front end.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Parsed {
    pub front_end: Depth,
    pub tokens: Digest,
}

impl Text {
    pub async fn read(workspace: &Workspace<'_>, tree: &Path, host: Vec<u8>, device: Vec<u8>) -> anyhow::Result<Self> {
        let both = workspace.blocking(move || Ok([host, device].map(|text| Preprocessed::read(&text)))).await?;
        let [host, device] = both.map(|text| {
            let paths = text.files.iter().map(|file| in_tree(workspace, tree, file)).collect();
            Pass { text, paths }
        });
        Ok(Self { host, device })
    }

    pub fn tokens(&self) -> Digest {
        Digest::of_value(&(&self.host.text.tokens, &self.device.text.tokens))
    }

    pub fn parsed_for_the_host(&self) -> Parsed {
        Parsed { front_end: Depth::HostFrontEnd, tokens: self.host.text.tokens.clone() }
    }

    pub fn parsed_for_the_device(&self) -> Parsed {
        Parsed { front_end: Depth::FrontEnd, tokens: self.device.text.tokens.clone() }
    }

    pub fn files(&self) -> Vec<String> {
        BTreeSet::from_iter(self.host.text.files.iter().chain(&self.device.text.files)).into_iter().cloned().collect()
    }

    pub fn of_host(&self) -> HostText {
        let host = &self.host.text;
        HostText { sum_of_lines: host.sum_of_lines(), host_only_lines: host.lines_missing_from(&self.device.text) }
    }

    pub fn tokens_on(&self, lines: &LineTable) -> TokensInCode {
        let [host, device] = [&self.host, &self.device].map(|pass| pass.text.tokens_on(lines, &pass.paths));
        TokensInCode { host, device }
    }

    pub fn lines_of(&self, tokens: &TokensInCode) -> LineTable {
        let mut lines = LineTable::new();
        self.host.text.add_lines_of(&tokens.host, &self.host.paths, &mut lines);
        self.device.text.add_lines_of(&tokens.device, &self.device.paths, &mut lines);
        lines
    }
}
