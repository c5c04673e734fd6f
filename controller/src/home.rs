//! The farm's folder as a whole.

use crate::{
    config::Config,
    error::{Error, Result},
};
use farm_store::{Places, Store};
use std::{
    fs::{self, DirBuilder, Permissions},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::Path,
};

/// Keeps sources, logs and reports from the machine's other users. Toolkits stay as they are.
pub(crate) fn close_to_others(home: &Path) {
    // What cannot be made here is reported by whoever needs it. A volume may have another owner.
    for folder in ["blobs", "sources", "agents"].map(|name| home.join(name)) {
        DirBuilder::new().mode(0o700).create(&folder).ok();
        fs::set_permissions(folder, Permissions::from_mode(0o700)).ok();
    }
    for file in ["farm.db", "farm.db-wal", "farm.db-shm"] {
        fs::set_permissions(home.join(file), Permissions::from_mode(0o600)).ok();
    }
}

/// Makes `folder` a farm that has only the cached results of `home`, up to the configured size. Gives their number.
pub async fn export_results(home: &Path, folder: &Path, config: &Config) -> Result<usize> {
    if !home.join("farm.db").exists() {
        return Err(Error::BadInput(format!("{} holds no results: check FARM_HOME", home.display())));
    }
    let from = Store::open(home, &Places::default(), "export").await?;
    let to = Store::open(folder, &Places::default(), "export").await?;
    Ok(from.copy_cache_to(&to, config.cache_mib << 20).await?)
}
