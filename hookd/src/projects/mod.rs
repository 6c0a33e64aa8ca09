//! Which project a folder belongs to.
//!
//! A project has a stored id. It is found by its git common directory, so worktrees and
//! subfolders share it, and is recognised elsewhere by remote and history together.

mod lost;
mod site;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use aelf_memory::record::new_id;
use aelf_memory::store::Reader;
use aelf_memory::text::{hex_hash, one_line};
use aelf_memory::{Engine, Id};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
pub use site::Site;

use crate::git::Lineage;

pub const FOLDER: &str = "project";
const MAX_LANDMARKS: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub id: Id,
    pub name: String,
    /// For each anchor (by the hash of its path), the identity of the folder there.
    anchors: BTreeMap<String, String>,
    /// The hashes of folders that have been its own, which count once they are gone.
    #[serde(default)]
    worktrees: BTreeSet<String>,
    remote: Option<String>,
    landmarks: Vec<String>,
    /// The persona that its conversations start with.
    #[serde(default)]
    pub persona: Option<String>,
}

/// What a project is known by on another machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProjectIdentity {
    name: String,
    pub remote: Option<String>,
    landmarks: Vec<String>,
}

impl Project {
    pub fn identity(&self) -> ProjectIdentity {
        ProjectIdentity {
            name: self.name.clone(),
            remote: self.remote.clone(),
            landmarks: self.landmarks.clone(),
        }
    }

    /// Whether all that is known of it is a folder that was gone.
    fn is_unidentified(&self) -> bool {
        !(self.anchors.is_empty() && self.worktrees.is_empty())
            && self.anchors.values().all(String::is_empty)
            && self.landmarks.is_empty()
    }

    pub fn has_no_history(&self) -> bool {
        self.landmarks.is_empty()
    }

    pub fn setting_key(&self) -> String {
        format!("{FOLDER}/{}", self.id)
    }
}

fn path_key(path: &Path) -> String {
    hex_hash(&[&path.to_string_lossy()])
}

/// Held in memory, so that a prompt in a new folder does not wait for the writer.
pub struct Projects(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    all: Vec<Project>,
    unsaved: Vec<Id>,
}

impl Projects {
    pub fn load(store: &Reader) -> Result<Self> {
        Ok(Self(Mutex::new(Registry { all: store.settings(FOLDER)?, unsaved: Vec::new() })))
    }

    /// Takes in projects that an import brought. Gives each, with the one here that is the same
    /// repository, as that at `site` may be.
    pub fn reload(&self, store: &Reader, site: &Site) -> Result<Vec<(Id, Option<Id>)>> {
        let (here, lineage) = (self.find(site), Lineage::of(&site.root).filter(|_| site.is_git()));
        let mut registry = self.0.lock();
        let mut new: Vec<Project> = store.settings(FOLDER)?;
        new.retain(|one| registry.all.iter().all(|known| known.id != one.id));
        let twin = |new: &Project| {
            let is_clone = |known: &&Project| {
                new.remote.is_some()
                    && known.remote == new.remote
                    && known.landmarks.iter().any(|mark| new.landmarks.contains(mark))
            };
            // A repository with no remote is the origin of its clones.
            let is_here = lineage.as_ref().is_some_and(|found| {
                found.has_any(&new.landmarks)
                    && (found.remote == new.remote || new.remote.is_none())
            });
            here.filter(|_| is_here).or(registry.all.iter().find(is_clone).map(|known| known.id))
        };
        let mut taken = BTreeSet::new();
        let arrived =
            new.iter().map(|one| (one.id, twin(one).filter(|twin| taken.insert(*twin)))).collect();
        registry.all.extend(new);
        Ok(arrived)
    }

    /// Has the known projects be as a restored store has them.
    pub fn revert(&self, store: &Reader) -> Result<()> {
        let mut registry = self.0.lock();
        for stored in store.settings::<Project>(FOLDER)? {
            registry.edit(stored.id, |project| *project = stored);
        }
        Ok(())
    }

    /// `from`, and what `into` would be with it.
    pub fn joined(&self, from: Id, into: Id) -> Result<(Project, Project)> {
        let (from, mut into) = self
            .get(from)
            .zip(self.get(into))
            .context("that project has just been joined to another")?;
        into.anchors.extend(from.anchors.clone());
        into.worktrees.extend(from.worktrees.clone());
        if into.landmarks.is_empty() {
            (into.remote, into.landmarks) = (from.remote.clone(), from.landmarks.clone());
        }
        into.persona = into.persona.or(from.persona.clone());
        Ok((from, into))
    }

    pub fn join(&self, from: Id, into: Id) -> Result<()> {
        let (_, joined) = self.joined(from, into)?;
        let mut registry = self.0.lock();
        registry.all.retain(|project| project.id != from);
        registry.unsaved.retain(|id| *id != from);
        registry.edit(into, |project| *project = joined);
        Ok(())
    }

    pub fn rename(&self, id: Id, name: &str) -> Result<()> {
        let mut registry = self.0.lock();
        ensure!(
            registry.named(name).is_none_or(|other| other == id),
            "another project is called {name}; `aelf project join` makes one of two"
        );
        registry.edit(id, |project| project.name = one_line(name));
        Ok(())
    }

    /// Gives it a name that no older project has, and gives that.
    pub fn rename_apart(&self, id: Id) -> String {
        let mut registry = self.0.lock();
        let name = registry
            .all
            .iter()
            .find(|one| one.id == id)
            .map(|one| one.name.clone())
            .unwrap_or_default();
        let name = if registry.named(&name) == Some(id) { name } else { registry.free_name(&name) };
        registry.edit(id, |project| project.name.clone_from(&name));
        name
    }

    pub fn unidentified(&self) -> Vec<Id> {
        self.0.lock().all.iter().filter(|one| one.is_unidentified()).map(|one| one.id).collect()
    }

    pub fn all(&self) -> Vec<Project> {
        self.0.lock().all.clone()
    }

    pub fn get(&self, id: Id) -> Option<Project> {
        self.0.lock().all.iter().find(|project| project.id == id).cloned()
    }

    pub fn map_persona(&self, id: Id, persona: Option<String>) {
        self.0.lock().edit(id, |project| project.persona = persona);
    }

    /// The project here that has this remote and history, or a new one that a clone will be known as.
    pub fn admit(
        &self,
        ProjectIdentity { name, remote, landmarks }: ProjectIdentity,
        now: Timestamp,
    ) -> Id {
        let mut registry = self.0.lock();
        let is_it = |one: &&Project| {
            remote.is_some()
                && one.remote == remote
                && one.landmarks.iter().any(|mark| landmarks.contains(mark))
        };
        registry.all.iter().find(is_it).map(|project| project.id).unwrap_or_else(|| {
            let id = registry.create(&name, now);
            registry.edit(id, |project| (project.remote, project.landmarks) = (remote, landmarks));
            id
        })
    }

    pub fn find(&self, site: &Site) -> Option<Id> {
        self.0.lock().find(site)
    }

    pub fn find_or_create(&self, site: &Site, now: Timestamp) -> Id {
        let mut registry = self.0.lock();
        registry.find(site).unwrap_or_else(|| {
            let id = registry.create(&site.name(), now);
            registry.assign_site(id, site);
            id
        })
    }

    pub fn named(&self, name: &str) -> Option<Id> {
        self.0.lock().named(name)
    }

    pub fn called(&self, name: &str) -> Result<Id> {
        self.named(name).with_context(|| match self.nearest(name) {
            Some(near) => format!("there is no project {name:?}; did you mean {near:?}?"),
            None => format!("there is no project {name:?}; `aelf projects` lists them"),
        })
    }

    /// The name that this one may be a slip for.
    pub fn nearest(&self, name: &str) -> Option<String> {
        let distance =
            |known: &String| strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase());
        let names = self.all().into_iter().map(|project| project.name);
        names.min_by_key(distance).filter(|near| distance(near) <= 1 + name.len() / 5)
    }

    fn create(&self, name: &str, now: Timestamp) -> Id {
        self.0.lock().create(name, now)
    }

    /// Makes these folders this project's and no other's, for when they are gone.
    fn note_worktrees(&self, id: Id, folders: impl IntoIterator<Item = PathBuf>) {
        let mut registry = self.0.lock();
        for key in folders.into_iter().map(|folder| path_key(&folder)) {
            let holder =
                registry.all.iter().find(|one| one.id != id && one.worktrees.contains(&key));
            holder
                .map(|one| one.id)
                .inspect(|&other| registry.edit(other, |one| _ = one.worktrees.remove(&key)));
            registry.edit(id, |project| _ = project.worktrees.insert(key));
        }
    }

    pub fn create_named(&self, name: &str, now: Timestamp) -> Id {
        let mut registry = self.0.lock();
        registry.named(name).unwrap_or_else(|| registry.create(name, now))
    }

    /// Notes the repository's remote, latest commit and worktrees, by which it is known later.
    pub fn refresh(&self, id: Id, site: &Site) {
        let Some(lineage) = Lineage::of(&site.root).filter(|_| site.is_git()) else { return };
        self.note_worktrees(id, site.worktrees().into_iter().chain([site.root.clone()]));
        let landmarks = lineage.landmarks();
        self.0.lock().edit(id, |project| {
            project.remote = lineage.remote;
            for landmark in landmarks {
                if !project.landmarks.contains(&landmark) {
                    project.landmarks.push(landmark);
                }
            }
            // The first stays: it is the one that most clones have.
            while project.landmarks.len() > MAX_LANDMARKS {
                project.landmarks.remove(1);
            }
        });
    }

    /// Stores what changed. It comes before any write of a project's memories.
    pub fn save(&self, engine: &Engine) -> Result<()> {
        if self.0.lock().unsaved.is_empty() {
            return Ok(());
        }
        let saved = engine.write("", |change| {
            let registry = self.0.lock();
            let unsaved: Vec<Project> = registry
                .all
                .iter()
                .filter(|one| registry.unsaved.contains(&one.id))
                .cloned()
                .collect();
            drop(registry);
            unsaved.iter().try_for_each(|project| change.set(&project.setting_key(), project))?;
            Ok(unsaved)
        })?;
        let Registry { all, unsaved } = &mut *self.0.lock();
        unsaved
            .retain(|id| !saved.iter().any(|project| project.id == *id && all.contains(project)));
        Ok(())
    }
}

impl Registry {
    fn find(&mut self, site: &Site) -> Option<Id> {
        let (key, identity) = (path_key(site.anchor()), site.identity());
        let here = self.all.iter().find(|project| project.anchors.contains_key(&key));
        if let Some(project) =
            here.filter(|project| project.anchors[&key] == identity || !site.is_git())
        {
            return Some(project.id);
        }
        if identity.is_empty() {
            let holder = |folder: &Path| {
                // A folder that was no repository can have held many.
                let reaches = |one: &Project| folder == site.root || !one.has_no_history();
                self.all
                    .iter()
                    .find(|one| one.worktrees.contains(&path_key(folder)) && reaches(one))
            };
            return site
                .root
                .ancestors()
                .take_while(|folder| !folder.exists())
                .find_map(holder)
                .map(|one| one.id);
        }
        let is_renamed = |project: &&Project| {
            !identity.ends_with(":0")
                && !identity.is_empty()
                && project.anchors.values().any(|known| *known == identity)
        };
        let lineage = Lineage::of(&site.root).filter(|_| site.is_git());
        let is_clone = |project: &&Project| {
            lineage.as_ref().is_some_and(|found| {
                found.remote.is_some()
                    && found.remote == project.remote
                    && found.has_any(&project.landmarks)
            })
        };
        // The same path with a new folder: a restore or a fresh clone, or another repository.
        let is_back = |project: &&Project| {
            let shares = |found: &Lineage| {
                found.remote.is_some()
                    || project.landmarks.is_empty()
                    || found.has_any(&project.landmarks)
            };
            lineage.as_ref().is_none_or(|found| found.remote == project.remote && shares(found))
        };
        let before_git_init = |project: &&Project| {
            (project.anchors.contains_key(&path_key(&site.root))
                || project.is_unidentified() && project.worktrees.contains(&path_key(&site.root)))
                && project.landmarks.is_empty()
                && project.remote.is_none()
        };
        let all = || self.all.iter();
        let id = all()
            .find(is_renamed)
            .or(here.filter(is_back))
            .or_else(|| all().find(is_clone))
            .or_else(|| all().find(before_git_init))?
            .id;
        self.assign_site(id, site);
        Some(id)
    }

    /// Makes `site` this project's and no other's.
    fn assign_site(&mut self, id: Id, site: &Site) {
        let (key, identity) = (path_key(site.anchor()), site.identity());
        let claimants: Vec<Id> = self
            .all
            .iter()
            .filter(|one| one.anchors.contains_key(&key))
            .map(|one| one.id)
            .collect();
        for claimant in claimants {
            // Its folder may just have been renamed, and is then still known by its identity.
            self.edit(claimant, |project| {
                let displaced = project.anchors.remove(&key);
                project.anchors.extend(displaced.map(|identity| ("moved".to_owned(), identity)));
            });
        }
        self.edit(id, |project| {
            project
                .anchors
                .retain(|anchor, known| *known != identity && *anchor != path_key(&site.root));
            project.anchors.insert(key, identity);
        });
    }

    /// `Flash Vault`, `flash-vault` and `FlashVault` are one name.
    fn named(&self, name: &str) -> Option<Id> {
        let plain = |name: &str| name.to_lowercase().replace([' ', '-', '_'], "");
        self.all
            .iter()
            .find(|project| plain(&project.name) == plain(name))
            .map(|project| project.id)
    }

    fn free_name(&self, name: &str) -> String {
        let mut names = std::iter::once(name.trim().to_owned())
            .chain((2..).map(|number| format!("{name}-{number}")));
        names.find(|name| self.named(name).is_none()).unwrap_or_default()
    }

    fn create(&mut self, name: &str, now: Timestamp) -> Id {
        let name = self.free_name(name);
        let id = new_id(now);
        self.all.push(Project {
            id,
            name,
            anchors: BTreeMap::new(),
            worktrees: BTreeSet::new(),
            remote: None,
            landmarks: Vec::new(),
            persona: None,
        });
        self.unsaved.push(id);
        id
    }

    fn edit(&mut self, id: Id, edit: impl FnOnce(&mut Project)) {
        let Some(project) = self.all.iter_mut().find(|project| project.id == id) else { return };
        let before = project.clone();
        edit(project);
        if *project != before && !self.unsaved.contains(&id) {
            self.unsaved.push(id);
        }
    }
}
