//! Counts what the sidecar skipped or missed, by cause, so that "why did nothing happen?"
//! has an answer.

use std::collections::BTreeMap;

use aelf_memory::store::{Change, Reader};
use anyhow::Result;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

const SETTING: &str = "counters";

pub const CAPTURED: &str = "events handled";
pub const MISSED: &str = "hooks unanswered in time";
pub const MALFORMED: &str = "malformed events skipped";
pub const OVERFLOWED: &str = "events left to the transcript";
pub const FAILED: &str = "jobs failed";

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Count {
    pub total: u64,
    pub last: Timestamp,
}

pub struct Counters(Mutex<BTreeMap<String, Count>>);

impl Counters {
    pub fn load(store: &Reader) -> Result<Self> {
        Ok(Self(Mutex::new(store.setting(SETTING)?.unwrap_or_default())))
    }

    pub fn add(&self, name: &str, amount: usize, now: Timestamp) {
        if amount > 0 {
            let mut counts = self.0.lock();
            let total = counts.get(name).map_or(0, |count| count.total) + amount as u64;
            counts.insert(name.to_owned(), Count { total, last: now });
        }
    }

    pub fn all(&self) -> BTreeMap<String, Count> {
        self.0.lock().clone()
    }

    pub fn save(&self, change: &Change) -> Result<()> {
        change.set(SETTING, &self.all())
    }
}
