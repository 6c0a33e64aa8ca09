//! What aelf may learn from.

use std::path::{Path, PathBuf};

use aelf_memory::policy::Right;
use anyhow::{Result, ensure};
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

impl Caller<'_> {
    fn open_gap(&self, reason: Reason, from: Timestamp) -> Result<Changed> {
        let changed = !self.sidecar.gaps.open().contains(&reason);
        self.sidecar.gaps.edit(self.engine, |gaps| {
            gaps.extend(changed.then_some(Gap { reason, from, until: None }))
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
    type Output = PathBuf;

    fn run(&self, caller: &Caller) -> Result<PathBuf> {
        let site = caller.site_at(self.folder.as_deref());
        ensure!(site.root.is_dir(), "{} is not a folder", site.root.display());
        let project = caller.sidecar.projects.find_or_create(&site, caller.engine.now());
        caller.sidecar.projects.save(caller.engine)?;
        caller.open_gap(
            Reason::Excluded { project: Some(project), folder: site.root.clone() },
            Timestamp::UNIX_EPOCH,
        )?;
        Ok(site.root)
    }

    fn show(&self, folder: &PathBuf, screen: &mut Screen) {
        screen.line(format!("{} is excluded until `aelf include`.", folder.display()));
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
        let site = caller.site_at(self.folder.as_deref());
        let own = caller.sidecar.projects.find(&site);
        let included = caller.close_gaps(|reason| {
            matches!(reason, Reason::Excluded { project, folder } if *folder == site.root || own.is_some() && *project == own)
        })?;
        let is_still_out = caller.sidecar.gaps.exclude(caller.engine.now(), own, &site.root);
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
