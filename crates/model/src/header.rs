//! Compiling a header by itself. That is an ordinary case with an empty source, and the header in its flags.

use crate::{
    arch::Arch,
    case::{Case, CaseKind},
    case_config::{Config, Files},
    check::Check,
    digest::Digest,
};
use serde::{Deserialize, Serialize};

/// Starts the name of such a case, as in `header:cub/cub.cuh`.
pub const HEADER_CASE: &str = "header:";
const SOURCE: &str = "empty.cu";

/// A changed header, and how to have a compiler read it if no case does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeaderCheck {
    /// In the repository.
    pub path: String,
    pub is_added: bool,
    /// The headers that the change removes, if this one may be one of them under a new name.
    #[serde(default)]
    pub old_names: Vec<String>,
    /// What to include, tried in order: the header itself, and then headers that include it.
    pub routes: Vec<String>,
    pub arches: Vec<Arch>,
    /// No case can include it, so it need not wait to see what the cases read.
    pub goes_first: bool,
    /// The archive of [`header_case_files`].
    pub files: Digest,
}

pub fn header_case_files() -> Files {
    [(SOURCE.to_owned(), Vec::new())].into()
}

/// Whether a name is fit for a compiler's command line. nvcc passes its flags through a shell.
pub fn is_plain_header_name(name: &str) -> bool {
    crate::text::stays_inside(name) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_./+-".contains(c))
}

impl Case {
    /// `name` is as in an `#include`, and `files` is the archive of [`header_case_files`].
    pub fn for_header(project: &str, name: &str, arches: Vec<Arch>, files: Digest) -> Self {
        let config = Config {
            project: project.into(),
            source: SOURCE.into(),
            flags: vec!["-include".into(), name.into()],
            arch: arches,
            checks: Some(vec![Check::Build]),
            ..Config::default()
        };
        let content = Self::content_of(&header_case_files());
        Self {
            name: format!("{HEADER_CASE}{name}"),
            files,
            content,
            config,
            measures: false,
            algorithm: Some(format!("<{name}>")),
            kind: CaseKind::Header,
        }
    }

    /// What the case of a header, or a generated one, includes itself.
    pub fn headers_chosen_by_the_farm(&self) -> Vec<&str> {
        let alone = self.name.strip_prefix(HEADER_CASE).filter(|_| self.is_for_a_header());
        let lines = self.generated().into_iter().flat_map(|generated| generated.text.lines());
        lines.filter_map(|line| line.strip_prefix("#include <")?.strip_suffix('>')).chain(alone).collect()
    }

    pub fn is_for_a_header(&self) -> bool {
        self.kind == CaseKind::Header
    }
}
