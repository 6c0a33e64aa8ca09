//! Forgetting memories, bringing them back, and erasing them.

use aelf_memory::record::short_id;
use aelf_memory::{Id, Memory};
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen};

/// Forget memories, in a way that can be taken back
///
/// They leave every lane at once, along with the exchanges that say the same, and are not learned again from the same source.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Forget {
    /// Ids, or words that just one memory holds
    #[arg(required = true)]
    which: Vec<String>,
}

impl Operation for Forget {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.change_each(&caller.pick(&self.which)?, "forgotten", |change, memory| {
            change.forget_with_retellings(memory)
        })
    }

    fn show(&self, forgotten: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(forgotten, false, "");
        let ids: Vec<String> = forgotten.iter().map(Memory::short_id).collect();
        screen.aside(format!(
            "To take it back: aelf undelete {}, or with its exchanges: aelf undo",
            ids.join(" ")
        ));
    }
}

/// Bring back memories that were forgotten, superseded or expired
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Undelete {
    /// Their ids; `aelf list --deleted` shows them
    #[arg(required = true)]
    ids: Vec<String>,
}

impl Operation for Undelete {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        let memories = self.ids.iter().map(|id| caller.find(id)).collect::<Result<Vec<_>>>()?;
        caller.change_each(&memories, "restored", |change, memory| change.undelete(memory))
    }

    fn show(&self, restored: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(restored, false, "");
    }
}

/// Erase memories for good
///
/// They go from the index, the history, the write-ahead log and the backups, along with the
/// snapshots and exchanges that retell them. Only a hash stays, so that they are not learned again.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Purge {
    /// Their ids. Words are not enough for something that cannot be taken back
    #[arg(required = true)]
    ids: Vec<String>,
}

impl Operation for Purge {
    type Output = Vec<Id>;

    fn run(&self, caller: &Caller) -> Result<Vec<Id>> {
        let memories = self.ids.iter().map(|id| caller.find(id)).collect::<Result<Vec<_>>>()?;
        caller.sidecar.purge(caller.actor, &memories)
    }

    fn show(&self, erased: &Vec<Id>, screen: &mut Screen) {
        let ids: Vec<String> = erased.iter().map(|id| short_id(*id)).collect();
        screen.line(format!(
            "Erased {} for good: {}",
            counted(erased.len(), "memory"),
            ids.join(" ")
        ));
    }
}
