//! Recall for one prompt, from its text to the lines of the block.

use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;

use super::block::{Block, strip_blocks};
use super::gate::{Judgement, RecallOutcome, judge};
use super::log::{RecallLog, Via};
use super::query::Query;
use super::rank::{Hit, Ranking, Search};
use crate::record::{Kind, Memory, Scope, Source};
use crate::text::claim::{Claim, Verdict};
use crate::text::passages::sentences;
use crate::text::terms::term_set;
use crate::{Engine, pattern};

const CONSIDERED: usize = 8;
/// A memory up to this long is always shown whole.
const WHOLE_BYTES: usize = 240;
const POINTER_BYTES: usize = 90;
const PASSAGE_BYTES: usize = 400;
const SURE_BYTES: usize = 2000;
const FOLLOW_UP_BYTES: usize = 80;

pattern!(
    LEANS_BACK = r"(?i)^(?:and|but|also|what about|how about|same)\b|\b(?:it|its|there|that one|those|them)\b"
);

pub struct Prompt<'a> {
    pub text: &'a str,
    /// The first is where the prompt was given.
    pub reach: &'a [Scope],
    /// The conversation, and since when its context reaches back.
    pub conversation: Option<(&'a str, Timestamp)>,
    pub previous: Option<&'a str>,
    pub files: &'a [String],
    pub timeout: Duration,
    /// Whether a person wrote it, who may be asking about earlier work.
    pub is_typed: bool,
    /// Whether the log is to hold all that the gates saw.
    pub explains: bool,
}

impl<'a> Prompt<'a> {
    /// The first prompt of a conversation.
    pub fn opening(text: &'a str, reach: &'a [Scope]) -> Self {
        Self {
            text,
            reach,
            conversation: None,
            previous: None,
            files: &[],
            timeout: crate::LOAD_TIMEOUT,
            is_typed: true,
            explains: false,
        }
    }

    fn search(&self) -> Search<'a> {
        Search {
            files: self.files,
            timeout: self.timeout,
            with_conversations: false,
            ..Search::new(self.text, self.reach, CONSIDERED)
        }
    }

    fn said_it(&self, memory: &Memory) -> bool {
        self.conversation.is_some_and(|(id, since)| {
            memory.conversation.as_deref() == Some(id) && memory.at >= since
        })
    }
}

impl Engine {
    /// Adds the locks and whatever clears the gate to `block`, and tells how that went.
    pub fn recall(&self, prompt: &Prompt, block: &mut Block) -> Result<RecallLog> {
        let started = Instant::now();
        self.read(|store| block.add_locks(store, prompt.reach))?;
        let text = if prompt.text.contains("<aelfrice") {
            strip_blocks(prompt.text)
        } else {
            prompt.text.into()
        };
        let query = Query::of(&text, block.now);
        let mut log = RecallLog::new(Via::Prompt, &text, prompt.reach, block.now);
        block.withdraw(|id| self.index_cache.is_disputed(prompt.reach, id));
        if query.is_about_something() {
            let (ranking, judged) = self.judge_prompt(prompt, &query)?;
            log.semantic = ranking.semantic;
            let mut is_first = true;
            for (hit, judgement) in ranking.hits.iter().zip(judged) {
                let mut fate = judgement.fate;
                if fate == RecallOutcome::Injected && prompt.said_it(&hit.memory) {
                    fate = RecallOutcome::AlreadyInContext;
                } else if fate == RecallOutcome::Injected {
                    let bytes = room_for(hit, &judgement, is_first);
                    let excerpt =
                        hit.memory.pointer().unwrap_or_else(|| ranking.excerpt(hit, bytes));
                    fate = self.read(|store| {
                        let trail = hit
                            .trail
                            .as_ref()
                            .map_or(Ok(String::new()), |trail| trail.note(store))?;
                        block.add_with_rivals(store, prompt.reach, &hit.memory, &excerpt, &trail)
                    })?;
                    is_first = false;
                }
                log.push(hit, Some(judgement.odds), fate);
                if let Some(last) = log.results.last_mut().filter(|_| prompt.explains) {
                    last.gate = Some(judgement.signals);
                }
            }
            let Ranking { scope_indexes, vector, .. } = &ranking;
            if prompt.is_typed
                && let Some((work, fates)) =
                    self.recall_earlier_work(prompt, &query, scope_indexes, vector.as_ref(), block)?
            {
                fates.iter().for_each(|(hit, fate)| log.push(hit, Some(work.odds), *fate));
                log.earlier_work = prompt.explains.then_some(work);
            }
        }
        Ok(log.took(started.elapsed()))
    }

    fn judge_prompt(&self, prompt: &Prompt, query: &Query) -> Result<(Ranking, Vec<Judgement>)> {
        // Capture runs later, so the fact that this prompt corrects is still live.
        let corrections = std::cell::LazyCell::new(|| corrections_in(&query.text));
        let is_corrected = |memory: &Memory| {
            let replaces = |earlier: Claim| {
                corrections.iter().any(|c| c.against(&earlier) == Verdict::Replaces)
            };
            !corrections.is_empty() && memory.claim().is_some_and(replaces)
        };
        let is_unsafe = |memory: &Memory| {
            let may_offer = || self.read(|store| self.may_offer(store, prompt.reach, memory));
            memory.kind == Kind::Fix && !may_offer().unwrap_or(false)
        };
        let object = |memory: &Memory| match is_corrected(memory) {
            true => Some(RecallOutcome::ContradictedByPrompt),
            false => is_unsafe(memory).then_some(RecallOutcome::NothingToTell),
        };
        let ranking = self.rank(query, prompt.search())?;
        let fitted = self.fitted();
        let is_about_the_work = prompt.previous.is_some() || !prompt.is_typed;
        let judged = judge(&ranking.hits, query, is_about_the_work, &fitted.gate, object);
        let is_silent = judged.iter().all(|judgement| judgement.fate != RecallOutcome::Injected);
        let is_follow_up = prompt.text.len() <= FOLLOW_UP_BYTES && LEANS_BACK.is_match(prompt.text);
        let Some(previous) = prompt.previous.filter(|_| is_silent && is_follow_up) else {
            return Ok((ranking, judged));
        };
        let together = Query::of(&format!("{} {previous}", prompt.text), self.now());
        let mut ranking =
            Ranking { vector: ranking.vector, ..self.rank(&together, prompt.search())? };
        // The earlier prompt had its own recall. Only what the follow-up adds is new.
        ranking.hits.retain(|hit| {
            let terms = term_set(&hit.memory.text);
            query.subject().any(|term| terms.contains(&term))
        });
        let judged = judge(&ranking.hits, query, false, &fitted.gate, object);
        Ok((ranking, judged))
    }
}

/// The surer aelf is of a long memory, the more of it is worth the tokens.
fn room_for(hit: &Hit, judgement: &Judgement, is_first: bool) -> usize {
    let length = hit.memory.text.len();
    if is_first && judgement.is_sure() {
        SURE_BYTES
    } else if judgement.is_sure()
        || hit.signals.coverage >= 0.5
        || (hit.memory.source == Source::User || hit.memory.kind == Kind::Fix)
            && length <= PASSAGE_BYTES
    {
        PASSAGE_BYTES
    } else if length <= WHOLE_BYTES {
        WHOLE_BYTES
    } else {
        POINTER_BYTES
    }
}

fn corrections_in(prompt: &str) -> Vec<Claim> {
    let stated = sentences(prompt).into_iter().take(4).map(|range| &prompt[range]);
    let stated = stated
        .filter(|sentence| !sentence.ends_with('?') && crate::text::claim::may_correct(sentence));
    stated.filter_map(Claim::of).collect()
}
