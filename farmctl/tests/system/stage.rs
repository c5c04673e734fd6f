//! A farm that watches `toy` on a fake GitHub, and the people who use it.

use crate::{fake_github::*, harness::*};
use farm_store::{Millis, Places, RunId, RunRow, RunState, Store};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

pub const WEBHOOK_SECRET: &str = "secret-of-the-webhook";
pub const OUTSIDER: &str = "outsider";
/// Takes long enough for something to happen meanwhile.
pub const SLOW: &str = "#include <unistd.h>\ninline int answer() { sleep(100); return 40; }\n";

pub struct Stage {
    pub world: World,
    pub github: FakeGitHub,
    pub controller: Option<Background>,
    pub agent: Option<Background>,
}

impl Stage {
    /// Nothing of the farm runs yet.
    pub fn new() -> Self {
        let mut world = World::new();
        let github = FakeGitHub::start(world.path("toy"));
        world.env.extend([("GITHUB_API_URL", github.url.clone()), ("GITHUB_TOKEN", GITHUB_TOKEN.into())]);
        world.env.push(("GITHUB_WEBHOOK_SECRET", WEBHOOK_SECRET.into()));
        world.case("cases/asks", ASKS, "");
        Self { world, github, controller: None, agent: None }
    }

    pub fn with_app(mut self) -> Self {
        assert_eq!(finish(self.world.command("openssl", "genrsa -out app.pem 2048")).status, 0);
        self.github.hub().app_public_key =
            finish(self.world.command("openssl", "rsa -in app.pem -pubout")).stdout.into();
        self.world.env.retain(|(name, _)| *name != "GITHUB_TOKEN");
        self.world.env.extend([("GITHUB_APP_ID", "1".into()), ("GITHUB_APP_KEY_FILE", "app.pem".into())]);
        self
    }

    /// `github` and `watch` are keys of those tables.
    pub fn configure(&self, github: &str, watch: &str) {
        let poll = if github.contains("poll_seconds") { "" } else { "poll_seconds = 1" };
        let tables = format!("[github]\n{poll}\n{github}\n[watch.toy]\nrepo = 'acme/toy'\n{watch}");
        self.world.configure(&format!("catalogues = ['../cases']\n{tables}"));
    }

    pub fn watching(mut self, github: &str, watch: &str) -> Self {
        // The bot runs nothing unconfined.
        require_sandbox();
        self.configure(github, watch);
        self.controller = Some(self.world.controller());
        self.agent = Some(self.world.agent("--jobs 2"));
        self.controller.as_ref().unwrap().wait_for("leading");
        wait_until(|| self.polls() > 0, || self.log());
        self
    }

    pub fn posting(watch: &str) -> Self {
        Self::new().watching("", &format!("post = true\n{watch}"))
    }

    pub fn log(&self) -> String {
        self.controller.as_ref().map(Background::stderr).unwrap_or_default()
    }

    /// Opens a pull request, or replaces its commit. That is in no branch, as one from a fork is.
    pub fn push(&self, number: u64, author: &str, header: &str) -> String {
        self.world.git("-C toy checkout -q --detach main");
        let head = self.world.commit(&[("include/toy/toy.h", header), ("number", &number.to_string())]);
        self.world.git("-C toy checkout -q main");
        self.move_head(number, author, &head);
        head
    }

    pub fn move_head(&self, number: u64, author: &str, head: &str) {
        self.world.git(&format!("-C toy update-ref refs/pull/{number}/head {head}"));
        let base = self.world.git("-C toy rev-parse main");
        self.github.hub().change(number, |pull| {
            (pull.author, pull.title, pull.head, pull.base) = (author.into(), "Change".into(), Some(head.into()), base);
        });
    }

    pub fn say(&self, number: u64, author: &str, text: &str) -> u64 {
        self.github.hub().add_comment(number, author, text).id
    }

    /// Says it, and returns the farm's reactions once it is at rest.
    pub fn order(&self, number: u64, author: &str, text: &str) -> Vec<String> {
        let id = self.say(number, author, text);
        self.settle();
        self.github.hub().comments.iter().find(|comment| comment.id == id).unwrap().reactions.clone()
    }

    pub fn store<T>(&self, read: impl AsyncFnOnce(Store) -> farm_store::Result<T>) -> T {
        let database = self.world.env.iter().find(|(name, _)| *name == "FARM_DATABASE_URL").map(|(_, url)| url.clone());
        let (home, places) = (self.world.path("home"), Places { database, blobs: None });
        self.github.runtime.block_on(async { read(Store::open(&home, &places, "").await?).await }).unwrap()
    }

    /// The oldest first.
    pub fn runs(&self) -> Vec<RunRow> {
        self.store(async |store| store.runs(RunId(i64::MAX), 1000).await).into_iter().rev().collect()
    }

    pub fn polls(&self) -> usize {
        let is_poll =
            |call: &&Call| call.path.ends_with("/issues/comments") && call.query["page"] == "1" && call.status < 400;
        self.github.hub().calls.iter().filter(is_poll).count()
    }

    /// Read in the order in which one leads to the next, and twice, since a run leads to tasks again.
    pub fn is_at_rest(&self) -> bool {
        let end_of_time = Millis(i64::MAX);
        (0..2).all(|_| {
            self.store(async |store| {
                Ok(store.due_tasks(end_of_time, 1).await?.is_empty()
                    && store.runs(RunId(i64::MAX), 1000).await?.iter().all(|run| run.state != RunState::Running)
                    && store.next_in_outbox(end_of_time).await?.is_none())
            })
        })
    }

    /// Waits until the farm has seen all that has happened, and has nothing left to do.
    pub fn settle(&self) {
        let polls = self.polls();
        wait_until(|| self.polls() >= polls + 3 && self.is_at_rest(), || self.log());
    }

    /// The farm's comment, which must be its only one there.
    #[track_caller]
    pub fn comment(&self, number: u64) -> String {
        let comments = self.github.comments_on(number);
        assert_eq!(comments.len(), 1, "{comments:#?}\n{}", self.log());
        comments[0].clone()
    }

    pub fn wait_for_slow_job(&self, head: &str) {
        self.agent.as_ref().unwrap().wait_for(&format!("host-run asks sm_90 at {head:.8}"));
    }

    pub fn deliver(&self, event: &str, body: Vec<u8>, secret: &str) -> u16 {
        let signature = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(&body).finalize();
        let request = http().post(format!("http://{}/webhook", self.controller.as_ref().unwrap().address("pages")));
        let request = request.header("X-Hub-Signature-256", format!("sha256={}", hex::encode(signature.into_bytes())));
        request.header("X-GitHub-Event", event).body(body).send().unwrap().status().as_u16()
    }

    pub fn webhook(&self, event: &str, mut payload: Value) {
        payload["repository"] = json!({ "full_name": "acme/toy" });
        assert_eq!(self.deliver(event, payload.to_string().into(), WEBHOOK_SECRET), 202);
    }
}

pub fn pushed(number: u64, head: &str) -> Value {
    json!({ "action": "synchronize", "after": head, "pull_request": { "number": number } })
}
