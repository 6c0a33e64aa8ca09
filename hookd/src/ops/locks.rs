//! Locks: what the user wants in every conversation.

use aelf_memory::confidence::Confidence;
use aelf_memory::feedback::DEMOTION_PRESSURE;
use aelf_memory::policy::Right;
use aelf_memory::remember::Remembered;
use aelf_memory::store::Filter;
use aelf_memory::{Kind, Memory, Source};
use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Caller, Operation, Screen};

pub const PROPOSAL_TAG: &str = "proposed-lock";

/// Pin a statement, so that every conversation gets it
///
/// It holds in this project, or with --global in all. A lock does not decay. Only the user locks: from an agent, this is a proposal.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Lock {
    /// The statement, or the id of a memory
    #[arg(allow_hyphen_values = true)]
    statement: String,
}

impl Operation for Lock {
    type Output = Remembered;

    fn run(&self, caller: &Caller) -> Result<Remembered> {
        let statement = self.statement.trim();
        let known = match caller.find(statement) {
            Err(no_such_id) if aelf_memory::record::looks_like_id(statement) => {
                return Err(no_such_id);
            }
            known => known.ok(),
        };
        if let Some(known) = known.as_ref().filter(|known| known.kind.is_bookkeeping()) {
            bail!(
                "a memory of the kind {} cannot be locked; lock a sentence that says it",
                known.kind
            );
        }
        let text = known.as_ref().map_or(statement, |known| &known.text);
        let mut lock = Memory::new(
            Default::default(),
            Kind::Factual,
            caller.source(),
            text,
            caller.engine.now(),
        );
        lock.validate()?;
        lock.scope = known
            .as_ref()
            .map_or_else(|| caller.scope_to_write(), |known| Ok(known.scope.clone()))?;
        if caller.may(Right::SpeakAsUser).is_ok() {
            lock = Memory {
                source: Source::User,
                locked: true,
                confidence: Confidence::NEW_LOCK,
                ..lock
            };
        } else {
            lock.add_tags([PROPOSAL_TAG]);
        }
        caller.state(lock)
    }

    fn show(&self, stated: &Remembered, screen: &mut Screen) {
        screen.remembered(stated);
        if !stated.memory.locked {
            let id = stated.memory.short_id();
            screen.line(format!(
                "Kept as a proposal. Only the user locks: by typing /aelf:lock {id}, or in a \
                 terminal with: aelf lock {id}"
            ));
        } else if stated.memory.scope.project.is_some() {
            screen.aside("It holds in this project; --global locks a statement for all.");
        }
    }
}

/// List the locks
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Locked {
    /// Only those that have been contradicted
    #[arg(long)]
    pressured: bool,
}

impl Operation for Locked {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.wait_for_capture();
        let (reach, filter) = (caller.reach()?, Filter { locked: true, ..Filter::default() });
        caller.engine.read(|store| {
            store.list_where(&reach, &filter, |lock| !self.pressured || lock.pressure > 0)
        })
    }

    fn show(&self, locks: &Vec<Memory>, screen: &mut Screen) {
        for lock in locks {
            screen.memory(lock, true);
            if lock.pressure > 0 {
                screen.aside(format!(
                    "        contradicted {} of the {DEMOTION_PRESSURE} times that release it",
                    lock.pressure
                ));
            }
        }
        if locks.is_empty() {
            screen.line(if self.pressured {
                "No lock has been contradicted."
            } else {
                "No locks. `aelf lock \"…\"` makes one."
            });
        }
    }
}

/// Make a lock an ordinary memory
///
/// Only the user releases a lock: from an agent, this is a proposal.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Demote {
    /// Its id, whole or short
    #[arg(value_name = "ID")]
    belief_id: String,
}

impl Operation for Demote {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        caller.wait_for_capture();
        caller.change(&self.belief_id, "demoted", |change, lock| {
            let id = lock.short_id();
            ensure!(lock.locked, "{id} is not locked; `aelf locked` lists what is");
            if caller.may(Right::SpeakAsUser).is_ok() {
                return change.demote(lock);
            }
            let notice = format!(
                "The agent proposes to release the lock {id}. /aelf:demote {id} does that."
            );
            change.notify(&notice, Some(lock.scope.clone())).map(|()| lock)
        })
    }

    fn is_well(memory: &Memory) -> bool {
        !memory.locked
    }

    fn show(&self, memory: &Memory, screen: &mut Screen) {
        screen.memory(memory, false);
        if memory.locked {
            screen.line(format!(
                "It stays: only the user releases a lock, by typing /aelf:demote {}",
                memory.short_id()
            ));
        }
    }
}
