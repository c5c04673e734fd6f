//! What callers present: a bearer token and, for an agent, the key of its process.

use farm_model::text::decoded;
use std::{
    fmt,
    path::{Path, PathBuf},
};
use subtle::ConstantTimeEq;
use tonic::metadata::MetadataMap;

#[derive(Clone)]
pub struct Token {
    secret: String,
    /// Read anew for each use, since Kubernetes replaces a projected token before it expires.
    file: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum BadToken {
    #[error("cannot read the token file {0}: {1}")]
    Unreadable(String, std::io::Error),
    #[error("a token is one word of printable ASCII, such as `openssl rand -hex 32` writes")]
    Malformed,
}

impl Token {
    pub fn new(secret: &str) -> Result<Self, BadToken> {
        let secret = secret.trim();
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(BadToken::Malformed);
        }
        Ok(Self { secret: secret.into(), file: None })
    }

    fn read(file: &Path) -> Result<Self, BadToken> {
        let secret = std::fs::read(file).map_err(|e| BadToken::Unreadable(file.display().to_string(), e))?;
        Ok(Self { file: Some(file.into()), ..Self::new(&decoded(&secret))? })
    }

    /// From a file if one is named, or else from the variable. Never from a flag: any process can read those.
    pub fn configured(file: Option<&Path>, variable: &str) -> Result<Option<Self>, BadToken> {
        file.map(Self::read).or_else(|| Some(Self::new(&std::env::var(variable).ok()?))).transpose()
    }

    /// While its file is being replaced and cannot be read, it is what that held at first.
    pub(crate) fn current(&self) -> String {
        self.file.as_deref().and_then(|file| Self::read(file).ok()).map_or(self.secret.clone(), |token| token.secret)
    }

    pub fn is(&self, given: &str) -> bool {
        given.as_bytes().ct_eq(self.current().as_bytes()).into()
    }

    /// The token that a call came with.
    pub fn presented(metadata: &MetadataMap) -> Option<&str> {
        metadata.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

/// `HOST SECRET`. An agent's name ends in a hash of it, so nobody else can take the name.
#[derive(Clone)]
pub struct AgentKey(pub(crate) String);

impl AgentKey {
    pub(crate) const METADATA: &str = "agent-key";

    pub fn new(host: &str) -> Self {
        Self(format!("{} {:032x}", Self::plain(host), rand::random::<u128>()))
    }

    pub fn presented(metadata: &MetadataMap) -> Option<Self> {
        Some(Self(metadata.get(Self::METADATA)?.to_str().ok()?.into()))
    }

    pub fn name(&self) -> String {
        let host = self.0.split(' ').next().unwrap_or_default();
        format!("{}-{:.16}", Self::plain(host), blake3::hash(self.0.as_bytes()).to_hex().as_str())
    }

    fn plain(host: &str) -> String {
        host.chars().filter(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.')).take(63).collect()
    }
}
