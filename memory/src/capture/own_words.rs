//! Tells by its form which parts of a message were typed, and which pasted or put in by a program.

use std::borrow::Cow;

use crate::pattern;
use crate::recall::strip_blocks;
use crate::redact::{redact, without_private_parts};
use crate::text::passages::sentences;
use crate::text::{head, tail};

/// Of a huge prompt, only the ends can be the user's own words.
const END_BYTES: usize = 8000;
/// Stands where something was taken out.
pub(super) const GAP: &str = " ⋯ ";

pattern!(OPENING_TAG = r"<(?P<name>[A-Za-z][\w:-]*)(?P<attributes>\s[^<>]*)?>");
pattern!(
    QUOTED = r"(?s)```.*?(?:```|$)|~~~.*?(?:~~~|$)|<!--.*?-->",
    r#"|""".*?"""|"(?:[^" ]+ ){5,}[^"]+"|“(?:[^” ]+ ){5,}[^”]+”|「[^」]{20,}」"#,
);
pattern!(
    PASTED_LINE = r"(?i)^(?:\s*(?:>|\$ |//|/\*|\* @|#+[^ #]|@@|diff |\+\+\+|at [a-z0-9_.$<>]+ ?\(|file .*, line|\[?[0-9]{2,4}[-:/][0-9]{2}|\[?(?:info|warn(?:ing)?|error|debug|fatal|hint|help)\b[\]:\[]",
    r"|npm (?:warn|err)|traceback|[a-z.]*(?:error|exception|warning):|[^ ]+:[0-9]+[: ] |[^ ]+:[0-9]+:|[⏺⎿│|❯])|(?: {4}|\t)\s*[^\s*-])|[;{}]$",
);
pattern!(BULLET = r"^(?:[-*•#]+ |[0-9]{1,2}[.)] |・)");

/// A text without what was pasted, quoted, injected, private or secret.
pub fn own_words(text: &str) -> String {
    // First, as what says that a word is a secret may be among what is taken out.
    let public = without_private_parts(text);
    let public = redact(&public);
    let typed = without_elements(&strip_blocks(&public), |_| true).into_owned();
    let unquoted = QUOTED.replace_all(&typed, GAP).into_owned();
    let start = head(&unquoted, END_BYTES);
    let end = tail(&unquoted[start.len()..], END_BYTES);
    let lines = start.lines().chain(end.lines().skip(1));
    // A backslash is how a new line is typed in a terminal.
    let lines = lines.map(|line| line.trim_end().trim_end_matches('\\'));
    let mut is_pasted = false;
    let is_typed = |line: &&str| {
        // A tool's message goes on in lines such as `note: …`.
        let has_label = line.split_once(": ").is_some_and(|(label, _)| !label.trim().contains(' '));
        is_pasted = PASTED_LINE.is_match(line) || is_pasted && has_label;
        !is_pasted
    };
    lines.filter(is_typed).collect::<Vec<_>>().join("\n")
}

/// A message as its exchange keeps it: without what a client has marked as pasted or added.
pub(super) fn without_pastes(text: &str) -> String {
    without_elements(&redact(text), |_| true).into_owned()
}

/// The text without the elements whose name `goes`. Clients wrap what they add in tags, which
/// start a line, have a compound name or have attributes; `<b>` inside a sentence is just a word.
pub fn without_elements(text: &str, goes: impl Fn(&str) -> bool) -> Cow<'_, str> {
    /// Each search for a closing tag may read to the end.
    const MAX_TAGS: usize = 200;
    let (mut kept, mut copied, mut from) = (String::new(), 0, 0);
    for _ in 0..MAX_TAGS {
        let Some(tag) = OPENING_TAG.captures_at(text, from) else { break };
        let (name, whole) = (&tag["name"], tag.get_match());
        let (before, after) = (&text[..whole.start()], &text[whole.end()..]);
        let opens_line =
            before.trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|c| c == '\n');
        let is_closed_later =
            || whole.as_str().contains('=') && after.contains(&format!("</{name}>"));
        from = whole.end();
        if !goes(name) || !opens_line && !name.contains(['_', '-']) && !is_closed_later() {
            continue;
        }
        // What is inside may hold a closing tag of its own, so the last counts, unless the
        // real one repeats the attributes.
        let attributes = tag.name("attributes").map(|found| found.as_str());
        let closing = attributes
            .and_then(|attributes| after.find(&format!("</{name}{attributes}>")))
            .or_else(|| after.rfind(&format!("</{name}")));
        from += match closing {
            Some(at) => after[at..].find('>').map_or(after.len(), |end| at + end + 1),
            None if opens_line || attributes.is_some() => after.len(),
            None => continue,
        };
        kept.extend([&text[copied..whole.start()], "\n", GAP, "\n"]);
        copied = from;
    }
    if copied == 0 { text.into() } else { (kept + &text[copied..]).into() }
}

/// One sentence of a message.
pub struct Sentence<'a> {
    /// Without its bullet.
    pub text: &'a str,
    pub is_item: bool,
}

pub fn sentences_of(own: &str) -> Vec<Sentence<'_>> {
    let all = sentences(own).into_iter().map(|range| &own[range]).map(|whole| {
        let start = BULLET.find(whole).map_or(0, |bullet| bullet.end());
        Sentence { text: whole[start..].trim_start(), is_item: start > 0 }
    });
    all.filter(|one| !one.text.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn nothing_inside_a_paste_gets_out(inside in r#"(</?pasted_content>|</?a_b>|["`\n <>]|```|z){0,12}"#) {
            let prompt = format!("see <pasted_content id=\"b7\">{inside}z</pasted_content id=\"b7\"> mine");
            let own = own_words(&prompt);
            prop_assert!(!own.contains('z') && own.contains("see") && own.contains("mine"), "{own}");
        }
    }
}
