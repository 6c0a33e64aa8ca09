//! What the user marks with `<private>`.

use std::borrow::Cow;

use super::{Span, replaced};
use crate::pattern;
use crate::text::{head, tail};

pattern!(OPENING = r"(?i-u)(?:<|&lt;)private(?:>|&gt;)");
pattern!(CLOSING = r"(?i-u)(?:<|&lt;)/private(?:>|&gt;)");
pattern!(
    LEADS_TO_A_NAME = r"(?i)(?:[`A-Za-z0-9]|\b(?:a|an|the|of|in|with|without|about|like|for|to|us(?:e|es|ing)|does|do|",
    r"supports?|handles?|pars(?:e|es|ing)|prints?|shows?|says?|as|if|when|how|why|and|or) )$"
);
pattern!(
    FOLLOWS_A_NAME = r#"(?i)^(?:[`"'”.,;:?!)]|\s*$| (?:tag|marker|block|element|section|part|feature|syntax)s?\b)"#
);

/// Up to the end of the text if the tag is never closed, unless it is only spoken of.
pub(super) fn parts(text: &str) -> Vec<Span> {
    let (mut parts, mut from, mut may_close) = (Vec::new(), 0, true);
    while let Some(tag) = OPENING.find_at(text, from) {
        let (before, after) = (tail(&text[..tag.start()], 20), head(&text[tag.end()..], 20));
        let closing = may_close.then(|| CLOSING.find_at(text, tag.end())).flatten();
        may_close = closing.is_some();
        let is_code = before.ends_with('`') && after.starts_with('`');
        let is_mention = || {
            let ends_text = tag.end() + after.len() == text.len();
            FOLLOWS_A_NAME.is_match(after) && (ends_text || !after.trim().is_empty())
                || LEADS_TO_A_NAME.is_match(before) && after.starts_with(' ')
        };
        from = tag.end();
        if !is_code && (closing.is_some() || !is_mention()) {
            from = closing.map_or(text.len(), |closing| closing.end());
            parts.push(tag.start()..from);
        }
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
