//! Stores what a person has said: statements, which settle against what they contradict, and
//! remarks, which wait to be ranked.

use anyhow::Result;
use jiff::SignedDuration;

use super::statements::{Judged, Verdict};
use super::{Capture, Message, keep_last};
use crate::kinds::heard::{Heard, Way};
use crate::notice::quoted;
use crate::pattern;
use crate::record::{Kind, Memory, Relation, Source, short_id};
use crate::redact::redact;
use crate::remember::{Effect, Occasion, Remembered};
use crate::store::Action;
use crate::text::terms::term_set;
use crate::text::{clip, hash, one_line};

const CONTEXT_BYTES: usize = 110;
const SUMMARY_BYTES: usize = 400;
const MAX_SUMMARIES: usize = 3;
/// What is older comes from a transcript of the past, and would be a flood of stale news.
const NEWS: SignedDuration = SignedDuration::from_hours(1);

pattern!(SUMMARY_LINE = r"(?m)^[ *_]*Remember[*_]*[:：][ *_]*(?P<summary>\S.*)\n?");

/// A reply without its closing `Remember:` lines, and what those say.
pub(super) fn split_summaries(reply: &str) -> (&str, Vec<&str>) {
    let (mut rest, mut summaries) = (reply.trim_end(), Vec::new());
    while let Some(line) = rest.lines().next_back().and_then(|line| SUMMARY_LINE.captures(line)) {
        summaries.extend(
            line.name("summary").map(|summary| summary.as_str().trim_end_matches(['*', '_'])),
        );
        rest = rest[..rest.len() - line.get_match().len()].trim_end();
    }
    summaries.retain(|summary| summary.len() <= SUMMARY_BYTES);
    summaries.truncate(MAX_SUMMARIES);
    (rest, summaries)
}

impl Capture<'_, '_> {
    /// Tells whether any of it had been forgotten.
    pub(super) fn hear(&mut self, message: &Message, way: Way, judged: &[Judged]) -> Result<bool> {
        let is_user = message.source == Source::User;
        let [a, b, c, d, ..] = hash(&[self.conversation]);
        let heard = Heard {
            way,
            context: message
                .context
                .as_ref()
                .filter(|_| !self.is_private())
                .map(|text| clip(&one_line(&redact(text)), CONTEXT_BYTES)),
            company: judged.len().saturating_sub(1) as u32,
            conversations: vec![u32::from_be_bytes([a, b, c, d])],
            ..Heard::default()
        };
        let mut forgotten = Vec::new();
        for one in judged {
            forgotten.push(self.change.was_forgotten(&self.new_memory(
                Kind::Remark,
                message.source,
                &one.text,
            ))?);
        }
        let has_forgotten = forgotten.contains(&true) || self.is_snapshot_forgotten()?;
        for (one, _) in judged.iter().zip(forgotten).filter(|(_, is_forgotten)| !is_forgotten) {
            let remark = Memory {
                heard: Some(heard.clone()),
                ..self.new_memory(Kind::Remark, message.source, &one.text)
            };
            let placed = Heard {
                asked: matches!(one.verdict, Verdict::Asked(_)),
                branch: message.branch.clone().filter(|_| one.holds_on_this_branch()),
                folder: message.folder.clone().filter(|_| !one.holds_everywhere()),
                ..heard.clone()
            };
            let statement = |kind| Memory {
                heard: Some(placed.clone()),
                ..self.new_memory(kind, message.source, &one.text)
            };
            let statement = match one.verdict {
                // What an earlier version made of it stands.
                _ if self.is_reread => None,
                Verdict::PossibleCorrection => {
                    let correction = statement(Kind::Correction);
                    self.engine
                        .corrects_any(self.change, &correction, &self.stated)?
                        .then_some(correction)
                }
                _ => one.stated_kind().map(statement),
            };
            let is_remark = match one.verdict {
                Verdict::Remark | Verdict::PossibleCorrection => true,
                Verdict::Leaning => heard.context.is_some(),
                // An answer's own wording says little: it lasts if it is given again.
                Verdict::Passing => {
                    way.is_answer() && judged.len() == 1 && one.text.len() <= CONTEXT_BYTES
                }
                _ => {
                    one.stated_kind().is_some()
                        && self.is_reread
                        && self.change.with_text(&one.text)?.is_empty()
                }
            };
            match statement {
                Some(statement) => self.state(statement, one)?,
                None if is_remark && is_user && !has_forgotten && !self.is_private() => {
                    self.remark(remark)?
                }
                None => {}
            }
        }
        Ok(has_forgotten)
    }

    fn state(&mut self, mut statement: Memory, judged: &Judged) -> Result<()> {
        let is_user = statement.source == Source::User;
        self.change.cause = match (judged.verdict, statement.kind) {
            _ if !is_user => "stated in an unattended run",
            (_, Kind::Pending) => "the user asked for a reminder",
            (Verdict::Asked(_), _) => "the user asked to remember it",
            (_, Kind::Correction) => "the user corrected something",
            (_, Kind::Preference) => "the user stated a preference",
            (_, Kind::Requirement) => "the user stated a rule",
            (_, Kind::Decision) => "the user stated a decision",
            _ => "the user stated a fact",
        }
        .to_owned();
        if !is_user {
            statement = Memory {
                heard: statement.heard,
                ..self.new_memory(Kind::Factual, statement.source, &statement.text)
            };
        } else if judged.holds_everywhere() {
            statement.scope = self.scope.global();
        }
        let is_doubted = matches!(judged.verdict, Verdict::Statement { may_retire: false, .. });
        let occasion = if is_doubted { Occasion::Doubted } else { Occasion::Noticed };
        let stated = self.engine.state(self.change, statement, occasion, &self.stated)?;
        if stated.effect != Effect::Forgotten {
            self.stated.push(stated.memory.id);
            self.progress.said.push(stated.memory.id);
        }
        let is_tentative = matches!(judged.verdict, Verdict::Statement { is_firm: false, .. });
        if is_tentative && is_user && stated.effect == Effect::Added && stated.supersedes.is_empty()
        {
            self.progress.tentative.push(stated.memory.id);
        }
        if is_user && self.change.now.duration_since(self.at) < NEWS {
            self.announce(&stated)?;
        }
        Ok(())
    }

    /// Tells the user of a new rule, or of what has retired another statement.
    fn announce(&self, Remembered { memory, effect, supersedes, .. }: &Remembered) -> Result<()> {
        let retired = supersedes.first().map(|id| self.change.get(*id)).transpose()?.flatten();
        let notice = match retired {
            Some(retired) => format!(
                "aelf has replaced {} with {}. `aelf undo {}` takes that back.",
                quoted(&retired),
                quoted(memory),
                short_id(self.change.id)
            ),
            None if *effect == Effect::Added && memory.is_rule() && memory.is_live(self.at) => {
                format!(
                    "aelf will remember {}. `aelf forget {}` takes it back.",
                    quoted(memory),
                    memory.short_id()
                )
            }
            None => return Ok(()),
        };
        self.change.notify_of(memory, &notice)
    }

    /// Makes remarks of this turn's statements that were not firm, as the agent has gone to work.
    pub(super) fn demote_tentative(&mut self) -> Result<()> {
        for id in std::mem::take(&mut self.progress.tentative) {
            let stands =
                |one: &Memory| one.is_live(self.at) && !one.locked && one.scope == *self.scope;
            let Some(statement) = self.change.get(id)?.filter(stands) else { continue };
            // An exception to an earlier rule is needed for as long as that is shown.
            let rivals = self.change.related(id, Relation::Contradicts)?;
            let is_exception =
                rivals.iter().any(|rival| rival.is_rule() && rival.at < statement.at);
            // A transcript may deliver the last turn's work late.
            if self.at < statement.at {
                self.progress.tentative.push(id);
            } else if !is_exception {
                self.change.cause = "it turned out to be about the work at hand".to_owned();
                for edge in self.change.edges_of(id, &[Relation::Contradicts], u32::MAX)? {
                    self.change.unlink(edge)?;
                }
                self.change.save(&Memory { kind: Kind::Remark, ..statement }, Action::Updated)?;
            }
        }
        Ok(())
    }

    /// Remarks are many and only evidence, so they leave no events.
    fn remark(&mut self, remark: Memory) -> Result<()> {
        let context = |one: &Memory| {
            one.heard.as_ref().filter(|heard| heard.way.is_answer())?.context.clone()
        };
        let is_same = |known: &Memory| {
            known.kind == Kind::Remark
                && known.scope == remark.scope
                && context(known) == context(&remark)
        };
        let known = self.change.with_text(&remark.text)?.into_iter().find(is_same);
        let remark = match &known {
            Some(known) => crate::remember::repeated(known, remark),
            None => remark,
        };
        self.progress.said.push(remark.id);
        self.change.put(&remark, known.as_ref())
    }

    /// Keeps the agent's own wording of a lesson, and ties it to what the user said in this turn.
    pub(super) fn on_summary(&mut self, summary: &str) -> Result<()> {
        let known = self.change.with_text(summary)?;
        if known.iter().any(|one| one.scope == *self.scope) {
            return Ok(());
        }
        self.change.cause = "the agent closed its reply with it".to_owned();
        let lesson = self.new_memory(Kind::Learning, Source::Agent, summary);
        let (lesson, effect) = self.change.remember(lesson, Occasion::Noticed)?;
        keep_last(&mut self.progress.said, 10);
        let said = self.progress.said.iter().filter_map(|id| self.change.get(*id).transpose());
        let terms = term_set(summary);
        let shared = |one: &Memory| term_set(&one.text).intersection(&terms).count();
        let said = said.collect::<Result<Vec<_>>>()?.into_iter();
        // The answer to a question is no wording of it.
        let meant = said.filter(|one| !one.text.ends_with(['?', '？'])).max_by_key(shared);
        if let Some(meant) = meant.filter(|one| effect == Effect::Added && shared(one) > 0) {
            let heard =
                meant.heard.clone().map(|heard| Heard { summary: Some(lesson.id), ..heard });
            self.change.put(&Memory { heard, ..meant.clone() }, Some(&meant))?;
        }
        Ok(())
    }
}
