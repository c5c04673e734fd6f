//! Trees, cases, programs and logs, by digest. The database knows which exist and when each was used.

use crate::{Millis, Result, Store};
use farm_core::model::Digest;
use object_store::{ObjectStoreExt, path::Path};
use sqlx::{query, query_as, query_scalar};
use std::time::Duration;

/// A request's files are stored a moment before its run is, so this much of the past is kept too.
const GRACE: Duration = Duration::from_secs(600);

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

    /// A blob's size, and up to `limit` bytes of it from `start`, or from that far before its end.
    pub async fn blob_part(&self, digest: &Digest, start: Option<u64>, limit: u64) -> Result<Option<(u64, Vec<u8>)>> {
        let size = match self.objects.head(&location(digest.as_str())).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            found => found?.size,
        };
        let start = start.unwrap_or(size.saturating_sub(limit));
        if start >= size {
            return Ok(Some((size, Vec::new())));
        }
        Ok(Some((
            size,
            self.objects.get_range(&location(digest.as_str()), start..size.min(start + limit)).await?.into(),
        )))
    }

    /// Deletes the least recently used blobs until `max_bytes` are left and none is unused since `cutoff`, but none
    /// that a running run may need.
    pub async fn evict(&self, max_bytes: u64, cutoff: Millis, now: Millis) -> Result<()> {
        let totals = "SELECT CAST(coalesce(sum(bytes), 0) AS BIGINT), coalesce(min(used_ms), $1) FROM blobs";
        let (total, stalest): (i64, i64) = query_as(totals).bind(now.0).fetch_one(&self.pool).await?;
        let mut excess = (total as u64).saturating_sub(max_bytes);
        if excess == 0 && stalest >= cutoff.0 {
            return Ok(());
        }
        let oldest = "SELECT coalesce(min(created_ms), $1) FROM runs WHERE state = 'running'";
        let needed_since = Millis(query_scalar(oldest).bind(now.0).fetch_one(&self.pool).await?).before(GRACE);
        let unused = "SELECT digest, bytes, used_ms FROM blobs WHERE used_ms < $1 ORDER BY used_ms";
        let unused: Vec<(String, i64, i64)> = query_as(unused).bind(needed_since.0).fetch_all(&self.pool).await?;
        let mut evicted_until = 0;
        for (digest, bytes, used) in unused {
            if excess == 0 && used >= cutoff.0 {
                break;
            }
            // Another process may have used it meanwhile.
            let delete = query("DELETE FROM blobs WHERE digest = $1 AND used_ms = $2").bind(&digest).bind(used);
            if delete.execute(&self.pool).await?.rows_affected() == 1 {
                self.objects.delete(&location(&digest)).await.ok();
                (excess, evicted_until) = (excess.saturating_sub(bytes as u64), used);
            }
        }
        query("DELETE FROM cache WHERE used_ms < $1").bind(evicted_until).execute(&self.pool).await?;
        Ok(())
    }

    /// Marks a blob as used. False if it is not there.
    pub async fn touch_blob(&self, digest: &Digest, now: Millis) -> Result<bool> {
        let update = "UPDATE blobs SET used_ms = $2 WHERE digest = $1";
        let known = query(update).bind(digest.as_str()).bind(now.0).execute(&self.pool).await?.rows_affected() == 1;
        Ok(known && self.objects.head(&location(digest.as_str())).await.is_ok())
    }
}
