//! Operations. Each is defined once, as a struct: its fields are the input, its doc comments
//! the help, and the command line and the reference page both come from it.

mod caller;
mod control;
mod health;
mod history;
mod learning;
mod locks;
mod memories;
mod review;
mod screen;
mod search;
mod sessions;
mod status;
mod transfer;
mod upkeep;

use std::path::PathBuf;

use aelf_hook_client::wire::{Hello, Tag};
use aelf_memory::store::is_damage;
use anyhow::{Context, Result};
use caller::Caller;
pub use caller::Place;
pub use control::Wired;
pub use health::{Check, show_checks};
use screen::Screen;
use serde::{Deserialize, Serialize};
pub use status::{Status, Stop};

use crate::sidecar::Sidecar;

trait Operation {
    type Output: Serialize;
    /// Whether the output is JSON even when that is not asked for.
    const IS_JSON: bool = false;

    fn run(&self, caller: &Caller) -> Result<Self::Output>;

    /// Prints the output for a person.
    fn show(&self, output: &Self::Output, screen: &mut Screen);

    /// Whether the exit code is 0.
    fn is_well(_: &Self::Output) -> bool {
        true
    }

    fn json(output: Self::Output) -> Result<String> {
        Ok(serde_json::to_string(&output)? + "\n")
    }
}

macro_rules! operations {
    ($($(#[$attribute:meta])* $name:ident($operation:ty),)+) => {
        #[derive(clap::Subcommand, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Request { $($(#[$attribute])* $name($operation),)+ }

        impl Request {
            fn dispatch(&self, caller: &Caller, json: bool) -> Result<(Tag, String)> {
                match self { $(Self::$name(operation) => perform(operation, caller, json),)+ }
            }
        }
    };
}

operations! {
    Add(memories::Add),
    Search(search::Search),
    List(memories::List),
    Get(memories::Get),
    Update(memories::Update),
    #[command(visible_alias = "delete")]
    Forget(memories::Forget),
    Undelete(memories::Undelete),
    Purge(memories::Purge),
    Lock(locks::Lock),
    Locked(locks::Locked),
    Demote(locks::Demote),
    Context(search::Context),
    Why(search::Why),
    Feedback(learning::Feedback),
    Hot(learning::Hot),
    SearchQuality(learning::SearchQuality),
    TuneWeights(learning::TuneWeights),
    Log(history::Log),
    History(history::History),
    Undo(history::Undo),
    Next(review::Next),
    Pending(review::Pending),
    Stale(review::Stale),
    Conflicts(review::Conflicts),
    Merge(review::Merge),
    Supersede(review::Supersede),
    KeepBoth(review::KeepBoth),
    Onboard(upkeep::Onboard),
    Snapshot(sessions::Snapshot),
    AutoSnapshot(sessions::AutoSnapshot),
    MemoryMd(sessions::MemoryMd),
    Pause(control::Pause),
    Resume(control::Resume),
    Exclude(control::Exclude),
    Include(control::Include),
    Backfill(control::Backfill),
    Dream(upkeep::Dream),
    Decay(upkeep::Decay),
    Gc(upkeep::Gc),
    Reindex(upkeep::Reindex),
    Backup(upkeep::Backup),
    Restore(upkeep::Restore),
    Import(transfer::Import),
    Export(transfer::Export),
    Projects(status::Projects),
    Stats(status::Stats),
    Config(status::Config),
    Health(health::Health),
    Wait(status::Wait),
    #[command(skip)]
    Status(Status),
    #[command(skip)]
    Stop(Stop),
    #[command(skip)]
    Wired(Wired),
}

impl Request {
    /// The file that the client has to read and send along. It may be a pipe that only the
    /// client can open.
    pub fn attachment(&mut self) -> Option<(&PathBuf, &mut String)> {
        if let Self::Import(import) = self { Some((&import.file, &mut import.lines)) } else { None }
    }
}

/// An operation, with the options that all of them take.
#[derive(Serialize, Deserialize)]
pub struct Invocation {
    pub request: Request,
    pub place: Place,
    pub json: bool,
}

/// `report` takes a line of progress, and tells whether anyone is still listening.
pub(crate) fn execute(
    sidecar: &Sidecar,
    hello: &Hello,
    body: Vec<u8>,
    report: &(dyn Fn(String) -> bool + Sync),
) -> (Tag, String) {
    let invocation = serde_json::from_slice(&body)
        .context("the running sidecar is newer than this aelf; use the newer one");
    drop(body);
    let performed = invocation.and_then(|Invocation { request, place, json }| {
        request.dispatch(&Caller::new(sidecar, hello, &place, report)?, json)
    });
    performed.unwrap_or_else(|cause| {
        if is_damage(&cause) && matches!(sidecar.check_store(), Ok(Some(_))) {
            return (
                Tag::Failed,
                "the store is damaged. Run the command again: aelf mends it first".to_owned(),
            );
        }
        (Tag::Failed, screen::printable(&aelf_memory::redact::redact(&format!("{cause:#}"))))
    })
}

fn perform<O: Operation>(operation: &O, caller: &Caller, json: bool) -> Result<(Tag, String)> {
    let output = operation.run(caller)?;
    let tag = if O::is_well(&output) { Tag::Done } else { Tag::Unwell };
    if json || O::IS_JSON {
        return Ok((tag, O::json(output)?));
    }
    let mut screen = Screen::new(caller);
    operation.show(&output, &mut screen);
    Ok((tag, screen.finish()))
}
