//! Renaming a project, and making one of two.

use aelf_memory::policy::Right;
use aelf_memory::{Id, Scope};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen, words};
use crate::gaps::Reason;

impl Caller<'_> {
    /// Whether an exclusion or a share goes by this project's id.
    fn is_pinned(&self, id: Id) -> Result<bool> {
        let is_excluded = |reason: &Reason| matches!(reason, Reason::Excluded { project, .. } if *project == Some(id));
        let is_shared = self.sidecar.shares()?.iter().any(|share| share.scope.project == Some(id));
        Ok(is_shared || self.sidecar.gaps.open().iter().any(is_excluded))
    }

    /// Moves all of `from` to `into`, and tells how many memories that was.
    fn join(&self, from: Id, into: Id) -> Result<usize> {
        let (sidecar, projects) = (self.sidecar, &self.sidecar.projects);
        // With capture held, nothing is left behind in a project that is no more.
        self.wait_for_capture();
        let moved = self.write("joined", |change| {
            let (gone, joined) = projects.joined(from, into)?;
            change.unset(&gone.setting_key())?;
            change.set(&joined.setting_key(), &joined)?;
            change.move_project(from, into)
        })?;
        projects.join(from, into)?;
        self.wait_for_capture();
        let late = self.write("joined", |change| change.move_project(from, into))?;
        let _ = sidecar.memory_md_path(from).parent().map(std::fs::remove_dir_all);
        sidecar.after_write(&Scope::of_project(into));
        Ok(moved + late)
    }

    /// Takes in the projects that an import or a restore has brought, as one with those that are
    /// the same repository here.
    pub(super) fn admit_projects(&self) -> Result<()> {
        let projects = &self.sidecar.projects;
        for (arrived, local) in self.engine.read(|store| projects.reload(store, &self.site))? {
            let (Some(name), local) = (projects.get(arrived).map(|one| one.name), local) else {
                continue;
            };
            let Some(local) = local else {
                let unique = projects.rename_apart(arrived);
                if unique != name {
                    self.remark(format!("Another project here is called {name}, so this one is {unique}. If they are one: aelf project join {unique} {name}"));
                }
                continue;
            };
            // What was forgotten is on record under the id that arrived.
            let (from, into) =
                if self.is_pinned(local)? { (arrived, local) } else { (local, arrived) };
            let name = projects.get(local).map_or(name, |one| one.name);
            self.join(from, into)?;
            projects.rename(into, &name)?;
        }
        projects.save(self.engine)
    }
}

/// Give a project another name
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Rename {
    /// Its name, from `aelf projects`
    name: String,
    /// The new name
    #[arg(value_parser = words)]
    new_name: String,
}

impl Operation for Rename {
    type Output = String;

    fn run(&self, caller: &Caller) -> Result<String> {
        caller.may(Right::OtherProjects)?;
        let projects = &caller.sidecar.projects;
        projects.rename(projects.called(&self.name)?, &self.new_name)?;
        projects.save(caller.engine).map(|()| self.new_name.clone())
    }

    fn show(&self, name: &String, screen: &mut Screen) {
        screen.line(format!("{} is now called {name}.", self.name));
    }
}

/// Make a project part of another, with its memories and its folders
///
/// It takes a backup first, as only `aelf restore` parts them again.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Join {
    /// The project that ends
    name: String,
    /// The project that it becomes part of
    into: String,
}

impl Operation for Join {
    type Output = usize;

    fn run(&self, caller: &Caller) -> Result<usize> {
        caller.may(Right::OtherProjects)?;
        let projects = &caller.sidecar.projects;
        let (from, into) = (projects.called(&self.name)?, projects.called(&self.into)?);
        ensure!(from != into, "both names are of the same project");
        ensure!(
            !caller.is_pinned(from)?,
            "{} is shared or excluded; end that first, or join them the other way round",
            self.name
        );
        projects.save(caller.engine)?;
        caller.sidecar.back_up()?;
        caller.join(from, into)
    }

    fn show(&self, moved: &usize, screen: &mut Screen) {
        screen.line(format!(
            "{} is now part of {}, with {}.",
            self.name,
            self.into,
            counted(*moved, "memory")
        ));
    }
}
