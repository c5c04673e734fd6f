//! Reads `/farm` commands from comments.

use farm_model::{
    Command,
    text::{decoded, one_line},
};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

/// The first command that starts a line of plain text. One that is quoted or in code is not meant.
pub(crate) fn command_in(comment: &str) -> Option<Command> {
    if comment.starts_with("<!-- kernelfarm") {
        return None;
    }
    let (mut prose, mut nested) = (String::new(), 0);
    for event in Parser::new(&decoded(comment.as_bytes())) {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_) | Tag::List(_)) => nested += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::List(_)) => nested -= 1,
            _ if nested > 0 => {}
            Event::Text(text) => prose += &text,
            Event::Code(text) => prose += &format!("`{text}`"),
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) => {
                prose.push('\n');
            }
            _ => {}
        }
    }
    prose.lines().find_map(of_line)
}

fn of_line(line: &str) -> Option<Command> {
    let mut words = line.split_whitespace();
    words.next().filter(|first| first.eq_ignore_ascii_case("/farm"))?;
    let verb = words.next().unwrap_or("help").to_lowercase();
    let words: Vec<_> = words.map(|word| word.trim_matches('`').to_owned()).collect();
    Some(match (verb.trim_end_matches(['.', '!']), &words[..]) {
        ("test", [] | [_]) => Command::Test { commit: words.first().map(|commit| commit.to_lowercase()) },
        ("bisect", [] | [_]) => Command::Bisect { ends: None, case: words.first().cloned() },
        ("bisect", [good, bad] | [good, bad, _]) => {
            Command::Bisect { ends: Some([good.clone(), bad.clone()]), case: words.get(2).cloned() }
        }
        ("accept", [id, reason @ ..]) => {
            Command::Accept { id: id.trim_end_matches([':', ',', '`']).to_lowercase(), reason: reason.join(" ") }
        }
        ("cancel", []) => Command::Cancel,
        ("repro", []) => Command::Repro,
        ("repro", [number]) if let Ok(number) = number.parse() => Command::ReproOf(number),
        ("shrink", []) => Command::Shrink,
        ("help", _) => Command::Help,
        _ => Command::Unknown(one_line(line, 100)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_read_as_people_type_them() {
        let test = Some(Command::Test { commit: Some("ab12".into()) });
        for typed in
            ["/farm test ab12", "\u{feff}Thanks!\r\n\r\n  /Farm  TEST `AB12`\r\n", "# Hi\nok\n/farm test ab12\nbye"]
        {
            assert_eq!(command_in(typed), test, "{typed}");
        }
        let accept = Command::Accept { id: "3f2a9c".into(), reason: "It buys accuracy.".into() };
        assert_eq!(command_in("/farm Accept `3F2A9C`: It buys accuracy.\r\nThanks"), Some(accept));
        assert_eq!(command_in("/farm"), Some(Command::Help));
        assert_eq!(command_in("/farm tset"), Some(Command::Unknown("/farm tset".into())));
    }

    #[test]
    fn a_command_that_is_only_mentioned_is_none() {
        for typed in [
            "> /farm cancel",
            "> They wrote\n/farm cancel",
            "```\n/farm cancel\n```",
            "`/farm cancel` stops it",
            "Try /farm cancel",
            "<!--\n/farm cancel\n-->",
            "/farmer cancel",
            "<!-- kernelfarm -->\n\n/farm cancel",
        ] {
            assert_eq!(command_in(typed), None, "{typed}");
        }
    }
}
