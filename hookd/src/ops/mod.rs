//! Operations. Each is defined once, as a struct: its fields are the input, its doc comments
//! the help, and the command, the MCP tool, the HTTP route and the reference page all come from it.

mod applications;
mod beliefs;
mod caller;
mod catalogue;
mod control;
mod evolution;
mod graph;
mod guards;
mod guidance;
mod health;
mod history;
mod learning;
mod lessons;
mod listing;
mod locks;
mod memories;
mod namespaces;
mod onboard;
mod openclaw;
mod overview;
mod past;
mod personas;
mod profile;
mod projects;
mod removal;
mod review;
mod runs;
mod screen;
mod search;
mod servers;
mod sessions;
mod sharing;
mod skills;
mod slash;
mod status;
mod stories;
mod tools;
mod transfer;
mod upkeep;
mod why;
mod workspace;

use aelf_hook_client::wire::{Hello, Tag};
use aelf_memory::policy::Actor;
use aelf_memory::store::is_damage;
use anyhow::Result;
pub use applications::{Added, AfterCall, BeforeCall, Blocks};
use caller::Caller;
pub use caller::Place;
pub use catalogue::{CATALOGUE, Parameter};
pub use health::show_checks;
pub use past::Wired;
use screen::Screen;
use serde::{Deserialize, Serialize};
pub use sharing::Share;
pub use skills::SkillOps;
pub(crate) use slash::Slashed;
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

/// An operation, or a group of them.
trait Dispatch {
    fn dispatch(&self, caller: &Caller, json: bool) -> Result<(Tag, String)>;
}

macro_rules! operations {
    ($(#[$doc:meta])* $group:ident { $($(#[$attribute:meta])* $name:ident($operation:ty),)+ }) => {
        $(#[$doc])*
        #[derive(clap::Subcommand, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $group { $($(#[$attribute])* $name($operation),)+ }

        impl $crate::ops::Dispatch for $group {
            fn dispatch(&self, caller: &$crate::ops::Caller, json: bool) -> anyhow::Result<(aelf_hook_client::wire::Tag, String)> {
                match self { $(Self::$name(operation) => operation.dispatch(caller, json),)+ }
            }
        }
    };
}
use operations;

operations! {
    Request {
        Add(memories::Add),
        #[command(visible_alias = "create")]
        Remember(memories::Remember),
        Search(search::Search),
        List(listing::List),
        #[command(alias = "show")]
        Get(listing::Get),
        Update(memories::Update),
        #[command(visible_alias = "delete", alias = "done")]
        Forget(removal::Forget),
        Undelete(removal::Undelete),
        Purge(removal::Purge),
        Lock(locks::Lock),
        Locked(locks::Locked),
        #[command(visible_alias = "unlock")]
        Demote(locks::Demote),
        Guard(guards::Guard),
        Context(search::Context),
        Briefing(sessions::Briefing),
        Why(why::Why),
        Guidance(guidance::Guidance),
        Feedback(learning::Feedback),
        Hot(learning::Hot),
        SearchQuality(learning::SearchQuality),
        TuneWeights(learning::TuneWeights),
        Log(history::Log),
        History(history::History),
        Undo(history::Undo),
        Ui(overview::Ui),
        Activity(overview::Activity),
        Trends(overview::Trends),
        Next(review::Next),
        Pending(review::Pending),
        Stale(review::Stale),
        Conflicts(review::Conflicts),
        Merge(review::Merge),
        Supersede(review::Supersede),
        KeepBoth(review::KeepBoth),
        Onboard(onboard::Onboard),
        Snapshot(sessions::Snapshot),
        AutoSnapshot(sessions::AutoSnapshot),
        MemoryMd(sessions::MemoryMd),
        #[command(subcommand)]
        Lesson(lessons::LessonOps),
        #[command(subcommand)]
        Persona(personas::PersonaOps),
        #[command(subcommand)]
        Project(workspace::ProjectOps),
        #[command(subcommand)]
        Skill(SkillOps),
        #[command(subcommand)]
        Evolution(evolution::EvolutionOps),
        Evolve(evolution::Evolve),
        #[command(subcommand)]
        Tool(tools::ToolOps),
        #[command(subcommand)]
        Server(servers::ServerOps),
        #[command(subcommand)]
        Profile(profile::ProfileOps),
        Relationships(profile::Relationships),
        Believe(beliefs::Believe),
        Beliefs(beliefs::Beliefs),
        Predict(beliefs::Predict),
        Predictions(beliefs::Predictions),
        Resolve(beliefs::Resolve),
        Calibration(beliefs::Calibrate),
        #[command(subcommand)]
        Graph(graph::GraphOps),
        Narrative(stories::Narrative),
        Identity(stories::Identity),
        #[command(subcommand)]
        Run(runs::RunOps),
        Pause(control::Pause),
        Resume(control::Resume),
        Exclude(control::Exclude),
        Include(control::Include),
        Backfill(past::Backfill),
        Dream(upkeep::Dream),
        LastDream(overview::LastDream),
        Decay(upkeep::Decay),
        Gc(upkeep::Gc),
        Reindex(upkeep::Reindex),
        Backup(upkeep::Backup),
        Restore(upkeep::Restore),
        Import(transfer::Import),
        Export(transfer::Export),
        Sync(openclaw::Sync),
        SyncTo(openclaw::SyncTo),
        SyncFrom(openclaw::SyncFrom),
        Share(sharing::Share),
        Unshare(sharing::Unshare),
        Shares(sharing::Shares),
        Namespaces(namespaces::Namespaces),
        Clear(namespaces::Clear),
        Projects(status::Projects),
        Stats(status::Stats),
        Config(status::Config),
        #[command(aliases = ["status", "doctor"])]
        Health(health::Health),
        Wait(status::Wait),
        Statusline(overview::Statusline),
        #[command(hide = true)]
        Slash(slash::Slash),
        #[command(skip)]
        BeforeCall(BeforeCall),
        #[command(skip)]
        AfterCall(AfterCall),
        #[command(skip)]
        Status(Status),
        #[command(skip)]
        Stop(Stop),
        #[command(skip)]
        Wired(Wired),
    }
}

/// A number from 0 to 1.
fn fraction(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number| (0.0..=1.0).contains(number));
    number.ok_or_else(|| "it has to be a number from 0 to 1, such as 0.8".to_owned())
}

/// A text with something in it.
fn words(text: &str) -> Result<String, String> {
    Some(text.trim().to_owned())
        .filter(|text| !text.is_empty())
        .ok_or_else(|| "it is empty".to_owned())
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
    actor: Actor,
    hello: &Hello,
    invocation: Result<Invocation>,
    report: &(dyn Fn(String) -> bool + Sync),
) -> (Tag, String) {
    let performed = invocation.and_then(|Invocation { request, place, json }| {
        request.dispatch(&Caller::new(sidecar, actor, hello, &place, report)?, json)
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

impl<O: Operation> Dispatch for O {
    fn dispatch(&self, caller: &Caller, json: bool) -> Result<(Tag, String)> {
        let output = self.run(caller)?;
        let tag = if O::is_well(&output) { Tag::Done } else { Tag::Unwell };
        if json || O::IS_JSON {
            return Ok((tag, O::json(output)?));
        }
        let mut screen = Screen::new(caller);
        self.show(&output, &mut screen);
        caller.remarks.lock().iter().for_each(|remark| screen.line(remark));
        Ok((tag, screen.finish()))
    }
}
