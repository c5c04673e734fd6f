//! Keeps text from a log or a pull request plain text in Markdown.

/// Text that renders as itself, links nowhere and notifies nobody.
pub fn plain(text: &str) -> String {
    let mut out = String::new();
    let mut chars = text.trim().chars().peekable();
    while let Some(c) = chars.next() {
        let (before, after) = (out.chars().last(), chars.peek().copied());
        let in_word = before.is_some_and(char::is_alphanumeric) && after.is_some_and(char::is_alphanumeric);
        match c {
            // GitHub looks for mentions and references after it has undone escapes.
            '@' | '#' => out.extend(['\\', c, '\u{2060}']),
            '_' if in_word => out.push(c),
            '.' | ':'
                if after.is_some_and(|c| !c.is_whitespace()) && (c == ':' || out.to_lowercase().ends_with("www")) =>
            {
                out.extend(['\\', c]);
            }
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' | '!' => out.extend(['\\', c]),
            '-' | '+' | '=' | '/' if before.is_none() => out.extend(['\\', c]),
            _ if c.is_control() => out.push(' '),
            _ => out.push(c),
        }
    }
    out
}

fn fence(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

pub fn code(text: &str) -> String {
    let (fence, space) = (fence(text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{space}{}{space}{fence}", text.replace(char::is_control, " "))
}

pub(crate) fn block(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}{language}\n{text}\n{fence}")
}
