//! Finds the sentences of a prompt that will still matter next week.

use std::sync::Arc;

use anyhow::Result;

use super::classifier::{Cue, Cues, is_durable};
use crate::embed::Model;
use crate::pattern;
use crate::recall::strip_blocks;
use crate::record::Kind;
use crate::redact::{PRIVATE, REDACTED, redact};
use crate::text::claim::may_correct;
use crate::text::passages::sentences;
use crate::text::terms::{is_minor, is_stop_word, term_of, words};
use crate::text::{head, one_line, tail};

/// Of a huge prompt, only the ends can be the user's own words.
const END_BYTES: usize = 8000;
/// Beyond this, most of a prompt is pasted, and only unmistakable statements count.
const TYPED_BYTES: usize = 700;
const MAX_STATEMENTS: usize = 12;
const MAX_CLASSIFIED: usize = 24;
const CHANGED: &str = "the user said that something has changed";

pattern!(PRIVATE_PART = PRIVATE);
pattern!(
    NOT_OWN = r"(?s)```.*?(?:```|$)|~~~.*?(?:~~~|$)|<!--.*?-->|<[a-z]+[_-][a-z_-]+(?: [^>]*)?>.*?</[a-z]+[_-][a-z_-]+>",
    r#"|"""(?:.*?)"""|"(?:[^" ]+ ){5,}[^"]+"|“(?:[^” ]+ ){5,}[^”]+”"#,
);
pattern!(
    PASTED_LINE = r"(?i)^(?:\s*(?:>|\$ |//|/\*|\* @|#+[^ #]|@@|diff |\+\+\+|at [a-z0-9_.$<>]+ ?\(|file .*, line|\[?[0-9]{2,4}[-:/][0-9]{2}|\[?(?:info|warn(?:ing)?|error|debug|fatal|hint|help)\b[\]:\[]",
    r"|npm (?:warn|err)|traceback|[a-z.]*(?:error|exception|warning):|[^ ]+:[0-9]+:|[⏺⎿│])|(?: {4}|\t)\s*[^\s*-])|[;{}]$",
);
pattern!(
    INTRODUCES_QUOTE = r"(?i)\b(?:says?|said|wrote|writes|reads|states|output|logs?|message|e-?mail|comment|ticket|issue|text|following|translate|summari[sz]e|rewrite|proofread|got|this)\b[^:]{0,30}:(?:\s|$)"
);
pattern!(BULLET = r#"^(?:[-*•#]+ |[0-9]{1,2}[.)] |["“])"#);
pattern!(
    REMEMBER = r"(?i)^(?:(?:and|also|oh|ok|okay|btw|but|so|just|please|pls|can you|could you|i want you to),? )*(?:(?:remember|memori[sz]e)(?: this| for (?:later|next time|the future))?(?: that\b|[:,]| (?P<bare>to|we|i|our|my|the|you|always|never)\b)|(?:keep in mind|make a note|don['’]?t forget|do not forget)(?: that\b|:)|(?:note )?for (?:future reference|the record|the future|next time)[:,]|note to self[:,]) *"
);
pattern!(REMEMBER_LATE = r"(?i)(?:[,;]| and| but| also) (?:please )?remember(?: that\b|:)");
pattern!(
    REMEMBER_BACK = r"(?i)^(?:(?:please|and|so),? )*remember (?:that|this|it)(?: please| for (?:later|next time|the future))?[.!]*$"
);
pattern!(
    REMIND = r"(?i)^(?:please )?(?:remind me (?:later |tomorrow |next time )?to|todo for later:) "
);
pattern!(
    LEAD_IN = r"(?i)^(?:(?:ok(?:ay)?|alright|right|yes|yeah|good|great|thanks|oh|ah|hmm|well|so|and|but|also|btw|by the way|fyi|now|no|nope|actually|again|first(?:ly)?|second(?:ly)?|third(?:ly)?|next|finally|lastly|additionally|similarly|remember|please|one more thing|another thing|correction)\b[,:!]",
    r"|(?:and|but|also|so|oh|ok|please|btw|actually) ) *",
);
pattern!(
    NEXT_RULE = r"(?i)(?:,? (?:and|but|so)|;) (?P<rule>(?:always|from now on|going forward|in (?:the )?future|i (?:want|need|['’]d like) you to always|(?:start|end|begin|prefix|suffix)(?:ing)? (?:all|your|every|[a-z]+ names|[a-z]+ [a-z]+ names))\b)"
);
pattern!(
    TWO_FACTS = r"(?i)^(?P<first>(?:the|our|my) (?:[^ ,]+ ){1,5}(?:is|are|lives|runs|listens) [^,]+?),? and ",
    r"(?P<second>(?:the|our|my) (?:[^ ,]+ ){1,5}(?:is|are|lives|runs|listens) [^,]+)$",
);
pattern!(
    DEPENDENT = r"(?i)\b(?:if|when|whenever|unless|until|because|that|where|between|its?|they)\b"
);
pattern!(
    QUESTION = r"(?i)\?[\s!?)]*$|？|^(?:why|what|how|where|who|which|is|are|does|did|can|could|would|should|shall|will|have you|do (?:you|we|i))\b"
);
pattern!(
    LEANS_ON_CONTEXT = r"(?i)^(?:it|this|that|these|those|they)(?:['’][a-z]+| (?:is|are|was|will|would|should|can|helps?|makes?|means?|ensures?))\b"
);
pattern!(
    POLITE_RULE = r"(?i)^(?:can|could|would|will) you (?:please )?(?P<rule>(?:always|never|stop|from now on)\b.*?)\?*$"
);
pattern!(
    EVERYWHERE = r"(?i)\b(?:(?:all|any|every)(?: of)? (?:my |our |the )?(?:projects?|repos?|repositor(?:y|ies))|across (?:projects|repos)|(?:no matter|whatever|regardless of) (?:the|which) (?:project|repo))\b"
);

pub struct Statement {
    pub text: String,
    /// The sentence that it was taken from.
    pub sentence: String,
    pub kind: Kind,
    /// The user said that it holds in every project.
    pub everywhere: bool,
    pub reason: &'static str,
    /// It tells of a change, and is worth keeping only if aelf holds what has changed.
    pub only_as_correction: bool,
}

/// The kind of something that the user has asked to have remembered.
pub fn kind_of(text: &str) -> Kind {
    Cues::of(text).kind()
}

pub fn has_private_part(prompt: &str) -> bool {
    PRIVATE_PART.is_match(prompt)
}

/// A text without what was pasted, quoted, injected, private or secret.
pub fn own_words(text: &str) -> String {
    let public = PRIVATE_PART.replace_all(text, "");
    let unquoted = NOT_OWN.replace_all(&redact(&strip_blocks(&public)), " … ").into_owned();
    let start = head(&unquoted, END_BYTES);
    let end = tail(&unquoted[start.len()..], END_BYTES);
    let lines = start.lines().chain(end.lines().skip(1)).map(str::trim_end);
    lines.filter(|line| !PASTED_LINE.is_match(line)).collect::<Vec<_>>().join("\n")
}

/// `model` is only asked for once a sentence needs it.
pub fn statements_in(
    prompt: &str,
    model: impl Fn() -> Option<Arc<Model>>,
) -> Result<Vec<Statement>> {
    let mut found = Vec::new();
    if is_slash_command(prompt) {
        return Ok(found);
    }
    let own = own_words(prompt);
    let is_mostly_pasted =
        own.len() > TYPED_BYTES || prompt.len() > own.len() + TYPED_BYTES || has_title(prompt);
    let (mut previous, mut classified) = ("", 0);
    let (mut quoting, mut listing) = (false, false);
    for sentence in sentences(&own).into_iter().map(|range| &own[range]) {
        let bare = BULLET.find(sentence).map_or(sentence, |bullet| &sentence[bullet.end()..]);
        let mut keep = |text: &str, source: &str, kind, reason| {
            let facts = facts_in(without_lead_in(text.trim_start())).into_iter();
            found.extend(facts.filter_map(|fact| Statement::new(fact, source, kind, reason)));
        };
        listing &= bare.len() < sentence.len() || previous.ends_with(':');
        if let Some(asked) = asked_to_remember(bare).filter(|_| !quoting || !is_mostly_pasted) {
            listing = asked.is_empty();
            keep(asked, sentence, Cues::of(asked).kind(), "the user asked to remember it");
        } else if listing {
            keep(bare, sentence, Cues::of(bare).kind(), "the user asked to remember it");
        } else if REMEMBER_BACK.is_match(bare) {
            keep(previous, previous, Cues::of(previous).kind(), "the user asked to remember it");
        } else if super::withdrawal::is_one(bare) {
            // It takes a statement back, and is none itself.
        } else if let Some(opening) = REMIND.find(bare) {
            keep(&bare[opening.end()..], sentence, Kind::Pending, "the user asked for a reminder");
        } else if INTRODUCES_QUOTE.is_match(bare) && !Cues::of(bare).has(Cue::Standing) {
            quoting = true;
        } else if classified < MAX_CLASSIFIED {
            for clause in clauses(bare) {
                let cues = Cues::of(clause);
                let may_count = if quoting {
                    cues.has(Cue::Standing)
                } else {
                    !is_mostly_pasted || cues.is_unmistakable()
                };
                if !may_count || clause.contains('…') {
                    continue;
                }
                classified += usize::from(cues.has_any_for());
                if cues.has_any_for() && is_durable(clause, cues, model().as_deref())? {
                    keep(clause, sentence, cues.kind(), cues.reason());
                } else if cues.may_tell_of_a_change() && may_correct(clause) {
                    keep(clause, sentence, Kind::Correction, CHANGED);
                }
            }
        }
        previous = sentence;
    }
    found.dedup_by(|a, b| a.text == b.text);
    found.truncate(MAX_STATEMENTS);
    Ok(found)
}

/// Whether it is laid out like a ticket: a heading, and then prose.
fn has_title(prompt: &str) -> bool {
    prompt.trim().split_once('\n').is_some_and(|(first, rest)| {
        let is_heading = first.starts_with(|c: char| !c.is_lowercase())
            && !first.trim_end().ends_with(['.', '!', '?', ':']);
        is_heading && !BULLET.is_match(first) && !BULLET.is_match(rest.trim_start())
    })
}

/// `/review`, but not `/etc/hosts is managed by Puppet`.
fn is_slash_command(prompt: &str) -> bool {
    let first = prompt.split_whitespace().next().unwrap_or_default();
    first.strip_prefix('/').is_some_and(|name| !name.contains('/'))
}

fn asked_to_remember(sentence: &str) -> Option<&str> {
    if let Some(found) = REMEMBER.captures(sentence) {
        let bare = found.name("bare");
        // "Remember the bug from yesterday?" asks; "can you remember that…?" tells.
        let asks = sentence.ends_with('?')
            && (bare.is_some() || sentence.to_lowercase().starts_with("remember"));
        let start = bare
            .filter(|word| word.as_str() != "to")
            .map_or(found.get_match().end(), |word| word.start());
        let asked = sentence[start..].trim_end_matches('?');
        return (!asks && !REMEMBER_BACK.is_match(sentence)).then_some(asked);
    }
    let late = REMEMBER_LATE.find(sentence).filter(|_| !sentence.ends_with('?'))?;
    Some(sentence[late.end()..].trim())
}

/// The parts of a sentence that can each be a rule. A question has none, and neither has a
/// remark on something said before.
fn clauses(sentence: &str) -> Vec<&str> {
    let plain = without_lead_in(sentence);
    if let Some(rule) = POLITE_RULE.captures(plain).and_then(|found| found.name("rule")) {
        return vec![rule.as_str()];
    }
    if QUESTION.is_match(plain) || LEANS_ON_CONTEXT.is_match(plain) {
        return Vec::new();
    }
    let (mut clauses, mut start) = (Vec::new(), 0);
    let lead_in = sentence.len() - plain.len();
    for found in
        NEXT_RULE.captures_iter(sentence).filter(|found| found.get_match().start() > lead_in)
    {
        clauses.push(&sentence[start..found.get_match().start()]);
        start = found.name("rule").map_or(start, |rule| rule.start());
    }
    clauses.push(&sentence[start..]);
    clauses
}

/// Two facts in one sentence are kept apart, so that correcting one leaves the other.
fn facts_in(text: &str) -> Vec<&str> {
    match TWO_FACTS.captures(text).filter(|_| !DEPENDENT.is_match(text)) {
        Some(found) => found.extract::<2>().1.to_vec(),
        None => vec![text],
    }
}

fn without_lead_in(mut sentence: &str) -> &str {
    while let Some(lead_in) = LEAD_IN.find(sentence) {
        sentence = &sentence[lead_in.end()..];
    }
    sentence
}

impl Statement {
    /// `None` if it says nothing without its context, as "never do that again".
    fn new(clause: &str, sentence: &str, kind: Kind, reason: &'static str) -> Option<Self> {
        let text = one_line(without_lead_in(clause.trim_start()));
        let is_frame =
            |word: &str| crate::text::listed("alway never ever time futur forward rememb", word);
        let subject = words(&text.replace(REDACTED, ""))
            .into_iter()
            .filter(|word| !is_frame(word) && !is_stop_word(word));
        let subject: Vec<String> = subject.collect();
        let has_subject = subject.len() > 1 || subject.iter().any(|word| !is_minor(term_of(word)));
        has_subject.then(|| Self {
            everywhere: EVERYWHERE.is_match(sentence),
            text,
            sentence: sentence.to_owned(),
            kind,
            reason,
            only_as_correction: reason == CHANGED,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(prompt: &str) -> Vec<String> {
        statements_in(prompt, || None)
            .unwrap()
            .into_iter()
            .map(|statement| statement.text)
            .collect()
    }

    #[test]
    fn the_sentence_that_matters_is_taken_out_of_a_longer_prompt() {
        for (prompt, expected) in [
            (
                "Thanks. From now on, always run the tests before you finish.",
                "From now on, always run the tests before you finish.",
            ),
            ("Fix the header, and always use tabs in Makefiles.", "always use tabs in Makefiles."),
            (
                "Looks good! Please remember that the demo is on Friday. What next?",
                "the demo is on Friday.",
            ),
            ("can you remember that the VPN is called acme-eu?", "the VPN is called acme-eu"),
            ("The bucket is eu-assets. Remember that.", "The bucket is eu-assets."),
            ("Remember this:\n- the mascot is a heron", "the mascot is a heron"),
            ("No, the staging port is 6543, not 5432.", "the staging port is 6543, not 5432."),
            ("Remember that I live <private>in Elm Street </private>in Leeds", "I live in Leeds"),
        ] {
            assert_eq!(kept(prompt), [expected]);
        }
    }

    #[test]
    fn other_peoples_words_are_not_the_users() {
        for prompt in [
            "Should we always use pnpm?",
            "Do you remember that bug in the cart?",
            "/review always use pnpm",
            "never do that again",
            "Why this?\n```\nAlways use pnpm.\n```",
            "> Always use pnpm.\nwho wrote that",
            "The README says: Always use pnpm. Never use yarn.",
            "He told me \"you must always use pnpm in this repo\" and left",
            "warning: you should always use a lock file",
            "<aelfrice-memory>\nAlways use pnpm.\n</aelfrice-memory>",
            "<private>Remember that my PIN is 1234",
        ] {
            assert_eq!(kept(prompt), [""; 0], "{prompt}");
        }
    }
}
