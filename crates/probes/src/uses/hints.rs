//! What the changed lines suggest as values.

use super::roles;
use crate::change::names;
use farm_model::{ChangedFile, Files};
use farm_toolchain::statements;
use std::collections::BTreeSet;

const MOST_NUMBERS: usize = 16;
/// Types of the CUDA toolkit, with their headers.
const OF_THE_TOOLKIT: [(&str, &str); 2] = [("__half", "cuda_fp16.h"), ("__nv_bfloat16", "cuda_bf16.h")];
const SIGNS_OF_SPECIAL_VALUES: [&str; 6] = ["nan", "inf", "finite", "signbit", "copysign", "fpclassify"];

#[derive(Default)]
pub struct Hints {
    pub numbers: Vec<f64>,
    pub names: BTreeSet<String>,
    /// The words in the names of the changed files' folders, which may tell a back end.
    pub folders: BTreeSet<String>,
    /// They are of whole files, whose results no base will judge.
    pub are_for_a_hunt: bool,
}

impl Hints {
    pub fn of(paths: &[String], base: &Files, head: &Files) -> Self {
        let mut words = BTreeSet::new();
        let mut guarding = Vec::new();
        for path in paths {
            let [old, new] = [base, head].map(|files| files.get(path).map(Vec::as_slice));
            let file = ChangedFile::between(path, old, new);
            guarding.extend(statements::changed(&file, new.unwrap_or_default()).guarding_numbers);
            words.extend(
                names::in_change(&file, old.unwrap_or_default(), new.unwrap_or_default()).into_iter().flatten(),
            );
        }
        let numbers =
            words.iter().filter_map(|word| names::number(word)).filter(|number| *number > 1.0 || number.fract() > 0.0);
        let folders =
            paths.iter().filter_map(|path| path.rsplit_once('/')).flat_map(|(folder, _)| roles::words_in(folder));
        Self {
            numbers: guarding.into_iter().map(|number| number as f64).chain(numbers).take(MOST_NUMBERS).collect(),
            names: words.into_iter().map(String::from).collect(),
            folders: folders.filter(|word| word != "detail" && word != "system").collect(),
            are_for_a_hunt: false,
        }
    }

    pub fn for_a_hunt(paths: &[String], files: &Files) -> Self {
        Self { are_for_a_hunt: true, ..Self::of(paths, &Files::new(), files) }
    }

    /// The whole numbers up to a limit, each with its neighbours.
    pub fn sizes(&self, most: usize) -> Vec<usize> {
        let whole = self.numbers.iter().filter(|number| number.fract() == 0.0 && **number <= most as f64);
        whole.take(4).flat_map(|&number| [number as usize, number as usize + 1, number as usize - 1]).collect()
    }

    /// How much a name, such as that of an execution policy, has to do with the changed files' folders.
    pub fn affinity(&self, name: &str) -> usize {
        BTreeSet::from_iter(roles::words_in(name)).intersection(&self.folders).count()
    }

    pub fn toolkit_types(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        OF_THE_TOOLKIT.into_iter().filter(|(name, _)| self.names.contains(*name))
    }

    /// Most libraries promise nothing for NaN, infinity or the sign of zero. One that speaks of them does.
    pub fn cares_for_special_values(&self) -> bool {
        let is_a_sign = |word: &str| {
            SIGNS_OF_SPECIAL_VALUES.iter().any(|sign| word == *sign || word.strip_prefix("is") == Some(sign))
        };
        self.names.iter().any(|name| name.to_lowercase().split('_').any(|word| is_a_sign(word) || word == "infinity"))
    }
}
