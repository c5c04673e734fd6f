//! A blob that arrives in pieces. It goes to a file, so that neither large uploads nor many fill the memory.

use crate::{blobs::location, error::Result, store::Store, time::Millis};
use farm_model::Digest;
use object_store::buffered::BufWriter;
use tokio::{
    fs::File,
    io::{AsyncSeekExt, AsyncWriteExt, BufReader},
};

/// How many uploads are copied to the blobs at once. Each holds two parts in memory.
pub(crate) const COPY_SLOTS: usize = 8;
/// S3 takes no part below 5 MiB.
const PART_BYTES: usize = 8 << 20;
const READ_BYTES: usize = 256 << 10;

/// Its file has no name, so an upload that is given up leaves nothing behind.
pub struct Upload {
    file: File,
    hasher: blake3::Hasher,
}

impl Upload {
    pub async fn append(&mut self, piece: &[u8]) -> Result<()> {
        self.hasher.update(piece);
        Ok(self.file.write_all(piece).await?)
    }

    pub fn bytes(&self) -> u64 {
        self.hasher.count()
    }
}

impl Store {
    pub fn begin_upload(&self) -> Result<Upload> {
        Ok(Upload { file: tempfile::tempfile_in(&self.upload_folder)?.into(), hasher: blake3::Hasher::new() })
    }

    /// Makes it a blob. Replaces a copy that is damaged.
    pub async fn finish_upload(&self, mut upload: Upload, now: Millis) -> Result<Digest> {
        let digest = Digest::from(upload.hasher.finalize());
        if self.has_sound_blob(&digest, now).await? {
            return Ok(digest);
        }
        upload.file.flush().await?;
        upload.file.rewind().await?;
        let _slot = self.copy_slots.acquire().await.expect("it is never closed");
        let mut blob =
            BufWriter::with_capacity(self.objects.clone(), location(&digest), PART_BYTES).with_max_concurrency(1);
        tokio::io::copy_buf(&mut BufReader::with_capacity(READ_BYTES, &mut upload.file), &mut blob).await?;
        blob.shutdown().await?;
        self.note_blob(&digest, upload.bytes(), now).await?;
        Ok(digest)
    }
}
