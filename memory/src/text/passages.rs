//! Cuts text into sentences, and sentences into passages of a size that embeds well.

use std::ops::Range;

/// About 100 tokens. The model blurs longer texts.
const PASSAGE_BYTES: usize = 400;

/// Where each sentence or line is. Long ones are cut, so none is over a passage's size.
pub fn sentences(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut push = |range: Range<usize>| {
        let mut rest = text[range.clone()].trim_start();
        while !rest.is_empty() {
            let mut cut = super::head(rest, PASSAGE_BYTES);
            if cut.len() < rest.len() {
                let blank = cut.rfind(' ').filter(|&blank| blank > PASSAGE_BYTES / 2);
                cut = &cut[..blank.unwrap_or(cut.len())];
            }
            let start = range.end - rest.len();
            found.push(start..start + cut.trim_end().len());
            rest = rest[cut.len()..].trim_start();
        }
    };
    let mut start = 0;
    for (at, c) in text.char_indices() {
        let end = at + c.len_utf8();
        let ends = match c {
            '\n' | '。' | '！' | '？' => true,
            '.' | '!' | '?' => text[end..].starts_with(' ') && !continues(&text[start..at]),
            // A full stop inside a closing quote.
            '"' | '\'' | '”' | ')' => {
                text[start..at].ends_with(['.', '!', '?']) && starts_sentence(&text[end..])
            }
            _ => false,
        };
        if ends {
            push(start..end);
            start = end;
        }
    }
    push(start..text.len());
    found
}

/// Whether a dot after this belongs to an abbreviation, a list's number, an ellipsis or an
/// argument such as the `.` of `git add .`.
fn continues(before_dot: &str) -> bool {
    let word = before_dot.trim_start();
    let is_numbering = (1..=2).contains(&word.len()) && word.bytes().all(|b| b.is_ascii_digit());
    is_numbering
        || before_dot.ends_with(['.', ' '])
        || ["e.g", "i.e", " vs", " cf"].iter().any(|short| before_dot.ends_with(short))
}

fn starts_sentence(rest: &str) -> bool {
    rest.strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_uppercase))
}

/// Where each passage is. A text of about a passage's size stays whole.
pub fn passages(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    if text.len() <= PASSAGE_BYTES * 5 / 4 {
        found.push(0..text.len());
        return found;
    }
    for sentence in sentences(text) {
        match found.last_mut() {
            Some(open) if sentence.end - open.start <= PASSAGE_BYTES => open.end = sentence.end,
            _ => found.push(sentence),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn dots_in_commands_end_no_sentence() {
        let text = "1. run go test ./... or git add . first. Then stop";
        let found: Vec<&str> = sentences(text).into_iter().map(|range| &text[range]).collect();
        assert_eq!(found, ["1. run go test ./... or git add . first.", "Then stop"]);
    }

    #[test]
    fn dots_inside_names_end_no_sentence() {
        let text = "Use v1.2, e.g. in cart.py. Why?\n締め切り。はい";
        let found: Vec<&str> = sentences(text).into_iter().map(|range| &text[range]).collect();
        assert_eq!(found, ["Use v1.2, e.g. in cart.py.", "Why?", "締め切り。", "はい"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn passages_are_bounded_and_lose_nothing(text in "([a-cé日🙂]{1,150}[ .\n。]{0,2}){0,30}") {
            let pieces: Vec<&str> = passages(&text).into_iter().map(|range| &text[range]).collect();
            prop_assert!(pieces.iter().all(|piece| piece.len() <= PASSAGE_BYTES * 5 / 4));
            let dense = |text: &str| text.replace(char::is_whitespace, "");
            prop_assert_eq!(dense(&pieces.concat()), dense(&text));
        }
    }
}
