//! What the memories add up to: the story of a thing, and the traits of the user.

use aelf_memory::record::short_id;
use aelf_memory::redact::redact;
use aelf_memory::time::local_date;
use aelf_memory::views::identity::{Snapshot, Trait, viewer};
use aelf_memory::views::narrative::Happening;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::screen::local_time;
use super::{Caller, Operation, Screen};

/// Tell, by date, what led to what for an entity or a project
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Narrative {
    /// An entity or a project [default: this project]
    name: Option<String>,
    /// At most this many happenings, the latest
    #[arg(long, default_value_t = 50, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=2000))]
    limit: u16,
}

impl Operation for Narrative {
    type Output = Vec<Happening>;

    fn run(&self, caller: &Caller) -> Result<Vec<Happening>> {
        caller.wait_for_capture();
        let mut reach = caller.reach()?;
        let project =
            self.name.as_ref().map_or(caller.scope()?.and_then(|scope| scope.project), |name| {
                caller.sidecar.projects.named(name)
            });
        let mut own = caller.reach_by_id()?;
        own.retain(|scope| project.is_some() && scope.project == project);
        let entity = match &self.name {
            Some(name) if own.is_empty() => Some(caller.node(name)?),
            Some(name) => caller.known_node(name)?,
            None => None,
        };
        ensure!(
            entity.is_some() || !own.is_empty(),
            "this folder is no project yet; name an entity or a project"
        );
        reach
            .extend(own.iter().filter(|scope| !reach.contains(scope)).cloned().collect::<Vec<_>>());
        caller.engine.read(|store| store.narrative(&reach, entity, &own, self.limit.into()))
    }

    fn show(&self, story: &Vec<Happening>, screen: &mut Screen) {
        for Happening { at, text, ids } in story {
            screen.page(&format!("{}  {text}", local_date(*at)));
            screen.aside(format!(
                "  ({})",
                ids.iter().map(|id| short_id(*id)).collect::<Vec<_>>().join(", ")
            ));
        }
        if story.is_empty() {
            screen.line("There is nothing to tell yet.");
        }
    }
}

/// Show the traits that your decisions reveal, with the memories for and against each
///
/// Yours cover all projects, unless --project is given. An agent's cover its own.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Identity {
    /// Also keep a snapshot, if they have changed since the last
    #[arg(long, group = "mode")]
    discover: bool,
    /// Keep a snapshot with this description
    #[arg(long, group = "mode", value_name = "DESCRIPTION", num_args = 0..=1, default_missing_value = "")]
    snapshot: Option<String>,
    /// Show how this trait has changed over the snapshots, or with none, how all have
    #[arg(long, group = "mode", value_name = "TRAIT", num_args = 0..=1, default_missing_value = "")]
    evolution: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Traits {
    Now(Vec<Trait>),
    OverTime(Vec<Snapshot>),
}

impl Operation for Identity {
    type Output = Traits;

    fn run(&self, caller: &Caller) -> Result<Traits> {
        caller.wait_for_capture();
        let sees_all =
            caller.sees_other_projects() && caller.place.project.is_none() && !caller.place.global;
        let reach = if sees_all { caller.reach_by_id()? } else { caller.hook_reach()? };
        let viewer = viewer(&reach[0], sees_all);
        let (traits, mut snapshots) = caller
            .engine
            .read(|store| Ok((store.traits(&reach)?, store.identity_snapshots(&viewer)?)))?;
        let is_news = snapshots.last().is_none_or(|last| last.traits != traits);
        let description =
            self.snapshot.as_deref().or(self.discover.then_some("discovered")).unwrap_or("now");
        let now = Snapshot {
            at: caller.engine.now(),
            description: aelf_memory::text::clip(&redact(description), 200),
            traits,
        };
        if let Some(name) = self.evolution.as_ref().map(|name| name.trim().to_lowercase()) {
            snapshots.extend(is_news.then_some(now));
            snapshots.iter_mut().for_each(|snapshot| {
                snapshot.traits.retain(|one| name.is_empty() || one.name == name)
            });
            let is_known =
                name.is_empty() || snapshots.iter().any(|snapshot| !snapshot.traits.is_empty());
            ensure!(is_known, "there has been no trait {name:?}; `aelf identity` lists them");
            return Ok(Traits::OverTime(snapshots));
        }
        if self.snapshot.is_some() || self.discover && is_news {
            caller.engine.write("", |change| change.save_identity_snapshot(&viewer, &now))?;
        }
        Ok(Traits::Now(now.traits))
    }

    fn show(&self, traits: &Traits, screen: &mut Screen) {
        match traits {
            Traits::Now(traits) if traits.is_empty() => {
                screen.line("No traits yet. They come from your decisions and preferences.")
            }
            Traits::Now(traits) => traits.iter().for_each(|one| screen.identity_trait(one)),
            Traits::OverTime(snapshots) => {
                for Snapshot { at, description, traits } in snapshots {
                    screen.heading(format!("{} {description}", local_time(*at)));
                    traits.iter().for_each(|one| screen.identity_trait(one));
                }
            }
        }
    }
}

impl Screen {
    fn identity_trait(
        &mut self,
        Trait { name, confidence, evidence, counter_evidence, conflict }: &Trait,
    ) {
        let conflict = conflict.as_ref().map(|other| {
            if other == name {
                " [CONFLICT]".to_owned()
            } else {
                format!(" [CONFLICT with {other}]")
            }
        });
        self.page(&format!(
            "{name} ({confidence:.2}): {} for, {} against{}",
            evidence.len(),
            counter_evidence.len(),
            conflict.unwrap_or_default()
        ));
        let ids = |sign: char, ids: &[aelf_memory::Id]| {
            ids.iter().take(4).map(|id| format!(" {sign}{}", short_id(*id))).collect::<String>()
        };
        self.aside(format!(" {}{}", ids('+', evidence), ids('-', counter_evidence)));
    }
}
