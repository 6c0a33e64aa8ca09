//! What the user marks with `<private>`.

use std::borrow::Cow;

use super::{Span, replaced};
use crate::pattern;
use crate::text::{head, tail};

pattern!(TAG = r"(?i-u)(?:<|&lt;)/?private(?:>|&gt;)");
pattern!(
    LEADS_TO_A_NAME =
        r"(?i)(?:[`A-Za-z0-9]|\b(?:a|an|the|supports?|handles?|pars(?:e|es|ing)|does|do) )$"
);
pattern!(
    MAY_LEAD_TO_A_NAME = r"(?i)\b(?:of|in|with|without|about|like|for|to|us(?:e|es|ing)|prints?|shows?|says?|as|if|when|how|why|and|or) $"
);
pattern!(
    FOLLOWS_A_NAME = r#"(?i)^(?:[`"'”.,;:?!)]|\s*$| (?:tag|marker|block|element|section|part|feature|syntax)s?\b)"#
);
// Where the sentence goes on, and no private words begin.
pattern!(
    GOES_ON = r"^ (?:is|are|was|were|has|have|does|will|would|should|must|can|means|works|and|or|but|so|to|for|in|on|at|around|with|when|if|as|instead|(?:<|&lt;)/)\b"
);

struct Tag {
    span: Span,
    opens: bool,
    /// It is in backticks.
    is_code: bool,
    /// The sentence speaks of it, unless another tag pairs with it.
    is_mention: bool,
}

fn tag_at(text: &str, span: Span) -> Tag {
    let (before, after) = (tail(&text[..span.start], 20), head(&text[span.end..], 20));
    let opens = !text[span.clone()].contains('/');
    let ends_text = span.end + after.len() == text.len();
    let is_mention = if opens {
        FOLLOWS_A_NAME.is_match(after) && (ends_text || !after.trim().is_empty())
            || LEADS_TO_A_NAME.is_match(before) && after.starts_with(' ')
            || MAY_LEAD_TO_A_NAME.is_match(before) && GOES_ON.is_match(after)
    } else {
        after.starts_with(" tag")
    };
    Tag { span, opens, is_code: before.ends_with('`') && after.starts_with('`'), is_mention }
}

/// Tags may be nested. One that is never closed reaches to the end, unless it is only spoken of.
pub(super) fn parts(text: &str) -> Vec<Span> {
    let tags = TAG.find_iter(text).map(|tag| tag_at(text, tag.range()));
    let mut tags = tags.filter(|tag| !tag.is_code).peekable();
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
    while let Some(tag) = tags.next() {
        let is_paired = tags.peek().is_some_and(|next| !next.opens && !next.is_mention);
        if tag.opens && (is_paired || !tag.is_mention) {
            start = if depth == 0 { tag.span.start } else { start };
            depth += 1;
        } else if !tag.opens && depth > 0 {
            depth -= 1;
            if depth == 0 {
                parts.push(start..tag.span.end);
            }
        }
    }
    if depth > 0 {
        parts.push(start..text.len());
    }
    parts
}

pub fn has_private_part(text: &str) -> bool {
    !parts(text).is_empty()
}

pub fn without_private_parts(text: &str) -> Cow<'_, str> {
    match parts(text) {
        parts if parts.is_empty() => text.into(),
        parts => replaced(text, parts, "").into(),
    }
}
