//! Where a repository is, and whether two spellings name the same one.

use crate::error::{Error, Result};
use std::path::Path;

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// An absolute path.
    Local(String),
    Url(String),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        if text.starts_with('/') {
            return Ok(Self::Local(text.to_owned()));
        }
        let has_credentials = |rest: &str| rest.split('/').next().is_some_and(|host| host.contains('@'));
        match text.split_once("://") {
            // The URL is stored, and printed in reports.
            Some(("http" | "https", rest)) if has_credentials(rest) => Err(Error::Unknown(
                "--repo must not hold credentials: set GITHUB_TOKEN, or use a git credential helper".into(),
            )),
            Some(("http" | "https" | "ssh" | "git" | "file", _)) => Ok(Self::Url(text.to_owned())),
            None if text.starts_with("git@") => Ok(Self::Url(text.to_owned())),
            _ => Err(Error::Unknown(format!(
                "--repo `{text}` is neither a folder that exists, a git URL nor OWNER/NAME"
            ))),
        }
    }

    pub fn is_local(&self) -> bool {
        self.as_str().starts_with('/') || self.as_str().starts_with("file:")
    }

    pub(crate) fn as_str(&self) -> &str {
        let (Self::Local(text) | Self::Url(text)) = self;
        text
    }

    /// Whether git reaches this repository by `address`, a URL or an absolute path.
    pub(crate) fn is_at(&self, address: &str) -> bool {
        identity(self.as_str()) == identity(address)
    }
}

/// A real path, or `host/owner/name` without protocol, user and `.git`.
fn identity(address: &str) -> String {
    let address = address.strip_prefix("file://").unwrap_or(address);
    if address.starts_with('/') {
        let real = Path::new(address).canonicalize().unwrap_or_else(|_| address.into());
        return real.to_string_lossy().trim_end_matches("/.git").to_owned();
    }
    let (host, path) = match address.split_once("://") {
        Some((_, rest)) => rest.split_once('/'),
        None => address.split_once(':'),
    }
    .unwrap_or((address, ""));
    let host = host.rsplit('@').next().unwrap_or(host);
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_known_in_each_spelling_and_a_fork_is_another() {
        let own = Location::Url("https://example.com/Acme/toy.git".into());
        for same in
            ["https://me@example.com/acme/toy/", "git@example.com:acme/toy.git", "ssh://git@example.com/acme/toy"]
        {
            assert!(own.is_at(same), "{same}");
        }
        for other in [
            "https://example.com/fork/toy.git",
            "https://example.org/acme/toy.git",
            "https://example.org/x@example.com/acme/toy.git",
        ] {
            assert!(!own.is_at(other), "{other}");
        }
    }
}
