//! The text of one use.

use crate::declarations::Place;
use regex::Regex;
use std::{collections::BTreeSet, sync::LazyLock};

/// In its texts `$0` is the first variable, and each `@` is the next input.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Use {
    /// What stands before its function.
    pub definitions: String,
    /// What is done in place of the subject if there is a GPU.
    pub on_a_gpu: Option<String>,
    /// Statements. Only they hold inputs.
    pub setup: Vec<String>,
    pub inputs: Vec<Input>,
    pub variables: usize,
    /// An expression, or a type.
    pub subject: String,
    pub is_a_type: bool,
    /// What is looked at afterwards. `result` is the value of the expression.
    pub observed: Vec<String>,
    pub arrays: Vec<String>,
    pub headers: BTreeSet<String>,
    pub place: Place,
}

/// A number that differs from run to run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    pub type_name: String,
    pub usual: i32,
    /// It counts or indexes something, and so is never large.
    pub is_small: bool,
}

impl Use {
    /// Whether it is run, and not only compiled.
    pub fn runs(&self) -> bool {
        matches!(self.place, Place::Host | Place::Anywhere)
    }

    pub fn observes_its_result(&self) -> bool {
        self.observed.iter().any(|expression| expression.starts_with("result"))
    }

    pub fn in_one_line(&self) -> String {
        [vec![self.definitions.replace('\n', " ")], self.fixed_setup(""), vec![named(&self.subject)]]
            .concat()
            .join(" ")
            .trim()
            .into()
    }

    /// With a call in place of each input, that gives another value in each round.
    pub fn varying_setup(&self) -> Vec<String> {
        let call = |input: &Input| {
            let domain = if input.is_small { "small" } else { "edges" };
            format!("farm::any<{}>({}, farm::{domain})", input.type_name, input.usual)
        };
        self.setup_with(self.inputs.iter().map(call))
    }

    /// With each input taken from a `farm::Inputs`.
    pub fn given_setup(&self) -> Vec<String> {
        let call = |(place, input): (usize, &Input)| format!("inputs.at<{}>({place})", input.type_name);
        self.setup_with(self.inputs.iter().enumerate().map(call))
    }

    /// `inputs` are as a run has written them down. The usual ones stand for any that are missing.
    pub fn fixed_setup(&self, inputs: &str) -> Vec<String> {
        let given = inputs.split_whitespace().map(literal);
        let count = given.clone().count();
        self.setup_with(given.chain(self.inputs.iter().skip(count).map(|input| input.usual.to_string())))
    }

    fn setup_with(&self, mut inputs: impl Iterator<Item = String>) -> Vec<String> {
        let mut fill = |statement: &String| {
            let mut parts = statement.split('@');
            let start = parts.next().unwrap_or_default().to_owned();
            named(&parts.fold(start, |text, part| text + &inputs.next().unwrap_or_default() + part))
        };
        self.setup.iter().map(&mut fill).collect()
    }
}

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$([0-9]+)").unwrap());

/// With `a` for `$0`, and so on.
pub fn named(text: &str) -> String {
    with_variables(
        text,
        |number| if number < 26 { char::from(b'a' + number as u8).to_string() } else { format!("v{number}") },
    )
}

/// For a text that joins a use which has so many variables already.
pub fn shifted(text: &str, by: usize) -> String {
    with_variables(text, |number| format!("${}", number + by))
}

fn with_variables(text: &str, name: impl Fn(usize) -> String) -> String {
    VARIABLE.replace_all(text, |found: &regex::Captures| name(found[1].parse().unwrap_or_default())).into_owned()
}

/// The text comes from a program that ran the revision's code, so only a number passes.
fn literal(written: &str) -> String {
    match written {
        "nan" | "-nan" => "NAN".into(),
        "inf" | "-inf" => written.replace("inf", "INFINITY"),
        "-0" => "-0.0".into(),
        "-9223372036854775808" => "-9223372036854775807 - 1".into(),
        _ if written.parse::<i64>().is_err() && written.parse::<u64>().is_ok() => format!("{written}u"),
        _ if written.parse::<f64>().is_ok_and(f64::is_finite) => written.into(),
        _ => "0".into(),
    }
}
