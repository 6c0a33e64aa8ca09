//! Memory for an application's chats. Its model keeps no context of aelf's from call to call, so
//! each call is told afresh what bears on it, and what its user has lately said of themselves.

use anyhow::Result;

use super::{Kind, key_of};
use crate::capture::own_words::own_words;
use crate::recall::{Block, Prompt, RecallLog, Seen, strip_blocks, tokens_in};
use crate::record::{Memory, Scope, Source};
use crate::redact::{has_private_part, redact};
use crate::remember::Occasion;
use crate::store::{Change, Filter};
use crate::text::passages::sentences;
use crate::text::terms::{is_minor, term_set};
use crate::text::{clip, head, one_line};
use crate::{Engine, pattern};

const SIDE_BYTES: usize = 4000;
const MAX_STANDING: usize = 5;
const MAX_PER_MESSAGE: usize = 5;
const STATEMENT_BYTES: usize = 300;

pattern!(
    OF_THEMSELVES = r"(?i)^(?:(?:hi|hello|hey|actually|also|and|so|btw|by the way|fyi),? )?(?:I(?:['’](?:m|ve))?|we(?:['’](?:re|ve))?|my|our|call me)\b"
);
pattern!(
    A_REQUEST = r"(?i)^\S+ (?:need|want|would|wonder|was wondering|think|guess|mean|see|don['’]t (?:know|understand|get))\b"
);

fn said_key(said: &str) -> String {
    key_of(Kind::Exchange, &[head(strip_blocks(said).trim(), SIDE_BYTES)])
}

/// The settings folder of the blocks that calls have got.
pub const BLOCKS: &str = "block";

pattern!(LINE = r"(?m)^\[([a-z0-9]{7}) (.*)");

impl Engine {
    /// The block for a call whose last user message is `said`. `earlier` are the user messages
    /// before it, whose exchanges the model has anyway.
    /// `given` has the blocks that the conversation holds already.
    pub fn context_for(
        &self,
        reach: &[Scope],
        said: &str,
        earlier: &[String],
        given: &str,
        budget_tokens: usize,
    ) -> Result<(Option<String>, RecallLog)> {
        let (now, mut seen) = (self.now(), Seen::default());
        let standing = self.read(|store| {
            for message in earlier {
                store
                    .keyed_under(reach, &said_key(message))?
                    .iter()
                    .for_each(|known| seen.insert(known));
            }
            for line in LINE.captures_iter(given) {
                let is_as_given = |memory: &Memory| {
                    line[2].contains(
                        head(&one_line(&memory.text), 40)
                            .split(['“', '”', '<'])
                            .next()
                            .unwrap_or_default(),
                    )
                };
                store
                    .find(reach, &line[1])
                    .ok()
                    .filter(is_as_given)
                    .inspect(|known| seen.insert(known));
            }
            let kinds = [
                Kind::Factual,
                Kind::Preference,
                Kind::Requirement,
                Kind::Correction,
                Kind::Decision,
            ];
            let latest = Filter {
                source: Some(Source::Chat),
                ..Filter::of_kinds(&kinds).first(MAX_STANDING)
            };
            store.list_where(reach, &latest, |memory| {
                memory.is_live(now) && !memory.confidence.is_disputed()
            })
        })?;
        let mut block = Block::new(&seen, budget_tokens, now);
        let log = self.recall(&Prompt::opening(said, reach), &mut block)?;
        for memory in standing {
            block.add(&memory, &clip(&one_line(&memory.text), STATEMENT_BYTES), "");
        }
        let text = block.finish_for_application();
        let tokens = text.as_deref().map_or(0, tokens_in);
        Ok((text, RecallLog { tokens, ..log }))
    }

    /// What is worth keeping of an exchange: itself, unless it is chatter, and what the user
    /// stated in it. Its caller stores these with [`Engine::keep_exchange`].
    pub fn read_exchange(&self, scope: &Scope, said: &str, answered: &str) -> Result<Vec<Memory>> {
        // Before redaction, which takes the tags out.
        let is_private = has_private_part(said);
        let [said, answered] =
            [said, answered].map(|text| redact(strip_blocks(text).trim()).into_owned());
        if is_private || term_set(head(&said, SIDE_BYTES)).into_iter().all(is_minor) {
            return Ok(Vec::new());
        }
        let new =
            |kind, text: &str| Memory::new(scope.clone(), kind, Source::Chat, text, self.now());
        let judged = self.judge_message(&said)?;
        let stated: Vec<_> =
            judged.iter().filter_map(|one| Some((one.stated_kind()?, &one.text))).collect();
        let own = own_words(&said);
        let of_themselves =
            sentences(&own).into_iter().map(|range| own[range].trim()).filter(|sentence| {
                OF_THEMSELVES.is_match(sentence)
                    && !A_REQUEST.is_match(sentence)
                    && !sentence.contains('?')
                    && sentence.len() <= STATEMENT_BYTES
                    && !term_set(sentence).into_iter().all(is_minor)
                    && stated.iter().all(|(_, text)| !sentence.contains(*text))
            });
        let mut memories: Vec<Memory> =
            stated.iter().map(|(kind, text)| new(*kind, text)).collect();
        memories.extend(of_themselves.map(|sentence| new(Kind::Factual, sentence)));
        memories.truncate(MAX_PER_MESSAGE);
        if !answered.is_empty() {
            let text = format!(
                "User: {}\nAssistant: {}",
                clip(&said, SIDE_BYTES),
                clip(&answered, SIDE_BYTES)
            );
            let key = said_key(&said) + &crate::text::hex_hash(&[&answered])[..8];
            memories.push(Memory {
                key: Some(key),
                tags: vec!["conversation".into()],
                ..new(Kind::Exchange, &text)
            });
        }
        Ok(memories)
    }

    pub fn keep_exchange(&self, change: &mut Change, memories: Vec<Memory>) -> Result<()> {
        let mut stored = Vec::new();
        for memory in memories {
            // It is being said now, so having been cleared before is no reason to skip it.
            change.lift_tombstones(&memory)?;
            stored.push(self.state(change, memory, Occasion::Noticed, &stored)?.memory.id);
        }
        Ok(())
    }
}
