//! Tells an agent of pitfalls: in the briefing, and when a call fails.

use anyhow::Result;

use super::{Cause, Failure, Pitfall};
use crate::Engine;
use crate::capture::Call;
use crate::cues::Cue;
use crate::recall::Block;
use crate::record::{Memory, Relation, Scope};
use crate::shell::{Command, Script};
use crate::store::Reader;
use crate::text::{file_name, listed, one_line};

const MAX_AT_FAILURE: usize = 2;
const MAX_IN_BRIEFING: usize = 6;
const BRIEFING_BYTES: usize = 1000;

impl Pitfall {
    /// An edit mends one place, and a step on the failed call's own branch or file only that one.
    fn applies_to(&self, failure: &Failure, output: &str) -> bool {
        let is_only_edits = self.commands.is_empty() && self.instead.is_none();
        let same_place = self.edits.iter().any(|(path, _)| output.contains(file_name(path)));
        let is_its_object = |word: &&str| word.contains('/') && listed(&self.failed, word);
        let mut objects =
            self.commands.iter().flat_map(|step| step.split(' ')).filter(is_its_object);
        let same_objects = objects.all(|word| listed(&failure.attempt.summary, word));
        same_objects && (!is_only_edits || same_place || failure.attempt.summary == self.failed)
    }

    /// An earlier version kept any step that was not known to be harmful, and whole scripts.
    fn is_safe(&self) -> bool {
        let failed = Script::parse(&self.failed);
        let was_tried = |command: &Command| {
            let is_the_same = |tried: &Command| {
                tried.name() == command.name() && tried.options().eq(command.options())
            };
            failed.commands.iter().any(is_the_same)
        };
        let steps = Script::parse(&self.commands.join("\n"));
        let instead = Script::parse(
            self.instead.as_deref().filter(|_| self.subject.is_empty()).unwrap_or_default(),
        );
        steps.commands.len() >= self.commands.len()
            && steps.commands.iter().all(Command::is_known_safe)
            && instead.commands.iter().all(|command| command.is_known_safe() || was_tried(command))
    }
}

impl Engine {
    /// Whether a memory, if it is a pitfall, says something, is safe, and breaks no rule.
    pub(crate) fn may_offer(
        &self,
        store: &Reader,
        reach: &[Scope],
        memory: &Memory,
    ) -> Result<bool> {
        let Some(pitfall) = memory.pitfall() else { return Ok(true) };
        let is_telling = pitfall.cause != Cause::Unknown
            || memory.error_words().is_none_or(|words| !words.is_empty());
        let edited = pitfall.edits.iter().map(|(path, _)| path.as_str());
        Ok(is_telling
            && memory.is_live(self.now())
            && !memory.confidence.is_disputed()
            && pitfall.is_safe()
            && !self.is_forbidden(store, reach, &pitfall.recommended(), edited)?)
    }

    /// Adds the pitfalls that keep coming, the commonest first.
    pub(crate) fn brief_pitfalls(
        &self,
        store: &Reader,
        reach: &[Scope],
        block: &mut Block,
    ) -> Result<()> {
        let mut pitfalls = self.cued(store, reach, &[Cue::Start])?;
        pitfalls.retain(|memory| !memory.is_stale(block.now));
        pitfalls.sort_by_key(|memory| {
            std::cmp::Reverse((memory.pitfall().map(|pitfall| pitfall.conversations), memory.at))
        });
        block.if_it_fits(BRIEFING_BYTES, |block| {
            for memory in pitfalls.iter().take(MAX_IN_BRIEFING) {
                block.add(memory, &one_line(&memory.text), "");
            }
        });
        Ok(())
    }

    /// Adds what is known about a failure to `block`: what worked before, or that a retry tends
    /// to help, and the notes on its tool. A lesson that only repeats the error is left out.
    pub fn answer_failure(
        &self,
        scope: &Scope,
        call: &Call,
        output: &str,
        block: &mut Block,
    ) -> Result<()> {
        let Some(failure) = Failure::read(call, output).filter(|_| !call.is_own()) else {
            return Ok(());
        };
        let (now, reach) = (self.now(), scope.reach());
        self.read(|store| {
            let error = store.keyed(&reach, &failure.key())?;
            let mut known =
                Vec::from_iter(store.keyed(&reach, &Pitfall::of(&failure).key(&failure))?);
            if let Some(error) = &error {
                known.extend(store.related(error.id, Relation::Resolves)?);
            }
            let mut fixes: Vec<Memory> = Vec::new();
            for fix in known {
                let helps = fix
                    .pitfall()
                    .is_none_or(|one| one.has_remedy() && one.applies_to(&failure, output));
                let holds =
                    reach.contains(&fix.scope) && fix.is_live(now) && !fix.confidence.is_disputed();
                if helps && holds && !fixes.contains(&fix) && self.may_offer(store, &reach, &fix)? {
                    fixes.push(fix);
                }
            }
            fixes.sort_by(|a, b| b.standing(now).total_cmp(&a.standing(now)).then(b.at.cmp(&a.at)));
            let flaky =
                error.filter(|error| fixes.is_empty() && error.is_flaky() && failure.is_telling());
            for memory in fixes.iter().take(MAX_AT_FAILURE).chain(&flaky) {
                block.add(memory, &one_line(&memory.text), "");
            }
            let program = failure.attempt.name.split(' ').next().unwrap_or_default();
            block.add_tool_notes(store, &reach, program)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_an_earlier_version_stored_is_offered_only_if_it_is_safe() {
        for (commands, instead, is_safe) in [
            (vec!["pip install pyyaml"], None, true),
            (vec![], Some("cd web && ./migrate -v"), true),
            (vec!["pip install pyyaml", "git checkout app.py"], None, false),
            (vec![], Some("supabase db reset && ./migrate -v"), false),
            (vec![], Some("./migrate -destroy"), false),
        ] {
            let stored =
                json!({"failed": "./migrate -v", "commands": commands, "instead": instead});
            let pitfall: Pitfall = serde_json::from_value(stored).unwrap();
            assert_eq!(pitfall.is_safe(), is_safe, "{pitfall:?}");
        }
    }
}
