//! What the last scan saw of a project: its files and their symbols.

use std::collections::BTreeMap;
use std::rc::Rc;

use aelf_memory::Id;
use aelf_memory::store::{Change, Reader};
use aelf_memory::text::hex_hash;
use aelf_scanner::{Listed, Scanned, Shape, Skip, Symbol};
use anyhow::Result;
use serde::{Deserialize, Serialize};

pub const FILES: &str = "file";

#[derive(PartialEq, Serialize, Deserialize)]
pub struct File {
    pub path: String,
    bytes: u64,
    /// In nanoseconds since 1970.
    pub modified: u64,
    skip: Option<Skip>,
    pub shape: Shape,
    pub symbols: Vec<Symbol>,
}

#[derive(Default, PartialEq)]
pub struct Inventory {
    pub files: BTreeMap<String, Rc<File>>,
    /// The commit that git's history was read at.
    pub head: Option<String>,
}

fn file_key(project: Id, path: &str) -> String {
    format!("{FILES}/{project}/{}", &hex_hash(&[path])[..16])
}

fn head_key(project: Id) -> String {
    format!("{FILES}/head-of-{project}")
}

impl Inventory {
    pub fn load(store: &Reader, project: Id) -> Result<Self> {
        let files: Vec<File> = store.settings(&format!("{FILES}/{project}"))?;
        let files = files.into_iter().map(|file| (file.path.clone(), Rc::new(file))).collect();
        Ok(Self { files, head: store.setting(&head_key(project))?.flatten() })
    }

    pub fn save(&self, change: &Change, project: Id, before: &Self) -> Result<()> {
        for file in self.files_unlike(before) {
            change.set(&file_key(project, &file.path), file)?;
        }
        before
            .paths()
            .filter(|path| !self.has(path))
            .try_for_each(|path| change.unset(&file_key(project, path)))?;
        change.set(&head_key(project), &self.head)
    }

    pub fn is_current(&self, listed: &Listed) -> bool {
        let is_same = |file: &Rc<File>| {
            (file.bytes, file.modified) == (listed.bytes, listed.modified)
                && listed.skip.is_none_or(|skip| file.skip == Some(skip))
        };
        // Being made readable, or no longer being imported by CLAUDE.md, moves no time stamp.
        let may_have_cleared = |file: &Rc<File>| {
            listed.skip.is_none()
                && matches!(file.skip, Some(Skip::Unreadable | Skip::AlreadyLoaded))
        };
        self.files.get(&listed.path).is_some_and(|file| is_same(file) && !may_have_cleared(file))
    }

    /// The next state of a file. Symbols that it could not be read for are taken to be there still.
    pub fn file_from(&self, listed: &Listed, scanned: Result<Scanned, Skip>) -> File {
        let (skip, known) = (scanned.as_ref().err().copied(), self.files.get(&listed.path));
        let Scanned { mut shape, mut symbols, has_syntax_errors, .. } = scanned.unwrap_or_default();
        if let Some(known) = known.filter(|_| has_syntax_errors || skip.is_some()) {
            let lost: Vec<Symbol> = known
                .symbols
                .iter()
                .filter(|old| symbols.iter().all(|new| new.name != old.name))
                .cloned()
                .collect();
            symbols.extend(lost);
            shape = if skip.is_some() { known.shape } else { shape };
        }
        File {
            path: listed.path.clone(),
            bytes: listed.bytes,
            modified: listed.modified,
            skip,
            shape,
            symbols,
        }
    }

    /// The files that are `listed` now, of which those in `read` were read anew.
    pub fn updated(&self, listed: &[Listed], read: Vec<File>) -> Self {
        let kept = listed.iter().filter_map(|file| self.files.get(&file.path).cloned());
        let files = kept.chain(read.into_iter().map(Rc::new)).map(|file| (file.path.clone(), file));
        Self { files: files.collect(), head: None }
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn skips(&self) -> impl Iterator<Item = Skip> {
        self.files.values().filter_map(|file| file.skip)
    }

    /// The files that `other` lacks or has otherwise.
    pub fn files_unlike<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a File> {
        self.files
            .values()
            .filter(|file| other.files.get(&file.path) != Some(file))
            .map(|file| &**file)
    }
}
