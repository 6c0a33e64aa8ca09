//! Tells which of the agent's work may repeat words that aelf was not to hear.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Capture;
use super::own_words::has_private_part;

/// How long ago a turn is taken to have begun, if its prompt is not known.
const LONG_TURN: SignedDuration = SignedDuration::from_hours(1);

/// What `<private>` covers. It follows the conversation into any project.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Privacy {
    /// The current turn had a private part, which the agent's work may repeat.
    pub now: bool,
    /// When that turn ended, if it was not just interrupted or added to.
    ended_at: Option<Timestamp>,
    /// Some turn had one, so a subagent's late report may be about it.
    pub ever: bool,
}

impl Privacy {
    /// Tells whether the message is private.
    pub fn note_message(&mut self, text: &str, opens_turn: bool) -> bool {
        let goes_on = self.now && !(opens_turn && self.ended_at.is_some());
        let now = has_private_part(text) || goes_on;
        *self = Self { now, ended_at: None, ever: self.ever || now };
        now
    }

    pub fn note_stop(&mut self, at: Timestamp) {
        self.ended_at = self.ended_at.max(self.now.then_some(at));
    }

    /// Another hook can make the agent go on after a stop.
    pub fn note_work(&mut self, at: Timestamp) {
        self.ended_at.take_if(|ended_at| *ended_at < at);
    }
}

impl Capture<'_, '_> {
    /// A transcript may deliver a private turn's messages after the next turn has begun.
    pub(super) fn is_private(&mut self) -> bool {
        self.privacy.now || self.progress.turns.at(self.at).is_some_and(|turn| turn.is_private)
    }

    /// Whether learning was paused since the last prompt that is known.
    pub(super) fn follows_a_pause(&mut self) -> bool {
        let began = self.progress.turns.at(self.at).map_or(self.at - LONG_TURN, |turn| turn.at);
        self.keeping.resumed.iter().any(|&resumed| began < resumed && resumed <= self.at)
    }
}
