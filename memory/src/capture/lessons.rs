//! Keeps each pitfall's memory: its instances, what worked, and whether it still holds.

use anyhow::Result;

use super::{Call, Capture};
use crate::pitfalls::{Cause, Failure, Pitfall, Warning, key_prefix};
use crate::record::{Details, Edge, Id, Kind, Memory, Relation, Source, Status};
use crate::redact::redact;
use crate::shell::{Command, Script};
use crate::store::Action;
use crate::text::hex_hash;
use crate::text::topics::automatic_tags;

/// How many pitfalls a conversation remembers to have met or avoided.
const MAX_MET: usize = 100;

impl Pitfall {
    /// Whether all of this remedy was part of `done`.
    fn is_within(&self, done: &Self) -> bool {
        let edited =
            |(path, _): &(String, String)| done.edits.iter().any(|(other, _)| other == path);
        self.has_remedy()
            && self.commands.iter().all(|command| done.commands.contains(command))
            && self.edits.iter().all(edited)
            && (self.instead.is_none() || self.change.is_some() && self.change == done.change)
    }
}

/// It with other details. Words that someone has changed stay as they are.
fn revised(memory: Memory, pitfall: Pitfall) -> Memory {
    let is_as_written = memory.pitfall().is_some_and(|old| redact(&old.lesson()) == memory.text);
    let text = if is_as_written { redact(&pitfall.lesson()).into_owned() } else { memory.text };
    Memory { text, details: Some(Details::Fix(pitfall)), ..memory }
}

impl Capture<'_, '_> {
    /// Counts a failure towards its pitfalls. A known cause is one from its first instance.
    pub(super) fn count_instance(&mut self, failure: &Failure, error: Id) -> Result<()> {
        let fresh = Pitfall::of(failure);
        let known = self.pitfalls_of(failure, error)?;
        let is_new = failure.cause != Cause::Unknown
            && known.iter().all(|memory| memory.key != Some(fresh.key(failure)));
        if failure.cause == Cause::Folder && !self.progress.has_moved {
            return Ok(());
        }
        for memory in
            known.into_iter().filter(|one| matches!(one.status, Status::Live | Status::Expired))
        {
            let Some(mut pitfall) = memory.pitfall().cloned() else { continue };
            pitfall
                .add_instance(failure, memory.conversation.as_deref() != Some(self.conversation));
            let is_counted = pitfall.stands_for_its_cause();
            let memory = Memory {
                repeats: memory.repeats.saturating_add(is_counted.into()),
                status: if is_counted { Status::Live } else { memory.status },
                at: memory.at.max(self.at),
                confirmed_at: self.change.now,
                conversation: Some(self.conversation.to_owned()),
                ..revised(memory, pitfall)
            };
            self.change.save_derived(&memory, Action::Updated)?;
            self.note_met(memory.id);
        }
        if is_new { self.add_pitfall(fresh.key(failure), fresh, error) } else { Ok(()) }
    }

    /// The pitfall of its cause, and the remedies that are known for its error.
    fn pitfalls_of(&self, failure: &Failure, error: Id) -> Result<Vec<Memory>> {
        let mut known = self.change.related(error, Relation::Resolves)?;
        let key = Pitfall::of(failure).key(failure);
        for scope in [self.scope.clone(), self.scope.global()] {
            let own = self.change.by_key(&scope, &key)?;
            known.extend(own.filter(|own| !known.contains(own)));
        }
        Ok(known)
    }

    /// Tells whether it is the first time in this conversation.
    fn note_met(&mut self, id: Id) -> bool {
        let met = &mut self.progress.pitfalls_met;
        let is_new = !met.contains(&id);
        if is_new {
            met.push(id);
            super::keep_last(met, MAX_MET);
        }
        is_new
    }

    /// Keeps what worked. One change to the call stands for all of its cause, and the latest is kept.
    pub(super) fn teach(
        &mut self,
        failure: &Failure,
        error: &Memory,
        mut pitfall: Pitfall,
    ) -> Result<()> {
        self.change.cause = "the call that had failed succeeded".into();
        let is_only_a_change = pitfall.commands.is_empty() && pitfall.edits.is_empty();
        // An address has one shape whatever error it gets, and one error is that of many addresses.
        let is_of_an_address = pitfall.failed != Pitfall::of(failure).failed;
        let key = match is_of_an_address {
            true => format!(
                "{}{}",
                key_prefix(&failure.attempt.launch[0]),
                &hex_hash(&[&pitfall.failed])[..16]
            ),
            false => pitfall.key(failure),
        };
        let scope =
            if pitfall.is_of_the_machine() { self.scope.global() } else { self.scope.clone() };
        let known = self
            .change
            .by_key(&scope, &key)?
            .filter(|known| is_only_a_change && known.status == Status::Live);
        if let Some(known) = known
            && let Some(details) = known.pitfall().cloned()
        {
            let is_counted = details.cause == Cause::Unknown;
            let instead = pitfall
                .instead
                .map(|call| if scope == *self.scope { call } else { quoted_in(&pitfall.change) });
            let memory = Memory {
                repeats: known.repeats + u32::from(is_counted),
                ..revised(known, Pitfall { instead, change: pitfall.change, ..details })
            };
            self.change.save(&memory, Action::Updated)?;
            return self.link_in_project(&memory, Relation::Resolves, error.id);
        }
        if !is_of_an_address {
            pitfall.conversations = error.error_details().map_or(1, |error| error.conversations);
        }
        let key = if is_only_a_change {
            key
        } else {
            format!("{key}:{}", &hex_hash(&[&pitfall.remedy()])[..8])
        };
        self.add_pitfall(key, pitfall, error.id)
    }

    fn add_pitfall(&mut self, key: String, pitfall: Pitfall, error: Id) -> Result<()> {
        let relation = if pitfall.has_remedy() { Relation::Resolves } else { Relation::Cites };
        let mut memory = self.new_memory(Kind::Fix, Source::Tool, &pitfall.lesson());
        if pitfall.is_of_the_machine() {
            memory.scope = self.scope.global();
        }
        (memory.key, memory.details) = (Some(key.clone()), Some(Details::Fix(pitfall)));
        if self.change.was_forgotten(&memory)? {
            return Ok(());
        }
        if let Some(known) = self.change.by_key(&memory.scope, &key)? {
            let status = if known.status == Status::Expired { Status::Live } else { known.status };
            return self.change.save(&Memory { status, ..known }, Action::Updated);
        }
        memory.add_tags(automatic_tags(&memory.text));
        self.change.save(&memory, Action::Added)?;
        self.note_met(memory.id);
        self.link_in_project(&memory, relation, error)
    }

    /// A link from what all projects share would lead to this one's error.
    fn link_in_project(&mut self, memory: &Memory, relation: Relation, error: Id) -> Result<()> {
        match memory.scope == *self.scope {
            true => self.change.link(Edge::new(memory.id, relation, error)),
            false => Ok(()),
        }
    }

    /// Gives feedback to each known remedy that `done` holds, and tells whether there was one.
    pub(super) fn judge_known_fixes(
        &mut self,
        failure: &Failure,
        error: Id,
        done: &Pitfall,
        valence: f64,
    ) -> Result<bool> {
        let mut tried = self.pitfalls_of(failure, error)?;
        // Editing the same file again need not be the same edit, so it is not held against it.
        tried.retain(|fix| {
            let is_tried = |known: &Pitfall| {
                known.is_within(done) && (valence > 0.0 || known.edits.is_empty())
            };
            fix.status == Status::Live && fix.pitfall().is_some_and(is_tried)
        });
        self.change.cause =
            if valence > 0.0 { "the fix worked again" } else { "the fix did not work" }.into();
        for fix in &tried {
            if valence > 0.0 && fix.pitfall().is_some_and(|known| !known.stands_for_its_cause()) {
                let counted = Memory { repeats: fix.repeats + 1, ..fix.clone() };
                self.change.save_derived(&counted, Action::Repeated)?;
            }
            self.change.apply_feedback(fix.id, valence)?;
        }
        Ok(!tried.is_empty())
    }

    /// Retires the pitfalls that a successful call disproves, and counts those that it avoided.
    pub(super) fn check_pitfalls(
        &mut self,
        call: &Call,
        script: &Script,
        worked: impl Fn(&Command, &str) -> bool,
    ) -> Result<()> {
        let launched = script.steps().map(|command| command.launch()[0]);
        let mut prefixes: Vec<String> = launched.chain(["", &call.tool]).map(key_prefix).collect();
        prefixes.sort();
        prefixes.dedup();
        let (scopes, mut known) = ([self.scope.clone(), self.scope.global()], Vec::new());
        for prefix in prefixes {
            known.extend(self.change.keyed_under(&scopes, &prefix)?);
        }
        // A transcript may deliver a call that is older than the failure.
        for memory in known
            .into_iter()
            .filter(|memory| memory.at <= self.at && !memory.locked)
            .collect::<Vec<_>>()
        {
            let Some(pitfall) = memory.pitfall() else { continue };
            if pitfall.is_refuted_by(call, script, |command| worked(command, &pitfall.message)) {
                self.change.cause = "the call that used to fail has worked".into();
                self.change.save(&Memory { status: Status::Expired, ..memory }, Action::Expired)?;
            } else if pitfall.warning(memory.repeats) != Warning::Never
                && pitfall.is_at_stake_in(call, script)
                && self.note_met(memory.id)
            {
                let pitfall = Pitfall { quiet: pitfall.quiet + 1, ..pitfall.clone() };
                self.change.cause = "a conversation went by without it".into();
                self.change.save_derived(&revised(memory, pitfall), Action::Updated)?;
            }
        }
        Ok(())
    }
}

/// The words in backticks of a change, which are all that it recommends.
fn quoted_in(change: &Option<String>) -> String {
    change.as_deref().and_then(|change| change.split('`').nth(1)).unwrap_or_default().to_owned()
}
