//! Memories in and out.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use aelf_hook_client::platform::create_private_dir;
use aelf_memory::Scope;
use aelf_memory::policy::Right;
use aelf_memory::seeds::{Foreign, markdown};
use aelf_memory::transfer::Imported;
use aelf_memory::views::identity;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen};
use crate::backups::work_root;
use crate::{personas, projects};

/// Import JSON Lines, Markdown notes, or the store of another memory tool
///
/// A line of JSON needs `text`, and may have `key`, `at`, `kind`, `tags` and the other fields of
/// `aelf export`; one with a known key replaces that memory. Stores of aelfrice, ai-iq, ai-memory,
/// aigpt and aimemo are known by their content, and are left as they are. What names no project
/// goes to this one. A fault stops the import, and nothing of it is kept.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Import {
    /// A file, a folder of notes, ai-memory's folder, or - for standard input
    pub file: PathBuf,
    /// Return only once all of it can be found by meaning too
    #[arg(long)]
    wait: bool,
    /// JSON, which the client reads: it may come from a pipe that only the client can open.
    #[arg(skip)]
    pub lines: Option<String>,
}

impl Import {
    pub fn is_json(&self) -> bool {
        let is_database = || {
            let mut start = [0; 16];
            File::open(&self.file).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && start == *b"SQLite format 3\0"
        };
        !(self.file.is_dir()
            || self.file.is_file() && (markdown::is_markdown(&self.file) || is_database()))
    }
}

impl Caller<'_> {
    /// Where copies of other programs' stores are opened.
    pub(super) fn work_folder(&self) -> Result<PathBuf> {
        let folder = work_root(&self.sidecar.home);
        Ok(create_private_dir(&folder).map(|()| folder)?)
    }

    pub(super) fn adopt(&self, foreign: Foreign) -> Result<Imported> {
        if foreign.leaves_its_place() {
            self.may(Right::SpeakAsUser)?;
        }
        let (projects, here) = (&self.sidecar.projects, self.scope_to_write()?);
        foreign
            .projects()
            .into_iter()
            .for_each(|name| _ = projects.create_named(name, self.engine.now()));
        projects.save(self.engine)?;
        let imported = self.engine.adopt(
            foreign,
            &here,
            &|name| projects.named(name),
            self.actor,
            self.privacy()?,
        )?;
        [here, Default::default()].iter().for_each(|scope| self.sidecar.after_write(scope));
        Ok(imported)
    }
}

impl Operation for Import {
    type Output = Imported;

    fn run(&self, caller: &Caller) -> Result<Imported> {
        let (scope, path, now) =
            (caller.scope_to_write()?, caller.cwd.join(&self.file), caller.engine.now());
        let imported = match &self.lines {
            Some(lines) => {
                let screen = caller.privacy()?;
                caller.engine.in_bulk(|| caller.engine.import(lines, &scope, caller.actor, screen))
            }
            None if path.is_file() && markdown::is_markdown(&path) => {
                markdown::read_file(&path, now).and_then(|notes| caller.adopt(notes))
            }
            None => Foreign::read(&path, &caller.work_folder()?, now)
                .and_then(|store| caller.adopt(store)),
        };
        let imported = imported
            .with_context(|| format!("nothing was imported from {}", self.file.display()))?;
        caller.admit_projects()?;
        let scope = Scope {
            project: scope
                .project
                .filter(|id| caller.sidecar.projects.get(*id).is_some())
                .or(caller.sidecar.projects.find(&caller.site)),
            ..scope
        };
        caller.sidecar.after_write(&scope);
        caller.engine.warm_up(&scope.reach(), aelf_memory::LOAD_TIMEOUT)?;
        if self.wait {
            caller.wait_for_work(true)?;
        }
        Ok(imported)
    }

    fn show(&self, imported: &Imported, screen: &mut Screen) {
        screen.imported(imported);
    }
}

impl Screen {
    pub(super) fn imported(&mut self, imported: &Imported) {
        let Imported { added, updated, known, forgotten, locks, retired } = *imported;
        let others = [
            (locks, "locked"),
            (updated, "updated"),
            (retired, "retired, as no longer in the file"),
            (known, "already known"),
            (forgotten, "left out as forgotten"),
        ];
        let others: String = others
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!(", {count} {what}"))
            .collect();
        self.line(format!("Added {}{others}.", counted(added, "memory")));
    }
}

/// Print this project's live memories as JSON Lines
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Export {
    /// Everything, losslessly: all projects, what was retired, links and history. With
    /// --namespace, all of that one
    #[arg(long)]
    all: bool,
}

impl Operation for Export {
    type Output = String;

    fn run(&self, caller: &Caller) -> Result<String> {
        caller.wait_for_capture();
        let namespace = caller.base.namespace.as_deref();
        if !self.all {
            let (own, mut scopes) = (caller.scope()?, caller.hook_reach()?);
            scopes.retain(|scope| {
                namespace.is_some() || own.as_ref().is_some_and(|own| own.project == scope.project)
            });
            return caller.engine.export(&scopes);
        }
        caller.may(Right::OtherProjects).context("leave out --all")?;
        caller.sidecar.projects.save(caller.engine)?;
        let only =
            Some(&caller.base).filter(|_| namespace.is_some() || caller.place.namespace.is_some());
        caller.engine.export_all(
            &[projects::FOLDER, personas::DEFAULTS, identity::FOLDER, aelf_memory::store::JOINED],
            only,
        )
    }

    fn show(&self, _: &String, _: &mut Screen) {}

    const IS_JSON: bool = true;

    fn json(lines: String) -> Result<String> {
        Ok(lines)
    }
}
