//! Keeps the store's size in step with its live memories. None of this can be undone.

use anyhow::Result;
use serde::Serialize;

use crate::Engine;
use crate::capture::{CONVERSATIONS, PRIVACY};
use crate::record::Kind;
use crate::time::days_before;

/// How long what was retired can still be brought back.
pub const GC_DAYS: u32 = 180;
/// The scanner can find its own again.
const FINDING_GC_DAYS: u32 = 30;
/// In each project. Twice as many as are ranked.
const MAX_REMARKS: u32 = 5000;
const UNDO_HORIZON_DAYS: u32 = 90;
const CONVERSATION_DAYS: u32 = 30;

#[derive(Debug, Default, Serialize)]
pub struct Tidied {
    pub memories_erased: usize,
    pub events_compacted: usize,
    pub logs_pruned: usize,
}

impl Engine {
    /// Erases what has been retired for `days`, and prunes logs. `folders` are the caller's
    /// settings of conversations, which go along with capture's.
    pub fn collect_garbage(&self, days: u32, folders: &[&str]) -> Result<Tidied> {
        self.write("collected", |change| {
            let now = change.now;
            let before = |days| days_before(now, days);
            let mut tidied =
                Tidied { logs_pruned: change.prune_recall_logs()?, ..Tidied::default() };
            let mut doomed = change.remarks_beyond(MAX_REMARKS)?;
            for (days, kind) in [(days, None), (FINDING_GC_DAYS, Some(Kind::Finding))] {
                doomed.extend(change.retired_before(before(days), kind)?);
            }
            doomed.sort_by_key(|memory| memory.id);
            doomed.dedup_by_key(|memory| memory.id);
            doomed.iter().try_for_each(|memory| change.erase(memory))?;
            tidied.memories_erased = doomed.len();
            tidied.events_compacted = change.compact(before(UNDO_HORIZON_DAYS))?;
            for folder in folders.iter().chain([
                &CONVERSATIONS,
                &PRIVACY,
                &crate::notice::FOLDER,
                &crate::kinds::exchange::BLOCKS,
            ]) {
                change.unset_older(folder, before(CONVERSATION_DAYS))?;
            }
            change.shrink()?;
            Ok(tidied)
        })
    }

    /// Erases the exchanges that are older than `days`, and the oldest ones beyond `max_bytes`.
    /// Tells how many went.
    pub fn expire_exchanges(&self, days: u32, max_bytes: u64) -> Result<usize> {
        self.write("past its retention", |change| {
            let expired = change.turns_beyond(days_before(change.now, days), max_bytes)?;
            for id in &expired {
                change.get(*id)?.map(|turn| change.erase(&turn)).transpose()?;
            }
            Ok(expired.len())
        })
    }

    /// Rewrites the file, so that nothing erased is left in it.
    pub fn scrub(&self) -> Result<()> {
        self.store.scrub()
    }
}
