//! Memories in and out, as JSON Lines.

use std::path::PathBuf;

use aelf_memory::transfer::Imported;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen};

/// Import JSON Lines into this project
///
/// Each line needs `text`, and may have `key`, `at`, `kind`, `tags` and the other fields of
/// `aelf export`. A line with a known key replaces that memory. A bad line stops the import,
/// and nothing of it is kept.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Import {
    /// The file, or - for standard input
    pub file: PathBuf,
    /// Return only once all of it can be found by meaning too
    #[arg(long)]
    wait: bool,
    #[arg(skip)]
    pub lines: String,
}

impl Operation for Import {
    type Output = Imported;

    fn run(&self, caller: &Caller) -> Result<Imported> {
        let scope = caller.scope_to_write()?;
        let imported = caller.engine.import(&self.lines, &scope, caller.is_user());
        let imported = imported
            .with_context(|| format!("nothing was imported from {}", self.file.display()))?;
        caller.engine.read(|store| caller.sidecar.projects.reload(store))?;
        caller.sidecar.after_write(&scope);
        caller.engine.warm_up(&scope.reach(), aelf_memory::PATIENT)?;
        if self.wait {
            caller.wait_for_work(true)?;
        }
        Ok(imported)
    }

    fn show(&self, imported: &Imported, screen: &mut Screen) {
        let Imported { added, updated, known, forgotten, locks } = *imported;
        let others = [
            (locks, "locked"),
            (updated, "updated"),
            (known, "already known"),
            (forgotten, "left out as forgotten"),
        ];
        let others: String = others
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!(", {count} {what}"))
            .collect();
        screen.line(format!("Added {}{others}.", counted(added, "memory")));
    }
}

/// Print this project's live memories as JSON Lines
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Export {
    /// Everything, losslessly: all projects, what was retired, links and history
    #[arg(long)]
    all: bool,
}

impl Operation for Export {
    type Output = String;

    fn run(&self, caller: &Caller) -> Result<String> {
        caller.settle();
        if !self.all {
            return caller.scope()?.map_or(Ok(String::new()), |scope| caller.engine.export(&scope));
        }
        ensure!(caller.is_user(), "an agent sees its own project only; leave out --all");
        let projects = caller.sidecar.projects.all().into_iter();
        caller.engine.export_all(
            projects.map(|project| (project.setting_key(), serde_json::json!(project))).collect(),
        )
    }

    fn show(&self, _: &String, _: &mut Screen) {}

    const IS_JSON: bool = true;

    fn json(lines: String) -> Result<String> {
        Ok(lines)
    }
}
