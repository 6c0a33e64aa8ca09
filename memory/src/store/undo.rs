//! Takes a change back, by appending the opposite events.

use anyhow::Result;

use super::fields::{OF_THE_WORDING, take_fields};
use super::{Action, Change, Event, State};
use crate::record::{Memory, Status};

impl Change<'_> {
    /// Reverts `events`, given oldest first, and tells how many could be reverted.
    /// Fields that were changed again since then keep their later value.
    pub fn undo(&mut self, events: &[Event]) -> Result<usize> {
        let mut undone = 0;
        for event in events.iter().rev() {
            match (&event.before, &event.after) {
                (Some(State::Edge(edge)), _) => self.link(edge.clone())?,
                (_, Some(State::Edge(edge))) => self.unlink(edge.clone())?,
                (Some(State::Memory(before)), Some(State::Memory(after))) => {
                    let Some(current) = self.get(event.memory)? else { continue };
                    self.save(&reverted(before, after, &current)?, Action::Undone)?;
                }
                _ if event.action == Action::Added => {
                    let Some(current) = self.get(event.memory)? else { continue };
                    self.save(&Memory { status: Status::Deleted, ..current }, Action::Undone)?;
                }
                _ => continue,
            }
            undone += 1;
        }
        Ok(undone)
    }
}

fn reverted(before: &Memory, after: &Memory, current: &Memory) -> Result<Memory> {
    let (reworded, was_reworded_since) = (before.text != after.text, after.text != current.text);
    let [old, new, mut merged] = [before, after, current].map(|memory| serde_json::json!(memory));
    take_fields(&mut merged, &old, &new, |field, now| match field {
        // Words go with their speaker and their kind, or an agent's could come out as the user's rule.
        "locked" if !before.locked => now.get(field) == new.get(field),
        _ if was_reworded_since && (field == "kind" || OF_THE_WORDING.contains(&field)) => false,
        "source" | "kind" if reworded => true,
        _ => now.get(field) == new.get(field),
    });
    Ok(serde_json::from_value(merged)?)
}
