//! Times and places that aelf must not learn from. They are kept after they end, because a
//! transcript can be read long after it was written.

use std::path::{Path, PathBuf};

use aelf_agents::AGENTS;
use aelf_hook_client::Home;
use aelf_memory::store::Reader;
use aelf_memory::{Engine, Id};
use anyhow::{Context, Result};
use atomic_write_file::AtomicWriteFile;
use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use crate::projects::Site;

pub const SETTING: &str = "gaps";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Paused,
    /// The past, after `aelf setup --no-learn`.
    Declined,
    /// The same, for one project's folder.
    DeclinedIn(PathBuf),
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
    /// The agent whose past was declined. `None` is the default one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}

impl Reason {
    pub fn is_declined(&self) -> bool {
        matches!(self, Self::Declined | Self::DeclinedIn(_))
    }
}

impl Gap {
    pub fn declines(&self, agent: &str) -> bool {
        self.reason.is_declined() && self.agent.as_deref().unwrap_or(AGENTS[0].name()) == agent
    }

    fn covers(&self, at: Timestamp, project: Option<Id>, site: &Site) -> bool {
        let holds = |folder: &PathBuf| {
            site.root.starts_with(folder) || site.main_checkout().starts_with(folder)
        };
        let is_here = match &self.reason {
            Reason::Excluded { project: excluded, folder } => {
                excluded.is_some() && *excluded == project || folder.as_ref().is_some_and(holds)
            }
            Reason::DeclinedIn(folder) => holds(folder),
            Reason::Paused | Reason::Declined => true,
        };
        is_here && self.from <= at && self.until.is_none_or(|until| at < until)
    }
}

pub struct Gaps {
    all: RwLock<Vec<Gap>>,
    /// The file that has them too, and outlives damage to the store. Its lock orders edits, while
    /// hooks go on reading.
    copy: Mutex<PathBuf>,
}

/// It is there from the first start on, so it also shows that there has been a store.
pub fn copy_path(home: &Home) -> PathBuf {
    home.dir.join("gaps.json")
}

fn write_copy(path: &Path, gaps: &[Gap]) -> Result<()> {
    let mut file = AtomicWriteFile::open(path)?;
    serde_json::to_writer(&mut file, gaps)?;
    Ok(file.commit()?)
}

impl Gaps {
    pub fn load(store: &Reader, home: &Home) -> Result<Self> {
        let all: Vec<Gap> = store.setting(SETTING)?.unwrap_or_default();
        if !copy_path(home).exists() {
            // A full disk must not keep the sidecar from starting.
            let _ = write_copy(&copy_path(home), &all);
        }
        Ok(Self { all: RwLock::new(all), copy: Mutex::new(copy_path(home)) })
    }

    /// Whether it is in a pause or an excluded place.
    pub fn cover(&self, at: Timestamp, project: Option<Id>, site: &Site) -> bool {
        self.all.read().iter().any(|gap| !gap.reason.is_declined() && gap.covers(at, project, site))
    }

    /// When the pauses and exclusions of this place ended.
    pub fn ends(&self, project: Option<Id>, site: &Site) -> Vec<Timestamp> {
        let is_here = |gap: &&Gap| !gap.reason.is_declined() && gap.covers(gap.from, project, site);
        self.all.read().iter().filter(is_here).filter_map(|gap| gap.until).collect()
    }

    pub fn exclude(&self, now: Timestamp, project: Option<Id>, site: &Site) -> bool {
        self.all.read().iter().any(|gap| {
            matches!(gap.reason, Reason::Excluded { .. }) && gap.covers(now, project, site)
        })
    }

    pub fn decline(&self, agent: &str, at: Timestamp, site: &Site) -> bool {
        self.all.read().iter().any(|gap| gap.declines(agent) && gap.covers(at, None, site))
    }

    /// The same, for every project.
    pub fn decline_all(&self, agent: &str, at: Timestamp) -> bool {
        let is_declined = |gap: &Gap| gap.declines(agent) && gap.reason == Reason::Declined;
        self.all.read().iter().any(|gap| is_declined(gap) && gap.until.is_none_or(|end| at < end))
    }

    pub fn all(&self) -> Vec<Gap> {
        self.all.read().clone()
    }

    pub fn excluded_folders(&self) -> Vec<PathBuf> {
        let folder = |gap: &Gap| {
            if let Reason::Excluded { folder, .. } = &gap.reason { folder.clone() } else { None }
        };
        self.all.read().iter().filter_map(folder).collect()
    }

    /// The reasons that still apply.
    pub fn open(&self) -> Vec<Reason> {
        self.all
            .read()
            .iter()
            .filter(|gap| gap.until.is_none())
            .map(|gap| gap.reason.clone())
            .collect()
    }

    pub fn edit(&self, engine: &Engine, edit: impl FnOnce(&mut Vec<Gap>)) -> Result<()> {
        let (copy, mut gaps) = (self.copy.lock(), self.all.read().clone());
        edit(&mut gaps);
        engine.write("", |change| change.set(SETTING, &gaps)).context("nothing was changed")?;
        self.all.write().clone_from(&gaps);
        write_copy(&copy, &gaps).context("it is in force, but a repair of the store would lose it")
    }
}
