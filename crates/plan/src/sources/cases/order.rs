//! How much of a change a case is likely to show, for its cost. A run takes the highest rank first.

use farm_model::{
    Case, ChangedFile, LineTable, Reads,
    text::{file_name, words_of},
};

/// For a case that has not been built yet.
const USUAL_SECONDS: f64 = 20.0;
/// What a changed file adds: if a line that it replaces was code in the case's program,
const REPLACES_ITS_CODE: f64 = 4.0;
/// for each word that its name has in common with the case's,
const SHARES_A_WORD: f64 = 2.0;
/// if any of its lines was code there,
const HAS_ITS_CODE: f64 = 1.0;
/// and if the case only reads it, or may.
const IS_READ: f64 = 0.05;

/// What the case's build at base has shown.
pub struct AtBase<'a> {
    pub reads: &'a Reads,
    pub lines: &'a LineTable,
    pub cpu_seconds: Option<f64>,
}

pub fn rank(case: &Case, change: &[ChangedFile], at_base: Option<AtBase>) -> f64 {
    let mut words = words_of(case.algorithm.as_deref().unwrap_or_default());
    words.extend(words_of(&case.name));
    let relevance = |file: &ChangedFile| {
        if at_base.as_ref().is_some_and(|base| !base.reads.reads(&file.path)) {
            return 0.0;
        }
        let by_lines = match at_base.as_ref().and_then(|base| base.lines.get(&file.path)) {
            Some(code) if file.removed_lines().any(|line| code.contains(&line)) => REPLACES_ITS_CODE,
            Some(_) => HAS_ITS_CODE,
            None => IS_READ,
        };
        by_lines + SHARES_A_WORD * words_of(file_name(&file.path)).intersection(&words).count() as f64
    };
    let all: f64 = change.iter().filter(|file| !file.is_only_in_comments).map(relevance).sum();
    all / at_base.and_then(|base| base.cpu_seconds).unwrap_or(USUAL_SECONDS).max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use farm_model::Digest;

    #[test]
    fn changed_code_goes_before_a_namesake_and_the_cheap_before_the_dear() {
        let path = "cub/agent_select.cuh";
        let change = [ChangedFile::between(path, Some(b"a\nb\n"), Some(b"a\nc\n"))];
        let files = [("case.toml".into(), "project = 'p'\nsource = 'a.cu'".into()), ("a.cu".into(), vec![])].into();
        let rank_of = |name, read: &str, code: &[u32], seconds| {
            let reads = Reads { files: [read.into()].into(), ..Reads::default() };
            let lines = code.iter().map(|line| (path.into(), [*line].into())).collect();
            let at_base = AtBase { reads: &reads, lines: &lines, cpu_seconds: Some(seconds) };
            rank(&Case::parse(name, &files, Digest::of(b"")).unwrap(), &change, Some(at_base))
        };
        let in_order = [
            rank_of("sort", path, &[2], 10.0),
            rank_of("sort", path, &[2], 15.0),
            rank_of("select", path, &[], 10.0),
            rank_of("sort", path, &[1], 10.0),
            rank_of("sort", path, &[], 10.0),
            rank_of("select", "other.h", &[], 10.0),
        ];
        assert!(in_order.is_sorted_by(|one, next| one > next), "{in_order:?}");
    }
}
