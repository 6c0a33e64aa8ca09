//! Watches the folders of the projects that are being worked in, and says when one is due a scan.
//!
//! Each folder is watched by itself, so ignored ones cost nothing. Where watching fails, the
//! project is scanned at the start of each conversation, as it is anyway.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use aelf_memory::Id;
use notify::{Event, PathOp, RecommendedWatcher, Watcher};
use parking_lot::Mutex;

const QUIET_FOR: Duration = Duration::from_millis(700);
/// A scan comes this soon even if the changes do not stop.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const IDLE_AFTER: Duration = Duration::from_secs(2 * 3600);
/// The user's editor and build tools draw on the same system limit.
const MAX_FOLDERS: usize = 4000;

struct Active {
    root: PathBuf,
    used: Instant,
    folders: HashSet<PathBuf>,
    /// When the first and the last change that no scan has seen came.
    changed: Option<(Instant, Instant)>,
}

#[derive(Default)]
pub struct Watching {
    projects: Arc<Mutex<HashMap<Id, Active>>>,
    /// Never locked while `projects` is: it waits for the thread that reports changes.
    watcher: Mutex<Option<RecommendedWatcher>>,
}

impl Watching {
    /// Notes that work goes on in a project.
    pub fn touch(&self, project: Id) {
        if let Some(active) = self.projects.lock().get_mut(&project) {
            active.used = Instant::now();
        }
    }

    /// Watches just these folders for a project.
    pub fn cover(&self, project: Id, root: &Path, folders: impl Iterator<Item = PathBuf>) {
        let mut folders: HashSet<PathBuf> = folders.collect();
        if folders.len() > MAX_FOLDERS {
            folders.clear();
        }
        let mut projects = self.projects.lock();
        let fresh = || Active {
            root: PathBuf::new(),
            used: Instant::now(),
            folders: HashSet::new(),
            changed: None,
        };
        let active = projects.entry(project).or_insert_with(fresh);
        root.clone_into(&mut active.root);
        let before = std::mem::replace(&mut active.folders, folders.clone());
        drop(projects);
        self.unwatch(before.difference(&folders));
        // A folder that was deleted and made again has lost its watch, so all are asked for.
        if let Err(cause) = self.watch(&folders) {
            tracing::warn!(
                "cannot watch {}, so it is scanned at each conversation instead: {cause}",
                root.display()
            );
            self.unwatch(folders.iter());
        }
    }

    fn watch(&self, folders: &HashSet<PathBuf>) -> notify::Result<()> {
        let watcher = &mut *self.watcher.lock();
        let watcher = match watcher {
            Some(watcher) => watcher,
            None => {
                let projects = self.projects.clone();
                watcher.insert(notify::recommended_watcher(move |event| {
                    note(&mut projects.lock(), event)
                })?)
            }
        };
        watcher
            .update_paths(folders.iter().map(PathOp::watch_non_recursive).collect())
            .map_err(|failure| failure.source)
    }

    fn unwatch<'a>(&self, folders: impl Iterator<Item = &'a PathBuf>) {
        if let Some(watcher) = &mut *self.watcher.lock() {
            // It fails for a folder that is gone, whose watch is gone with it.
            folders.for_each(|folder| _ = watcher.unwatch(folder));
        }
    }

    /// The projects whose changes have settled. They count as seen from here on.
    pub fn take_due(&self) -> Vec<(Id, PathBuf)> {
        let has_settled = |(first, last): &mut (Instant, Instant)| {
            last.elapsed() >= QUIET_FOR || first.elapsed() >= LONGEST_WAIT
        };
        let mut projects = self.projects.lock();
        projects
            .iter_mut()
            .filter_map(|(id, active)| {
                active.changed.take_if(has_settled).map(|_| (*id, active.root.clone()))
            })
            .collect()
    }

    pub fn has_idle(&self) -> bool {
        self.projects.lock().values().any(|active| active.used.elapsed() > IDLE_AFTER)
    }

    pub fn drop_idle(&self) {
        let idle: Vec<_> = self
            .projects
            .lock()
            .extract_if(|_, active| active.used.elapsed() > IDLE_AFTER)
            .collect();
        self.unwatch(idle.iter().flat_map(|(_, active)| &active.folders));
    }
}

fn note(projects: &mut HashMap<Id, Active>, event: notify::Result<Event>) {
    // Reading, which a scan does itself, changes nothing. An error may mean that events were lost.
    let paths = match event {
        Ok(event) if event.kind.is_access() => return,
        Ok(event) => event.paths,
        Err(_) => Vec::new(),
    };
    let is_in = |active: &Active, path: &PathBuf| {
        path.extension().is_none_or(|end| end != "lock")
            && path.parent().is_some_and(|folder| active.folders.contains(folder))
    };
    for active in projects
        .values_mut()
        .filter(|active| paths.is_empty() || paths.iter().any(|path| is_in(active, path)))
    {
        active.changed =
            Some((active.changed.map_or_else(Instant::now, |(first, _)| first), Instant::now()));
    }
}
