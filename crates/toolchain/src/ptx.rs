//! Parts PTX into its code and the source lines that the code came from.

use farm_model::{Digest, LineTable};
use std::collections::{BTreeSet, HashMap};

pub struct Ptx {
    /// Equal for two files of which ptxas makes the same code.
    pub code: Digest,
    /// By path, as the compiler names it.
    pub lines: LineTable,
}

impl Ptx {
    pub fn read(text: &str) -> Self {
        let mut hasher = blake3::Hasher::new();
        let mut paths = HashMap::new();
        let mut numbers: HashMap<&str, BTreeSet<u32>> = HashMap::new();
        let mut is_in_debug_section = false;
        for line in text.lines() {
            let mut words = line.split_whitespace();
            match [words.next(), words.next(), words.next()] {
                [Some(".section"), Some(name), _] if name.starts_with(".debug_") && !line.contains('}') => {
                    is_in_debug_section = true;
                }
                [first, ..] if is_in_debug_section => is_in_debug_section = first != Some("}"),
                // Inline assembly could put an instruction behind either.
                [Some(".loc"), Some(file), Some(number)] if !line.contains(';') => {
                    numbers.entry(file).or_default().extend(number.parse::<u32>().ok().filter(|number| *number > 0));
                }
                [Some(".file"), Some(file), _] if !line.contains(';') => {
                    paths.extend(line.split('"').nth(1).map(|path| (file, path)));
                }
                _ => drop(hasher.update(line.as_bytes()).update(b"\n")),
            }
        }
        let mut lines = LineTable::new();
        for (file, own) in numbers {
            if let Some(path) = paths.get(file) {
                lines.entry((*path).into()).or_default().extend(own);
            }
        }
        Self { code: hasher.finalize().into(), lines }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_are_no_part_of_the_code() {
        let ptx = |line: u32, value: u32| {
            Ptx::read(&format!(
                "\t.loc\t2 {line} 7, function_name $L__info_string0, inlined_at 1 3 1\n\t.loc\t2 0 7\n\
                 \t.file\t2 \"/job {line}/a.h\"\n\t.section\t.debug_str\n\t{{\n.b8 {line},0\n\t}}\n\tmov.b32 %r1, {value};\n"
            ))
        };
        assert_eq!(ptx(5, 1).code, ptx(6, 1).code);
        assert_ne!(ptx(5, 1).code, ptx(5, 2).code);
        assert_eq!(ptx(5, 1).lines, [("/job 5/a.h".into(), [5].into())].into());
    }
}
