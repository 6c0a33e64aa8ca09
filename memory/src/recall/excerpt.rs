//! Picks the part of a long memory that bears on the query.

use super::rank::{Hit, Ranking};
use crate::text::passages::{passages, sentences};
use crate::text::terms::term_set;
use crate::text::{clip, one_line};

/// A first line up to this long is a title.
const TITLE_BYTES: usize = 160;

impl Ranking {
    /// About `bytes` of a hit, on one line, starting at its best sentence.
    pub fn excerpt(&self, hit: &Hit, bytes: usize) -> String {
        let text = hit.memory.text.trim_end();
        if text.len() <= bytes {
            return one_line(text);
        }
        let nearest = passages(text).get(hit.passage).cloned().unwrap_or_default();
        let worth = |sentence: &std::ops::Range<usize>| {
            let terms = term_set(&text[sentence.clone()]);
            let shared: f32 = terms.iter().filter_map(|term| self.terms.get(term)).sum();
            let emphasis =
                if sentence.start == 0 || nearest.contains(&sentence.start) { 1.5 } else { 1.0 };
            (shared + 0.1) * emphasis / (terms.len() as f32 + 8.0).sqrt()
        };
        let scored = sentences(text).into_iter().rev().map(|sentence| (worth(&sentence), sentence));
        let best = scored.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0..0, |(_, sentence)| sentence);
        if best.start == 0 || best.end <= bytes {
            return clip(&one_line(text), bytes);
        }
        let title = text.split_once('\n').map_or("", |(title, _)| title);
        let title = if title.len() <= TITLE_BYTES.min(bytes / 2) { title } else { "" };
        one_line(&format!(
            "{title} … {}",
            clip(&one_line(&text[best.start..]), bytes - title.len())
        ))
    }
}
