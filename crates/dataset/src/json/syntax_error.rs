//! Describes invalid JSON by the text that was found, with a remedy.

use crate::Error;

const MAX_FOUND_BYTES: usize = 24;

pub(super) fn describe(json: &str, error: &serde_json::Error) -> Error {
    let line = json.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let (before, rest) = line.split_at(line.floor_char_boundary(error.column().saturating_sub(1)));
    if error.is_eof() {
        let cause =
            "invalid JSON: the file ends inside a value; it may be cut short, or lack a closing bracket or quote";
        return Error::new(cause).at_line(error.line() as u64);
    }
    // The parser stops inside a misspelled word, such as `nan`.
    let start = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric()).len();
    let found = line[start..].trim_end();
    let found = &found[..found.floor_char_boundary(MAX_FOUND_BYTES)];
    let parser_message = error.to_string();
    let remedy = match rest.chars().next() {
        _ if error.is_data() => "a table is an array or an object",
        _ if parser_message.contains("control character") => {
            "close the string, or write a line break or tab in it as \\n or \\t"
        }
        _ if parser_message.contains("escape") => "write a backslash in a string as \\\\",
        _ if parser_message.contains("number") => "write numbers as 0.5 or 7, and codes such as 007 in double quotes",
        _ if found.starts_with("```") => "remove the code fence",
        Some('/' | '#') => "remove the comment, since JSON has none",
        Some('\'' | '“' | '”') => "put keys and strings in straight double quotes",
        _ if found.starts_with(char::is_alphabetic) => {
            "put text in double quotes, and write true, false and null in lower case"
        }
        Some(']' | '}') => "remove a comma before it, or add the missing value or bracket",
        Some(',') => "remove the comma, or enclose the list of rows in [ and ]",
        _ => "check for a missing comma, colon or quote before it",
    };
    let column = line[..start].chars().count() + 1;
    let found = if found.is_empty() { "line end".to_owned() } else { format!("`{found}`") };
    Error::new(format!("invalid JSON at column {column}: unexpected {found}; {remedy}")).at_line(error.line() as u64)
}
