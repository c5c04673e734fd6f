//! The bearer token that callers present.

use std::{fmt, path::Path};
use subtle::ConstantTimeEq;
use tonic::{
    Request, Status,
    metadata::{Ascii, MetadataValue},
};

#[derive(Clone)]
pub struct Token(MetadataValue<Ascii>);

#[derive(Debug, thiserror::Error)]
pub enum BadToken {
    #[error("cannot read the token file {0}: {1}")]
    Unreadable(String, std::io::Error),
    #[error("a token is one word of printable ASCII, such as `openssl rand -hex 32` writes")]
    Malformed,
}

impl Token {
    pub fn new(secret: &str) -> Result<Self, BadToken> {
        let secret = secret.trim_start_matches('\u{feff}').trim();
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(BadToken::Malformed);
        }
        let mut value: MetadataValue<Ascii> = format!("Bearer {secret}").parse().map_err(|_| BadToken::Malformed)?;
        value.set_sensitive(true);
        Ok(Self(value))
    }

    /// From a file if one is named, or else from `FARM_TOKEN`. Never from a flag: any process can read those.
    pub fn configured(file: Option<&Path>) -> Result<Option<Self>, BadToken> {
        let read = |path: &Path| {
            std::fs::read_to_string(path).map_err(|e| BadToken::Unreadable(path.display().to_string(), e))
        };
        let secret = file.map(read).transpose()?.or_else(|| std::env::var("FARM_TOKEN").ok());
        secret.as_deref().map(Self::new).transpose()
    }

    pub(crate) fn attach<T>(&self, request: &mut Request<T>) {
        request.metadata_mut().insert("authorization", self.0.clone());
    }

    pub fn verify<T>(&self, request: &Request<T>) -> Result<(), Status> {
        match request.metadata().get("authorization") {
            Some(given) if bool::from(given.as_bytes().ct_eq(self.0.as_bytes())) => Ok(()),
            Some(_) => Err(Status::unauthenticated("the token is wrong: check FARM_TOKEN or --token-file")),
            None => Err(Status::unauthenticated("this controller wants a token: set FARM_TOKEN or pass --token-file")),
        }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
