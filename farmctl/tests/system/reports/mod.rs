//! Bug reports as people write them: from the code, logs and result files to the smallest reproducer and its culprit.

mod building;
mod issues;
mod logs;
mod shrinking;

use crate::harness::*;

const REPORTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/reports");

/// With the files of that report in its folder.
fn world_with(report: &str) -> World {
    let world = World::new();
    for file in std::fs::read_dir(format!("{REPORTS}/{report}")).unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), world.path(&file.file_name().to_string_lossy())).unwrap();
    }
    world
}

/// Functions that nothing is wrong with, and a statement that calls each.
struct Padding {
    definitions: String,
    calls: String,
}

fn padding(functions: usize) -> Padding {
    let definition = |n| format!("int step{n}(int value) {{\n  value *= {n};\n  return value + 1;\n}}\n\n");
    Padding {
        definitions: (0..functions).map(definition).collect(),
        calls: (0..functions).map(|n| format!("  total += step{n}(total);\n")).collect(),
    }
}
