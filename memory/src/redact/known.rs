//! Secrets that have been seen, so that they are recognised where nothing says what they are.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::names::{self, Sort};
use super::{REDACTED, Span, assignments, replaced, secrets_in, shapes};
use crate::pattern;
use crate::record::Id;
use crate::text::{head, tail};

/// Only the start of a longer one is compared.
const COMPARED_BYTES: usize = 16;
const MAX_SECRETS: usize = 2000;
/// How much of a message's end may ask for a secret, and of the next one's start may give it.
const ASKING_BYTES: usize = 200;

pattern!(COLOUR = r"\x1b\[[0-9;]*[mK]");

/// Whether a message ends by asking for a password or a token, or may do so.
pub(crate) fn asks_for_a_secret(message: &str) -> bool {
    super::names_a_secret(tail(message.trim_end(), ASKING_BYTES))
}

/// By length, a checksum of each. At 32 bits it fits a vast number of other texts too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Known(BTreeMap<usize, BTreeSet<u32>>);

fn checksum(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |sum, &byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

impl Known {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(text: &str) -> Self {
        let mut known = Self::default();
        secrets_in(text).into_iter().for_each(|span| known.insert(&text[span]));
        known
    }

    /// Those of a call's input or result, where a field's name can say that it is one.
    pub fn of_json(value: &Value) -> Self {
        let mut known = Self::default();
        known.gather(value, None);
        known
    }

    fn gather(&mut self, value: &Value, sort: Option<Sort>) {
        match value {
            Value::String(text) => {
                self.extend(&Self::of(&COLOUR.replace_all(text, "")));
                if sort.is_some_and(|sort| assignments::is_field_secret(text, sort)) {
                    self.insert(text);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.gather(item, sort)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.gather(field, names::sort_of(name).filter(|sort| *sort >= Sort::Token));
                }
            }
            _ => {}
        }
    }

    /// Those of a message that answers a request for one.
    pub(crate) fn of_answer(answer: &str) -> Self {
        Self::of(&format!("the password is {}", head(answer.trim_start(), ASKING_BYTES)))
    }

    /// A password such as `postgres` is also a word, and is left where it is one.
    pub(super) fn insert(&mut self, secret: &str) {
        if shapes::is_distinctive(secret) && !secret.starts_with("-----") {
            let bytes = secret.as_bytes();
            let sum = |part| checksum(&bytes[part]);
            let ends = [
                0..bytes.len().min(COMPARED_BYTES),
                bytes.len().saturating_sub(COMPARED_BYTES)..bytes.len(),
            ];
            self.0.entry(bytes.len()).or_default().extend(ends.map(sum));
        }
    }

    pub fn extend(&mut self, more: &Self) {
        for (length, sums) in &more.0 {
            if self.0.values().map(BTreeSet::len).sum::<usize>() < MAX_SECRETS {
                self.0.entry(*length).or_default().extend(sums);
            }
        }
    }

    pub(super) fn find(&self, text: &str) -> Vec<Span> {
        let (bytes, mut found) = (text.as_bytes(), Vec::new());
        let is_edge = |at: usize| {
            let is_letter = |at: Option<usize>| {
                at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_alphanumeric)
            };
            text.is_char_boundary(at) && !(is_letter(Some(at)) && is_letter(at.checked_sub(1)))
        };
        // As in `-pVALUE` and `\nVALUE`.
        let follows_a_letter = |at: usize| {
            at >= 2 && matches!(bytes[at - 2], b'-' | b'\\') && text.is_char_boundary(at)
        };
        for start in
            (0..bytes.len()).filter(|&at| bytes[at] > b' ' && (is_edge(at) || follows_a_letter(at)))
        {
            let long_start = bytes.get(start..start + COMPARED_BYTES).map(checksum);
            for (&length, sums) in self.0.range(..=bytes.len() - start) {
                let (end, compared) = (start + length, length.min(COMPARED_BYTES));
                let starts_alike =
                    length < COMPARED_BYTES || long_start.is_some_and(|sum| sums.contains(&sum));
                if starts_alike
                    && is_edge(end)
                    && sums.contains(&checksum(&bytes[end - compared..end]))
                {
                    found.push(start..end);
                }
            }
        }
        found
    }

    pub(crate) fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) if text.parse::<Id>().is_ok() => {}
            Value::String(text) => *text = self.mask(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_json(field)),
            _ => {}
        }
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match if self.is_empty() { Vec::new() } else { self.find(text) } {
            spans if spans.is_empty() => text.into(),
            spans => replaced(text, spans, REDACTED).into(),
        }
    }
}
