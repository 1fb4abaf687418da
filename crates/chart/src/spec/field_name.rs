//! Field names. Vega-Lite escapes dots, brackets and quotes in them, since bare ones reach into nested objects.

pub(crate) fn escape_field(name: &str) -> String {
    let mut escaped = String::new();
    for character in name.chars() {
        if matches!(character, '.' | '[' | ']' | '\\' | '\'' | '"') {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

pub(crate) fn unescape_field(field: &str) -> String {
    let mut characters = field.chars();
    let next_character =
        || characters.next().and_then(|next| if next == '\\' { characters.next() } else { Some(next) });
    std::iter::from_fn(next_character).collect()
}

/// The one of `names` that `field` refers to, as written or escaped.
pub(crate) fn resolve_field<'a>(
    field: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<&'a str, lazulite_dataset::Error> {
    let find = |expected: &str| names.clone().find(|&name| name == expected);
    find(field)
        .or_else(|| find(&unescape_field(field)))
        .ok_or_else(|| lazulite_dataset::Error::unknown_column(field, names))
}
