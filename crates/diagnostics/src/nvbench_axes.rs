//! Chooses among the values of nvbench's axes. nvbench refuses an axis or a type that a benchmark lacks, so each
//! benchmark gets arguments of its own.

use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Deserialize)]
struct Listing {
    benchmarks: Vec<Benchmark>,
}

#[derive(Deserialize)]
struct Benchmark {
    index: usize,
    axes: Vec<Axis>,
}

#[derive(Deserialize)]
struct Axis {
    name: String,
    /// `pow2`, or empty.
    flags: String,
    values: Vec<AxisValue>,
}

#[derive(Deserialize)]
struct AxisValue {
    input_string: String,
    /// Such as `2^28 = 268435456`.
    description: String,
}

/// `listing` is what `--jsonlist-benches` prints. A benchmark that has a named axis, and none of its wanted values,
/// is left out. Empty if all are.
pub fn arguments(listing: &str, wanted: &BTreeMap<String, Vec<toml::Value>>) -> serde_json::Result<Vec<String>> {
    let json = &listing[listing.find('{').unwrap_or(0)..];
    let listing = Listing::deserialize(&mut serde_json::Deserializer::from_str(json))?;
    let mut arguments = Vec::new();
    for benchmark in &listing.benchmarks {
        let named = benchmark.axes.iter().filter_map(|axis| Some((axis, values_for(axis, wanted)?)));
        let choices: Option<Vec<_>> = named.map(|(axis, values)| axis.choice(values)).collect();
        if let Some(choices) = choices {
            arguments.extend(["--benchmark".into(), benchmark.index.to_string()]);
            arguments.extend(choices.into_iter().flat_map(|choice| ["--axis".into(), choice]));
        }
    }
    Ok(arguments)
}

/// The tags of a name, as in `T{ct}`, may be left out.
fn values_for<'a>(axis: &Axis, wanted: &'a BTreeMap<String, Vec<toml::Value>>) -> Option<&'a [toml::Value]> {
    let plain = axis.name.split('{').next().unwrap_or_default();
    let is_meant = |name: &str| name.eq_ignore_ascii_case(&axis.name) || name.eq_ignore_ascii_case(plain);
    wanted.iter().find(|(name, _)| is_meant(name)).map(|(_, values)| &values[..])
}

impl Axis {
    fn choice(&self, wanted: &[toml::Value]) -> Option<String> {
        let wanted: Vec<_> = wanted.iter().map(|it| it.as_str().map_or_else(|| it.to_string(), String::from)).collect();
        let is_wanted = |value: &&AxisValue| {
            let mut spellings = value.description.split(" = ").chain([value.input_string.as_str()]);
            spellings.any(|spelling| wanted.iter().any(|it| it.eq_ignore_ascii_case(spelling)))
        };
        let values: Vec<_> = self.values.iter().filter(is_wanted).map(|value| value.input_string.as_str()).collect();
        let flags = if self.flags.is_empty() { String::new() } else { format!("[{}]", self.flags) };
        (!values.is_empty()).then(|| format!("{}{flags}=[{}]", self.name, values.join(",")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn chosen(axes: &str) -> String {
        let value = |input, description| json!({ "input_string": input, "description": description });
        let types =
            |names: [&'static str; 2]| json!({ "name": "T{ct}", "flags": "", "values": names.map(|it| value(it, "")) });
        let sizes = [value("16", "2^16 = 65536"), value("28", "2^28 = 268435456")];
        let sizes = json!({ "name": "Elements{io}", "flags": "pow2", "values": sizes });
        let listing = json!({ "benchmarks": [
            { "index": 0, "axes": [types(["I16", "F32"]), sizes] },
            { "index": 1, "axes": [types(["I8", "F32"])] },
        ] });
        arguments(&format!("# A warning\n{listing}\n"), &toml::from_str(axes).unwrap()).unwrap().join(" ")
    }

    #[test]
    fn each_benchmark_gets_the_axes_and_values_that_it_has() {
        let both = "--benchmark 0 --axis Elements{io}[pow2]=[28] --benchmark 1";
        for spelling in ["Elements = ['2^28']", "'Elements{io}' = [28]", "elements = [268435456]"] {
            assert_eq!(chosen(spelling), both);
        }
        assert_eq!(chosen("T = ['i16', 'U64']"), "--benchmark 0 --axis T{ct}=[I16]");
        assert_eq!(chosen("T = ['U64']"), "");
    }
}
