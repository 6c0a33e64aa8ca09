//! What the user forbids, and later allows again. A sentence that names a command or a file shows
//! what it is by its grammar, better than the classifier can tell.

use anyhow::Result;

use super::Capture;
use super::classifier::is_absolute;
use super::statements::{Judged, Verdict};
use crate::guards::{Guard, is_for_now, is_permission};
use crate::pattern;
use crate::record::{Edge, Id, Kind, Memory, Relation, Source, Status, short_id};
use crate::store::Action;
use crate::text::clip;

const NOTICE_BYTES: usize = 80;

pattern!(
    AT_A_REMOVE = r"(?i)[:?]|\b(?:if|suppose|imagine|would|says?|said|wrote|writes|told|reads|according|from the|docs|readme)\b"
);
pattern!(
    STANDING = r"(?i)\b(?:never|ever|always|again|any ?more|yourself|myself|told you|(?:this|our) (?:repo\w*|project|codebase|machine))\b|(?:^|[,.;] )we(?: use|'re on| moved)\b"
);
pattern!(
    SECOND_THOUGHT = r"(?i)^(?:(?:actually|oh|no|sorry|wait),? )*(?:(?:scratch|forget|disregard|ignore) (?:that|what I (?:just )?said)|never ?mind)\b(?:[,.!]|$)"
);
pattern!(EXCEPTION = r"(?i)^(?:except|unless|apart from|other than)\b");

/// Whether the classifier's doubt about whose words these are is unfounded.
pub(super) fn is_plain(sentence: &str, message: &str) -> bool {
    !AT_A_REMOVE.is_match(message) && Guard::of_words(sentence).is_specific()
}

/// Makes a statement of each sentence of a brief `message` that forbids something particular. It
/// keeps the sentence before it if that says what is meant, and one after that makes an exception.
pub(super) fn keep(judged: &mut Vec<Judged>, message: &str) {
    let is_open = |one: &Judged| {
        !matches!(one.verdict, Verdict::NotOwn | Verdict::Supposition | Verdict::Withdrawal)
    };
    for at in (1..judged.len()).rev() {
        let (first, second) = (&judged[at - 1], &judged[at]);
        let stop = if first.text.ends_with(['.', '!', '?', ':']) { "" } else { "." };
        let text = format!("{}{stop} {}", first.text, second.text);
        let apart = [first, second].map(|one| Guard::of_words(&one.text).lines()).concat();
        let (mut apart, mut joined) = (apart, Guard::of_words(&text).lines());
        apart.sort();
        joined.sort();
        if is_open(first)
            && second.verdict != Verdict::NotOwn
            && joined != apart
            && !is_for_now(message)
        {
            let stated = [first, second].into_iter().find(|one| one.stated_kind().is_some());
            judged[at - 1] = Judged { text, verdict: stated.unwrap_or(first).verdict };
            judged.remove(at);
        }
    }
    let is_standing = STANDING.is_match(message);
    // "Fix the header. Don't touch package.json." limits that task.
    let has_a_task =
        judged.iter().any(|one| one.stated_kind().is_none() && crate::guards::is_a_task(&one.text));
    for one in judged.iter_mut().filter(|one| is_open(one)) {
        let guard = Guard::of_words(&one.text);
        let is_lasting =
            is_absolute(&one.text) || !has_a_task && (is_standing || guard.bans_a_program());
        let is_particular = guard.is_specific() || is_standing && guard.bans_an_action();
        one.verdict = match one.verdict {
            _ if guard.is_empty() => continue,
            Verdict::Statement { .. } if is_for_now(message) && !is_absolute(&one.text) => {
                Verdict::Temporary
            }
            Verdict::Statement { kind, may_retire, is_firm } => Verdict::Statement {
                kind,
                may_retire,
                is_firm: is_lasting || is_firm && !has_a_task,
            },
            Verdict::Asked(_) => continue,
            _ if is_for_now(message) || !is_particular => continue,
            _ => Verdict::Statement {
                kind: Kind::Requirement,
                may_retire: false,
                is_firm: is_lasting,
            },
        };
    }
}

impl Capture<'_, '_> {
    /// "Scratch that" takes back the rules that the last message `stated`.
    pub(super) fn on_second_thought(&mut self, message: &str, stated: &[Id]) -> Result<()> {
        if !SECOND_THOUGHT.is_match(message.trim()) {
            return Ok(());
        }
        self.change.cause = "the user took it back".to_owned();
        for rule in self.guarding(stated)?.into_iter().filter(|rule| rule.repeats == 1) {
            let notice = format!(
                "aelf has dropped the memory {}. `aelf undo {}` brings it back.",
                rule.short_id(),
                short_id(self.change.id)
            );
            self.change.notify(&notice, Some(rule.scope.clone()))?;
            self.change.save(&Memory { status: Status::Expired, ..rule }, Action::Expired)?;
        }
        Ok(())
    }

    /// A permission is kept beside the rule that it goes against, which then holds up no call.
    /// `stated` is what the last message stated.
    pub(super) fn on_permissions(&mut self, judged: &[Judged], stated: &[Id]) -> Result<()> {
        for Judged { text, verdict } in judged {
            let lifted = match verdict {
                Verdict::NotOwn => continue,
                _ if EXCEPTION.is_match(text) && judged.len() == 1 => stated.to_vec(),
                _ if is_permission(text) && !is_for_now(text) => {
                    self.engine.rules_lifted_by(&self.scope.reach(), text)?
                }
                _ => continue,
            };
            for rule in self.guarding(&lifted)?.into_iter().filter(|rule| rule.at < self.at) {
                self.change.cause = "the user allowed what a rule forbids".to_owned();
                let said = self
                    .change
                    .with_text(text)?
                    .into_iter()
                    .find(|one| one.scope == *self.scope && one.source == Source::User);
                let permission =
                    said.unwrap_or_else(|| self.new_memory(Kind::Correction, Source::User, text));
                let kind = if permission.kind == Kind::Remark {
                    Kind::Correction
                } else {
                    permission.kind
                };
                if self.change.was_forgotten(&permission)? || !permission.is_live(self.at) {
                    continue;
                }
                self.change.save(&Memory { kind, ..permission.clone() }, Action::Added)?;
                self.change.link(Edge::new(permission.id, Relation::Contradicts, rule.id))?;
                let notice = format!(
                    "aelf no longer stops calls for “{}”. `aelf forget {}` brings that back.",
                    clip(&rule.text, NOTICE_BYTES),
                    permission.short_id()
                );
                self.change.notify_of(&permission, &notice)?;
            }
        }
        Ok(())
    }

    /// Those that hold up calls, and that words can change.
    fn guarding(&self, ids: &[Id]) -> Result<Vec<Memory>> {
        let mut rules = ids
            .iter()
            .filter_map(|id| self.change.get(*id).transpose())
            .collect::<Result<Vec<_>>>()?;
        rules.retain(|rule| !rule.locked && !rule.guard().is_empty());
        Ok(rules)
    }
}
