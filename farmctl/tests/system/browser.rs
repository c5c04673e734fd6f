//! Headless Chromium, over WebDriver.

use crate::harness::*;
use base64::{Engine, prelude::BASE64_STANDARD};
use farm_testbed::{Process, free_port, tool};
use serde_json::{Value, json};
use std::process::Command;

pub struct Browser {
    session: String,
    _driver: Process,
}

fn post(url: &str, body: &Value) -> Result<Value, Value> {
    let response = http().post(url).json(body).send().unwrap();
    let verdict = if response.status().is_success() { Ok } else { Err };
    verdict(response.json::<Value>().unwrap()["value"].take())
}

impl Browser {
    pub fn start(world: &World) -> Self {
        let port = free_port();
        let driver =
            Process::start(Command::new(tool("chromedriver")).arg(format!("--port={port}")), world.path("driver.log"));
        driver.wait_for("started successfully");
        let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --remote-debugging-pipe";
        let flags: Vec<_> =
            quiet.split(' ').chain(nix::unistd::geteuid().is_root().then_some("--no-sandbox")).collect();
        let options = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" } });
        let url = format!("http://127.0.0.1:{port}/session");
        let session = post(&url, &json!({ "capabilities": { "alwaysMatch": options } })).unwrap()["sessionId"].take();
        Self { session: format!("{url}/{}", session.as_str().unwrap()), _driver: driver }
    }

    fn ask(&self, route: &str, body: Value) -> Result<Value, Value> {
        post(&format!("{}/{route}", self.session), &body)
    }

    pub fn open(&self, url: &str) {
        self.ask("url", json!({ "url": url })).unwrap();
    }

    pub fn script(&self, script: &str) -> Value {
        self.ask("execute/sync", json!({ "script": script, "args": [] })).unwrap()
    }

    /// What a reader sees.
    pub fn text(&self) -> String {
        self.script("return document.body.innerText").as_str().unwrap().into()
    }

    /// Follows, by keyboard, the first link with this in its text. A live page may replace it meanwhile.
    pub fn follow(&self, text: &str) {
        let (before, mut tries) = (self.script("return location.href"), 0);
        while self.script("return location.href") == before {
            let found = self.ask("element", json!({ "using": "partial link text", "value": text }));
            let found = found.unwrap_or_else(|_| panic!("no link `{text}` in:\n{}", self.text()));
            let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
            self.ask(&format!("element/{id}/value"), json!({ "text": "\u{e007}" })).ok();
            tries += 1;
            assert!(tries < 20, "`{text}` leads nowhere");
        }
    }

    fn element(&self, selector: &str) -> String {
        let found = self.ask("element", json!({ "using": "css selector", "value": selector }));
        let found = found.unwrap_or_else(|_| panic!("no `{selector}` in:\n{}", self.text()));
        found.as_object().unwrap().values().next().unwrap().as_str().unwrap().into()
    }

    pub fn click(&self, selector: &str) {
        self.ask(&format!("element/{}/click", self.element(selector)), json!({})).unwrap();
    }

    /// Replaces what the field holds, and sends its form.
    pub fn search(&self, field: &str, text: &str) {
        self.script(&format!(
            "window.isOld = true; const it = document.querySelector('[name={field}]'); it.focus(); it.value = ''"
        ));
        let keys = json!({ "text": format!("{text}\u{e007}") });
        self.ask(&format!("element/{}/value", self.element(&format!("[name={field}]"))), keys).unwrap();
        wait_until(|| self.script("return !window.isOld && document.readyState == 'complete'") == true, || self.text());
    }

    /// The text of each element that the selector finds.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script = format!("return [...document.querySelectorAll('{selector}')].map(it => it.textContent.trim())");
        serde_json::from_value(self.script(&script)).unwrap()
    }

    pub fn set_screen(&self, width: u32, height: u32) {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    /// Empties the console, in which a page that is not found leaves a line.
    pub fn forget_errors(&self) -> Value {
        self.ask("se/log", json!({ "type": "browser" })).unwrap()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.ask("goog/cdp/execute", json!({ "cmd": command, "params": parameters })).unwrap()
    }

    /// Checks that the page fits a wide and a narrow screen and broke no rule, and leaves pictures in `target/tmp`.
    pub fn inspect(&self, name: &str) {
        for (width, scheme) in [(390, "light"), (390, "dark"), (1200, "dark"), (1200, "light")] {
            self.set_screen(width, 300);
            self.devtools(
                "Emulation.setEmulatedMedia",
                json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
            );
            assert_eq!(
                self.script("return document.documentElement.scrollWidth <= innerWidth"),
                true,
                "{name} overflows"
            );
            self.set_screen(
                width,
                self.script("return document.documentElement.scrollHeight").as_u64().unwrap().min(4000) as u32,
            );
            let picture =
                BASE64_STANDARD.decode(self.devtools("Page.captureScreenshot", json!({}))["data"].as_str().unwrap());
            std::fs::write(format!("{}/{name}-{width}-{scheme}.png", env!("CARGO_TARGET_TMPDIR")), picture.unwrap())
                .unwrap();
        }
        assert_eq!(self.forget_errors(), json!([]), "on {name}");
        assert_eq!(
            self.script("return document.querySelectorAll('img, main script, b').length"),
            0,
            "markup on {name}"
        );
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        http().delete(&self.session).send().ok();
    }
}
