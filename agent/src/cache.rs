//! The agent's folder: archives that it has unpacked, which jobs share and only read, and the jobs' own folders.

use farm_model::Digest;
use farm_proto::Client;
use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};
use tempfile::TempDir;
use tokio::sync::OnceCell;
use tonic::Status;

/// How many unpacked archives are kept beyond those in use.
const KEPT: usize = 24;

pub(crate) type Unpacked = Arc<TempDir>;

pub(crate) struct Cache {
    client: Client,
    /// The most recently used is last.
    unpacked: Mutex<Vec<(Digest, Arc<OnceCell<Unpacked>>)>>,
    folder: PathBuf,
    _alive: File,
}

impl Cache {
    /// Makes this process's folder in `parent`, and clears those that earlier agents left.
    pub fn new(parent: &Path, client: Client) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let turn = File::open(parent)?;
        turn.lock()?;
        let unlocked = |path: PathBuf| Some((File::open(&path).ok().filter(|folder| folder.try_lock().is_ok())?, path));
        let left: Vec<_> = fs::read_dir(parent)?.flatten().filter_map(|entry| unlocked(entry.path())).collect();
        // What cannot be removed now is tried again by the next agent.
        std::thread::spawn(|| left.into_iter().for_each(|(_lock, path)| drop(fs::remove_dir_all(path))));
        let folder = tempfile::Builder::new().prefix("").tempdir_in(parent.canonicalize()?)?.keep();
        let alive = File::open(&folder)?;
        alive.lock()?;
        Ok(Self { client, unpacked: Mutex::default(), folder, _alive: alive })
    }

    pub fn new_folder(&self) -> io::Result<TempDir> {
        tempfile::Builder::new().prefix("").tempdir_in(&self.folder)
    }

    pub async fn unpacked(&self, archive: &Digest) -> anyhow::Result<Unpacked> {
        let (cell, evicted) = {
            let mut cache = self.unpacked.lock().expect("nothing panics while it is held");
            let known = cache.iter().position(|(digest, _)| digest == archive);
            let entry = known.map_or_else(|| (archive.clone(), Arc::default()), |index| cache.remove(index));
            cache.push(entry.clone());
            (entry.1, (cache.len() > KEPT).then(|| cache.remove(0)))
        };
        tokio::task::spawn_blocking(|| drop(evicted));
        let unpack = || async {
            let (content, folder) = (self.get(archive).await?, self.new_folder()?);
            let work = move || farm_archive::unpack(&content, folder.path()).map(|()| Arc::new(folder));
            anyhow::Ok(tokio::task::spawn_blocking(work).await??)
        };
        cell.get_or_try_init(unpack).await.cloned()
    }

    pub async fn get(&self, blob: &Digest) -> anyhow::Result<Vec<u8>> {
        patiently(|| self.client.get(blob)).await
    }

    pub async fn put(&self, content: &[u8]) -> anyhow::Result<Digest> {
        patiently(|| self.client.put(content)).await
    }
}

/// Deleting trees would hold up the end of every command, so the next agent does it while it works.
impl Drop for Cache {
    fn drop(&mut self) {
        std::mem::forget(std::mem::take(&mut self.unpacked));
    }
}

/// Waits out a controller that is away.
async fn patiently<T, F: Future<Output = Result<T, Status>>>(transfer: impl Fn() -> F) -> anyhow::Result<T> {
    loop {
        match transfer().await {
            Err(status) if Client::is_disconnect(&status) => tokio::time::sleep(Duration::from_millis(500)).await,
            result => return result.map_err(|status| anyhow::anyhow!("{}", status.message())),
        }
    }
}
