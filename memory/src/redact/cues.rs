//! Finds all that can stand near a secret, in one pass, so that only those places are read closely.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Anchored, Input, MatchKind, StartKind};

use super::names::{self, Sort};
use super::{Span, commands, formats, prose};

#[derive(Clone, Copy)]
pub(super) enum Cue {
    /// Part of an English name or word.
    Name,
    Word(Sort),
    Command,
    Format,
}

struct Search {
    /// By [`slot`], whether some cue may start so. Asking this is three times as fast as the automaton.
    starts: Box<[bool; 1 << 16]>,
    automaton: AhoCorasick,
    cues: Vec<Cue>,
}

/// A hash of three bytes that ignores the case of ASCII letters.
fn slot(bytes: [u8; 3]) -> usize {
    ((u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 0]) | 0x20_2020).wrapping_mul(0x9e37_79b1)
        >> 16) as usize
}

static SEARCH: LazyLock<Search> = LazyLock::new(|| {
    let named = names::CUES.split_whitespace().map(|cue| (cue, Cue::Name));
    let worded = prose::cues().map(|(cue, sort)| (cue, Cue::Word(sort)));
    let (words, cues): (Vec<_>, _) = named
        .chain(worded)
        .chain(formats::CUES.split_whitespace().map(|cue| (cue, Cue::Format)))
        .chain(commands::cues().map(|cue| (cue, Cue::Command)))
        .unzip();
    let mut starts = Box::new([false; 1 << 16]);
    for word in words.iter().map(|word| word.as_bytes()) {
        let thirds = word.get(2).map_or(0..=u8::MAX, |&third| third..=third);
        thirds.for_each(|third| starts[slot([word[0], word[1], third])] = true);
    }
    let mut builder = AhoCorasick::builder();
    builder
        .ascii_case_insensitive(true)
        .match_kind(MatchKind::LeftmostLongest)
        .start_kind(StartKind::Anchored);
    builder.kind(Some(AhoCorasickKind::DFA));
    Search { starts, automaton: builder.build(words).expect("a small set of words"), cues }
});

pub(super) fn find(text: &str) -> impl Iterator<Item = (Span, Cue)> {
    let Search { starts, automaton, cues } = &*SEARCH;
    let candidates =
        text.as_bytes().array_windows().enumerate().filter(|(_, bytes)| starts[slot(**bytes)]);
    candidates.filter_map(move |(at, _)| {
        let found = automaton.find(Input::new(text).range(at..).anchored(Anchored::Yes))?;
        Some((found.range(), cues[found.pattern()]))
    })
}
