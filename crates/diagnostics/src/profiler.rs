//! Reads cutlass_profiler's CSV, and gives each row a name that no other has.

use csv::StringRecord;
use std::collections::{BTreeSet, HashMap};

/// The arguments that tell one problem from another. Those after the extents are named unless 0 or 1.
const PROBLEM: &str = "m n k d h w c t r s z p q beta split_k_slices batch_count swizzle_size";
/// What a row measured, and its place in the file.
const RESULTS: [&str; 9] =
    ["problem", "disposition", "status", "bytes", "flops", "flops/byte", "runtime", "gb/s", "gflops"];

/// Far more than a result may have, so that a larger file is refused without being read whole.
const MAX_RECORDS: usize = 100_000;

pub(crate) struct Row {
    pub name: String,
    /// In lower case.
    pub disposition: String,
    pub status: String,
    pub milliseconds: Option<f64>,
}

pub(crate) fn rows(text: &str) -> Result<Vec<Row>, String> {
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).flexible(true).from_reader(text.as_bytes());
    let columns: Vec<_> = reader.headers().map_err(|error| error.to_string())?.iter().map(String::from).collect();
    let column = |name: &str| {
        // The extents `d` and `c` stand beside the tensors `D` and `C`.
        let found = columns
            .iter()
            .position(|own| own == name)
            .or(columns.iter().position(|own| own.eq_ignore_ascii_case(name)));
        found.ok_or_else(|| format!("it has no column `{name}`; are its columns separated by commas?"))
    };
    let (operation, disposition) = (column("operation")?, column("disposition")?);
    let (status, runtime) = (column("status")?, column("runtime")?);
    let mut records: Vec<_> =
        reader.records().take(MAX_RECORDS).collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    records
        .retain(|record| !record.iter().all(str::is_empty) && !field(record, runtime).eq_ignore_ascii_case("runtime"));

    // The operation's name holds its types and tiles already; what varies between rows is mostly the problem.
    let sizes: Vec<_> = PROBLEM.split(' ').filter_map(|name| Some((name, column(name).ok()?))).collect();
    let short_name = |record: &StringRecord| {
        let size = |&(name, index): &(&str, usize)| {
            let value = field(record, index).replace(',', "").parse::<f64>().ok()?;
            (name.len() == 1 || value != 0.0 && value != 1.0).then(|| format!("{name}={value}"))
        };
        let provider =
            column("provider").ok().map(|index| field(record, index)).filter(|it| !it.eq_ignore_ascii_case("cutlass"));
        let words = provider.into_iter().chain([field(record, operation)]).map(String::from);
        words.chain(sizes.iter().filter_map(size)).collect::<Vec<_>>().join(" ")
    };
    let mut namesakes: HashMap<String, Vec<&StringRecord>> = HashMap::new();
    records.iter().for_each(|record| namesakes.entry(short_name(record)).or_default().push(record));
    let arguments = || (0..columns.len()).filter(|&index| !RESULTS.contains(&columns[index].to_lowercase().as_str()));
    let differing = |group: &[&StringRecord]| {
        let differs =
            |&index: &usize| group.iter().map(|record| field(record, index)).collect::<BTreeSet<_>>().len() > 1;
        Vec::from_iter(arguments().filter(differs))
    };
    let telling: HashMap<_, _> = namesakes.iter().map(|(name, group)| (name, differing(group))).collect();

    let mut repeats = HashMap::new();
    let mut rows = Vec::new();
    for record in &records {
        let mut name = short_name(record);
        let more: String =
            telling[&name].iter().map(|&index| format!(" {}={}", columns[index], field(record, index))).collect();
        name += &more;
        let count = *repeats.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if count > 1 {
            name += &format!(" ({count})");
        }
        rows.push(Row {
            name,
            disposition: field(record, disposition).to_lowercase(),
            status: field(record, status).into(),
            milliseconds: field(record, runtime).parse().ok(),
        });
    }
    Ok(rows)
}

fn field(record: &StringRecord, index: usize) -> &str {
    record.get(index).unwrap_or_default()
}
