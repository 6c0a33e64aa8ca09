//! Feedback that nobody has to give: what the agent and the user do after an injection.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Call, Capture, Target, keep_last};
use crate::feedback::{ACTED_ON, OBSERVED};
use crate::pattern;
use crate::record::{Id, Kind};
use crate::text::claim::particulars;
use crate::text::terms::{is_minor, term_set};
use crate::text::{head, hex_hash};

const MAX_WATCHED: usize = 12;
const MAX_CUES: usize = 8;

pattern!(
    OBJECTION = r"(?i)^\W*(?:no|nope|wrong)\b[,.!]|\b(?:that|this|it)(?:['’]s| is) (?:wrong|incorrect|outdated|out of date|not (?:right|true|correct)|no longer)"
);
pattern!(CALLS_IT_UNTRUE = r"(?i)\b(?:outdated|out of date|not true|no longer true|memory)\b");

/// A memory that was injected and has had no reaction yet.
#[derive(Serialize, Deserialize)]
pub struct Injected {
    id: Id,
    /// Hashes of its particulars that the prompt did not hold: using one shows that it was read.
    cues: Vec<String>,
    /// Whether the user has not spoken since.
    just_now: bool,
}

fn cue(word: &str) -> String {
    hex_hash(&[word])[..8].to_owned()
}

impl Capture<'_, '_> {
    pub(super) fn on_injected(&mut self, memories: &[Id], prompt: &str) -> Result<()> {
        let prompt = prompt.to_lowercase();
        for &id in memories {
            // A fix is judged by whether it works.
            let Some(memory) = self.change.get(id)?.filter(|memory| memory.kind != Kind::Fix)
            else {
                continue;
            };
            let rejected = memory.claim().map(|claim| claim.rejected_words()).unwrap_or_default();
            let telling = particulars(head(&memory.text, 600)).into_iter();
            let telling = telling.filter(|word| {
                word.len() >= 4 && !prompt.contains(word) && !rejected.contains(word)
            });
            let cues = telling.take(MAX_CUES).map(|word| cue(&word)).collect();
            self.progress.injected.push(Injected { id, cues, just_now: true });
        }
        keep_last(&mut self.progress.injected, MAX_WATCHED);
        Ok(())
    }

    pub(super) fn on_acted(&mut self, call: &Call) -> Result<()> {
        let (Target::Command(text) | Target::Edit { added: text, .. }) = &call.target else {
            return Ok(());
        };
        if self.progress.injected.is_empty() {
            return Ok(());
        }
        let text = head(text, 2000).to_lowercase();
        let words = text.split(|c: char| !c.is_alphanumeric() && !"_./-".contains(c));
        let used: Vec<String> = words.map(cue).collect();
        let acted_on = self
            .progress
            .injected
            .extract_if(.., |one| one.cues.iter().any(|cue| used.contains(cue)));
        for Injected { id, .. } in acted_on.collect::<Vec<_>>() {
            self.react(id, ACTED_ON, "the agent acted on it")?;
        }
        Ok(())
    }

    pub(super) fn on_objection(&mut self, prompt: &str) -> Result<()> {
        let just_now = self
            .progress
            .injected
            .iter_mut()
            .filter_map(|one| std::mem::take(&mut one.just_now).then_some(one.id));
        let just_now: Vec<Id> = just_now.collect();
        let opening = head(prompt, 300);
        if just_now.is_empty() || !OBJECTION.is_match(opening) {
            return Ok(());
        }
        let objected = term_set(opening);
        for &id in &just_now {
            let Some(memory) = self.change.get(id)? else { continue };
            let shared = term_set(&memory.text)
                .intersection(&objected)
                .filter(|&&term| !is_minor(term))
                .count();
            // "No, use pnpm" after "always use pnpm" objects to the agent, not to the memory.
            let restates_it = shared > 0 && memory.is_rule();
            if !restates_it
                && (shared >= 2 || just_now.len() == 1 && CALLS_IT_UNTRUE.is_match(opening))
            {
                self.progress.injected.retain(|one| one.id != id);
                self.react(id, -OBSERVED, "the user objected right after it was injected")?;
            }
        }
        Ok(())
    }

    fn react(&mut self, id: Id, valence: f64, cause: &str) -> Result<()> {
        if self.change.get(id)?.is_some() {
            self.change.cause = cause.to_owned();
            self.change.apply_feedback(id, valence)?;
            self.change.rate_last_showing(id, valence > 0.0)?;
        }
        Ok(())
    }
}
