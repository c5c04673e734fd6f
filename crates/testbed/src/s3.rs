use crate::{
    process::{Process, free_port},
    tools::tool,
};
use std::process::Command;
use tempfile::TempDir;

const KEY: &str = "key-of-the-test";

/// MinIO, with the bucket `farm`.
pub struct S3 {
    _server: Process,
    pub folder: TempDir,
    port: u16,
}

impl S3 {
    pub fn start() -> Self {
        let (folder, port) = (TempDir::new().expect("there is a place for it"), free_port());
        std::fs::create_dir_all(folder.path().join("data/farm")).expect("the folder is new");
        let mut minio = Command::new(tool("minio"));
        minio.args(["server", "data", "--address", &format!("127.0.0.1:{port}")]).current_dir(&folder);
        minio.envs([("MINIO_ROOT_USER", KEY), ("MINIO_ROOT_PASSWORD", KEY), ("MINIO_BROWSER", "off")]);
        let server =
            Process::start(minio.env("MINIO_UPDATE", "off").env("HOME", folder.path()), folder.path().join("log"));
        server.wait_for("API: http");
        Self { _server: server, folder, port }
    }

    /// What points a controller at it.
    pub fn variables(&self) -> [(&'static str, String); 5] {
        [
            ("FARM_BLOBS_URL", "s3://farm/blobs".into()),
            ("AWS_ENDPOINT", format!("http://127.0.0.1:{}", self.port)),
            ("AWS_ALLOW_HTTP", "true".into()),
            ("AWS_ACCESS_KEY_ID", KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", KEY.into()),
        ]
    }
}
