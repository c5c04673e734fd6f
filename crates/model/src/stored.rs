//! How stores hold what has since taken another shape in memory.

use crate::{
    case::{Case, CaseKind, Draft, Generated},
    case_config::Config,
    digest::Digest,
    header::HEADER_CASE,
    suite::Suite,
};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// A case in formats 1 and 2, where the fields that are set tell its kind.
#[derive(Serialize, Deserialize)]
struct CaseV2<'a> {
    name: Cow<'a, str>,
    files: Cow<'a, Digest>,
    /// Absent in format 1.
    #[serde(default)]
    content: Option<Cow<'a, Digest>>,
    config: Cow<'a, Config>,
    measures: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    algorithm: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    generated: Option<Cow<'a, Generated>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    suite: Option<Cow<'a, Suite>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_as_reported: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    draft: Option<Cow<'a, Draft>>,
}

impl Serialize for Case {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = CaseV2 {
            name: Cow::Borrowed(&self.name),
            files: Cow::Borrowed(&self.files),
            content: Some(Cow::Borrowed(&self.content)),
            config: Cow::Borrowed(&self.config),
            measures: self.measures,
            algorithm: self.algorithm.as_deref().map(Cow::Borrowed),
            generated: self.generated().map(Cow::Borrowed),
            suite: self.suite().map(Cow::Borrowed),
            is_as_reported: self.is_as_reported(),
            draft: self.draft().map(Cow::Borrowed),
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Case {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = CaseV2::deserialize(deserializer)?;
        let kind = match stored {
            CaseV2 { generated: Some(generated), .. } => CaseKind::Generated(generated.into_owned()),
            CaseV2 { suite: Some(suite), .. } => CaseKind::Suite(suite.into_owned().into()),
            CaseV2 { draft: Some(draft), is_as_reported, .. } => {
                CaseKind::Draft { draft: draft.into_owned(), is_as_reported }
            }
            CaseV2 { is_as_reported: true, .. } => CaseKind::Reported,
            _ if stored.name.starts_with(HEADER_CASE) => CaseKind::Header,
            _ => CaseKind::Written,
        };
        Ok(Self {
            name: stored.name.into_owned(),
            content: stored.content.unwrap_or(stored.files.clone()).into_owned(),
            files: stored.files.into_owned(),
            config: stored.config.into_owned(),
            measures: stored.measures,
            algorithm: stored.algorithm.map(Cow::into_owned),
            kind,
        })
    }
}
