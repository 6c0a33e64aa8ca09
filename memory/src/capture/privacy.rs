//! Tells which of the agent's work may repeat words that aelf was not to hear.

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Activity, ActivityKind, Call, Capture, Message, Outcome, Target, keep_last};
use crate::Engine;
use crate::policy::Actor;
use crate::record::{Memory, Source};
use crate::redact::{Known, asks_for_a_secret, has_private_part};
use crate::store::Reader;

/// The settings folder of each conversation's [`Privacy`], which holds no text and so outlasts a purge.
pub(crate) const FOLDER: &str = "private";
/// How long ago a turn is taken to have begun, if its prompt is not known.
pub(super) const LONG_TURN: SignedDuration = SignedDuration::from_hours(1);
const MAX_SPELLS: usize = 1000;

/// What a conversation must not give away, in any project. It goes by time, as hooks and
/// transcripts deliver a turn in any order.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Privacy {
    spells: Vec<Spell>,
    secrets: Known,
    /// The agent's last reply may have asked for a secret.
    has_asked: bool,
}

/// From a message with a private part until the first prompt after the agent has finished with it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Spell {
    from: Timestamp,
    /// The agent's last stop, unless it has gone on or was interrupted.
    stopped: Option<Timestamp>,
    until: Option<Timestamp>,
}

impl Spell {
    fn covers(&self, at: Timestamp) -> bool {
        self.from <= at
            && self.until.is_none_or(|until| at < until || until == self.from && at == until)
    }
}

impl Privacy {
    pub(super) fn key(conversation: &str) -> String {
        format!("{FOLDER}/{conversation}")
    }

    pub(super) fn of(store: &Reader, conversation: &str) -> Result<Self> {
        Ok(store.setting(&Self::key(conversation))?.unwrap_or_default())
    }

    pub fn covers(&self, at: Timestamp) -> bool {
        self.spells.iter().any(|spell| spell.covers(at))
    }

    /// A subagent can work on after the turn that started it.
    pub(super) fn has_begun(&self, at: Timestamp) -> bool {
        self.spells.iter().any(|spell| spell.from <= at)
    }

    /// The text without the secrets that have been seen in the conversation.
    pub fn mask(&self, text: &str) -> String {
        self.secrets.mask(text).into_owned()
    }

    /// The same for a prompt that has not been screened yet.
    pub fn mask_prompt(&self, prompt: &str) -> String {
        let given = if self.has_asked { Known::of_answer(prompt) } else { Known::default() };
        given.mask(&self.mask(prompt)).into_owned()
    }

    /// Noting an activity again changes nothing.
    pub(super) fn note(&mut self, Activity { at, what, .. }: &Activity) {
        let is_private = match what {
            ActivityKind::Message(message) => has_private_part(&message.text),
            what => matches!(what, ActivityKind::Private),
        };
        if is_private && !self.covers(*at) {
            self.spells.push(Spell { from: *at, stopped: None, until: None });
            keep_last(&mut self.spells, MAX_SPELLS);
        }
        // Without a reply, it is only a compaction or the client's exit.
        let reply = match what {
            ActivityKind::Stopped { reply, .. } if !reply.is_empty() => Some(reply),
            _ => None,
        };
        self.has_asked = reply.map_or(self.has_asked, |reply| asks_for_a_secret(reply));
        for spell in self.spells.iter_mut().filter(|spell| spell.covers(*at)) {
            let has_stopped = spell.stopped.is_some_and(|stopped| stopped <= *at);
            match what {
                _ if reply.is_some() => spell.stopped = spell.stopped.max(Some(*at)),
                _ if !has_stopped => {}
                // What was cut short has a last message too, and the next prompt takes it up again.
                ActivityKind::Interrupted => (spell.stopped, spell.until) = (None, None),
                ActivityKind::Message(message) if message.source == Source::Agent => {
                    spell.stopped = None
                }
                ActivityKind::Message(message) if message.context.is_none() && !is_private => {
                    spell.until = Some(*at)
                }
                // Another hook can make the agent go on after a stop.
                ActivityKind::Call(Call { agent: None, .. }, _) | ActivityKind::Said(..)
                    if spell.stopped < Some(*at) =>
                {
                    spell.stopped = None
                }
                ActivityKind::Working => spell.stopped = None,
                _ if is_private => spell.stopped = None,
                _ => {}
            }
        }
    }

    /// Learns the secrets of an activity, and takes those of earlier ones out of it.
    pub(super) fn screen(&mut self, what: &mut ActivityKind) {
        match what {
            ActivityKind::Secrets(seen) => self.secrets.extend(seen),
            ActivityKind::Message(Message { text, context, .. })
                if context.as_deref().map_or(self.has_asked, asks_for_a_secret) =>
            {
                self.secrets.extend(&Known::of_answer(text))
            }
            _ => {}
        }
        let texts = what.texts();
        texts.iter().for_each(|text| self.secrets.extend(&Known::of(text)));
        if !self.secrets.is_empty() {
            texts.into_iter().for_each(|text| *text = self.mask(text));
        }
    }

    /// A memory that is written from within the conversation, as it may be stored.
    pub(crate) fn screen_memory(
        &self,
        actor: Actor,
        memory: &Memory,
        before: Option<&Memory>,
        now: Timestamp,
    ) -> Result<Memory> {
        let words = |one: &Memory| {
            serde_json::json!([one.text, one.interpretation, one.tags, one.metadata, one.details])
        };
        if before.map(words) != Some(words(memory)) {
            self.check_writer(actor, now)?;
        }
        let mut document = serde_json::to_value(memory)?;
        for field in ["text", "interpretation", "tags", "metadata", "details"] {
            if let Some(value) = document.get_mut(field) {
                self.secrets.mask_json(value);
            }
        }
        Ok(serde_json::from_value(document)?)
    }

    pub(crate) fn check_writer(&self, actor: Actor, now: Timestamp) -> Result<()> {
        ensure!(
            actor != Actor::Agent || !self.covers(now),
            "this turn has a <private> part, so nothing that the agent writes in it is kept"
        );
        Ok(())
    }

    pub(super) fn learn_from(&mut self, other: &Self) {
        self.secrets.extend(&other.secrets);
    }
}

impl ActivityKind {
    fn texts(&mut self) -> Vec<&mut String> {
        fn output(outcome: &mut Outcome) -> Option<&mut String> {
            match outcome {
                Outcome::Passed(output) | Outcome::Failed(output) => Some(output),
                Outcome::StillRunning => None,
            }
        }
        match self {
            Self::Message(message) => {
                [&mut message.text].into_iter().chain(&mut message.context).collect()
            }
            Self::Said(_, text)
            | Self::Reported(text)
            | Self::Stopped { reply: text, .. }
            | Self::Injected { prompt: text, .. } => vec![text],
            Self::Call(call, outcome) => {
                let given = match &mut call.target {
                    Target::Command(text)
                    | Target::Look(text)
                    | Target::Edit { added: text, .. } => vec![text],
                    Target::Service(arguments) => arguments.values_mut().collect(),
                };
                given.into_iter().chain(output(outcome)).collect()
            }
            Self::BackgroundEnded { summary, outcome, .. } => {
                [summary].into_iter().chain(output(outcome)).collect()
            }
            Self::Planned(items) => items.iter_mut().collect(),
            Self::Task(task) => task.subject.iter_mut().collect(),
            Self::OwnCommand
            | Self::Interrupted
            | Self::Scheduled(_)
            | Self::Private
            | Self::Working
            | Self::Continues(_)
            | Self::Secrets(_) => Vec::new(),
        }
    }
}

impl Engine {
    pub fn privacy_of(&self, conversation: &str) -> Result<Privacy> {
        self.read(|store| Privacy::of(store, conversation))
    }

    /// Notes only when the turns of an excluded place begin and end, as the agent may finish one elsewhere.
    pub fn observe_excluded(&self, conversation: &str, activities: &[Activity]) -> Result<()> {
        self.write("", |change| {
            let known = Privacy::of(change, conversation)?;
            let mut privacy = known.clone();
            for activity in activities {
                match activity.what {
                    ActivityKind::Message(_) => privacy.note(&Activity {
                        id: None,
                        at: activity.at,
                        what: ActivityKind::Private,
                    }),
                    _ => privacy.note(activity),
                }
            }
            if privacy == known {
                Ok(())
            } else {
                change.set(&Privacy::key(conversation), &privacy)
            }
        })
    }
}

impl Capture<'_, '_> {
    pub(super) fn is_private(&self) -> bool {
        self.privacy.covers(self.at)
    }

    /// Whether learning was paused since the last prompt that is known.
    pub(super) fn follows_a_pause(&mut self) -> bool {
        let began = self.progress.turns.at(self.at).map_or(self.at - LONG_TURN, |turn| turn.at);
        self.keeping.resumed.iter().any(|&resumed| began < resumed && resumed <= self.at)
    }
}
