//! Reads what the preprocessor wrote: its tokens, and the line that each came from.

use crate::tokens::{Piece, end_of_line, piece_at};
use farm_model::{Digest, LineTable, symbols::is_version};
use regex::bytes::Regex;
use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    sync::LazyLock,
};

pub struct Preprocessed {
    /// Equal for two texts that compile to the same, but for their line tables.
    pub tokens: Digest,
    /// All that was read, as the preprocessor names it.
    pub files: Vec<String>,
    /// Those with tokens, in their order.
    lines: Vec<Line>,
}

struct Line {
    place: Place,
    /// Counted from the text's first.
    tokens: Range<u32>,
    /// Of its tokens, blind to the namespaces that name a release and its architectures.
    hash: u64,
    is_a_directive: bool,
}

#[derive(Clone, Copy, Default)]
struct Place {
    file: usize,
    number: u32,
    /// Compilers give no warnings there.
    is_in_a_system_header: bool,
}

#[derive(Default)]
struct Reader<'a> {
    files: Vec<String>,
    file_numbers: HashMap<&'a [u8], usize>,
    place: Place,
    /// Each token, with a byte after it that none contains.
    all: Vec<u8>,
    on_this_line: Vec<u8>,
    lines: Vec<Line>,
    count: u32,
    /// Something has been declared that may tell a caller where it stands.
    knows_places: bool,
}

impl Preprocessed {
    pub fn read(text: &[u8]) -> Self {
        let mut reader = Reader::default();
        let mut start = 0;
        while start < text.len() {
            start = reader.read_line(text, start) + 1;
        }
        Self { tokens: Digest::of(&reader.all), files: reader.files, lines: reader.lines }
    }

    /// The tokens on these lines. `paths` has the table's name for each of [`Self::files`].
    pub fn tokens_on(&self, table: &LineTable, paths: &[Option<String>]) -> Vec<Range<u32>> {
        let numbers: Vec<_> = paths.iter().map(|path| table.get(path.as_ref()?)).collect();
        let is_listed = |line: &&Line| numbers[line.place.file].is_some_and(|all| all.contains(&line.place.number));
        self.lines.iter().filter(is_listed).map(|line| line.tokens.clone()).collect()
    }

    /// The reverse, which also holds for tokens that were found in an equal text.
    pub fn add_lines_of(&self, tokens: &[Range<u32>], paths: &[Option<String>], table: &mut LineTable) {
        for range in tokens {
            let first = self.lines.partition_point(|line| line.tokens.end <= range.start);
            for line in self.lines[first..].iter().take_while(|line| line.tokens.start < range.end) {
                if let Some(path) = &paths[line.place.file] {
                    table.entry(path.clone()).or_default().insert(line.place.number);
                }
            }
        }
    }

    /// A sum over each line and the one before it. The same edit adds the same amount to any text that has its lines.
    pub fn sum_of_lines(&self) -> u64 {
        let pairs = self
            .lines
            .array_windows()
            .map(|[one, next]| short_hash([one.hash, next.hash].map(u64::to_le_bytes).as_flattened()));
        pairs.fold(0, u64::wrapping_add)
    }

    /// A hash of the lines of code that `other` lacks. Pragmas are no code, and each compiler has its own for a loop.
    pub fn lines_missing_from(&self, other: &Self) -> Digest {
        let known: HashSet<_> = other.lines.iter().map(|line| other.identity(line)).collect();
        let own = self.lines.iter().filter(|line| !line.is_a_directive && !known.contains(&self.identity(line)));
        Digest::of(&own.flat_map(|line| line.hash.to_le_bytes()).collect::<Vec<_>>())
    }

    fn identity(&self, line: &Line) -> (&str, u32, u64) {
        (&self.files[line.place.file], line.place.number, line.hash)
    }
}

impl<'a> Reader<'a> {
    /// Gives where the line ends. A raw string may carry it over several.
    fn read_line(&mut self, text: &'a [u8], start: usize) -> usize {
        let first_token = self.count;
        let mut end = start;
        let is_a_directive = text[start] == b'#';
        if is_a_directive {
            end = end_of_line(text, start);
            if self.follow_marker(&text[start..end]) {
                return end;
            }
            self.add(&text[start..end]);
        }
        while end < text.len() && text[end] != b'\n' {
            let (piece, next) = piece_at(text, end);
            if piece == Piece::Token {
                self.add(&text[end..next]);
                self.add_place(&text[end..next], end - start);
            }
            end = next;
        }
        if self.count > first_token && !self.files.is_empty() {
            self.lines.push(Line {
                place: self.place,
                tokens: first_token..self.count,
                hash: short_hash(&self.on_this_line),
                is_a_directive,
            });
        }
        self.on_this_line.clear();
        self.place.number =
            self.place.number.wrapping_add(1 + memchr::memchr_iter(b'\n', &text[start..end]).count() as u32);
        end
    }

    fn add(&mut self, token: &[u8]) {
        let after = if self.place.is_in_a_system_header { 0xfe } else { 0xff };
        self.all.extend(token);
        self.all.push(after);
        if !str::from_utf8(token).is_ok_and(is_version) {
            self.on_this_line.extend(token);
        }
        self.on_this_line.push(after);
        self.count += 1;
    }

    /// As a default argument, these give the place of each later call. The compiler fills that in.
    fn add_place(&mut self, token: &[u8], column: usize) {
        const BUILTINS: [&[u8]; 4] = [b"source_location", b"LINE", b"COLUMN", b"FILE"];
        self.knows_places |= token.strip_prefix(b"__builtin_").is_some_and(|name| BUILTINS.contains(&name));
        if !self.knows_places {
            return;
        }
        if self.on_this_line.len() <= token.len() + 1 {
            self.all.extend(self.files.get(self.place.file).map_or(&[][..], String::as_bytes));
            self.all.extend(self.place.number.to_le_bytes());
        }
        self.all.extend((column as u32).to_le_bytes());
    }

    /// False unless the line is like `# 12 "a.h" 1 3`.
    fn follow_marker(&mut self, line: &'a [u8]) -> bool {
        static MARKER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?-u)^# [0-9]+ ".*"( [1-4])*$"#).unwrap());
        static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\\(.)").unwrap());
        let quotes = memchr::memchr(b'"', line).zip(memchr::memrchr(b'"', line));
        let Some((open, close)) = quotes.filter(|_| MARKER.is_match(line)) else { return false };
        let name = &line[open + 1..close];
        let file = *self.file_numbers.entry(name).or_insert_with(|| {
            self.files.push(String::from_utf8_lossy(&ESCAPE.replace_all(name, b"$1")).into_owned());
            self.files.len() - 1
        });
        let number = String::from_utf8_lossy(&line[2..open - 1]).parse().unwrap_or_default();
        self.place = Place { file, number, is_in_a_system_header: line[close..].contains(&b'3') };
        true
    }
}

fn short_hash(data: &[u8]) -> u64 {
    u64::from_le_bytes(*blake3::hash(data).as_bytes().first_chunk().expect("a hash is longer"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    fn read(text: &str) -> Preprocessed {
        Preprocessed::read(format!("# 1 \"a.h\"\n{text}").as_bytes())
    }

    #[test]
    fn texts_are_equal_only_if_their_tokens_are() {
        assert_eq!(read("int a=b+1;").tokens, read("\n int\n# 9 \"b.h\" 2\na = b + 1 ;\n").tokens);
        for (one, other) in [
            ("a + +b", "a ++b"),
            ("\"a b\"", "\"a  b\""),
            ("R\"(\n\n)\"", "R\"(\n)\""),
            ("R\"(\n# 1 \"a\"\n)\"", "R\"(\n# 2 \"a\"\n)\""),
            ("1'0, ' ', 1", "1'0, '  ', 1"),
            ("L \"a\"", "L\"a\""),
            ("1e +5", "1e+5"),
            ("#pragma unroll\n4", "#pragma unroll 4"),
            ("int a;", "# 1 \"a.h\" 3\nint a;"),
            ("__builtin_LINE()", "\n__builtin_LINE()"),
            ("int f(int = __builtin_LINE());\nf();", "int f(int = __builtin_LINE());\n\nf();"),
            ("auto f(P = __builtin_source_location());\nf();", "auto f(P = __builtin_source_location());\n f();"),
        ] {
            assert_ne!(read(one).tokens, read(other).tokens, "{one:?}");
        }
    }

    #[test]
    fn the_lines_of_some_tokens_follow_them_however_the_text_is_laid_out() {
        let mut random = StdRng::seed_from_u64(1);
        let paths = [Some("a.h".to_owned())];
        for _ in 0..300 {
            let words = ["x", "1.5e-3", "\"a # b\"", "(", "->", "'\"'", ";"];
            let tokens: Vec<_> = (0..random.random_range(1..30)).map(|_| *words.choose(&mut random).unwrap()).collect();
            let marked = random.random_range(0..tokens.len());
            let (mut text, mut line) = (String::new(), 0);
            for (index, token) in tokens.iter().enumerate() {
                line = if index == marked { text.matches('\n').count() as u32 + 1 } else { line };
                text += &format!("{token}{}", [" ", "\t ", "\n", "\n\n  "].choose(&mut random).unwrap());
            }
            let [one_to_a_line, other] = [read(&tokens.join("\n")), read(&text)];
            assert_eq!(one_to_a_line.tokens, other.tokens);
            let found = one_to_a_line.tokens_on(&[("a.h".into(), [marked as u32 + 1].into())].into(), &paths);
            let mut table = LineTable::new();
            other.add_lines_of(&found, &paths, &mut table);
            assert_eq!(table["a.h"], [line].into());
        }
    }

    #[test]
    fn the_same_edit_changes_the_sums_of_two_texts_alike() {
        let change = |base: &str, head: &str| read(head).sum_of_lines().wrapping_sub(read(base).sum_of_lines());
        let for_hopper = change("900\na\nb\nc", "900\na\nnamespace _V_300400_SM_900\nc");
        assert_eq!(for_hopper, change("1200\na\nb\nc", "1200\na\nnamespace _V_300400_SM_1200\nc"));
        assert_ne!(for_hopper, change("1200\na\nb\nc", "1200\na\nnamespace other\nc"));
        assert_ne!(change("a\nb\nc\nd", "a\nc\nb\nd"), 0);
    }

    #[test]
    fn any_bytes_are_read_alike_after_blank_lines() {
        let mut random = StdRng::seed_from_u64(2);
        for _ in 0..3000 {
            let text: Vec<_> = (0..12).map(|_| *b"# 1\"'\\\nR(/*.e+\xff".choose(&mut random).unwrap()).collect();
            let moved = [b" \n\n", &text[..]].concat();
            assert_eq!(Preprocessed::read(&text).tokens, Preprocessed::read(&moved).tokens);
            assert!(crate::tokens::differ_only_in_comments(&text, &moved));
        }
    }
}
