//! What aelf may learn from.

use std::path::{Path, PathBuf};

use aelf_memory::Id;
use aelf_memory::policy::Right;
use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Caller, Operation, Screen};
use crate::gaps::{Gap, Reason};
use crate::projects::Site;

/// Whether the command made a difference.
#[derive(Serialize)]
pub struct Changed {
    changed: bool,
}

struct Target {
    project: Option<Id>,
    site: Option<Site>,
}

impl Caller<'_> {
    fn open_gap(&self, reason: Reason, from: Timestamp) -> Result<Changed> {
        let changed = !self.sidecar.gaps.open().contains(&reason);
        self.sidecar.gaps.edit(self.engine, |gaps| {
            gaps.extend(changed.then_some(Gap { reason, from, until: None, agent: None }))
        })?;
        Ok(Changed { changed })
    }

    fn close_gaps(&self, ends: impl Fn(&Reason) -> bool) -> Result<Changed> {
        self.may(Right::LearnAgain)?;
        let changed = self.sidecar.gaps.open().iter().any(&ends);
        self.sidecar.gaps.edit(self.engine, |gaps| {
            for gap in gaps.iter_mut().filter(|gap| gap.until.is_none() && ends(&gap.reason)) {
                gap.until = Some(self.engine.now());
            }
        })?;
        Ok(Changed { changed })
    }

    /// The project that `folder` or `--project` names, or else the current one.
    fn target(&self, folder: Option<&Path>) -> Result<Target> {
        ensure!(!self.place.global, "this is for one project; `aelf pause` stops learning in all");
        if self.place.project.is_some() {
            ensure!(folder.is_none(), "give a folder or --project, and not both");
            return Ok(Target {
                project: self.scope()?.and_then(|scope| scope.project),
                site: None,
            });
        }
        if let Some(missing) = folder.filter(|folder| !self.cwd.join(folder).is_dir()) {
            bail!(
                "there is no folder {}; --project NAME takes a project's name",
                missing.display()
            );
        }
        let site = self.site_at(folder);
        Ok(Target { project: self.sidecar.projects.find(&site), site: Some(site) })
    }

    pub(super) fn site_at(&self, folder: Option<&Path>) -> Site {
        folder.map_or_else(|| self.site.clone(), |folder| Site::of(&self.cwd.join(folder), None))
    }
}

/// Stop learning, in every project, until `aelf resume`
///
/// Recall goes on. What happens during the pause is never learned, not even later from transcripts.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Pause {}

impl Operation for Pause {
    type Output = Changed;

    fn run(&self, caller: &Caller) -> Result<Changed> {
        caller.open_gap(Reason::Paused, caller.engine.now())
    }

    fn show(&self, _: &Changed, screen: &mut Screen) {
        screen.line("Paused: nothing is learned until `aelf resume`. Recall goes on.");
    }
}

/// Start learning again after `aelf pause`
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Resume {}

impl Operation for Resume {
    type Output = Changed;

    fn run(&self, caller: &Caller) -> Result<Changed> {
        caller.close_gaps(|reason| *reason == Reason::Paused)
    }

    fn show(&self, resumed: &Changed, screen: &mut Screen) {
        screen.line(if resumed.changed { "Learning again." } else { "aelf was not paused." });
    }
}

/// Keep aelf out of a project: nothing is learned there, and nothing injected
///
/// This covers its past transcripts, its worktrees and every folder below it. What was already
/// learned stays until you forget it.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Exclude {
    /// [default: the current project]
    folder: Option<PathBuf>,
}

impl Operation for Exclude {
    type Output = String;

    fn run(&self, caller: &Caller) -> Result<String> {
        caller.may(Right::Exclude)?;
        let Target { project, site } = caller.target(self.folder.as_deref())?;
        let projects = &caller.sidecar.projects;
        let project = site
            .as_ref()
            .map(|site| projects.find_or_create(site, caller.engine.now()))
            .or(project);
        // This notes its worktrees, whose transcripts outlive them.
        project.zip(site.as_ref()).inspect(|(project, site)| projects.refresh(*project, site));
        projects.save(caller.engine)?;
        let folder = site.map(|site| site.root);
        let name = folder
            .as_ref()
            .map(|folder| folder.display().to_string())
            .or(caller.place.project.clone());
        caller.open_gap(Reason::Excluded { project, folder }, Timestamp::UNIX_EPOCH)?;
        Ok(name.unwrap_or_default())
    }

    fn show(&self, name: &String, screen: &mut Screen) {
        screen.line(format!("{name} is excluded until `aelf include`."));
    }
}

/// End a project's exclusion, from now on
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Include {
    /// [default: the current project]
    folder: Option<PathBuf>,
}

impl Operation for Include {
    type Output = Changed;

    fn run(&self, caller: &Caller) -> Result<Changed> {
        let gone = self
            .folder
            .as_ref()
            .map(|folder| caller.cwd.join(folder))
            .filter(|folder| !folder.exists());
        let is_excluded = |gone: &PathBuf| {
            caller.sidecar.gaps.open().iter().any(|reason| matches!(reason, Reason::Excluded { folder: Some(folder), .. } if folder == gone))
        };
        let (own, root) = match gone.filter(is_excluded) {
            Some(gone) => (None, gone),
            None => {
                let Target { project, site } = caller.target(self.folder.as_deref())?;
                (project, site.map(|site| site.root).unwrap_or_default())
            }
        };
        let included = caller.close_gaps(|reason| {
            matches!(reason, Reason::Excluded { project, folder } if folder.as_ref() == Some(&root) || own.is_some() && *project == own)
        })?;
        let is_still_out =
            caller.sidecar.gaps.exclude(caller.engine.now(), own, &Site::of(&root, None));
        ensure!(!is_still_out, "a folder above this one is excluded; `aelf health` names it");
        Ok(included)
    }

    fn show(&self, included: &Changed, screen: &mut Screen) {
        screen.line(if included.changed {
            "aelf works here again."
        } else {
            "This project was not excluded."
        });
    }
}
