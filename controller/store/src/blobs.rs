//! Trees, cases, programs and logs, by digest. The database knows which exist and when each was used.

use crate::{Millis, Result, Store};
use farm_core::Digest;
use object_store::{ObjectStoreExt, path::Path};
use sqlx::query;

fn location(digest: &str) -> Path {
    Path::from_iter([&digest[..2], digest])
}

impl Store {
    pub async fn put_blob(&self, content: Vec<u8>, now: Millis) -> Result<Digest> {
        let (digest, bytes) = (Digest::of(&content), content.len() as i64);
        if !self.touch_blob(&digest, now).await? {
            self.objects.put(&location(digest.as_str()), content.into()).await?;
            let upsert =
                "INSERT INTO blobs (digest, bytes, used_ms) VALUES ($1, $2, $3) ON CONFLICT (digest) DO NOTHING";
            query(upsert).bind(digest.as_str()).bind(bytes).bind(now.0).execute(&self.pool).await?;
        }
        Ok(digest)
    }

    pub async fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        match self.objects.get(&location(digest.as_str())).await {
            Ok(found) => Ok(Some(found.bytes().await?.into())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Marks a blob as used. False if it is not there.
    pub async fn touch_blob(&self, digest: &Digest, now: Millis) -> Result<bool> {
        let update = "UPDATE blobs SET used_ms = $2 WHERE digest = $1";
        let known = query(update).bind(digest.as_str()).bind(now.0).execute(&self.pool).await?.rows_affected() == 1;
        Ok(known && self.objects.head(&location(digest.as_str())).await.is_ok())
    }
}
