//! What needs a person's eye, and what they can do about it.

use aelf_memory::store::{Change, Filter};
use aelf_memory::time::{days_before, days_since};
use aelf_memory::{Kind, Memory, Relation, Scope, Source};
use anyhow::{Result, ensure};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::screen::{counted, local_time};
use super::{Caller, Operation, Screen};
use crate::backups::Backups;

/// Counting stops here.
const MANY: usize = 100;

/// List what may be outdated, or has gone unconfirmed for long
///
/// `aelf feedback ID used` confirms one, and `aelf forget ID` removes it.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Stale {
    /// At most this many
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: usize,
}

impl Operation for Stale {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.wait_for_capture();
        let (reach, now) = (caller.reach()?, caller.engine.now());
        caller.engine.read(|store| {
            let mut found = crate::scanning::outdated(store, &reach)?;
            let aged = Filter { stale_at: Some(now), ..Filter::default() }.first(self.limit);
            found.extend(store.list_where(&reach, &aged, |memory| !found.contains(memory))?);
            found.truncate(self.limit);
            Ok(found)
        })
    }

    fn show(&self, memories: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(memories, false, "Nothing is stale or outdated.");
    }
}

/// List memories that may contradict each other, or say the same
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Conflicts {
    /// At most this many pairs
    #[arg(long, default_value_t = 20, value_name = "N")]
    pub limit: usize,
}

#[derive(Serialize)]
pub struct Doubt {
    pub relation: Relation,
    pub later: Memory,
    pub earlier: Memory,
}

impl Operation for Conflicts {
    type Output = Vec<Doubt>;

    fn run(&self, caller: &Caller) -> Result<Vec<Doubt>> {
        caller.wait_for_capture();
        let reach = caller.reach()?;
        let doubts = caller.engine.read(|store| store.doubts(&reach, self.limit))?;
        Ok(doubts
            .into_iter()
            .map(|(relation, later, earlier)| Doubt { relation, later, earlier })
            .collect())
    }

    fn show(&self, doubts: &Vec<Doubt>, screen: &mut Screen) {
        for Doubt { relation, later, earlier } in doubts {
            let (heading, verb) = if *relation == Relation::Contradicts {
                ("May conflict", "supersede")
            } else {
                ("May say the same", "merge")
            };
            let pair = format!("{} {}", earlier.short_id(), later.short_id());
            screen.heading(heading);
            [later, earlier].into_iter().for_each(|memory| screen.memory(memory, false));
            screen.aside(format!("If so: aelf {verb} {pair}    If not: aelf keep-both {pair}"));
        }
        if doubts.is_empty() {
            screen.line("No conflicts, and no possible duplicates.");
        }
    }
}

impl Caller<'_> {
    /// Changes two live memories, as they are once the writer is held.
    fn change_pair<T>(
        &self,
        ids: [&str; 2],
        verb: &str,
        edit: impl FnOnce(&mut Change, [Memory; 2]) -> Result<T>,
    ) -> Result<T> {
        self.wait_for_capture();
        let reach = self.reach_by_id()?;
        self.write(verb, |change| {
            let pair = [change.find(&reach, ids[0])?, change.find(&reach, ids[1])?];
            ensure!(pair[0].id != pair[1].id, "both ids name the same memory");
            for memory in &pair {
                let id = memory.short_id();
                ensure!(
                    memory.is_live(change.now),
                    "{id} is not live; `aelf get` tells what became of it"
                );
            }
            edit(change, pair)
        })
    }
}

/// Make one memory of two
///
/// A lock stays, else your own words, else the newer. It gets the other's evidence, tags and links.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Merge {
    /// One id
    one: String,
    /// The other
    other: String,
}

impl Operation for Merge {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        caller.change_pair([&self.one, &self.other], "merged", |change, pair| {
            ensure!(
                pair[0].scope == pair[1].scope,
                "they belong to different projects or personas, and those do not mix"
            );
            change.merge_pair(pair)
        })
    }

    fn show(&self, kept: &Memory, screen: &mut Screen) {
        screen.memory(kept, false);
    }
}

/// Retire a memory in favour of another
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Supersede {
    /// The id of the one that no longer holds
    old: String,
    /// The id of the one that does
    new: String,
}

impl Operation for Supersede {
    type Output = [Memory; 2];

    fn run(&self, caller: &Caller) -> Result<[Memory; 2]> {
        caller.change_pair([&self.old, &self.new], "superseded", |change, [old, new]| {
            Ok([change.supersede(old, new.id)?, new])
        })
    }

    fn show(&self, pair: &[Memory; 2], screen: &mut Screen) {
        screen.memories(pair, false, "");
    }
}

/// Say that two memories in `aelf conflicts` both hold
#[derive(clap::Args, Serialize, Deserialize)]
pub struct KeepBoth {
    /// One id
    one: String,
    /// The other
    other: String,
}

impl Operation for KeepBoth {
    type Output = [Memory; 2];

    fn run(&self, caller: &Caller) -> Result<[Memory; 2]> {
        caller.change_pair([&self.one, &self.other], "kept apart", |change, pair| {
            change.keep_both(pair[0].id, pair[1].id).map(|()| pair)
        })
    }

    fn show(&self, pair: &[Memory; 2], screen: &mut Screen) {
        screen.memories(pair, false, "");
    }
}

/// List what is left to do
///
/// `aelf forget ID` ticks one off.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Pending {}

impl Operation for Pending {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.wait_for_capture();
        let (reach, now) = (caller.reach()?, caller.engine.now());
        caller.engine.read(|store| {
            store.list_where(&reach, &Filter::of_kinds(&[Kind::Pending]), |item| item.is_live(now))
        })
    }

    fn show(&self, items: &Vec<Memory>, screen: &mut Screen) {
        for item in items {
            screen.memory(item, true);
            item.expires_at
                .inspect(|due| screen.aside(format!("        due {}", local_time(*due))));
        }
        if items.is_empty() {
            screen.line("Nothing is pending.");
        } else {
            screen.aside("To tick one off: aelf forget ID");
        }
    }
}

/// Say what needs attention
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Next {}

#[derive(Serialize)]
pub struct Suggestion {
    what: String,
    command: &'static str,
}

impl Operation for Next {
    type Output = Vec<Suggestion>;

    fn run(&self, caller: &Caller) -> Result<Vec<Suggestion>> {
        let (reach, now): (Vec<Scope>, _) = (caller.reach()?, caller.engine.now());
        let count = |filter: Filter| caller.engine.read(|store| store.count(&reach, &filter));
        let expiring = |by| count(Filter { expired_at: Some(by), ..Filter::default() });
        let proposals = Filter {
            source: Some(Source::Agent),
            tag: Some(super::locks::PROPOSAL_TAG.into()),
            ..Filter::of_kinds(&[Kind::Factual])
        };
        let is_forgotten_run = |one: &Memory| {
            one.run().is_some_and(|run| run.ended_at.is_none()) && one.at < days_before(now, 1)
        };
        let counts = [
            (
                Conflicts { limit: MANY }.run(caller)?.len(),
                "possible conflict",
                "",
                "aelf conflicts",
            ),
            (
                Stale { limit: MANY }.run(caller)?.len(),
                "stale or outdated memory",
                "",
                "aelf stale",
            ),
            (
                caller.read(|store, reach| store.overdue_predictions(reach, now))?.len(),
                "overdue prediction",
                "",
                "aelf predictions --overdue",
            ),
            (
                caller.read(|store, reach| store.lessons_to_review(reach, MANY))?.len(),
                "lesson",
                " to review",
                "aelf lesson review",
            ),
            (
                caller.listed(Kind::Run, MANY, is_forgotten_run)?.len(),
                "run",
                " open for over a day",
                "aelf run list --status running",
            ),
            (count(Filter::of_kinds(&[Kind::Pending]))?, "pending item", "", "aelf pending"),
            (
                expiring(now + SignedDuration::from_hours(7 * 24))? - expiring(now)?,
                "memory",
                " expiring within a week",
                "aelf list",
            ),
            (
                caller.engine.read(|store| store.list(&reach, &proposals.first(MANY)))?.len(),
                "lock",
                " proposed by the agent",
                "aelf list --tag proposed-lock",
            ),
        ];
        let suggest = |(count, thing, state, command): (usize, &str, &str, _)| {
            let at_least = if count == MANY { "at least " } else { "" };
            (count > 0).then(|| Suggestion {
                what: format!("{at_least}{}{state}", counted(count, thing)),
                command,
            })
        };
        let mut suggestions: Vec<Suggestion> = counts.into_iter().filter_map(suggest).collect();
        let last_backup =
            Backups { home: &caller.sidecar.home, config: &caller.sidecar.config.get() }
                .list()
                .first()
                .map(|backup| backup.at);
        if let Some(at) = last_backup.filter(|at| *at < days_before(now, 7)) {
            suggestions.push(Suggestion {
                what: format!("no backup for {:.0} days", days_since(at, now)),
                command: "aelf backup",
            });
        }
        Ok(suggestions)
    }

    fn show(&self, suggestions: &Vec<Suggestion>, screen: &mut Screen) {
        suggestions
            .iter()
            .for_each(|Suggestion { what, command }| screen.line(format!("{what:<44} {command}")));
        if suggestions.is_empty() {
            screen.line("Nothing needs attention.");
        }
    }
}
