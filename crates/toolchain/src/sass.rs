//! Compares two disassemblies of a kernel.

use farm_model::{SassChange, text::one_line};
use regex::Regex;
use similar::{Algorithm, DiffTag};
use std::{
    collections::BTreeMap,
    sync::LazyLock,
    time::{Duration, Instant},
};

const DIFF_LINES: usize = 24;
/// The diff is looked for in this many instructions, from the first that differs.
const WINDOW: usize = 2000;

/// Each function's instructions, from `cuobjdump -sass`.
pub fn functions(listing: &str) -> BTreeMap<&str, Vec<&str>> {
    let sections = listing.split("Function : ").skip(1).filter_map(|section| section.split_once('\n'));
    let instructions = |body| {
        let lines = str::lines(body).filter_map(|line| Some(line.split_once("*/")?.1.split_once(';')?.0.trim()));
        lines.filter(|instruction| *instruction != "NOP").collect()
    };
    sections.map(|(name, body)| (name.trim(), instructions(body))).collect()
}

fn opcode(instruction: &str) -> &str {
    let word = instruction.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or_default();
    // How memory is accessed is often all that changes.
    if word.starts_with("LD") || word.starts_with("ST") { word } else { word.split('.').next().unwrap_or(word) }
}

pub fn compare(base: &[&str], head: &[&str]) -> SassChange {
    let mut mix = BTreeMap::new();
    for (side, step) in [(base, -1), (head, 1)] {
        side.iter().for_each(|instruction| *mix.entry(one_line(opcode(instruction), 40)).or_insert(0i32) += step);
    }
    let mut mix: Vec<_> = mix.into_iter().filter(|(_, change)| *change != 0).collect();
    mix.sort_by_key(|(_, change)| -change.abs());
    mix.truncate(8);
    let diff = diff(base, head, [&shapes(base), &shapes(head)]).or_else(|| diff(base, head, [base, head]));
    let instructions = [base.len() as u32, head.len() as u32];
    SassChange { instructions, mix, diff: diff.unwrap_or_default(), whole_diff: None }
}

/// One more register renames all the others, and one more instruction moves every address. So instructions are compared
/// without these, unless nothing else differs.
fn shapes(instructions: &[&str]) -> Vec<String> {
    static OPERANDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b(U?[RP]|B|0x)[0-9a-f]+\b|\.reuse").unwrap());
    instructions.iter().map(|line| OPERANDS.replace_all(line, "$1").into_owned()).collect()
}

/// Every instruction of both sides. One that differs only in registers or numbers is marked `~`, and has both forms.
pub fn whole_diff(base: &[&str], head: &[&str]) -> String {
    // Past the deadline the diff is coarser, and still right.
    let deadline = Some(Instant::now() + Duration::from_secs(1));
    let mut text = String::new();
    for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, &shapes(base), &shapes(head), deadline) {
        let old = &base[operation.old_range()];
        let new = &head[operation.new_range()];
        if operation.tag() == DiffTag::Equal {
            let line = |(old, new)| if old == new { format!("  {new}\n") } else { format!("~ {new:<56} was {old}\n") };
            text.extend(old.iter().zip(new).map(line));
        } else {
            text.extend(
                old.iter().map(|line| format!("- {line}\n")).chain(new.iter().map(|line| format!("+ {line}\n"))),
            );
        }
    }
    text
}

/// The beginning of the largest difference, where instructions are compared by their `keys`.
fn diff<K: Ord + std::hash::Hash>(base: &[&str], head: &[&str], keys: [&[K]; 2]) -> Option<String> {
    let start = keys[0].iter().zip(keys[1]).take_while(|(old, new)| old == new).count().saturating_sub(2);
    let [old, new] = keys.map(|keys| start..keys.len().min(start + WINDOW));
    let groups = similar::group_diff_ops(similar::capture_diff(Algorithm::Myers, keys[0], old, keys[1], new), 2);
    let size = |group: &&Vec<similar::DiffOp>| {
        group
            .iter()
            .filter(|op| op.tag() != DiffTag::Equal)
            .map(|op| op.old_range().len() + op.new_range().len())
            .sum::<usize>()
    };
    let mut lines = Vec::new();
    for op in groups.iter().rev().max_by_key(size)? {
        let signs = if op.tag() == DiffTag::Equal { [None, Some(' ')] } else { [Some('-'), Some('+')] };
        for (sign, side) in signs.into_iter().zip([&base[op.old_range()], &head[op.new_range()]]) {
            lines.extend(
                side.iter().take(DIFF_LINES / 3).filter_map(|line| Some(format!("{} {}", sign?, one_line(line, 100)))),
            );
        }
    }
    lines.truncate(DIFF_LINES);
    Some(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renamed_registers_do_not_hide_the_instruction_that_was_added() {
        let listing = "\t\tFunction : _Z1kv\n\t.headerflags @\"EF\"\n  /*0000*/  LDG.E R2, [R4] ;  /* 0x01 */\n  /* 0x02 */\n\
                       /*0010*/ @P0 FADD R2, R2, 1 ; /* 0x03 */\n /*0020*/ EXIT ; /* 0x04 */\n /*0030*/ NOP; /* 0x05 */";
        let base = &functions(listing)["_Z1kv"];
        let change = compare(base, &["LDG.E R3, [R6]", "MEMBAR.SC.GPU", "@P1 FADD R3, R3, 1", "EXIT"]);
        assert_eq!((change.instructions, change.mix), ([3, 4], vec![("MEMBAR".into(), 1)]));
        assert_eq!(change.diff, "  LDG.E R3, [R6]\n+ MEMBAR.SC.GPU\n  @P1 FADD R3, R3, 1\n  EXIT");
        assert_eq!(compare(&["MOV R1, 0x2"], &["MOV R1, 0x3"]).diff, "- MOV R1, 0x2\n+ MOV R1, 0x3");
    }

    #[test]
    fn the_whole_diff_has_every_instruction() {
        let whole = whole_diff(&["MOV R1, 0x2", "BAR", "EXIT"], &["MOV R2, 0x2", "MEMBAR", "EXIT"]);
        let lines: Vec<_> = whole.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
        assert_eq!(lines, ["~ MOV R2, 0x2 was MOV R1, 0x2", "- BAR", "+ MEMBAR", "EXIT"]);
    }
}
