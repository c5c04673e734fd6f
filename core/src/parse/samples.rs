//! What one process measured, read from the timing header's JSON lines, nvbench's JSON or cutlass_profiler's CSV.

use crate::model::{Finding, Kind, symbols::symbol_id, text::one_line, timing::median};
use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};

/// More rows than this in one result are refused.
pub const MAX_ROWS: usize = 10_000;
pub const MAX_BYTES: u64 = 256 << 20;
/// Of one row.
const MAX_KERNELS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Samples {
    /// Each row's time in microseconds, in the order measured.
    rows: Vec<(String, f64)>,
    index: HashMap<String, usize>,
    /// Rows that threw, or gave a wrong result. The process may still have exited with 0.
    pub failures: Vec<Finding>,
    /// Rows that were not measured, with the reason.
    pub skipped: Vec<(String, String)>,
    /// Rows whose results nothing checked.
    pub unverified: usize,
    /// The kernels that each row launches, by symbol id, for the rows that tell.
    pub launches: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadSamples(String);

fn bad(problem: impl ToString) -> BadSamples {
    BadSamples(one_line(&problem.to_string(), 300))
}

impl Samples {
    pub fn rows(&self) -> &[(String, f64)] {
        &self.rows
    }

    pub fn get(&self, name: &str) -> Option<f64> {
        self.index.get(name).map(|&index| self.rows[index].1)
    }

    /// Drops every other row. Only the timing header can leave them unmeasured.
    pub fn only(self, name: &str) -> Self {
        let rows = Vec::from_iter(self.get(name).map(|time| (name.to_owned(), time)));
        Self { index: rows.iter().map(|(name, _)| (name.clone(), 0)).collect(), rows, ..self }
    }

    pub fn parse(text: &str) -> Result<Self, BadSamples> {
        let (text, mut samples) = (text.trim_start_matches('\u{feff}'), Self::default());
        // A title, or a program's own output, may stand above the data.
        let is_heading =
            |line: &str| ["operation", "runtime"].iter().all(|column| line.to_lowercase().contains(column));
        let title =
            text.split_inclusive('\n').take_while(|line| !line.trim_start().starts_with('{') && !is_heading(line));
        let data = text[title.map(str::len).sum()..].trim().trim_end_matches('`');
        if data.starts_with('{') {
            samples.read_json(data)?;
        } else if !data.is_empty() {
            samples.read_profiler(data)?;
        } else if !text.trim().is_empty() {
            return Err(bad("it is neither nvbench's JSON, cutlass_profiler's CSV nor the timing header's JSON lines"));
        }
        Ok(samples)
    }

    fn read_json(&mut self, text: &str) -> Result<(), BadSamples> {
        #[derive(Deserialize)]
        struct Document {
            name: Option<String>,
            #[serde(default)]
            us: Vec<f64>,
            #[serde(default)]
            kernels: Vec<String>,
            benchmarks: Option<Vec<Benchmark>>,
        }
        for document in serde_json::Deserializer::from_str(text).into_iter() {
            match document.map_err(|error| bad(format!("its JSON is broken: {error}")))? {
                Document { benchmarks: Some(benchmarks), .. } => {
                    benchmarks.iter().try_for_each(|one| self.read_nvbench(one))?
                }
                Document { name: Some(name), us, kernels, .. } => {
                    self.add(&name, us)?;
                    if !kernels.is_empty() {
                        let ids = kernels.iter().take(MAX_KERNELS).map(|symbol| symbol_id(symbol));
                        self.launches.insert(one_line(&name, 300), ids.collect());
                    }
                }
                _ => return Err(bad("its JSON has neither `benchmarks` nor `name` and `us`")),
            }
        }
        Ok(())
    }

    fn read_nvbench(&mut self, benchmark: &Benchmark) -> Result<(), BadSamples> {
        for state in &benchmark.states {
            let name = format!("{} {}", benchmark.name, state.name.trim_start_matches("Device=0").trim_start());
            let seconds = |tag: &str| {
                let summary = state.summaries.iter().flatten().find(|summary| summary["tag"] == tag)?;
                let value = &summary["data"].as_array()?.iter().find(|entry| entry["name"] == "value")?["value"];
                value.as_str().map_or(value.as_f64(), |text| text.parse().ok())
            };
            // Older files have no median.
            let tags = [
                "nv/cold/time/gpu/median",
                "nv/cold/time/gpu/mean",
                "nv/batch/time/gpu/mean",
                "nv/cpu_only/time/cpu/mean",
            ];
            match (state.skip_reason.as_deref(), tags.into_iter().find_map(seconds)) {
                (Some(reason), _) if reason.starts_with("Unexpected error") => self.fail(&name, reason),
                (None, Some(seconds)) => self.add(&name, vec![seconds * 1e6])?,
                (reason, _) => {
                    self.skipped.push((one_line(&name, 300), one_line(reason.unwrap_or("it has no time"), 200)))
                }
            }
        }
        Ok(())
    }

    fn read_profiler(&mut self, text: &str) -> Result<(), BadSamples> {
        let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).flexible(true).from_reader(text.as_bytes());
        let columns: Vec<_> = reader.headers().map_err(bad)?.iter().map(str::to_lowercase).collect();
        let column = |name: &str| {
            columns
                .iter()
                .position(|own| own == name)
                .ok_or_else(|| bad(format!("it has no column `{name}`; are its columns separated by commas?")))
        };
        let (operation, disposition, status, runtime) =
            (column("operation")?, column("disposition")?, column("status")?, column("runtime")?);
        // The operation's name holds its types and tiles already; what varies between rows is the problem.
        let sizes: Vec<_> = PROBLEM.iter().filter_map(|name| Some((*name, column(name).ok()?))).collect();
        let mut seen = HashMap::new();
        for record in reader.records() {
            let record = record.map_err(bad)?;
            let field = |index| record.get(index).unwrap_or_default();
            if record.iter().all(str::is_empty) || field(runtime).eq_ignore_ascii_case("runtime") {
                continue;
            }
            let size = |&(name, index): &(&str, usize)| {
                let value = field(index).replace(',', "").parse::<f64>().ok()?;
                (name.len() == 1 || value != 0.0 && value != 1.0).then(|| format!("{name}={value}"))
            };
            let provider =
                column("provider").ok().map(field).filter(|provider| !provider.eq_ignore_ascii_case("cutlass"));
            let words = provider.into_iter().chain([field(operation)]).map(String::from);
            let mut name = words.chain(sizes.iter().filter_map(size)).collect::<Vec<_>>().join(" ");
            let repeats = *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if repeats > 1 {
                name += &format!(" ({repeats})");
            }
            let (disposition, milliseconds) = (field(disposition).to_lowercase(), field(runtime).parse::<f64>());
            match (disposition.as_str(), milliseconds) {
                ("failed" | "incorrect", _) => self.fail(&name, &disposition),
                (_, Err(_)) => {
                    return Err(bad(format!("the row `{name}` has no number under Runtime; is the file cut off?")));
                }
                ("passed" | "not_verified", Ok(time)) if time > 0.0 => {
                    self.unverified += usize::from(disposition != "passed");
                    self.add(&name, vec![time * 1e3])?;
                }
                (other, _)
                    if !["passed", "not_verified", "not_run", "not_supported", "invalid_problem"].contains(&other) =>
                {
                    return Err(bad(format!("the row `{name}` has the unknown disposition `{other}`")));
                }
                _ => self
                    .skipped
                    .push((one_line(&name, 300), one_line(&format!("{disposition}, {}", field(status)), 200))),
            }
        }
        Ok(())
    }

    fn fail(&mut self, name: &str, reason: &str) {
        self.failures.push(Finding::new(Kind::Failure, &format!("{}: {reason}", name.trim()), name));
    }

    pub fn add(&mut self, name: &str, times: Vec<f64>) -> Result<(), BadSamples> {
        let name = one_line(name, 300);
        if times.is_empty() || times.iter().any(|time| !(1e-9..1e15).contains(time)) {
            return Err(bad(format!("the row `{name}` needs times above zero")));
        } else if self.rows.len() == MAX_ROWS {
            return Err(bad(format!("there are more than {MAX_ROWS} rows")));
        } else if self.index.insert(name.clone(), self.rows.len()).is_some() {
            return Err(bad(format!("the row `{name}` appears twice; one file holds one process")));
        }
        self.rows.push((name, median(times)));
        Ok(())
    }
}

/// The profiler's arguments that tell one problem from another. Those after the extents are named unless 0 or 1.
const PROBLEM: [&str; 17] = [
    "m",
    "n",
    "k",
    "d",
    "h",
    "w",
    "c",
    "t",
    "r",
    "s",
    "z",
    "p",
    "q",
    "beta",
    "split_k_slices",
    "batch_count",
    "swizzle_size",
];

#[derive(Deserialize)]
struct Benchmark {
    name: String,
    states: Vec<State>,
}

#[derive(Deserialize)]
struct State {
    name: String,
    summaries: Option<Vec<Value>>,
    skip_reason: Option<String>,
}
