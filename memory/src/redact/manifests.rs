//! Every value of a Kubernetes Secret is a secret, whatever its name.

use super::{Span, shapes, span_of};
use crate::pattern;
use crate::text::{head, tail};

/// How far a manifest reaches either way from its `kind`.
const REACH_BYTES: usize = 8000;

// A line's number, as a file is shown with.
pattern!(LINE_NUMBER = r"^ *[0-9]+[\t→:]");
pattern!(KEY = r"^[A-Za-z0-9_./-]+: +");

pub(super) fn starts_at(text: &str, name: Span) -> bool {
    &text[name.clone()] == "Secret" && text[..name.start].ends_with("kind: ")
}

/// Reads the manifest whose `kind` is at `at`, and gives where that ends.
pub(super) fn find(text: &str, at: usize, found: &mut Vec<Span>) -> usize {
    let before = tail(&text[..at], REACH_BYTES).rsplit("\n---").next().unwrap_or_default();
    let after = head(&text[at..], REACH_BYTES).split("\n---").next().unwrap_or_default();
    let mut data = None;
    for line in text[at - before.len()..at + after.len()].lines() {
        let line = &line[LINE_NUMBER.find(line).map_or(0, |number| number.end())..];
        // A diff's sign counts as a blank.
        let entry = line.strip_prefix(['+', '-']).unwrap_or(line).trim_start();
        let indent = line.len() - entry.len();
        data = data.filter(|&depth| indent > depth);
        if matches!(entry.trim_end(), "data:" | "stringData:") {
            data = Some(indent);
        } else if data.is_some() {
            let value = &entry[KEY.find(entry).map_or(0, |key| key.end())..];
            let value = value.trim_end().trim_matches(['"', '\'']);
            if !shapes::is_placeholder(value) {
                found.push(span_of(text, value));
            }
        }
    }
    // Another may start in the part that was cut off.
    at + after.len().min(REACH_BYTES / 2)
}
