//! Reads the entries of Google Benchmark's JSON.

use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Entry {
    name: String,
    /// Without the suffix of an aggregate. Older files lack it.
    run_name: Option<String>,
    /// Such as `median`, in an entry that sums up repetitions.
    aggregate_name: Option<String>,
    real_time: Option<f64>,
    time_unit: Option<String>,
    error_message: Option<String>,
    skip_message: Option<String>,
}

pub(crate) enum Measured {
    Microseconds(Vec<f64>),
    Failed(String),
    Skipped(String),
}

/// Each benchmark's name and result, in order. Repetitions are samples of one process.
pub(crate) fn rows(entries: &[Entry]) -> Result<Vec<(String, Measured)>, String> {
    let mut rows = Vec::new();
    for own in entries.chunk_by(|one, other| {
        one.run_name.as_ref().unwrap_or(&one.name) == other.run_name.as_ref().unwrap_or(&other.name)
    }) {
        let name = own[0].run_name.as_ref().unwrap_or(&own[0].name);
        let of_kind =
            |kind: Option<&str>| Vec::from_iter(own.iter().filter(|entry| entry.aggregate_name.as_deref() == kind));
        let timed = [None, Some("median"), Some("mean")].into_iter().map(of_kind).find(|entries| !entries.is_empty());
        let measured = if let Some(error) = own.iter().find_map(|entry| entry.error_message.clone()) {
            Measured::Failed(error)
        } else if let Some(reason) = own.iter().find_map(|entry| entry.skip_message.clone()) {
            Measured::Skipped(reason)
        } else if let Some(timed) = timed {
            Measured::Microseconds(timed.into_iter().map(Entry::microseconds).collect::<Result<_, _>>()?)
        } else {
            // The fit of a family's complexity.
            continue;
        };
        rows.push((name.clone(), measured));
    }
    Ok(rows)
}

impl Entry {
    fn microseconds(&self) -> Result<f64, String> {
        let unit = match self.time_unit.as_deref() {
            Some("ns") => 1e-3,
            Some("us") => 1.0,
            Some("ms") => 1e3,
            Some("s") => 1e6,
            _ => return Err(format!("the row `{}` has no known `time_unit`", self.name)),
        };
        Ok(self.real_time.ok_or_else(|| format!("the row `{}` has no `real_time`", self.name))? * unit)
    }
}
