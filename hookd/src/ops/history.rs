//! What changed and why, and taking a change back.

use aelf_memory::Scope;
use aelf_memory::policy::Right;
use aelf_memory::record::short_id;
use aelf_memory::store::Reader;
use aelf_memory::store::{Action, Event, State};
use aelf_memory::text::{clip, one_line};
use aelf_memory::{Id, Memory};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::screen::{counted, local_time};
use super::{Caller, Operation, Screen};

/// Show what aelf has learned lately, and why
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Log {
    /// At most this many entries
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: usize,
}

#[derive(Serialize)]
pub struct Entry {
    at: jiff::Timestamp,
    change: Id,
    action: Action,
    cause: String,
    memory: Memory,
}

fn told(event: &Event) -> String {
    event
        .by
        .as_ref()
        .map_or(event.cause.clone(), |teammate| format!("{} ({teammate})", event.cause))
}

impl Operation for Log {
    type Output = Vec<Entry>;

    fn run(&self, caller: &Caller) -> Result<Vec<Entry>> {
        caller.wait_for_capture();
        let reach = caller.reach()?;
        // Not edges, and not every stop that moves a snapshot on.
        let is_news = |event: &Event| {
            matches!(event.after, Some(State::Memory(_)))
                || matches!(event.action, Action::Added | Action::Repeated)
        };
        caller.engine.read(|store| {
            let mut entries = Vec::new();
            for event @ Event { at, change, action, memory, .. } in
                store.recent_events(&reach, self.limit, is_news)?
            {
                entries.extend(store.get(memory)?.map(|memory| Entry {
                    at,
                    change,
                    action,
                    cause: told(&event),
                    memory,
                }));
            }
            Ok(entries)
        })
    }

    fn show(&self, entries: &Vec<Entry>, screen: &mut Screen) {
        for Entry { at, change, action, cause, memory } in entries {
            screen.memory(memory, false);
            screen.aside(format!(
                "        {} {}: {cause} (change {})",
                local_time(*at),
                action.name(),
                short_id(*change)
            ));
        }
        if entries.is_empty() {
            screen.line("Nothing has been learned here yet.");
        }
    }
}

/// Show every change to a memory
#[derive(clap::Args, Serialize, Deserialize)]
pub struct History {
    /// Its id, whole or short
    id: String,
}

impl Operation for History {
    type Output = Vec<Event>;

    fn run(&self, caller: &Caller) -> Result<Vec<Event>> {
        let id = caller.find(&self.id)?.id;
        caller.engine.read(|store| store.history(id))
    }

    fn show(&self, events: &Vec<Event>, screen: &mut Screen) {
        for event in events {
            screen.line(format!(
                "{} {} {:<10} {}",
                short_id(event.change),
                local_time(event.at),
                event.action.name(),
                told(event)
            ));
            let said = match (&event.before, &event.after) {
                (Some(State::Edge(edge)), _) | (_, Some(State::Edge(edge))) => {
                    format!("{} {}", edge.relation, short_id(edge.to))
                }
                (Some(State::Memory(before)), Some(State::Memory(after)))
                    if before.text == after.text =>
                {
                    let [before, after] = [before, after].map(|memory| memory.confidence.mean());
                    if before == after {
                        continue;
                    } else {
                        format!("confidence {before:.2} → {after:.2}")
                    }
                }
                (_, Some(State::Memory(after))) => clip(&one_line(&after.text), 200),
                (_, None) => continue,
            };
            screen.aside(format!("        {said}"));
        }
    }
}

/// Take a change back
///
/// Undoing is itself a change, so it can be undone too.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Undo {
    /// Its id, from `aelf log` or `aelf history` [default: the latest change here]
    change: Option<String>,
}

#[derive(Serialize)]
pub struct Undone {
    undid: Id,
    cause: String,
    events: usize,
    /// The change that did it.
    change: Id,
    /// The first few, as they are now.
    memories: Vec<Memory>,
}

impl Operation for Undo {
    type Output = Undone;

    fn run(&self, caller: &Caller) -> Result<Undone> {
        caller.wait_for_capture();
        let (here, reach) = (caller.reach()?, caller.reach_by_id()?);
        caller.write("undone", |change| {
            let id = self.change.clone().map_or_else(|| latest_change(change, &here), Ok)?;
            let events = change.events_of_change(&id)?;
            let first = events.first().with_context(|| {
                format!(
                    "no change has the id {id}; `aelf log` shows them, and `aelf history` those \
                     of one memory"
                )
            })?;
            for event in &events {
                if change.get(event.memory)?.is_some_and(|memory| !reach.contains(&memory.scope)) {
                    caller
                        .may(Right::OtherProjects)
                        .context("only the user can undo this change")?;
                }
            }
            let undone = change.undo(&events)?;
            ensure!(
                undone > 0,
                "that change only moved a counter or a snapshot on, which keeps no earlier state"
            );
            let mut memories: Vec<Memory> = Vec::new();
            for event in events.iter().take(10) {
                let is_new = |one: &Memory| reach.contains(&one.scope) && !memories.contains(one);
                memories.extend(change.get(event.memory)?.filter(is_new));
            }
            let (undid, cause) = (first.change, first.cause.clone());
            Ok(Undone { undid, cause, events: undone, change: change.id, memories })
        })
    }

    fn show(&self, undone: &Undone, screen: &mut Screen) {
        screen.line(format!(
            "Undid {} of change {} ({}).",
            counted(undone.events, "step"),
            short_id(undone.undid),
            undone.cause
        ));
        undone.memories.iter().for_each(|memory| screen.memory(memory, false));
        screen.aside(format!("To take this back: aelf undo {}", short_id(undone.change)));
    }
}

fn latest_change(store: &Reader, reach: &[Scope]) -> Result<String> {
    let can_be_undone =
        |event: &Event| event.by.is_none() && (event.after.is_some() || event.before.is_some());
    let event = store.recent_events(reach, 1, can_be_undone)?.pop();
    Ok(event.context("there is nothing to undo here")?.change.to_string())
}
