//! What aelf may learn from.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use aelf_memory::embed::ModelState;
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen};
use crate::catch_up::{CURSORS, WATCHED, Watched};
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

/// Learn from past transcripts, and show how far that is
///
/// `aelf setup` starts this in the background. Run it to watch, or after `setup --no-learn`.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Backfill {}

#[derive(Serialize)]
pub struct Backfilled {
    transcripts: usize,
    /// Since aelf was set up.
    events_handled: u64,
}

impl Operation for Backfill {
    type Output = Backfilled;

    fn run(&self, caller: &Caller) -> Result<Backfilled> {
        let watched: Vec<Watched> =
            caller.engine.read(|store| store.setting(WATCHED))?.unwrap_or_default();
        watched
            .first()
            .context("aelf does not know where the transcripts are; run `aelf setup` first")?;
        caller.accept_the_past()?;
        caller.wait_for_work(false)?;
        let transcripts = caller.engine.read(|store| store.setting_keys(CURSORS))?.len();
        let handled = caller
            .sidecar
            .counters
            .all()
            .get(crate::counters::CAPTURED)
            .map_or(0, |count| count.total);
        Ok(Backfilled { transcripts, events_handled: handled })
    }

    fn show(&self, done: &Backfilled, screen: &mut Screen) {
        let (transcripts, events) = (
            counted(done.transcripts, "transcript"),
            counted(done.events_handled as usize, "event"),
        );
        screen.line(format!(
            "Up to date: {transcripts} read, {events} handled. `aelf log` shows what was learned."
        ));
    }
}

impl Caller<'_> {
    /// Withdraws `--no-learn`. What was skipped because of it is read again.
    fn accept_the_past(&self) -> Result<()> {
        if self.sidecar.gaps.decline(Timestamp::UNIX_EPOCH) {
            self.sidecar
                .gaps
                .edit(self.engine, |gaps| gaps.retain(|gap| gap.reason != Reason::Declined))?;
            self.engine.write("", |change| change.unset_older(CURSORS, Timestamp::MAX))?;
        }
        Ok(())
    }

    pub(super) fn reading_progress(&self) -> String {
        let reading = &self.sidecar.reading;
        let [done, due] = [&reading.bytes_done, &reading.bytes_due]
            .map(|bytes| bytes.load(Ordering::Relaxed) >> 20);
        format!("Reading transcripts: {done} of {due} MB")
    }
}

/// Tells the sidecar that setup or unsetup has run.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Wired {
    pub transcripts: PathBuf,
    /// The project, if the wiring is for one alone.
    pub only: Option<PathBuf>,
    pub is_wired: bool,
    pub learn_the_past: bool,
}

#[derive(Serialize)]
pub struct Ready {
    /// Why the vector lane is off, if it is.
    model_problem: Option<String>,
}

impl Operation for Wired {
    type Output = Ready;

    fn run(&self, caller: &Caller) -> Result<Ready> {
        let (sidecar, this) =
            (caller.sidecar, Watched { folder: self.transcripts.clone(), only: self.only.clone() });
        let mut watched: Vec<Watched> =
            caller.engine.read(|store| store.setting(WATCHED))?.unwrap_or_default();
        if self.is_wired && self.learn_the_past {
            caller.accept_the_past()?;
        } else if self.is_wired && !watched.contains(&this) {
            let past = Gap {
                reason: Reason::Declined,
                from: Timestamp::UNIX_EPOCH,
                until: Some(caller.engine.now()),
            };
            sidecar.gaps.edit(caller.engine, |gaps| gaps.push(past))?;
        }
        watched.retain(|other| *other != this);
        watched.extend(self.is_wired.then_some(this));
        caller.engine.write("", |change| change.set(WATCHED, &watched))?;
        let site =
            self.only.as_ref().map_or_else(|| caller.site.clone(), |root| Site::of(root, None));
        if self.learn_the_past && site.is_git() {
            sidecar
                .scan_soon(sidecar.projects.find_or_create(&site, caller.engine.now()), site.root);
        }
        sidecar.catch_up_soon();
        // The model may have just arrived.
        if caller.engine.model(aelf_memory::PATIENT).is_none() {
            sidecar.load_model();
        }
        let state = caller.engine.model_state(aelf_memory::PATIENT);
        Ok(Ready {
            model_problem: if let ModelState::Off(reason) = state { Some(reason) } else { None },
        })
    }

    fn show(&self, _: &Ready, _: &mut Screen) {}
}
