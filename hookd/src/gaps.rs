//! Times and places that aelf must not learn from. They are kept after they end, because a
//! transcript can be read long after it was written.

use std::path::{Path, PathBuf};

use aelf_memory::store::Reader;
use aelf_memory::{Engine, Id};
use anyhow::{Context, Result};
use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

pub const SETTING: &str = "gaps";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Paused,
    /// The past, after `aelf setup --no-learn`.
    Declined,
    /// A project, and all that lies in its folder.
    Excluded {
        project: Option<Id>,
        folder: Option<PathBuf>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gap {
    pub reason: Reason,
    pub from: Timestamp,
    pub until: Option<Timestamp>,
}

impl Gap {
    fn covers(&self, at: Timestamp, project: Option<Id>, dir: &Path) -> bool {
        let is_here = match &self.reason {
            Reason::Excluded { project: excluded, folder } => {
                excluded.is_some() && *excluded == project
                    || folder.as_ref().is_some_and(|folder| dir.starts_with(folder))
            }
            Reason::Paused | Reason::Declined => true,
        };
        is_here && self.from <= at && self.until.is_none_or(|until| at < until)
    }
}

/// With a lock that orders edits, while hooks go on reading.
pub struct Gaps(RwLock<Vec<Gap>>, Mutex<()>);

impl Gaps {
    pub fn load(store: &Reader) -> Result<Self> {
        Ok(Self(RwLock::new(store.setting(SETTING)?.unwrap_or_default()), Mutex::default()))
    }

    pub fn cover(&self, at: Timestamp, project: Option<Id>, dir: &Path) -> bool {
        self.0.read().iter().any(|gap| gap.covers(at, project, dir))
    }

    /// When the pauses and exclusions of this place ended.
    pub fn ends(&self, project: Option<Id>, dir: &Path) -> Vec<Timestamp> {
        let is_here =
            |gap: &&Gap| gap.reason != Reason::Declined && gap.covers(gap.from, project, dir);
        self.0.read().iter().filter(is_here).filter_map(|gap| gap.until).collect()
    }

    pub fn exclude(&self, now: Timestamp, project: Option<Id>, dir: &Path) -> bool {
        self.0.read().iter().any(|gap| {
            matches!(gap.reason, Reason::Excluded { .. }) && gap.covers(now, project, dir)
        })
    }

    pub fn decline(&self, at: Timestamp) -> bool {
        self.0
            .read()
            .iter()
            .any(|gap| gap.reason == Reason::Declined && gap.covers(at, None, Path::new("")))
    }

    pub fn excluded_folders(&self) -> Vec<PathBuf> {
        let folder = |gap: &Gap| {
            if let Reason::Excluded { folder, .. } = &gap.reason { folder.clone() } else { None }
        };
        self.0.read().iter().filter_map(folder).collect()
    }

    /// The reasons that still apply.
    pub fn open(&self) -> Vec<Reason> {
        self.0
            .read()
            .iter()
            .filter(|gap| gap.until.is_none())
            .map(|gap| gap.reason.clone())
            .collect()
    }

    pub fn edit(&self, engine: &Engine, edit: impl FnOnce(&mut Vec<Gap>)) -> Result<()> {
        let (_turn, mut gaps) = (self.1.lock(), self.0.read().clone());
        edit(&mut gaps);
        engine.write("", |change| change.set(SETTING, &gaps)).context("nothing was changed")?;
        *self.0.write() = gaps;
        Ok(())
    }
}
