//! The world in which the release was recorded: see `tests/data/released/README.md`.

use crate::{
    fake_github::Item,
    gpu::*,
    harness::*,
    stage::{OUTSIDER, Stage},
};
use farm_testbed::Postgres;
use std::{
    fs,
    path::{Path, PathBuf},
};

const REPOSITORY: &str = "https://example.com/toy.git";
const CUDA: &str = "13.0.88";
const WATCH: &str = "[watch.toy]\nrepo = 'acme/toy'\nbranch = 'main'\ncases = ['asks']\npost = true\ndrift_days = 0\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Release {
    Format1,
    Format2,
}

impl Release {
    pub fn data(self, name: &str) -> PathBuf {
        let commit = if self == Self::Format1 { "3abeb6c" } else { "b7061d3" };
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/released").join(commit).join(name)
    }
}

fn shell(world: &World, script: &str) {
    let mut command = world.command("sh", "-ec");
    command.arg(script);
    let output = finish(command);
    assert_eq!(output.status, 0, "{script}: {}", output.stderr);
}

/// With the recorded repository, cases and configuration. The farm's home is empty, and nothing of it runs.
pub fn stage(release: Release) -> Stage {
    let mut stage = Stage::new();
    let world = &mut stage.world;
    world.env.push(("DATA", release.data("").display().to_string()));
    shell(
        world,
        r#"rm -rf toy cases asks
        git init -q --bare -b main toy
        git -C toy fast-import --quiet < "$DATA/toy.fast-export"
        cp -r "$DATA/cases" cases
        cp "$DATA/config.toml" home/config.toml"#,
    );
    // Git reads the folder in place of the URL, and may use no network.
    let toy = world.path("toy");
    world.write("gitconfig", &format!("[url \"file://{}\"]\ninsteadOf = {REPOSITORY}\n", toy.display()));
    world.env.push(("GIT_CONFIG_GLOBAL", world.path("gitconfig").display().to_string()));
    world.env.push(("GIT_ALLOW_PROTOCOL", "file".into()));
    stage.github.hub().clone_url = Some(REPOSITORY.into());
    stage
}

/// By an outsider, and so long ago that the bot leaves it alone.
pub fn open_pull_request(stage: &Stage, number: u64) {
    let head = stage.world.git(&format!("-C toy rev-parse refs/pull/{number}/head"));
    let base = stage.world.git("-C toy rev-parse mended");
    let pull = Item { author: OUTSIDER.into(), title: "Change".into(), head: Some(head), base, ..Item::default() };
    stage.github.hub().items.insert(number, pull);
}

pub fn merge_pull_request(stage: &Stage, number: u64) {
    open_pull_request(stage, number);
    stage.github.hub().change(number, |pull| {
        pull.closed = true;
        pull.merged_as = pull.head.clone();
    });
    stage.world.git(&format!("-C toy update-ref refs/heads/main refs/pull/{number}/head"));
}

/// Puts the farm and GitHub as they were when the release's controller was killed. Without a server, it is SQLite.
pub fn restore(stage: &mut Stage, release: Release, server: Option<&Postgres>) {
    (1..=3).for_each(|number| open_pull_request(stage, number));
    merge_pull_request(stage, 4);
    stage.world.write("home/config.toml", &(fs::read_to_string(release.data("config.toml")).unwrap() + WATCH));
    shell(&stage.world, r#"cp -r "$DATA/blobs" home/blobs"#);
    let read = |name| fs::read_to_string(release.data(name)).unwrap();
    // A sweep's budget counts from the start of its run.
    let now = farm_store::Millis::now().0;
    let is_sweeping = release == Release::Format2;
    let rows =
        read("rows.sql") + &format!("UPDATE runs SET created_ms = {now} WHERE state = 'running' AND {is_sweeping};");
    let Some(server) = server else {
        let url = format!("sqlite://{}?mode=rwc", stage.world.path("home/farm.db").display());
        return execute(stage, &url, read("schema.sqlite.sql") + &rows);
    };
    execute(stage, &server.url(), read("schema.postgres.sql") + &rows);
    // Rows that bring their ids leave PostgreSQL's counters behind.
    for table in ["runs", "jobs", "attempts", "outbox", "errands", "series"] {
        server.query(&format!("SELECT setval('{table}_id_seq', max(id)) FROM {table}"));
    }
    if release == Release::Format2 {
        server.query("SELECT setval('acceptances_id_seq', max(id)) FROM acceptances");
    }
    stage.world.env.push(("FARM_DATABASE_URL", server.url()));
}

fn execute(stage: &Stage, url: &str, script: String) {
    sqlx::any::install_default_drivers();
    stage.github.runtime.block_on(async {
        let database = sqlx::AnyPool::connect(url).await.unwrap();
        sqlx::raw_sql(sqlx::AssertSqlSafe(format!("BEGIN; {script} COMMIT;"))).execute(&database).await.unwrap();
        database.close().await;
    });
}

/// A stored job waits for the very toolchain that it was planned with, so agents here all claim to have that.
pub fn use_recorded_toolchain(world: &mut World) {
    let toolkit = pinned_toolkit();
    use_recorded_sanitizer(world, &toolkit);
    world.write("gpu", "");
    let real = which::which("g++").unwrap();
    let script = format!("#!/bin/sh\n[ \"$1\" = --version ] && exec echo 'g++ (toy) 1.0'\nexec {real:?} \"$@\"\n");
    world.write("host/g++", &script);
    shell(world, "install -D host/g++ host/bin/g++");
    world.env.push(("PATH", format!("{}:{}", world.path("host/bin").display(), std::env::var("PATH").unwrap())));
}

/// Installed if need be, whichever other toolkit the machine has.
fn pinned_toolkit() -> PathBuf {
    let world = World::new();
    world.json(&format!("run --project toy --rev HEAD --case asks --cuda {CUDA}"), 0);
    let installed = toolkits().join(CUDA);
    if installed.exists() { installed } else { toolkit_root() }
}
