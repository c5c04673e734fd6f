//! C++ names, cut down to what a person reads and what survives a release.

use regex::{Regex, bytes};
use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};

/// Zeroes the release number in CUB's and Thrust's namespaces. Lengths, and so offsets, stay.
pub fn mask_versions(data: &[u8]) -> Cow<'_, [u8]> {
    static VERSION: LazyLock<bytes::Regex> =
        LazyLock::new(|| bytes::Regex::new(r"(_V_|CUB_|THRUST_)[0-9]{6}_").unwrap());
    VERSION.replace_all(data, &b"${1}000000_"[..])
}

/// Drops inline namespaces such as `CUB_200800_900_NS::`, `_V_300400_SM_120::` and `__4::`.
pub fn without_versions(text: &str) -> Cow<'_, str> {
    static NAMESPACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"::((_V_|CUB_|THRUST_)[0-9]{6}_[0-9A-Za-z_]*|__[0-9]+)::").unwrap());
    NAMESPACE.replace_all(text, "::")
}

pub fn is_version(part: &str) -> bool {
    ["_V_", "CUB_", "THRUST_", "__"]
        .iter()
        .any(|prefix| part.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())))
}

/// The C++ spelling of a linker symbol, or the symbol itself.
pub fn demangled(symbol: &str) -> String {
    let options = cpp_demangle::ParseOptions::default().recursion_limit(256);
    let parsed = cpp_demangle::Symbol::new_with_options(symbol, &options).ok().filter(|_| symbol.starts_with("_Z"));
    let options = cpp_demangle::DemangleOptions::new().recursion_limit(256);
    parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok()).unwrap_or_else(|| symbol.to_owned())
}

/// The short name of a linker symbol. Names too new for the demangler are read up to their templates.
pub fn short_symbol(symbol: &str) -> String {
    let name = demangled(symbol);
    let Some(mut rest) = name.strip_prefix("_Z").map(|rest| rest.trim_start_matches(['N', 'K', 'L'])) else {
        return short_name(&name);
    };
    let mut parts = Vec::new();
    loop {
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let part = rest[..digits].parse().ok().and_then(|length: usize| rest[digits..].split_at_checked(length));
        let Some((part, tail)) = part else { break };
        parts.push(part);
        rest = tail;
    }
    if parts.is_empty() { name } else { short_name(&parts.join("::")) }
}

/// A short name with the built-in types among its template arguments, which tell its instances apart.
pub fn instance_name(symbol: &str) -> String {
    static TYPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b((un)?signed )?(char|short|int|long long|long|__int128|float|double|__half|half_t|bfloat16_t)\b")
            .unwrap()
    });
    let (name, mut types) = (demangled(symbol), Vec::new());
    let arguments = name.split_once('<').map_or("", |(_, arguments)| arguments);
    // A type in parentheses is the cast of a constant.
    for found in TYPE.find_iter(arguments).filter(|found| !arguments[found.end()..].starts_with(')')) {
        if types.len() < 3 && !types.contains(&found.as_str()) {
            types.push(found.as_str());
        }
    }
    let short = crate::text::one_line(&short_symbol(symbol), 120);
    if types.is_empty() { short } else { format!("{short}<{}>", types.join(", ")) }
}

/// [`instance_name`] for each of a program's symbols, with what tells namesakes apart where that is not enough.
pub fn distinct_names(symbols: &[&str]) -> Vec<String> {
    let mut names: Vec<_> = symbols.iter().map(|symbol| instance_name(symbol)).collect();
    let mut namesakes: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, name) in names.iter().enumerate() {
        namesakes.entry(name.clone()).or_default().push(index);
    }
    for indexes in namesakes.into_values().filter(|indexes| indexes.len() > 1) {
        let words: Vec<_> = indexes.iter().map(|&index| words_of(symbols[index])).collect();
        let marks: Vec<_> = words.iter().map(|own| telling_words(own, &words)).collect();
        for (place, (&index, mark)) in indexes.iter().zip(&marks).enumerate() {
            let is_unique = marks.iter().filter(|other| *other == mark).count() == 1;
            names[index] +=
                &if is_unique && !mark.is_empty() { format!(" [{mark}]") } else { format!(" [{}]", place + 1) };
        }
    }
    names
}

fn words_of(symbol: &str) -> Vec<String> {
    let name = demangled(symbol);
    name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).map(String::from).collect()
}

/// For each of the others, the first of its own words at which the two differ.
fn telling_words(own: &[String], all: &[Vec<String>]) -> String {
    let first_difference = |other: &Vec<String>| own.iter().zip(other).position(|(one, other)| one != other);
    let places: BTreeSet<_> = all.iter().filter_map(first_difference).collect();
    places.into_iter().take(4).map(|place| crate::text::one_line(&own[place], 40)).collect::<Vec<_>>().join(", ")
}

/// A short stand-in for a kernel's symbol, which is the same in every release.
pub fn symbol_id(symbol: &str) -> String {
    blake3::hash(&mask_versions(symbol.as_bytes())).to_hex()[..16].to_owned()
}

/// `void cub::CUB_1_NS::Tile<T>::Wait<U>(int)` becomes `Tile::Wait`.
pub fn short_name(function: &str) -> String {
    let mut outer = Vec::with_capacity(64);
    let mut depth = 0u32;
    for byte in function.bytes() {
        match byte {
            b'<' | b'(' | b'[' => depth += 1,
            b'>' | b')' | b']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => outer.push(byte),
            _ => {}
        }
    }
    let outer = String::from_utf8_lossy(&outer);
    let is_operator = |word: &&str| *word == "operator" || word.ends_with("::operator");
    let mut words = outer.split_whitespace().filter(|word| *word != "const");
    let name = words.clone().find(is_operator).or_else(|| words.next_back()).unwrap_or_default();
    let mut parts = name.trim_start_matches(['*', '&']).rsplit("::").filter(|p| !p.is_empty() && !is_version(p));
    match (parts.next(), parts.next()) {
        (Some(last), Some(owner)) => [owner, last].join("::"),
        (last, _) => last.unwrap_or_default().to_owned(),
    }
}

/// The last part of a short name: all that the sanitizer's XML gives.
pub fn bare_name(short: &str) -> &str {
    short.rsplit("::").next().unwrap_or(short)
}

/// Empties every template argument list in running text.
pub fn without_template_arguments(text: &str) -> String {
    let mut out = String::new();
    let mut open = Vec::new();
    for c in text.chars() {
        match c {
            '<' if out.ends_with(|c: char| c.is_alphanumeric() || c == '_') => {
                out.push('<');
                open.push(out.len());
            }
            '>' if let Some(start) = open.pop() => {
                out.truncate(start);
                out.push_str("…>");
            }
            _ => out.push(c),
        }
    }
    out
}

/// Whether the code has a type of real numbers with 16 bits or fewer.
pub fn names_a_narrow_float(code: &str) -> bool {
    ["__half", "half_t", "bfloat16", "_Float16", "__nv_fp", "float_e"].iter().any(|name| code.contains(name))
}

/// As `logb` and `logbf` are.
pub fn is_one_function(name: &str, other: &str) -> bool {
    name == other || name.strip_suffix('f') == Some(other) || other.strip_suffix('f') == Some(name)
}

/// Complex numbers are specified only for floating-point types.
pub fn names_an_odd_complex(code: &str) -> bool {
    let is_real = |argument: &str| ["float", "double"].contains(&argument) || names_a_narrow_float(argument);
    code.split("complex<").skip(1).any(|rest| !is_real(rest.split(['<', '>']).next().unwrap_or_default().trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_keep_the_function_and_its_owner() {
        for (long, short) in [
            ("void cub::CUB_200800_900_NS::Tile<a::b, (bool)0>::Wait<c<d>>(int, unsigned int &)", "Tile::Wait"),
            ("std::iterator_traits<T2>::value_type cub::_V_300400_SM_120::ThreadLoad<(int)2>(T2)", "cub::ThreadLoad"),
            ("a::Prefix<int>::operator ()(T1) const", "Prefix::operator"),
            ("write_past_end(int *)", "write_past_end"),
            ("cudaError cudaMalloc<int>", "cudaMalloc"),
            ("", ""),
        ] {
            assert_eq!(short_name(long), short);
        }
    }

    #[test]
    fn symbols_are_shortened_even_when_cut_off() {
        assert_eq!(short_symbol("_Z5blenddd"), "blend");
        assert_eq!(
            short_symbol("_ZN3cub16_V_300400_SM_9006detail4scan16DeviceScanKernelINS2_"),
            "scan::DeviceScanKernel"
        );
    }

    #[test]
    fn kernels_of_one_name_are_told_apart() {
        let names = distinct_names(&[
            "_Z4scanIi3SumEvv",
            "_Z4scanIi3MaxEvv",
            "_Z4scanIf3MaxEvv",
            "_Z4tileILi2EEvv",
            "_Z4tileILi4EEvv",
        ]);
        assert_eq!(names, ["scan<int> [Sum]", "scan<int> [Max]", "scan<float>", "tile [2]", "tile [4]"]);
    }

    #[test]
    fn a_version_bump_is_masked() {
        assert_eq!(mask_versions(b"3cub16_V_300400_SM_900"), mask_versions(b"3cub16_V_300500_SM_900"));
    }

    #[test]
    fn template_arguments_go_and_comparisons_stay() {
        assert_eq!(without_template_arguments("a<b<c>, d>::e if x < y"), "a<…>::e if x < y");
    }
}
