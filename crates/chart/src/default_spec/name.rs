//! A column's name: its words, and how it reads in a title.

use heck::ToSnakeCase;

use super::keywords;

/// Uppercase words up to this long are acronyms, and keep their case.
const MAX_ACRONYM_CHARS: usize = 4;

#[derive(Clone, Debug)]
pub struct Name {
    /// In lower case, without any text in brackets.
    words: Vec<String>,
    /// As it reads within a sentence, without its unit.
    pub phrase: String,
    pub unit: Option<String>,
}

impl Name {
    pub fn parse(name: &str) -> Self {
        let name = name.trim();
        let bracketed = name.strip_suffix([')', ']']).and_then(|rest| rest.rsplit_once(['(', '[']));
        let (stem, mut unit) = match bracketed.filter(|(stem, unit)| !stem.is_empty() && !unit.is_empty()) {
            Some((stem, unit)) => (stem.trim_end_matches([' ', '_']), Some(unit.to_owned())),
            None => (name, None),
        };
        let words: Vec<String> = stem.to_snake_case().split_terminator('_').map(str::to_owned).collect();
        let is_written_for_people = stem.contains(' ') || words.is_empty();
        let mut shown_words = &words[..];
        if let (None, false, [rest @ .., last]) = (&unit, is_written_for_people, shown_words)
            && let Some((_, symbol)) = keywords::UNITS.iter().find(|(word, _)| word == last)
            // A single letter is a unit only after a quantity: `mass_g`, but not `group_c`.
            && (last.len() > 1 && !rest.is_empty() || rest.iter().any(|word| is_listed(word, keywords::MEASURED)))
        {
            unit = Some((*symbol).to_owned());
            shown_words = rest.strip_suffix(&["in".to_owned()]).filter(|rest| !rest.is_empty()).unwrap_or(rest);
        }
        let phrase = if is_written_for_people { stem.to_owned() } else { format_phrase(stem, shown_words) };
        let expand = |word| keywords::ABBREVIATIONS.iter().find(|entry| entry.0 == word).map_or(word, |entry| entry.1);
        let phrase = Vec::from_iter(phrase.split(' ').map(expand)).join(" ");
        Self { words, phrase, unit }
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    pub fn starts_with(&self, list: &str) -> bool {
        self.words.len() > 1 && list.split(' ').any(|entry| entry == self.words[0])
    }

    /// The first word that is in `list`.
    pub fn find_word(&self, list: &str) -> Option<&str> {
        self.words.iter().map(String::as_str).find(|word| is_listed(word, list))
    }

    pub fn has_word(&self, list: &str) -> bool {
        self.find_word(list).is_some()
    }

    pub fn ends_with(&self, list: &str) -> bool {
        self.words.last().is_some_and(|word| is_listed(word, list))
    }

    /// As [`Self::ends_with`], but a plural does not match: `hours` is an amount, and `hour` a time.
    pub fn ends_with_singular(&self, list: &str) -> bool {
        self.words.last().is_some_and(|word| list.split(' ').any(|entry| entry == word))
    }

    /// Whether the name is one word of `list`, with perhaps a number after it, as in `Unnamed: 0`.
    pub fn is_only(&self, list: &str) -> bool {
        let mut words = self.words.iter().filter(|word| word.parse::<u32>().is_err());
        words.next().is_some_and(|word| list.split(' ').any(|entry| entry == word)) && words.next().is_none()
    }

    pub fn is_plural(&self) -> bool {
        let has_plural_suffix =
            |word: &String| word.ends_with('s') && !["ss", "us", "is"].iter().any(|end| word.ends_with(end));
        self.words.last().is_some_and(|word| word.len() > 3 && has_plural_suffix(word))
    }
}

pub fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|entry| word.strip_prefix(entry).is_some_and(|suffix| suffix.is_empty() || suffix == "s"))
}

/// `Miles_per_Gallon` is "Miles per gallon". One word, which may be a proper noun, stays as it is.
fn format_phrase(stem: &str, words: &[String]) -> String {
    let is_uppercase = !stem.contains(char::is_lowercase);
    let is_shouted = is_uppercase && words.iter().any(|word| word.chars().count() > MAX_ACRONYM_CHARS);
    let is_identifier = stem.chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '.'));
    let has_parts = stem.to_snake_case().contains('_') && stem.starts_with(|first: char| !first.is_numeric());
    if !is_identifier || !has_parts {
        return stem.replace('_', " ");
    }
    let format_word = |word: &String| {
        let uppercase = word.to_uppercase();
        let is_acronym = !is_shouted && word.chars().count() <= MAX_ACRONYM_CHARS && stem.contains(&uppercase);
        if is_acronym || word == "id" { uppercase } else { word.clone() }
    };
    let phrase = Vec::from_iter(words.iter().map(format_word)).join(" ");
    if stem.starts_with(char::is_uppercase) && !is_shouted { capitalize(&phrase) } else { phrase }
}

/// The name of a dimension, which is a common noun, within a sentence. Acronyms keep their case.
pub fn to_common_noun(phrase: &str) -> String {
    let format_word = |word: &str| {
        let lowercase = word.to_lowercase();
        let is_time = is_listed(&lowercase, keywords::DATE) || lowercase == "year";
        let is_acronym = word.chars().skip(1).any(char::is_uppercase) && !is_time || word.chars().count() == 1;
        if is_acronym { word.to_owned() } else { lowercase }
    };
    Vec::from_iter(phrase.split(' ').map(format_word)).join(" ")
}

/// `text` as the start of a sentence. A word such as `pH` keeps its case.
pub fn capitalize(text: &str) -> String {
    let mut characters = text.chars();
    match characters.next() {
        Some(first) if !characters.as_str().starts_with(char::is_uppercase) => {
            first.to_uppercase().chain(characters).collect()
        }
        _ => text.to_owned(),
    }
}

/// "a, b and c", or "a, b and 7 more" past `max_count` items.
pub fn format_list(items: &[String], max_count: usize) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        _ if items.len() > max_count => {
            format!("{} and {} more", items[..max_count - 1].join(", "), items.len() - max_count + 1)
        }
        [rest @ .., last] => format!("{} and {last}", rest.join(", ")),
    }
}
