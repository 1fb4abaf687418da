//! The bare `NaN`, `Infinity` and `-Infinity` that Python writes, which are not JSON.

use std::borrow::Cow;

use memchr::memmem;

/// Python writes NaN for a missing value.
const REPLACEMENTS: [(&str, &str); 3] = [("NaN", "null"), ("Infinity", "\"Infinity\""), ("-Infinity", "\"-Infinity\"")];

/// Returns `text` with those words replaced outside strings. Line numbers do not change.
pub(crate) fn replace_non_finite(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    if memmem::find(bytes, b"NaN").is_none() && memmem::find(bytes, b"Infinity").is_none() {
        return text.into();
    }
    let mut replaced = String::new();
    let mut copied_end = 0;
    let mut offset = 0;
    let mut is_in_string = false;
    while let Some(&byte) = bytes.get(offset) {
        match byte {
            b'\\' => offset += 1,
            b'"' => is_in_string = !is_in_string,
            b'N' | b'I' | b'-' if !is_in_string => {
                if let Some((word, replacement)) =
                    REPLACEMENTS.iter().find(|(word, _)| text[offset..].starts_with(word))
                {
                    replaced.extend([&text[copied_end..offset], replacement]);
                    copied_end = offset + word.len();
                    offset = copied_end - 1;
                }
            }
            _ => {}
        }
        offset += 1;
    }
    if copied_end == 0 { text.into() } else { (replaced + &text[copied_end..]).into() }
}
