//! The first release's reading of an issue. [`crate::parse::issue`] refuses more, and says why.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

#[derive(Debug, PartialEq)]
pub struct Reproducer {
    pub is_python: bool,
    pub source: String,
}

impl Reproducer {
    /// The first fenced block that is a program; failing that, the first that includes a header.
    pub fn find(issue: &str) -> Option<Self> {
        let with_code = fenced_blocks(issue).into_iter().filter_map(Self::of_block);
        with_code.min_by_key(|code| !code.is_python && !code.source.contains("main("))
    }

    fn of_block(source: String) -> Option<Self> {
        let starts = |word: &str| source.lines().any(|line| line.trim_start().starts_with(word));
        let is_python = !starts("#include");
        (!is_python || starts("import ") || starts("from ")).then_some(Self { is_python, source })
    }
}

fn fenced_blocks(markdown: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut open = None;
    for event in Parser::new(markdown) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), _) => open = Some(String::new()),
            (Event::Text(text), Some(block)) => *block += &text,
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reproducer_is_the_program_among_the_blocks() {
        let issue =
            "```\r\nnvcc a.cu\r\n```\r\n```\n#include <a>\n```\n```CUDA\r\n#include <b>\r\nint main() {}\r\n```";
        let found = Reproducer::find(issue).unwrap();
        assert_eq!((found.is_python, found.source.as_str()), (false, "#include <b>\nint main() {}\n"));
        assert!(Reproducer::find("```py\nimport cutlass\n```").unwrap().is_python);
        assert_eq!(Reproducer::find("<!--\n```\n#include <hidden>\n```\n-->"), None);
    }
}
