//! Moving all memories of one project to another.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Change, Reader};
use crate::record::{Id, Memory, Scope, Source, Status};

/// The settings folder of the projects that have become part of each.
pub const JOINED: &str = "joined";

impl Reader<'_> {
    /// What was forgotten in a project is on record under the id that it had then.
    pub(crate) fn former_ids(&self, project: Id) -> Result<Vec<Id>> {
        Ok(self.setting(&format!("{JOINED}/{project}"))?.unwrap_or_default())
    }
}

impl Change<'_> {
    /// With their history, in every namespace and persona. Tells how many live ones moved.
    pub fn move_project(&mut self, from: Id, into: Id) -> Result<usize> {
        let former: BTreeSet<Id> = [self.former_ids(into)?, self.former_ids(from)?, vec![from]]
            .concat()
            .into_iter()
            .collect();
        self.set(&format!("{JOINED}/{into}"), &former)?;
        let mut moved = 0;
        for scope in self.scopes_in_use()?.into_iter().filter(|scope| scope.project == Some(from)) {
            let (target, mut memories) =
                (Scope { project: Some(into), ..scope.clone() }, Vec::new());
            self.each_memory(Some(&scope), |memory| {
                memories.push(memory);
                Ok(())
            })?;
            for before in memories {
                let mut memory = Memory { scope: target.clone(), ..before.clone() };
                // The key stays with the memory that has it there. What aelf derived is there twice.
                if let Some(key) = &memory.key
                    && self.by_key(&target, key)?.is_some()
                {
                    memory.key = None;
                    if matches!(memory.source, Source::Repository | Source::Tool)
                        && memory.status == Status::Live
                    {
                        memory.status = Status::Expired;
                    }
                }
                self.put(&memory, Some(&before))?;
                if memory.status == Status::Deleted {
                    self.keep_out(&memory)?;
                }
                moved += usize::from(memory.status == Status::Live);
            }
            self.execute(
                "UPDATE event SET scope = ? WHERE scope = ?",
                [target.key(), scope.key()],
            )?;
        }
        Ok(moved)
    }
}
