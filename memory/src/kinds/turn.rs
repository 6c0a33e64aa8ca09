//! An exchange with a coding agent: one turn, as paragraphs that each start with their speaker.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::named_enum::named_enum;
use crate::pattern;
use crate::recall::strip_blocks;
use crate::redact::redact;
use crate::text::passages::sentences;
use crate::text::{clip, one_line};

const PASSAGE_BYTES: usize = 420;
/// A longer code block is in the repository, and says little of why.
const CODE_BYTES: usize = 200;

pattern!(
    NARRATION = r"(?i)^(?:(?:(?:now|next|first|then|so|but|ok),? )*(?:let me|i (?:now )?have (?:[a-z]+ ){1,4}(?:context|picture|understanding))\b|[a-z]+!$)"
);
pattern!(EXPLAINS = r"(?i)\b(?:because|since|instead|by [a-z]+ing)\b|[—–;]| - |: ");

/// Marks a memory as a turn, whose text is its [`Part`]s.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

named_enum! {
    Speaker, "speaker" {
        User = "User",
        /// A prompt that the user did not type.
        Prompt = "Prompt",
        Agent = "Agent",
        Plan = "Plan",
        Subagent = "Subagent",
        /// The turn's files and commits.
        Changed = "Changed",
    }
}

/// One message of a turn. It has no empty line, so nothing in it can pass for another.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub speaker: Speaker,
    pub text: String,
}

impl Part {
    /// Redacted, cut to size, and without layout, long code and an agent's narration.
    pub fn new(speaker: Speaker, message: &str) -> Self {
        let max_bytes = match speaker {
            Speaker::User | Speaker::Prompt | Speaker::Changed => 2000,
            Speaker::Subagent => 6000,
            Speaker::Agent | Speaker::Plan => 12_000,
        };
        let message = strip_blocks(message);
        let message = redact(&message);
        let mut lines = Vec::new();
        for (at, piece) in message.split("```").enumerate() {
            let kept = match at % 2 {
                0 => piece,
                _ if piece.len() > CODE_BYTES => "",
                _ => piece.split_once('\n').map_or(piece, |(_language, code)| code),
            };
            let worded = kept.lines().filter(|line| line.contains(char::is_alphanumeric));
            lines.extend(worded.map(|line| one_line(line).replace("**", "")));
        }
        if matches!(speaker, Speaker::Agent | Speaker::Subagent) {
            lines.iter_mut().for_each(drop_narration);
            lines.retain(|line| !line.is_empty());
        }
        Self { speaker, text: clip(&lines.join("\n"), max_bytes) }
    }
}

/// "Let me look at the tests" says what comes next, and nothing of what was found.
fn drop_narration(line: &mut String) {
    for range in sentences(line).into_iter().rev() {
        let sentence = &line[range.clone()];
        if NARRATION.is_match(sentence) && !EXPLAINS.is_match(sentence) {
            *line = format!("{}{}", &line[..range.start], line[range.end..].trim_start());
        }
    }
    line.truncate(line.trim_end().len());
}

pub fn text_of(parts: &[Part]) -> String {
    let paragraph = |part: &Part| format!("{}: {}", part.speaker, part.text);
    parts.iter().map(paragraph).collect::<Vec<_>>().join("\n\n")
}

pub fn parts_of(text: &str) -> Vec<Part> {
    paragraphs(text)
        .map(|(speaker, range)| Part { speaker, text: text[range].to_owned() })
        .collect()
}

fn paragraphs(text: &str) -> impl Iterator<Item = (Speaker, Range<usize>)> {
    let mut next = 0;
    text.split("\n\n").map(move |paragraph| {
        let (start, end) = (next, next + paragraph.len());
        next = end + 2;
        let labels = |speaker: &&Speaker| {
            paragraph.strip_prefix(speaker.name()).is_some_and(|rest| rest.starts_with(": "))
        };
        match Speaker::ALL.iter().find(labels) {
            Some(speaker) => (*speaker, start + speaker.name().len() + 2..end),
            None => (Speaker::Agent, start..end),
        }
    })
}

/// The piece of a turn that is ranked and shown.
#[derive(Clone, Debug)]
pub struct Passage {
    pub speaker: Speaker,
    pub range: Range<usize>,
    /// How many of its message come before it.
    pub position: usize,
    /// The agent said it in the middle of its work.
    pub is_interim: bool,
}

/// Whole sentences of one message each, starting at a heading where there is one.
pub fn passages(text: &str) -> Vec<Passage> {
    let all: Vec<_> = paragraphs(text).collect();
    let closing = all.iter().rposition(|(speaker, _)| *speaker == Speaker::Agent);
    let mut found = Vec::new();
    for (at, (speaker, whole)) in all.into_iter().enumerate() {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for sentence in sentences(&text[whole.clone()]) {
            let sentence = whole.start + sentence.start..whole.start + sentence.end;
            let is_heading = text[sentence.clone()].starts_with('#');
            let takes_it = |open: &&mut Range<usize>| match sentence.end == whole.end {
                true => sentence.end - open.start <= PASSAGE_BYTES * 5 / 4,
                false if is_heading => open.len() < PASSAGE_BYTES / 2,
                false => sentence.end - open.start <= PASSAGE_BYTES,
            };
            match ranges.last_mut().filter(takes_it) {
                Some(open) => open.end = sentence.end,
                None => ranges.push(sentence),
            }
        }
        let is_interim = speaker == Speaker::Agent && Some(at) != closing;
        let passage = |(position, range)| Passage { speaker, range, position, is_interim };
        found.extend(ranges.into_iter().enumerate().map(passage));
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn an_agents_narration_goes_and_its_findings_stay() {
        let reply = "Perfect! The cache is stale. Let me look at the tests.\nNow let me fix it:\n\
            Let me pin it, because 2.1 drops the header.";
        assert_eq!(
            Part::new(Speaker::Agent, reply).text,
            "The cache is stale.\nLet me pin it, because 2.1 drops the header."
        );
        assert_eq!(Part::new(Speaker::User, "Let me look.").text, "Let me look.");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_message_can_pass_for_another_speaker(reply in "(User: |\n|\r\n|```|\\*\\*|[a é日.#]{1,90}){1,30}x") {
            let parts = [Part::new(Speaker::User, "why?"), Part::new(Speaker::Agent, &format!("So\n{reply}"))];
            let text = text_of(&parts);
            prop_assert_eq!(parts_of(&text), &parts);
            let dense = |text: &str| text.replace(char::is_whitespace, "");
            let replied: String = passages(&text)[1..].iter().map(|one| &text[one.range.clone()]).collect();
            prop_assert_eq!(dense(&replied), dense(&parts[1].text));
        }
    }
}
