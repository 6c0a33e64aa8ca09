//! Reading text: terms, topics, sentences and passages, and showing it safely.

pub mod claim;
pub mod names;
pub mod passages;
pub mod terms;
pub mod topics;

use sha2::{Digest, Sha256};

/// Identifies content without keeping it.
pub type Hash = [u8; 16];

pub fn hash(parts: &[&str]) -> Hash {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    let digest = hasher.finalize();
    std::array::from_fn(|index| digest[index])
}

pub fn hex_hash(parts: &[&str]) -> String {
    format!("{:032x}", u128::from_be_bytes(hash(parts)))
}

/// The same for exact repeats: spacing, a closing full stop and the case of the first letter
/// do not count. Other letter case does, as `Config` and `config` are different files.
pub fn repeat_hash(text: &str) -> Hash {
    let spaced = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut letters = spaced.trim_end_matches(['.', '!']).chars();
    let first = letters.next().map(|first| first.to_lowercase().to_string());
    hash(&[&first.unwrap_or_default(), letters.as_str()])
}

/// At most `bytes` from the start, cut at a character's edge.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most `bytes` from the end, cut at a character's edge.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// At most `bytes` from the start, cut at a word's edge if one is near, and `…` if cut.
pub fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let cut = head(text, bytes);
    let at_word = cut.rfind(char::is_whitespace).filter(|&blank| blank > bytes * 2 / 3);
    format!("{}…", cut[..at_word.unwrap_or(cut.len())].trim_end())
}

/// Characters that steer a terminal or reorder text instead of showing anything.
pub fn is_steering(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

/// The text on one line, with nothing in it that steers.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || is_steering(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// A file's text. A byte order mark says which Unicode encoding it has; with none it is UTF-8.
pub fn decode(bytes: &[u8]) -> anyhow::Result<std::borrow::Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let line = || text.split('\u{fffd}').next().unwrap_or_default().split('\n').count();
    anyhow::ensure!(!is_malformed, "line {}: this is not UTF-8; save the file as that", line());
    Ok(text)
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// Whether `word` is one of the blank-separated words of `list`.
pub fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Defines a regular expression that is compiled on first use.
#[macro_export]
macro_rules! pattern {
    ($name:ident = $($piece:expr),+ $(,)?) => {
        static $name: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            // Unicode word edges would put the search on a slow path for any non-ASCII text.
            let pattern = [$($piece),+].concat().replace(r"\b", r"(?-u:\b)");
            regex::Regex::new(&pattern).expect("a valid pattern")
        });
    };
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn cutting_respects_characters_and_limits(text in "[a é日本語🙂\n]{0,60}", bytes in 0..80usize) {
            prop_assert!(head(&text, bytes).len() <= bytes && text.starts_with(head(&text, bytes)));
            prop_assert!(tail(&text, bytes).len() <= bytes && text.ends_with(tail(&text, bytes)));
            let clipped = clip(&text, bytes);
            let kept = clipped.trim_end_matches('…');
            prop_assert!(kept.len() <= bytes && text.starts_with(kept));
        }
    }
}
