//! Where the transcripts are, which setup tells, and learning from the old ones.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use aelf_memory::embed::ModelState;
use aelf_memory::policy::Right;
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen};
use crate::catch_up::{CURSORS, WATCHED, Watched};
use crate::gaps::{Gap, Reason};
use crate::projects::Site;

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
        caller.accept_the_past(|gap| gap.reason.is_declined())?;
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
    fn accept_the_past(&self, ends: impl Fn(&Gap) -> bool) -> Result<()> {
        if self.sidecar.gaps.all().iter().any(&ends) {
            self.may(Right::LearnAgain)?;
            self.sidecar.gaps.edit(self.engine, |gaps| gaps.retain(|gap| !ends(gap)))?;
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
    pub agent: String,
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
        let sidecar = caller.sidecar;
        let this = Watched {
            agent: self.agent.clone(),
            folder: self.transcripts.clone(),
            only: self.only.clone(),
        };
        let mut watched: Vec<Watched> =
            caller.engine.read(|store| store.setting(WATCHED))?.unwrap_or_default();
        if self.is_wired && self.learn_the_past {
            let is_here = |gap: &Gap| {
                self.only.as_ref().is_none_or(|root| gap.reason == Reason::DeclinedIn(root.clone()))
            };
            caller.accept_the_past(|gap| gap.declines(&self.agent) && is_here(gap))?;
        } else if self.is_wired && !watched.contains(&this) {
            let past = Gap {
                reason: self.only.clone().map_or(Reason::Declined, Reason::DeclinedIn),
                agent: Some(self.agent.clone()),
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
        if caller.engine.model(aelf_memory::LOAD_TIMEOUT).is_none() {
            sidecar.load_model();
        }
        let state = caller.engine.model_state(aelf_memory::LOAD_TIMEOUT);
        Ok(Ready {
            model_problem: if let ModelState::Off(reason) = state { Some(reason) } else { None },
        })
    }

    fn show(&self, _: &Ready, _: &mut Screen) {}
}
