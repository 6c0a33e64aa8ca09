//! Removes secrets from text. The store runs every string that it writes through here.
//!
//! A secret is known by its provider's format, or by its own shape together with its place: after
//! a name, in a command, in a table or in a sentence. Hashes and identifiers are left alone.

mod assignments;
mod commands;
mod cues;
mod formats;
mod known;
mod manifests;
mod names;
mod private;
mod prose;
mod shapes;
mod tables;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

use cues::Cue;
pub use known::Known;
pub(crate) use known::asks_for_a_secret;
use names::Sort;
pub use private::{has_private_part, without_private_parts};
use serde_json::Value;

use crate::record::Id;
use crate::text::hex_hash;

pub const REDACTED: &str = "[redacted]";
/// Taking one secret out can bring another next to its name.
const MAX_PASSES: usize = 4;
/// Each is read to the end of its word, so a word of thousands would take minutes.
const MAX_NAMES_IN_WORD: usize = 20;

type Span = Range<usize>;

/// Defines a set of blank-separated words.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident = $words:literal) => {
        $(#[$doc])*
        static $name: std::sync::LazyLock<foldhash::HashSet<&str>> =
            std::sync::LazyLock::new(|| $words.split_whitespace().collect());
    };
}
use words;

fn secrets_in(text: &str) -> Vec<Span> {
    let mut found = Vec::new();
    formats::find(text, &mut found);
    let (mut name_end, mut command_end, mut table_end, mut format_end) = (0, 0, 0, 0);
    let (mut manifest_end, mut names_in_word) = (0, 0);
    for (cue, sort) in cues::find(text) {
        match sort {
            Cue::Name if cue.start >= name_end && names::may_be_a_part(text, cue.clone()) => {
                let name = names::around(text, cue.clone());
                let between = &text[name_end.min(name.start)..name.start];
                let is_apart =
                    between.contains(|c: char| c.is_whitespace() || "\"'&;,".contains(c));
                names_in_word = if is_apart { 1 } else { names_in_word + 1 };
                name_end = name.end;
                if names_in_word > MAX_NAMES_IN_WORD {
                    continue;
                }
                if name.start >= manifest_end && manifests::starts_at(text, name.clone()) {
                    manifest_end = manifests::find(text, name.start, &mut found);
                }
                let Some(sort) = names::sort_at(text, name.clone()) else { continue };
                if !assignments::find(text, name.clone(), sort, &mut found) {
                    prose::find(text, name.clone(), sort, &mut found);
                }
                if name.start >= table_end {
                    table_end = tables::find(text, name, &mut found);
                }
            }
            Cue::Word(sort) => prose::find_after_word(text, cue.clone(), sort, &mut found),
            Cue::Command if cue.start >= command_end => {
                command_end = commands::find(text, cue.clone(), &mut found);
            }
            Cue::Format if cue.start >= format_end => {
                let secret = formats::find_at(text, cue.start);
                format_end = secret.as_ref().map_or(0, |secret| secret.end);
                found.extend(secret);
            }
            _ => {}
        }
    }
    found.retain(|span| !span.is_empty() && !text[span.clone()].starts_with(REDACTED));
    found
}

/// Whether it has a word for a password or a token.
fn names_a_secret(text: &str) -> bool {
    cues::find(text).any(|(cue, sort)| match sort {
        Cue::Name => {
            names::may_be_a_part(text, cue.clone())
                && names::sort_at(text, names::around(text, cue)) >= Some(Sort::Token)
        }
        Cue::Word(sort) => sort >= Sort::Token,
        Cue::Command | Cue::Format => false,
    })
}

fn replaced(text: &str, mut spans: Vec<Span>, with: &str) -> String {
    spans.sort_by_key(|span| span.start);
    let (mut clean, mut copied) = (String::new(), 0);
    for span in spans {
        if span.start >= copied {
            clean.extend([&text[copied..span.start], with]);
        }
        copied = copied.max(span.end);
    }
    clean + &text[copied..]
}

/// Replaces each secret and each private part with [`REDACTED`]. Redacting again changes nothing.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut clean = Cow::Borrowed(text);
    for _ in 0..MAX_PASSES {
        let mut spans = secrets_in(&clean);
        if !spans.is_empty() {
            let mut known = Known::default();
            spans.iter().for_each(|span| known.insert(&clean[span.clone()]));
            spans.extend(known.find(&clean));
        }
        spans.extend(private::parts(&clean));
        if spans.is_empty() {
            break;
        }
        clean = replaced(&clean, spans, REDACTED).into();
    }
    clean
}

pub(crate) fn compile_patterns() {
    redact(
        "the password is Tiger!Lily9 <private> or token = \"a1b2c3d4e5f6g7h8\", https://a:b@c/d-e_f.0123456789abcdefghijklmnopqrstuvwxyz\n\
         secret: user.key, pw: abc1234def curl -u a:b",
    );
}

/// A key as it is stored. One that looks like a secret is hashed, so that it still tells memories apart.
pub(crate) fn stored_key(key: &str) -> Cow<'_, str> {
    if is_safe_name(key) {
        key.into()
    } else {
        format!("redacted-{}", &hex_hash(&[key])[..16]).into()
    }
}

/// For a key, a namespace or the like, which may well be random, or have `auth` next to a hash.
pub(crate) fn is_safe_name(name: &str) -> bool {
    if name.contains([' ', '=', '<']) || name.contains("://") {
        redact(name) == name
    } else {
        !formats::holds_a_token(name)
    }
}

/// Redacts every string of someone's JSON document, and whatever a secret's name stands for.
pub fn redact_json(value: &mut Value) {
    redact_under(value, None, true);
}

/// The same for one of aelf's own documents, whose field names say nothing, but in its `metadata`.
pub(crate) fn redact_document(value: &mut Value) {
    redact_under(value, None, false);
}

fn redact_under(value: &mut Value, sort: Option<Sort>, heeds_names: bool) {
    match value {
        Value::String(text)
            if sort.is_some_and(|sort| assignments::is_field_secret(text, sort)) =>
        {
            *text = REDACTED.to_owned();
        }
        // A document could not be read back without its ids.
        Value::String(text) if !heeds_names && text.parse::<Id>().is_ok() => {}
        Value::String(text) => {
            if let Cow::Owned(clean) = redact(text) {
                *text = clean;
            }
        }
        Value::Number(_) if sort >= Some(Sort::Token) => *value = REDACTED.into(),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| redact_under(item, sort, heeds_names))
        }
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut() {
                if let (
                    false,
                    "key" | "namespace" | "persona" | "conversation",
                    Value::String(text),
                ) = (heeds_names, name.as_str(), &mut *field)
                {
                    *text = stored_key(text).into_owned();
                    continue;
                }
                let own = heeds_names.then(|| names::sort_of(name)).flatten();
                let inherited =
                    sort.filter(|sort| *sort >= Sort::Token && !names::is_about_one(name));
                redact_under(field, own.max(inherited), heeds_names || name == "metadata");
            }
            if heeds_names && fields.keys().any(|name| !is_safe_name(name)) {
                let renamed = std::mem::take(fields).into_iter();
                *fields =
                    renamed.map(|(name, field)| (stored_key(&name).into_owned(), field)).collect();
            }
        }
        _ => {}
    }
}

/// Where the line that holds `at` starts and ends, as far as `reach` bytes either way.
fn line_around(text: &str, at: usize, reach: usize) -> Span {
    let (from, to) =
        (text.ceil_char_boundary(at.saturating_sub(reach)), text.floor_char_boundary(at + reach));
    let start =
        memchr::memrchr(b'\n', &text.as_bytes()[from..at]).map_or(from, |end| from + end + 1);
    start..memchr::memchr2(b'\n', b'\r', &text.as_bytes()[at..to]).map_or(to, |end| at + end)
}

/// Where `part`, a slice of `text`, lies in it.
fn span_of(text: &str, part: &str) -> Span {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
