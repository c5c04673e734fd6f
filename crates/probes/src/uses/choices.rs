//! The choices from which a use is written. Each has a name, and its first option is the usual one.

use std::collections::BTreeMap;

/// The choices that are not the usual ones.
pub type Picks = BTreeMap<String, usize>;

#[derive(Clone)]
pub struct Question {
    pub name: String,
    pub options: usize,
    /// Other options go against what the declaration suggests, and are tried only until some use works.
    pub is_a_repair: bool,
}

pub struct Chooser<'a> {
    picks: &'a Picks,
    pub asked: Vec<Question>,
}

impl<'a> Chooser<'a> {
    pub fn new(picks: &'a Picks) -> Self {
        Self { picks, asked: Vec::new() }
    }

    pub fn number(&mut self, name: &str, options: usize, is_a_repair: bool) -> usize {
        if options > 1 && !self.asked.iter().any(|asked| asked.name == name) {
            self.asked.push(Question { name: name.into(), options, is_a_repair });
        }
        self.picks.get(name).map_or(0, |pick| pick % options.max(1))
    }

    /// `options` must not be empty.
    pub fn one_of<T: Clone>(&mut self, name: &str, options: &[T]) -> T {
        options[self.number(name, options.len(), false)].clone()
    }
}

/// Every way to change one choice. The second option of each question comes before any third.
pub fn neighbours(picks: &Picks, questions: &[Question]) -> Vec<Picks> {
    let mut all = Vec::new();
    for option in 0..questions.iter().map(|question| question.options).max().unwrap_or(0) {
        for question in questions.iter().filter(|it| option < it.options) {
            if picks.get(&question.name).copied().unwrap_or(0) != option {
                all.push(with(picks.clone(), &question.name, option));
            }
        }
    }
    all
}

pub fn with(mut picks: Picks, name: &str, option: usize) -> Picks {
    match option {
        0 => picks.remove(name),
        _ => picks.insert(name.into(), option),
    };
    picks
}
