//! Counts, settings and the sidecar's own state.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use aelf_memory::store::Filter;
use aelf_memory::{Id, Kind, Scope, Status as Life};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen};
use crate::projects::Project;
use aelf_memory::kinds::persona::Workspace;

const STATES_COUNTED: usize = 2000;
const PROGRESS_EVERY: Duration = Duration::from_millis(250);

/// Count the memories here, by kind and source
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Stats {}

#[derive(Default, Serialize)]
pub struct Counts {
    /// Live ones, as are those counted by kind and source.
    memories: u32,
    locked: usize,
    by_kind: BTreeMap<&'static str, u32>,
    by_source: BTreeMap<&'static str, u32>,
    retired: BTreeMap<&'static str, u32>,
    /// Lessons, predictions and runs, by how they stand.
    by_state: BTreeMap<String, u32>,
    /// These four are of the whole store.
    edges: i64,
    events: i64,
    awaiting_vectors: i64,
    store_bytes: u64,
}

impl Operation for Stats {
    type Output = Counts;

    fn run(&self, caller: &Caller) -> Result<Counts> {
        caller.wait_for_capture();
        let reach = caller.reach()?;
        caller.engine.read(|store| {
            let mut counts = Counts {
                locked: store.list(&reach, &Filter { locked: true, ..Filter::default() })?.len(),
                edges: store.edge_count()?,
                events: store.event_count()?,
                awaiting_vectors: store.backlog()?,
                store_bytes: caller.engine.bytes_on_disk(),
                ..Counts::default()
            };
            for tally in store.tallies(&reach)? {
                if tally.status == Life::Live {
                    counts.memories += tally.count;
                    *counts.by_kind.entry(tally.kind.name()).or_default() += tally.count;
                    *counts.by_source.entry(tally.source.name()).or_default() += tally.count;
                } else {
                    *counts.retired.entry(tally.status.name()).or_default() += tally.count;
                }
            }
            for memory in store.list(
                &reach,
                &Filter::of_kinds(&[Kind::Lesson, Kind::Prediction, Kind::Run])
                    .first(STATES_COUNTED),
            )? {
                let states = [
                    memory.lesson().map(|one| one.review.name()),
                    memory.prediction().map(|one| one.state.name()),
                    memory.run().map(|one| one.state.name()),
                ];
                states.into_iter().flatten().for_each(|state| {
                    *counts.by_state.entry(format!("{} {state}", memory.kind)).or_default() += 1
                });
            }
            Ok(counts)
        })
    }

    fn show(&self, counts: &Counts, screen: &mut Screen) {
        screen.field("memories", format!("{}, {} locked", counts.memories, counts.locked));
        for (label, groups) in [
            ("by kind", &counts.by_kind),
            ("by source", &counts.by_source),
            ("retired", &counts.retired),
        ] {
            if !groups.is_empty() {
                screen.field(
                    label,
                    groups
                        .iter()
                        .map(|(name, count)| format!("{count} {name}"))
                        .collect::<Vec<_>>()
                        .join(", "),
                );
            }
        }
        let states = counts.by_state.iter().map(|(state, count)| format!("{state}: {count}"));
        screen.fields([("by state", Some(states.collect::<Vec<_>>().join(", ")))]);
        let Counts { edges, events, awaiting_vectors, store_bytes, .. } = counts;
        let megabytes = *store_bytes as f64 / 1e6;
        screen.field(
            "whole store",
            format!(
                "{megabytes:.1} MB, {edges} links, {events} events, {awaiting_vectors} awaiting \
                 vectors"
            ),
        );
    }
}

/// List the projects that have memories
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Projects {}

#[derive(Serialize)]
pub struct Listed {
    id: Id,
    name: String,
    memories: usize,
    /// The persona that its conversations start with.
    persona: Option<String>,
    context: Option<Workspace>,
}

impl Operation for Projects {
    type Output = Vec<Listed>;

    fn run(&self, caller: &Caller) -> Result<Vec<Listed>> {
        let (reach, mut listed) = (caller.reach_by_id()?, Vec::new());
        for Project { id, name, persona, .. } in caller.sidecar.projects.all() {
            let own: Vec<Scope> =
                reach.iter().filter(|scope| scope.project == Some(id)).cloned().collect();
            let Some(scope) = own.first() else { continue };
            let (memories, described) = caller.engine.read(|store| {
                Ok((store.count(&own, &Filter::default())?, store.workspace(scope)?))
            })?;
            let context = described.and_then(|memory| memory.workspace().cloned());
            listed.extend((memories > 0 || persona.is_some()).then_some(Listed {
                id,
                name,
                memories,
                persona,
                context,
            }));
        }
        listed.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(listed)
    }

    fn show(&self, projects: &Vec<Listed>, screen: &mut Screen) {
        for Listed { name, memories, persona, context, .. } in projects {
            let described = context
                .iter()
                .flat_map(|context| [&context.sort, &context.language])
                .flatten()
                .cloned();
            let more: String = described
                .chain(persona.iter().map(|name| format!("persona {name}")))
                .map(|part| format!(", {part}"))
                .collect();
            screen.line(format!("{name:<24} {}{more}", counted(*memories, "memory")));
        }
        if projects.is_empty() {
            screen.line("No project has memories yet.");
        }
    }
}

/// Show the settings in force, and where to change them
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Config {}

#[derive(Serialize)]
pub struct Settings {
    path: PathBuf,
    settings: BTreeMap<String, serde_json::Value>,
}

impl Operation for Config {
    type Output = Settings;

    fn run(&self, caller: &Caller) -> Result<Settings> {
        let config = &caller.sidecar.config;
        config.problem().map_or(Ok(()), |problem| Err(anyhow::anyhow!(problem)))?;
        Ok(Settings {
            path: caller.sidecar.home.config(),
            settings: serde_json::from_value(serde_json::to_value(config.get())?)?,
        })
    }

    fn show(&self, Settings { path, settings }: &Settings, screen: &mut Screen) {
        screen.aside(format!("# {}", path.display()));
        settings.iter().for_each(|(name, value)| screen.line(format!("{name} = {value}")));
    }
}

/// Wait until aelf has caught up, learned all it was told and embedded it
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Wait {}

#[derive(Serialize)]
pub struct Idle {
    /// More than 0 only while the vector lane is off.
    awaiting_vectors: i64,
}

impl Operation for Wait {
    type Output = Idle;

    fn run(&self, caller: &Caller) -> Result<Idle> {
        caller.wait_for_work(true)?;
        Ok(Idle { awaiting_vectors: caller.engine.read(|store| store.backlog())? })
    }

    fn show(&self, _: &Idle, _: &mut Screen) {}
}

impl Caller<'_> {
    /// Waits for capture and catching up, and with `vectors`, for the embedding backlog.
    pub(super) fn wait_for_work(&self, vectors: bool) -> Result<()> {
        let (sidecar, started) = (self.sidecar, self.engine.now());
        sidecar.collect_misses();
        while !sidecar.capture.flush(PROGRESS_EVERY) {
            self.progress(format!(
                "Learning: {} to go",
                counted(sidecar.capture.backlog().0, "event")
            ))?;
        }
        sidecar.catch_up_soon();
        // Twice, because reading queues the pages that it outdates.
        for _ in 0..2 {
            while !sidecar.upkeep.flush(PROGRESS_EVERY) {
                self.progress(self.reading_progress())?;
            }
        }
        // A database that is away is for `aelf shares` and `aelf health` to report.
        let _ = sidecar.share_now();
        sidecar.embed_soon();
        while vectors && !sidecar.embedding.flush(PROGRESS_EVERY) {
            self.progress(format!(
                "Embedding: {} to go",
                self.engine.read(|store| store.backlog())?
            ))?;
        }
        let failure = sidecar.last_failure.lock().clone().filter(|(at, _)| *at >= started);
        ensure!(failure.is_none(), "{}", failure.map(|(_, message)| message).unwrap_or_default());
        Ok(())
    }
}

#[derive(clap::Args, Serialize, Deserialize)]
pub struct Status {}

#[derive(Serialize)]
pub struct Running {
    running: bool,
    pid: u32,
    version: &'static str,
    uptime_seconds: u64,
    indexes_loaded: usize,
    home: PathBuf,
}

impl Operation for Status {
    type Output = Running;

    fn run(&self, caller: &Caller) -> Result<Running> {
        let (uptime_seconds, home) =
            (caller.sidecar.started.elapsed().as_secs(), caller.sidecar.home.dir.clone());
        Ok(Running {
            running: true,
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION"),
            uptime_seconds,
            indexes_loaded: caller.engine.indexes_loaded(),
            home,
        })
    }

    fn show(
        &self,
        Running { pid, version, uptime_seconds, home, .. }: &Running,
        screen: &mut Screen,
    ) {
        screen.line(format!(
            "aelf {version} has been running for {uptime_seconds} s as pid {pid}, in {}.",
            home.display()
        ));
    }
}

#[derive(clap::Args, Serialize, Deserialize)]
pub struct Stop {}

impl Operation for Stop {
    type Output = ();

    fn run(&self, caller: &Caller) -> Result<()> {
        caller.sidecar.leave.notify_one();
        Ok(())
    }

    fn show(&self, (): &(), _: &mut Screen) {}
}
