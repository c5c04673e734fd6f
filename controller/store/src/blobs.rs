//! Trees, cases, programs and logs, by digest. The database knows which exist and when each was used.
//! A blob that is found damaged is dropped, so that whoever needs it makes it again.

use crate::{error::Result, store::Store, time::Millis};
use farm_model::Digest;
use futures::TryStreamExt;
use object_store::{ObjectStoreExt, path::Path};
use sqlx::{query, query_as, query_scalar};
use std::time::Duration;

/// A request's files are stored a moment before its run is, so this much of the past is kept too.
const GRACE: Duration = Duration::from_secs(600);

pub(crate) fn location(digest: &Digest) -> Path {
    Path::from_iter([&digest.as_str()[..2], digest.as_str()])
}

fn if_found<T>(result: object_store::Result<T>) -> Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        found => Ok(Some(found?)),
    }
}

#[derive(sqlx::FromRow)]
struct BlobRow {
    #[sqlx(try_from = "String")]
    digest: Digest,
    bytes: i64,
    used_ms: i64,
}

impl Store {
    /// Replaces a copy that is damaged.
    pub async fn put_blob(&self, content: Vec<u8>, now: Millis) -> Result<Digest> {
        let digest = Digest::of(&content);
        let bytes = content.len() as u64;
        if !self.has_sound_blob(&digest, now).await? {
            self.objects.put(&location(&digest), content.into()).await?;
            self.note_blob(&digest, bytes, now).await?;
        }
        Ok(digest)
    }

    pub(crate) async fn note_blob(&self, digest: &Digest, bytes: u64, now: Millis) -> Result<()> {
        let upsert = "INSERT INTO blobs (digest, bytes, used_ms) VALUES ($1, $2, $3)
                      ON CONFLICT (digest) DO UPDATE SET bytes = $2, used_ms = $3";
        query(upsert).bind(digest.as_str()).bind(bytes as i64).bind(now.0).execute(&self.pool).await?;
        Ok(())
    }

    /// Like [`Self::touch_blob`], but reads all of it.
    pub(crate) async fn has_sound_blob(&self, digest: &Digest, now: Millis) -> Result<bool> {
        if !self.touch_blob(digest, now).await? {
            return Ok(false);
        }
        let Some(found) = if_found(self.objects.get(&location(digest)).await)? else { return Ok(false) };
        let mut chunks = found.into_stream();
        let mut hasher = blake3::Hasher::new();
        while let Some(chunk) = chunks.try_next().await? {
            hasher.update(&chunk);
        }
        Ok(Digest::from(hasher.finalize()) == *digest)
    }

    /// Marks a blob as used. False if it is not there, or has the wrong size.
    pub async fn touch_blob(&self, digest: &Digest, now: Millis) -> Result<bool> {
        let update = query_scalar::<_, i64>("UPDATE blobs SET used_ms = $2 WHERE digest = $1 RETURNING bytes");
        let Some(bytes) = update.bind(digest.as_str()).bind(now.0).fetch_all(&self.pool).await?.pop() else {
            return Ok(false);
        };
        let Some(found) = if_found(self.objects.head(&location(digest)).await)? else { return Ok(false) };
        if found.size != bytes as u64 {
            self.drop_damaged(digest).await?;
            return Ok(false);
        }
        Ok(true)
    }

    /// `None` if it is not there, or is damaged.
    pub async fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        let Some(found) = if_found(self.objects.get(&location(digest)).await)? else { return Ok(None) };
        let content: Vec<u8> = found.bytes().await?.into();
        if Digest::of(&content) != *digest {
            self.drop_damaged(digest).await?;
            return Ok(None);
        }
        Ok(Some(content))
    }

    async fn drop_damaged(&self, digest: &Digest) -> Result<()> {
        tracing::warn!("the stored blob {digest} is damaged, and is dropped");
        query("DELETE FROM blobs WHERE digest = $1").bind(digest.as_str()).execute(&self.pool).await?;
        if_found(self.objects.delete(&location(digest)).await)?;
        Ok(())
    }

    /// A blob's size, and up to `limit` bytes of it from `start`, or from that far before its end. Damage is noticed
    /// only in a blob that is no larger than `limit`.
    pub async fn blob_part(&self, digest: &Digest, start: Option<u64>, limit: u64) -> Result<Option<(u64, Vec<u8>)>> {
        let Some(found) = if_found(self.objects.head(&location(digest)).await)? else { return Ok(None) };
        let size = found.size;
        if size <= limit && self.blob(digest).await?.is_none() {
            return Ok(None);
        }
        let start = start.unwrap_or(size.saturating_sub(limit));
        if start >= size {
            return Ok(Some((size, Vec::new())));
        }
        let part = self.objects.get_range(&location(digest), start..size.min(start + limit)).await?;
        Ok(Some((size, part.into())))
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
        let unused: Vec<BlobRow> = query_as(unused).bind(needed_since.0).fetch_all(&self.pool).await?;
        let mut evicted_until = 0;
        for BlobRow { digest, bytes, used_ms: used } in unused {
            if excess == 0 && used >= cutoff.0 {
                break;
            }
            // Another process may have used it meanwhile.
            let delete = query("DELETE FROM blobs WHERE digest = $1 AND used_ms = $2").bind(digest.as_str()).bind(used);
            if delete.execute(&self.pool).await?.rows_affected() == 1 {
                // A blob that cannot be deleted only takes room, and must not keep the others.
                if let Err(error) = if_found(self.objects.delete(&location(&digest)).await) {
                    tracing::warn!(%error, "cannot delete the blob {digest}");
                }
                excess = excess.saturating_sub(bytes as u64);
                evicted_until = used;
            }
        }
        query("DELETE FROM cache WHERE used_ms < $1").bind(evicted_until).execute(&self.pool).await?;
        Ok(())
    }
}
