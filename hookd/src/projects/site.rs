//! A folder that work is done in, and the repository that it is part of.

use std::path::{Path, PathBuf};

use aelf_hook_client::home::path_variable;
use aelf_hook_client::platform::identity;
use aelf_memory::text::hex_hash;

use crate::git::checkout_of;

#[derive(Clone, Debug)]
pub struct Site {
    /// The work tree or, outside git, the folder itself.
    pub root: PathBuf,
    /// The git common directory.
    git: Option<PathBuf>,
}

impl Site {
    /// `launch_dir` is where the agent was started. Its `cd` does not leave that project.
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

    /// The folders of its repository's other worktrees, as git has them on record. That outlasts a
    /// folder that was simply deleted.
    pub(super) fn worktrees(&self) -> Vec<PathBuf> {
        let records = self
            .git
            .iter()
            .flat_map(|git| std::fs::read_dir(git.join("worktrees")))
            .flatten()
            .flatten();
        let folder = |record: std::fs::DirEntry| {
            let link = std::fs::read_to_string(record.path().join("gitdir")).ok()?;
            Some(record.path().join(link.trim_end()).parent()?.to_owned())
        };
        records.filter_map(folder).collect()
    }

    pub fn is_git(&self) -> bool {
        self.git.is_some()
    }

    pub(super) fn anchor(&self) -> &Path {
        self.git.as_deref().unwrap_or(&self.root)
    }

    pub(super) fn identity(&self) -> String {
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
