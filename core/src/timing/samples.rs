//! What one process measured.

use super::median;
use crate::text::one_line;
use serde::Deserialize;

/// More rows than this in one result are refused.
pub const MAX_ROWS: usize = 10_000;

/// Each row's median time in microseconds, in the order measured.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Samples {
    pub rows: Vec<(String, f64)>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadSamples(String);

impl Samples {
    pub fn get(&self, name: &str) -> Option<f64> {
        self.rows.iter().find(|(row, _)| row == name).map(|(_, time)| *time)
    }

    /// Reads the timing header's JSON lines.
    pub fn parse(text: &str) -> Result<Self, BadSamples> {
        #[derive(Deserialize)]
        struct Line {
            name: String,
            us: Vec<f64>,
        }
        let mut samples = Self::default();
        for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            let line: Line =
                serde_json::from_str(line).map_err(|error| BadSamples(format!("line {}: {error}", index + 1)))?;
            samples.add(&line.name, line.us)?;
        }
        Ok(samples)
    }

    fn add(&mut self, name: &str, times: Vec<f64>) -> Result<(), BadSamples> {
        let name = one_line(name, 300);
        if times.is_empty() || times.iter().any(|time| !time.is_finite() || *time <= 0.0) {
            return Err(BadSamples(format!("the row `{name}` needs times above zero")));
        }
        if self.rows.len() == MAX_ROWS {
            return Err(BadSamples(format!("there are more than {MAX_ROWS} rows")));
        }
        if self.get(&name).is_some() {
            return Err(BadSamples(format!("the row `{name}` appears twice")));
        }
        self.rows.push((name, median(times)));
        Ok(())
    }
}
