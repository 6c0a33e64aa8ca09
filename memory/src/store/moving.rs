//! Moving all memories of one project to another.

use anyhow::Result;

use super::Change;
use crate::record::{Id, Memory, Scope, Source, Status};

impl Change<'_> {
    /// With their history, in every namespace and persona. Tells how many live ones moved.
    pub fn move_project(&mut self, from: Id, into: Id) -> Result<usize> {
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
                    self.bury(&memory)?;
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
