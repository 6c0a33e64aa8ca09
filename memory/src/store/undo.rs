//! Takes a change back, by appending the opposite events.

use anyhow::Result;
use serde_json::Value;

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
    let [before, after, mut current] =
        [before, after, current].map(|memory| serde_json::json!(memory));
    let fields =
        [&before, &after].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys());
    for field in fields {
        if let Some(current) = current.as_object_mut()
            && current.get(field) == after.get(field)
        {
            match before.get(field) {
                Some(value) => current.insert(field.clone(), value.clone()),
                None => current.remove(field),
            };
        }
    }
    Ok(serde_json::from_value(current)?)
}
