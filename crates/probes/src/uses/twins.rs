//! Judges a use without a base, by a twin that must give the same: the standard library's, or its own value at
//! compile time.

use super::{
    code::{Use, named},
    facts::{Facts, Round, RoundEnd},
    roles::has_word,
};
use crate::declarations::{Api, Form, last_name};
use farm_model::{
    derived::KernelRounds,
    hunt::Doubt,
    symbols::{names_a_narrow_float, names_an_odd_complex},
};
use regex::{Captures, Match, Regex};
use std::{collections::BTreeSet, sync::LazyLock};

pub const STANDARD_HEADERS: [&str; 19] = [
    "algorithm",
    "array",
    "bit",
    "bitset",
    "charconv",
    "chrono",
    "cmath",
    "complex",
    "cstdlib",
    "cstring",
    "functional",
    "limits",
    "numeric",
    "optional",
    "ratio",
    "span",
    "string_view",
    "tuple",
    "variant",
];
/// The standard library then refuses what it does not allow.
pub const FLAGS: [&str; 2] = ["-std=c++20", "-D_GLIBCXX_ASSERTIONS"];

/// The standard allows several results of what has such a word in its name.
const UNSPECIFIED: &str = "partition nth heap partial unique remove shuffle sample move shift distribution engine \
                           compare memcmp strcmp strncmp now uninitialized remquo remquof reduce scan";
/// It promises little for these, where an input is not an ordinary number.
const LOOSE_AT_THE_EDGES: &str = "pow powf polar operator lerp norm midpoint min max minmax clamp less greater";
/// Of the largest part of a value, for floats and for doubles.
pub const ROUNDING: [f64; 2] = [2e-3, 1e-7];
pub const ROUNDING_OF_NARROW_FLOATS: f64 = 2e-2;
/// A real that is larger need not fit the integer that a function gives.
const LARGEST_SURE_COUNT: f64 = 2e9;
/// So much may be lost on the way, where an input is not an ordinary number.
const LOST_DIGITS: f64 = 0.02;
const MOST_ROUNDS_IN_A_KERNEL: usize = 150;
/// More inputs often have to fit each other.
const INPUTS_OF_A_PLAIN_FUNCTION: usize = 2;
const ORDINARY: std::ops::RangeInclusive<f64> = 1e-3..=2e3;

static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[A-Za-z_]\w*(?:::\w+)+").unwrap());

#[derive(Debug, PartialEq)]
pub struct Mismatch {
    pub inputs: String,
    pub symptom: Symptom,
    pub doubt: Option<Doubt>,
}

#[derive(Debug, PartialEq)]
pub enum Symptom {
    /// `place` is among the values that a round has seen.
    Value { place: usize, own: String, twin: String },
    /// By a crash, undefined behaviour or the limit on time.
    Fails,
}

/// How two values differ, the least telling first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Difference {
    SignOfZero,
    Digits,
    /// In its sign, its size, or whether it is finite.
    Kind,
}

/// Whether the standard says what such a use gives.
fn is_specified(code: &Use, name: &str) -> bool {
    let text = code.in_one_line();
    !has_word(name, UNSPECIFIED)
        && !code.subject.contains("std::move")
        && !names_a_narrow_float(&text)
        && !names_an_odd_complex(&text)
        && !text.contains("complex(")
}

/// What goes wrong in such a use may be the doing of the function that its set-up calls.
pub fn starts_from_a_result(code: &Use, api: &Api) -> bool {
    let is_a_call = |found: Match| {
        !found.as_str().contains("::make_") && api.named(found.as_str()).iter().any(|it| it.function().is_some())
    };
    let computes = |statement: &String| statement.starts_with('$') && takes_reals(code);
    code.setup.iter().any(|statement| computes(statement) || NAME.find_iter(statement).any(is_a_call))
}

/// With `std::` for each of the library's namespaces. `None` if it would show nothing.
pub fn in_the_standard(code: &Use, name: &str, api: &Api) -> Option<Use> {
    let standard_name = |found: &Captures| {
        let name = &found[0];
        if let Some((_, rest)) = name.split_once("::std::") {
            return format!("std::{rest}");
        }
        let mut ends = name.match_indices("::").skip(1).map(|(end, _)| end).chain([name.len()]);
        match ends.find(|&end| !name.starts_with("user::") && !api.named(&name[..end]).is_empty()) {
            Some(end) => format!("std::{}{}", last_name(&name[..end]), &name[end..]),
            None => name.into(),
        }
    };
    let rewritten = |text: &String| NAME.replace_all(text, standard_name).into_owned();
    let twin =
        Use { setup: code.setup.iter().map(rewritten).collect(), subject: rewritten(&code.subject), ..code.clone() };
    // Each library numbers its enumerators as it likes.
    let is_an_enumeration = api.named(name).iter().any(|it| matches!(it.form, Form::Enum { .. }));
    let can_tell = code.runs()
        && !code.is_a_type
        && !is_an_enumeration
        && is_specified(code, name)
        && !starts_from_a_result(code, api);
    (can_tell && twin != *code).then_some(twin)
}

/// The use with these inputs, as a constant expression.
pub fn at_compile_time(code: &Use, inputs: &str) -> Use {
    let setup = code.fixed_setup(inputs).join(" ");
    Use {
        setup: vec![format!("constexpr auto constant = [] {{ {setup} return {}; }}();", named(&code.subject))],
        subject: "constant".into(),
        headers: code.headers.clone(),
        place: code.place,
        ..Use::default()
    }
}

fn numbers(text: &str) -> impl Iterator<Item = f64> {
    text.split(' ').filter_map(|word| word.parse().ok().or_else(|| word.strip_suffix(['f', 'd'])?.parse().ok()))
}

/// A real number, and whether it is a double.
fn real(word: &str) -> Option<(f64, bool)> {
    Some((word.strip_suffix(['f', 'd'])?.parse().ok()?, word.ends_with('d')))
}

/// `None` if they are alike, or cannot be compared.
fn difference(own: &str, twin: &str, inputs: &str) -> Option<Difference> {
    let pairs: Vec<_> = own.split(' ').zip(twin.split(' ')).collect();
    let is_of_another_type = |(own, twin): &(&str, &str)| real(own).map(|it| it.1) != real(twin).map(|it| it.1);
    if own.contains('?') || twin.contains('?') || pairs.iter().any(is_of_another_type) {
        return None;
    }
    let size = numbers(twin).map(f64::abs).filter(|it| it.is_finite()).fold(0.0, f64::max);
    // A difference of ordinary numbers has their rounding.
    let least_size = numbers(inputs).map(f64::abs).filter(|it| ORDINARY.contains(it)).fold(1e-30, f64::max) / 1e3;
    // Beside a NaN, the standard leaves most signs open.
    let minds_signs = ![own, twin, inputs].iter().any(|text| text.contains("nan"));
    let of_pair = |&(own, twin): &(&str, &str)| {
        let (Some((mut own, is_double)), Some((mut twin, _))) = (real(own), real(twin)) else {
            return (own != twin).then_some(Difference::Kind);
        };
        if !minds_signs {
            (own, twin) = (own.abs(), twin.abs());
        }
        if own == twin || own.is_nan() && twin.is_nan() {
            (own == 0.0 && own.is_sign_negative() != twin.is_sign_negative()).then_some(Difference::SignOfZero)
        } else if (own - twin).abs() <= ROUNDING[usize::from(is_double)] * size.max(least_size) {
            None
        } else if (own - twin).abs() <= LOST_DIGITS * size {
            Some(Difference::Digits)
        } else {
            Some(Difference::Kind)
        }
    };
    let in_length = (own.split(' ').count() != twin.split(' ').count()).then_some(Difference::Kind);
    pairs.iter().filter_map(of_pair).max().or(in_length)
}

fn takes_reals(code: &Use) -> bool {
    code.inputs.iter().any(|it| ["float", "double"].contains(&it.type_name.as_str()))
}

fn may_not_fit_an_integer(text: &str) -> bool {
    !numbers(text).all(|it| it.abs() < LARGEST_SURE_COUNT)
}

/// A whole number, and no mere truth value.
fn is_a_count(value: &str) -> bool {
    numbers(value).any(|it| it.abs() > 1.0) && !value.contains(['f', 'd'])
}

/// `name` is that of what is used.
pub fn mismatch_of_rounds(own: &Round, twin: &Round, code: &Use, name: &str) -> Option<Mismatch> {
    let RoundEnd::Seen { values: expected, has_misused_objects: false } = &twin.end else { return None };
    let inputs = own.inputs.clone();
    let (symptom, is_in_doubt) = match &own.end {
        RoundEnd::Failed => {
            // The standard library does not check every index.
            let may_be_out_of_range = code.subject.contains('[') || has_word(name, "front back");
            (Symptom::Fails, may_be_out_of_range || !numbers(&inputs).all(|it| it.abs() <= *ORDINARY.end()))
        }
        RoundEnd::Seen { values, .. } => {
            let of_place = |place: usize| Some((place, difference(&values[place], expected.get(place)?, &inputs)?));
            let (place, difference) = (0..values.len()).find_map(of_place)?;
            let (own, twin) = (values[place].as_str(), expected[place].as_str());
            let differing =
                Differing { name, inputs: &inputs, own, twin, difference, is_a_part: place > 0 || own.contains(' ') };
            let is_in_doubt = differing.has_either_zero() || takes_reals(code) && differing.is_at_a_loose_edge();
            (Symptom::Value { place, own: own.into(), twin: twin.into() }, is_in_doubt)
        }
        RoundEnd::Aborted | RoundEnd::WantsAGpu => return None,
    };
    Some(Mismatch { inputs, symptom, doubt: is_in_doubt.then_some(Doubt::Unspecified) })
}

/// What a use and its twin have given in one round.
struct Differing<'a> {
    name: &'a str,
    inputs: &'a str,
    own: &'a str,
    twin: &'a str,
    difference: Difference,
    /// Of a complex number, say. Editions of C differ in what they ask of those.
    is_a_part: bool,
}

impl Differing<'_> {
    fn has_either_zero(&self) -> bool {
        self.difference == Difference::SignOfZero
            && (self.is_a_part || has_word(self.name, "fmin fminf fmax fmaxf operator pow powf"))
    }

    /// The standard leaves the result open, or the standard library may be the one that is wrong.
    fn is_at_a_loose_edge(&self) -> bool {
        if numbers(self.inputs).all(|it| ORDINARY.contains(&it.abs())) {
            return false;
        }
        let has_a_nan = |text: &str| numbers(text).any(f64::is_nan);
        let is_out_of_range = (is_a_count(self.own) || is_a_count(self.twin))
            && [self.inputs, self.twin].into_iter().any(may_not_fit_an_integer);
        // libstdc++ has `arg(NAN) == 0`, and `hypot(INFINITY, 1, 1)` is a NaN there.
        let passes_a_nan_on = has_a_nan(self.inputs)
            && (self.is_a_part || has_a_nan(self.own) && !has_word(self.name, "fmin fminf fmax fmaxf"));
        let twin_gives_up = has_a_nan(self.twin) && !has_a_nan(self.inputs);
        let is_loose = has_word(self.name, LOOSE_AT_THE_EDGES) || self.difference == Difference::Digits;
        is_loose || is_out_of_range || passes_a_nan_on || twin_gives_up
    }
}

/// The most telling one of a use and its twin in the standard library.
pub fn mismatch(own: &Facts, twin: &Facts, code: &Use, name: &str) -> Option<Mismatch> {
    let pairs = own.rounds.iter().filter_map(|(number, own)| Some((own, twin.rounds.get(number)?)));
    let pairs: Vec<_> = pairs.filter(|(own, twin)| own.inputs == twin.inputs && twin.has_ended_well()).collect();
    let all: Vec<_> = pairs.iter().filter_map(|(own, twin)| mismatch_of_rounds(own, twin, code, name)).collect();
    // Which of several equal extremes is the one is a matter of convention.
    let picks_an_extreme = has_word(name, "min max minmax") && has_word(name, "element");
    let means_something_else = !name.contains("::std::") && (picks_an_extreme || 4 * all.len() > 3 * pairs.len());
    let first = all.into_iter().min_by_key(|it| it.doubt.is_some())?;
    Some(if means_something_else { Mismatch { doubt: Some(Doubt::OtherMeaning), ..first } } else { first })
}

/// The sets of inputs with which a use is to run in a kernel. A difference from the host is sure to be a fault where
/// the standard library agrees with the host, and where a plain function has a few small numbers.
pub fn rounds_for_a_kernel(own: &Facts, twin: Option<&Facts>, code: &Use) -> KernelRounds {
    let is_plain = takes_plain_numbers(code) && code.inputs.len() <= INPUTS_OF_A_PLAIN_FUNCTION;
    let is_sure = |number, round: &Round| match twin.and_then(|twin| twin.rounds.get(number)) {
        Some(of_twin) => {
            let agrees = of_twin.has_ended_well() && mismatch_of_rounds(round, of_twin, code, "").is_none();
            agrees && !(takes_reals(code) && may_overflow(round))
        }
        None => is_plain && numbers(&round.inputs).all(|it| ORDINARY.contains(&it)),
    };
    let sound = own.rounds.iter().filter(|(_, round)| round.has_ended_well());
    let (sure, doubtful): (Vec<_>, Vec<_>) = sound.partition(|(number, round)| is_sure(*number, round));
    let sample = |rounds: Vec<(_, &Round)>| {
        let inputs = BTreeSet::from_iter(rounds.into_iter().map(|(_, round)| round.inputs.clone()));
        evenly_spaced(Vec::from_iter(inputs), MOST_ROUNDS_IN_A_KERNEL).collect()
    };
    KernelRounds { sure: sample(sure), doubtful: sample(doubtful) }
}

/// At most `most` of them, from the first on.
pub fn evenly_spaced<T>(items: Vec<T>, most: usize) -> impl Iterator<Item = T> {
    let step = items.len().div_ceil(most).max(1);
    items.into_iter().step_by(step)
}

/// A last digit decides whether a result is finite, or a real need not fit the integer that it is made.
fn may_overflow(round: &Round) -> bool {
    let RoundEnd::Seen { values, .. } = &round.end else { return true };
    let is_nearly_infinite =
        |number: f64| [f64::from(f32::MAX), f64::MAX].iter().any(|most| (most / 16.0..=*most).contains(&number.abs()));
    values.iter().chain([&round.inputs]).any(|text| numbers(text).any(is_nearly_infinite))
        || may_not_fit_an_integer(&round.inputs) && values.iter().any(|value| is_a_count(value))
}

fn takes_plain_numbers(code: &Use) -> bool {
    code.setup.iter().all(|statement| statement.ends_with(" = @;")) && !code.subject.contains("nullptr")
}

/// For a use that has no twin. Only a call with plain numbers that fails whatever they are is surely the library's fault.
pub fn failure(own: &Facts, code: &Use) -> Option<Mismatch> {
    // The making of an object is a use of its own, and may be what fails here.
    let makes_an_object = code.setup.iter().any(|statement| statement.starts_with("auto "));
    if makes_an_object || names_an_odd_complex(&code.in_one_line()) {
        return None;
    }
    let is_small = |round: &&Round| numbers(&round.inputs).all(|it| (0.0..=16.0).contains(&it));
    let failed = own.rounds.values().filter(is_small).find(|round| round.end == RoundEnd::Failed)?;
    let always_fails = own.rounds.len() >= 8 && own.rounds.values().all(|round| round.end == RoundEnd::Failed);
    let doubt = (!always_fails || !takes_plain_numbers(code)).then_some(Doubt::Precondition);
    Some(Mismatch { inputs: failed.inputs.clone(), symptom: Symptom::Fails, doubt })
}

#[cfg(test)]
mod tests {
    use super::{Difference::*, *};

    #[test]
    fn a_difference_at_an_edge_is_in_doubt_only_where_the_standard_leaves_it_open() {
        for (name, inputs, own, twin, is_in_doubt) in [
            ("exponent", "4e-45", "-2147483648", "-148", false),
            ("exponent", "4e-45", "-127f", "-148f", false),
            ("cosine", "1e-300 -1380", "infd 1e+276d", "infd -1e+276d", false),
            ("fmax", "nan 1", "nanf", "1f", false),
            ("root", "-4", "2f", "nanf", false),
            ("rounded", "1e+30", "0", "-9223372036854775808", true),
            ("length", "inf 1 1", "inff", "nanf", true),
            ("cosine", "0 nan", "nand nand", "0d nand", true),
            ("logarithm", "1e-323 1e-323", "-322.7d -1d", "-322.6d -1d", true),
            ("arg", "nan", "nanf", "0f", true),
        ] {
            let difference = difference(own, twin, inputs).unwrap();
            let differing = Differing { name, inputs, own, twin, difference, is_a_part: own.contains(' ') };
            assert_eq!(differing.is_at_a_loose_edge(), is_in_doubt, "{name}({inputs})");
        }
    }

    #[test]
    fn rounding_and_signs_beside_a_nan_are_no_difference() {
        for (own, twin, inputs, expected) in [
            ("1.0001f 1e-09f", "1f 0f", "3 2", None),
            ("inff nanf", "-inff -nanf", "nan inf", None),
            ("3", "3d", "3", None),
            ("1d -0d", "1d 0d", "1 0", Some(SignOfZero)),
            ("1.01f", "1f", "3", Some(Digits)),
            ("1f -2f", "1f 2f", "-3 2", Some(Kind)),
            ("inff", "3e+38f", "3e+38 1", Some(Kind)),
            ("[ 1 ]", "[ 1 2 ]", "", Some(Kind)),
        ] {
            assert!(difference(own, twin, inputs) == expected, "{own} against {twin}");
        }
    }
}
