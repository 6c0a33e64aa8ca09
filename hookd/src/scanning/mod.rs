//! Keeps a project's findings in step with its files, and tells memories when what they name changes.

mod anchors;
mod inventory;
pub mod watching;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use aelf_hook_client::home::path_variable;
use aelf_hook_client::platform;
use aelf_memory::findings::Finding;
use aelf_memory::{Id, Scope};
use aelf_scanner::history::History;
use aelf_scanner::{Listed, Listing, MAX_FILES, Scanned, Skip};
pub use anchors::outdated;
use anyhow::{Context, Result, ensure};
pub use inventory::FILES;
use inventory::{File, Inventory};
use serde::Serialize;

use crate::sidecar::Sidecar;

/// One transaction's worth.
const BATCH_FINDINGS: usize = 1500;
const MAX_PARSERS: usize = 4;

#[derive(Default, Serialize)]
pub struct Summary {
    pub files: usize,
    /// Those that were new or had changed.
    pub files_read: usize,
    pub with_syntax_errors: usize,
    pub findings_added: usize,
    pub findings_retired: usize,
    /// Memories that were newly marked as possibly outdated.
    pub memories_flagged: usize,
    pub skipped: BTreeMap<Skip, usize>,
}

/// A home folder or the whole disk is no project.
pub fn is_scannable(root: &Path) -> bool {
    root.parent().is_some()
        && path_variable("HOME")
            .and_then(|home| home.canonicalize().ok())
            .is_none_or(|home| !home.starts_with(root))
}

impl Sidecar {
    /// Brings `project` up to the tree at `root`. `go_on` gets a line of progress, and can stop
    /// the scan with an error; the next one makes up for it.
    pub fn scan(
        &self,
        project: Id,
        root: &Path,
        go_on: &dyn Fn(String) -> Result<()>,
    ) -> Result<Summary> {
        ensure!(root.is_dir(), "{} is not a folder", root.display());
        ensure!(
            is_scannable(root),
            "{} is a home folder or above one; give the folder of a project",
            root.display()
        );
        let _one_at_a_time = self.scan_turn.lock();
        self.projects.save(&self.engine)?;
        let history = History::of(root);
        let listing = if history.as_ref().is_some_and(History::is_bare) {
            Some(Listing::default())
        } else {
            aelf_scanner::list(root)
        };
        let listing = listing.with_context(|| {
            format!("{} has over {MAX_FILES} files; list the bulk in .gitignore", root.display())
        })?;
        self.watching.cover(
            project,
            root,
            listing.folders.into_iter().chain(history.iter().map(|git| git.folder().to_owned())),
        );

        let before = self.engine.read(|store| Inventory::load(store, project))?;
        let mut scan = Scan {
            sidecar: self,
            scope: Scope::of_project(project),
            summary: Summary::default(),
            batch: Vec::new(),
        };
        let changed: Vec<&Listed> =
            listing.files.iter().filter(|file| !before.is_current(file)).collect();
        let mut after = before.updated(&listing.files, scan.read(root, &changed, &before, go_on)?);
        after.head = history.as_ref().and_then(History::head);
        for path in before.paths().filter(|path| !after.has(path)) {
            scan.store(path, Vec::new())?;
        }
        if after.head != before.head {
            scan.store("", history.as_ref().map(History::findings).unwrap_or_default())?;
        }
        scan.flush()?;

        let Scan { scope, mut summary, .. } = scan;
        if after != before {
            let tree = anchors::Trees::new(root, &before, &after, history.as_ref());
            let concerned = self.engine.mentioning(&scope, &tree.changed_names())?;
            summary.memories_flagged =
                self.engine.write("the code that it names changed", |change| {
                    after.save(change, project, &before)?;
                    tree.review(change, project, concerned)
                })?;
            self.after_write(&scope);
        }
        (summary.files, summary.skipped) = (listing.files.len(), listing.skipped);
        after.skips().for_each(|skip| *summary.skipped.entry(skip).or_default() += 1);
        if summary.files_read > 100 {
            platform::release_free_memory();
        }
        Ok(summary)
    }
}

struct Scan<'a> {
    sidecar: &'a Sidecar,
    scope: Scope,
    summary: Summary,
    batch: Vec<(String, Vec<aelf_scanner::Finding>)>,
}

impl Scan<'_> {
    /// Parses on other threads, and stores on this one.
    fn read(
        &mut self,
        root: &Path,
        files: &[&Listed],
        before: &Inventory,
        go_on: &dyn Fn(String) -> Result<()>,
    ) -> Result<Vec<File>> {
        let (next, mut read) = (AtomicUsize::new(0), Vec::new());
        let parsers = thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MAX_PARSERS)
            .min(files.len());
        thread::scope(|threads| {
            let (sender, results) = mpsc::sync_channel::<(&Listed, Result<Scanned, Skip>)>(64);
            for (sender, next) in std::iter::repeat_n((sender, &next), parsers) {
                threads.spawn(move || {
                    platform::lower_thread_priority();
                    while let Some(&file) = files.get(next.fetch_add(1, Ordering::Relaxed)) {
                        let scanned =
                            file.skip.map_or_else(|| aelf_scanner::scan(root, &file.path), Err);
                        if sender.send((file, scanned)).is_err() {
                            break;
                        }
                    }
                });
            }
            for (file, mut scanned) in results {
                self.summary.files_read += 1;
                self.summary.with_syntax_errors +=
                    usize::from(scanned.as_ref().is_ok_and(|one| one.has_syntax_errors));
                self.store(
                    &file.path,
                    scanned
                        .as_mut()
                        .map(|one| std::mem::take(&mut one.findings))
                        .unwrap_or_default(),
                )?;
                read.push(before.file_from(file, scanned));
                if self.batch.is_empty() {
                    go_on(format!("Scanning: {} of {} files", read.len(), files.len()))?;
                }
            }
            Ok(read)
        })
    }

    fn store(&mut self, path: &str, findings: Vec<aelf_scanner::Finding>) -> Result<()> {
        self.batch.push((path.to_owned(), findings));
        let size: usize = self.batch.iter().map(|(_, findings)| 1 + findings.len()).sum();
        if size >= BATCH_FINDINGS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        }
        self.sidecar.engine.write("scanned", |change| {
            for (path, findings) in self.batch.drain(..) {
                let findings = findings.iter().map(|one| Finding {
                    text: &one.text,
                    line: one.line,
                    sort: one.sort.name(),
                });
                let replaced = change.replace_findings(&self.scope, &path, findings)?;
                self.summary.findings_added += replaced.added;
                self.summary.findings_retired += replaced.retired;
            }
            Ok(())
        })
    }
}
