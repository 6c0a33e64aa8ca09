//! Which project a folder belongs to.
//!
//! A project has a stored id. It is found by its git common directory, so worktrees and
//! subfolders share it, and is recognised elsewhere by remote and history together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use aelf_hook_client::home::path_variable;
use aelf_hook_client::platform::identity;
use aelf_memory::record::new_id;
use aelf_memory::store::Reader;
use aelf_memory::text::hex_hash;
use aelf_memory::{Engine, Id};
use anyhow::Result;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::git::{Lineage, checkout_of};

pub const FOLDER: &str = "project";
const MAX_LANDMARKS: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub id: Id,
    pub name: String,
    /// For each anchor (by the hash of its path), the identity of the folder there.
    anchors: BTreeMap<String, String>,
    remote: Option<String>,
    landmarks: Vec<String>,
    /// The persona that its conversations start with.
    #[serde(default)]
    pub persona: Option<String>,
}

/// What a project is known by on another machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Passport {
    name: String,
    pub remote: Option<String>,
    landmarks: Vec<String>,
}

impl Project {
    pub fn passport(&self) -> Passport {
        Passport {
            name: self.name.clone(),
            remote: self.remote.clone(),
            landmarks: self.landmarks.clone(),
        }
    }

    pub fn setting_key(&self) -> String {
        format!("{FOLDER}/{}", self.id)
    }
}

/// A folder that work is done in.
#[derive(Clone, Debug)]
pub struct Site {
    /// The work tree or, outside git, the folder itself.
    pub root: PathBuf,
    /// The git common directory.
    git: Option<PathBuf>,
}

impl Site {
    /// `launch_dir` is where Claude Code was started. The agent's `cd` does not leave that project.
    pub fn of(cwd: &Path, launch_dir: Option<&Path>) -> Self {
        let start = Self::at(launch_dir.unwrap_or(cwd));
        if start.is_git() || launch_dir.is_none() {
            return start;
        }
        Some(Self::at(cwd))
            .filter(|inner| inner.is_git() && inner.root.starts_with(&start.root))
            .unwrap_or(start)
    }

    fn at(dir: &Path) -> Self {
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        // A repository of dotfiles at `~` would otherwise make one project of everything.
        let is_home = |root: &Path| {
            path_variable("HOME")
                .and_then(|home| home.canonicalize().ok())
                .is_some_and(|home| home == root)
        };
        match checkout_of(&dir).filter(|(root, _)| *root == dir || !is_home(root)) {
            Some((root, git)) => Self { root, git: Some(git) },
            None => Self { root: dir, git: None },
        }
    }

    pub fn is_git(&self) -> bool {
        self.git.is_some()
    }

    fn anchor(&self) -> &Path {
        self.git.as_deref().unwrap_or(&self.root)
    }

    fn identity(&self) -> String {
        self.anchor().metadata().map(|folder| identity(&folder)).unwrap_or_default()
    }

    /// Tells the work trees of a project apart.
    pub fn checkout(&self) -> String {
        hex_hash(&[&self.root.to_string_lossy()])[..8].to_owned()
    }

    /// Where `dir` is in it, unless that is the top or outside.
    pub fn folder_of(&self, dir: &Path) -> Option<String> {
        Some(self.place_of(dir)).filter(|place| !place.is_empty() && !place.starts_with('/'))
    }

    /// `dir` as seen from the top, or in full if it is outside.
    pub fn place_of(&self, dir: &Path) -> String {
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        dir.strip_prefix(&self.root).unwrap_or(&dir).to_string_lossy().into_owned()
    }

    pub fn main_checkout(&self) -> &Path {
        let main = self.git.as_deref().filter(|git| git.ends_with(".git")).and_then(Path::parent);
        main.unwrap_or(&self.root)
    }

    pub fn name(&self) -> String {
        self.main_checkout()
            .file_name()
            .map_or("root".into(), |name| name.to_string_lossy().into_owned())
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

    /// Takes in projects that an import brought.
    pub fn reload(&self, store: &Reader) -> Result<()> {
        let mut registry = self.0.lock();
        let stored: Vec<Project> = store.settings(FOLDER)?;
        let new: Vec<_> = stored
            .into_iter()
            .filter(|one| registry.all.iter().all(|known| known.id != one.id))
            .collect();
        registry.all.extend(new);
        Ok(())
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
    pub fn admit(&self, Passport { name, remote, landmarks }: Passport, now: Timestamp) -> Id {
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
            registry.settle(id, site);
            id
        })
    }

    pub fn named(&self, name: &str) -> Option<Id> {
        self.0.lock().named(name)
    }

    pub fn create_named(&self, name: &str, now: Timestamp) -> Id {
        let mut registry = self.0.lock();
        registry.named(name).unwrap_or_else(|| registry.create(name, now))
    }

    /// Notes the repository's remote and latest commit, by which it is known after a move.
    pub fn refresh(&self, id: Id, site: &Site) {
        let Some(lineage) = Lineage::of(&site.root).filter(|_| site.is_git()) else { return };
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
            project.anchors.contains_key(&path_key(&site.root))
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
        self.settle(id, site);
        Some(id)
    }

    /// Makes `site` this project's and no other's.
    fn settle(&mut self, id: Id, site: &Site) {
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

    fn create(&mut self, name: &str, now: Timestamp) -> Id {
        let mut names = std::iter::once(name.trim().to_owned())
            .chain((2..).map(|number| format!("{name}-{number}")));
        let name = names.find(|name| self.named(name).is_none()).unwrap_or_default();
        let id = new_id(now);
        self.all.push(Project {
            id,
            name,
            anchors: BTreeMap::new(),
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
