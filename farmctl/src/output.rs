//! Everything that goes to standard output.

use crate::args::Format;
use comfy_table::{Table, presets};
use farm_model::text::one_line;
use farm_report::{Report, escape};
use serde_json::{Map, Value};
use std::io::{self, Write};

/// A reader such as `head` may leave early, and that changes no exit status.
pub fn print(text: &str) -> io::Result<()> {
    io::stdout()
        .write_all(text.as_bytes())
        .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn json(document: &impl serde::Serialize) -> io::Result<()> {
    print(&(serde_json::to_string_pretty(document)? + "\n"))
}

pub fn report(report: &Report, format: Format) -> io::Result<()> {
    match format {
        Format::Text => print(&report.to_text()),
        Format::Markdown => print(&report.to_markdown()),
        Format::Json => json(report),
    }
}

/// Prints rows as a table, or as JSON objects with the columns as keys. `none` is said when there are no rows.
pub fn table<const N: usize>(columns: [&str; N], rows: Vec<[Value; N]>, none: &str, format: Format) -> io::Result<()> {
    if format == Format::Json {
        let object = |row: [Value; N]| columns.map(String::from).into_iter().zip(row).collect::<Map<_, _>>();
        return json(&rows.into_iter().map(object).collect::<Vec<_>>());
    } else if rows.is_empty() {
        eprintln!("{none}");
        return Ok(());
    }
    let is_markdown = format == Format::Markdown;
    let mut table = Table::new();
    table.load_preset(if is_markdown { presets::ASCII_MARKDOWN } else { presets::NOTHING });
    table.set_header(columns.map(str::to_uppercase));
    for row in rows {
        table.add_row(row.map(|value| if is_markdown { escape::plain(&cell(&value)) } else { cell(&value) }));
    }
    print(&(table.trim_fmt() + "\n"))
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => one_line(text, 300),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}
