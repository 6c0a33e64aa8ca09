//! Errors as memories: one for each signature.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Call, Capture};
use crate::pitfalls::Failure;
use crate::record::{Details, Kind, Memory, Source, Status};
use crate::store::Action;
use crate::text::topics::automatic_tags;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ErrorDetails {
    pub tool: String,
    /// A look that found nothing or an edit that missed.
    pub slip: bool,
    /// How many times it came in another conversation than the time before.
    pub conversations: u32,
    /// How often it passed on a retry with nothing changed.
    pub flaky: u32,
    /// Someone has said that it is dealt with, and it has not come again.
    pub resolved: bool,
}

impl Memory {
    /// Whether it is an error that keeps coming, and that a plain retry has got past.
    pub(crate) fn is_flaky(&self) -> bool {
        let is_flaky =
            |error: &ErrorDetails| error.flaky > 0 && error.conversations >= 2 && !error.slip;
        self.repeats >= 3
            && self.error_details().is_some_and(is_flaky)
            && !self.confidence.is_disputed()
    }

    /// What aelf itself has seen of an error or a pitfall, to go after its text.
    pub(crate) fn track_record(&self) -> String {
        let times = self.repeats;
        match &self.details {
            Some(Details::Error(ErrorDetails { flaky: flaky @ 1.., .. })) => {
                format!(" (seen {times} times; {flaky} passed on a plain retry)")
            }
            Some(Details::Fix(pitfall)) if times > 1 && !pitfall.stands_for_its_cause() => {
                format!(" (worked {times} times)")
            }
            Some(Details::Error(_) | Details::Fix(_)) if times > 1 => {
                format!(" (seen {times} times)")
            }
            _ => String::new(),
        }
    }
}

impl Capture<'_, '_> {
    pub(super) fn on_failure(&mut self, call: &Call, output: &str) -> Result<()> {
        let Some(failure) = Failure::read(call, output) else { return Ok(()) };
        let details = ErrorDetails {
            tool: call.tool.clone(),
            slip: failure.is_slip,
            conversations: 1,
            ..ErrorDetails::default()
        };
        let mut error = Memory {
            key: Some(failure.key()),
            details: Some(Details::Error(details)),
            ..self.new_memory(Kind::Error, Source::Tool, &failure.text())
        };
        if self.change.was_forgotten(&error)? {
            return Ok(());
        }
        self.change.cause = format!("a {} call failed", call.tool);
        match self.change.by_key(self.scope, &failure.key())? {
            Some(known) => {
                error = seen_again(known, error);
                self.change.save_derived(&error, Action::Repeated)?;
            }
            None => {
                error.add_tags(automatic_tags(&error.text));
                self.change.save(&error, Action::Added)?;
            }
        }
        self.count_instance(&failure, error.id)?;
        self.follow_failure(call, failure, error.id)
    }
}

fn seen_again(mut known: Memory, again: Memory) -> Memory {
    if let Some(Details::Error(details)) = &mut known.details {
        details.conversations += u32::from(known.conversation != again.conversation);
        details.resolved = false;
        details.slip &= again.error_details().is_some_and(|again| again.slip);
    }
    Memory {
        repeats: known.repeats.saturating_add(1),
        status: Status::Live,
        at: known.at.max(again.at),
        confirmed_at: again.confirmed_at,
        conversation: again.conversation,
        ..known
    }
}
