//! What a command of the release printed, and how today's output may differ from that.

use super::fixture::Release;
use crate::harness::Output;
use serde::Deserialize;
use serde_json::{Value, json};

/// Prose, and measures of how much work it took.
const MAY_CHANGE: [&str; 16] = [
    "after",
    "before",
    "confidence",
    "cost",
    "excerpt",
    "interval",
    "looking_for",
    "message",
    "notes",
    "pairs",
    "probed",
    "probes",
    "reason",
    "repeat",
    "reproduce",
    "title",
];

#[derive(Deserialize)]
pub struct Recording {
    command: String,
    status: i32,
    /// Null if it printed none.
    json: Value,
}

/// New fields are allowed in each.
#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    /// For what was stored.
    AllValues,
    /// For what is computed anew: the values of all fields but those that [`MAY_CHANGE`].
    Results,
    Types,
}

impl Recording {
    pub fn all_in(release: Release, file: &str) -> Vec<Self> {
        let recordings: Vec<Self> = serde_json::from_slice(&std::fs::read(release.data(file)).unwrap()).unwrap();
        assert!(!recordings.is_empty(), "{file} is empty");
        recordings
    }

    pub fn line(&self) -> String {
        format!("{} --format json", self.command)
    }

    #[track_caller]
    pub fn assert_like(&self, output: &Output, likeness: Likeness) {
        let context = format!("farmctl {}\n{}{}", self.command, output.stdout, output.stderr);
        assert_eq!(output.status, self.status, "{context}");
        let printed =
            if output.stdout.is_empty() { Value::Null } else { serde_json::from_str(&output.stdout).expect(&context) };
        let differences = differences("", &self.json, &printed, likeness);
        assert!(differences.is_empty(), "{context}\nThat is not what the release printed:\n{}", differences.join("\n"));
    }
}

fn differences(path: &str, recorded: &Value, today: &Value, likeness: Likeness) -> Vec<String> {
    let mut found = Vec::new();
    match (recorded, today) {
        (Value::Object(recorded), Value::Object(today)) => {
            for (name, old) in recorded {
                let path = format!("{path}.{name}");
                let is_free = likeness == Likeness::Results && MAY_CHANGE.contains(&name.as_str());
                let likeness = if is_free { Likeness::Types } else { likeness };
                match today.get(name) {
                    Some(new) => found.extend(differences(&path, old, new, likeness)),
                    None => found.push(format!("{path} is gone")),
                }
            }
        }
        (Value::Array(recorded), Value::Array(today)) => {
            if likeness != Likeness::Types && recorded.len() != today.len() {
                found.push(format!("{path} had {} entries and has {}", recorded.len(), today.len()));
            }
            for (index, (old, new)) in recorded.iter().zip(today).enumerate() {
                found.extend(differences(&format!("{path}[{index}]"), old, new, likeness));
            }
        }
        _ => {
            let has_its_type = recorded.is_null() || std::mem::discriminant(recorded) == std::mem::discriminant(today);
            let is_alike = if likeness == Likeness::Types { has_its_type } else { recorded == today };
            if !is_alike {
                found.push(format!("{path} was {recorded} and is {today}"));
            }
        }
    }
    found
}

#[test]
fn a_lost_field_entry_or_result_is_a_difference_and_a_new_field_is_none() {
    let recorded = json!({ "cost": { "compiles": 2 }, "findings": [{ "line": 5, "title": "old" }], "news": ["one"] });
    let today = json!({ "cost": {}, "findings": [{ "id": "3f2a", "line": 6, "title": "new" }], "news": [] });
    let of_results = [".cost.compiles is gone", ".findings[0].line was 5 and is 6", ".news had 1 entries and has 0"];
    assert_eq!(differences("", &recorded, &today, Likeness::Results), of_results);
    let of_title = r#".findings[0].title was "old" and is "new""#.to_owned();
    assert!(differences("", &recorded, &today, Likeness::AllValues).contains(&of_title));
}
