//! Other programs' stores and notes. Each reader makes a [`Foreign`], and one function takes it in.

mod aelfrice;
mod ai_iq;
mod ai_memory;
mod database;
pub mod markdown;
pub mod openclaw;
mod small;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use database::Database;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::Engine;
use crate::capture::Privacy;
use crate::policy::{Actor, Right};
use crate::record::{Edge, Id, Kind, Memory, Relation, Scope, Source, Status};
use crate::remember::Occasion;
use crate::store::{Action, Change, Event, Filter, State};
use crate::text::topics::automatic_tags;
use crate::transfer::Imported;

/// In a note's metadata: the hash of its file's path.
const FILE: &str = "file";

/// What was read, not yet in any scope of aelf's.
#[derive(Default)]
pub struct Foreign {
    pub system: &'static str,
    items: Vec<Item>,
    /// Between the names of items.
    links: Vec<(String, Edge, String)>,
    /// The files of notes that it is all of.
    files: Vec<String>,
}

struct Item {
    /// Unique within its store.
    name: String,
    /// Its scope has only the namespace and persona that it names.
    memory: Memory,
    project: Belongs,
    /// What it went through, oldest first, each with the state that it left.
    past: Vec<Step>,
}

#[derive(Clone, PartialEq)]
enum Belongs {
    /// To where it is imported.
    Here,
    To(String),
    Everywhere,
}

struct Step {
    at: Timestamp,
    cause: String,
    valence: Option<f64>,
    after: Memory,
}

impl Foreign {
    /// Reads a SQLite store or a folder, on a copy under `work`.
    pub fn read(path: &Path, work: &Path, now: Timestamp) -> Result<Self> {
        if path.is_dir() {
            return if path.join("personas.json").exists() {
                ai_memory::read_folder(path, work, now)
            } else {
                markdown::read_folder(path, now)
            };
        }
        let db = Database::copy_of(path, work, now)?;
        type Read = fn(&Database) -> Result<Foreign>;
        let readers: [(_, _, Read); 6] = [
            ("beliefs", "lock_level", aelfrice::read),
            ("memories", "category", ai_iq::read),
            ("memories", "experience", ai_memory::read),
            ("memories", "ai_interpretation", small::read_aigpt),
            ("memories", "namespace", small::read_aimemo),
            ("memory", "backlog", |_| {
                bail!("it is a store or a backup of aelf's own; `aelf restore` takes those")
            }),
        ];
        for (table, column, read) in readers {
            if db.has(table, column)? {
                return read(&db);
            }
        }
        bail!("it is a SQLite file, but no store of aelfrice, ai-iq, ai-memory, aigpt or aimemo")
    }

    fn new(system: &'static str) -> Self {
        Self { system, ..Self::default() }
    }

    fn add(&mut self, name: String, memory: Memory, project: Belongs) -> &mut Item {
        let at = self.items.len();
        self.items.push(Item { name, memory, project, past: Vec::new() });
        &mut self.items[at]
    }

    fn link(
        &mut self,
        from: String,
        relation: Relation,
        to: String,
        at: Option<Timestamp>,
    ) -> &mut Edge {
        let last = self.links.len();
        self.links.push((from, Edge { at, ..Edge::new(Id::nil(), relation, Id::nil()) }, to));
        &mut self.links[last].1
    }

    /// The names of the projects that it speaks of.
    pub fn projects(&self) -> BTreeSet<&str> {
        let name = |item| {
            if let &Item { project: Belongs::To(ref name), .. } = item {
                Some(name.as_str())
            } else {
                None
            }
        };
        self.items.iter().filter_map(name).collect()
    }

    /// Whether any of it names a project, namespace or persona, or holds everywhere.
    pub fn leaves_its_place(&self) -> bool {
        self.items
            .iter()
            .any(|item| item.project != Belongs::Here || item.memory.scope != Scope::default())
    }
}

impl Engine {
    /// Takes in all of it or none. `projects` has an id for each of [`Foreign::projects`].
    /// Nothing counts as the user's words unless they are the `actor`.
    pub fn adopt(
        &self,
        foreign: Foreign,
        here: &Scope,
        projects: &dyn Fn(&str) -> Option<Id>,
        actor: Actor,
        screen: Option<Privacy>,
    ) -> Result<Imported> {
        let Foreign { system, items, links, files } = foreign;
        self.write_as(actor, &format!("imported from {system}"), |change| {
            change.screen = screen;
            let (mut tally, mut ids) = (Imported::default(), HashMap::default());
            let mut present = HashSet::default();
            for mut item in items.into_iter().filter(|item| !item.memory.text.trim().is_empty()) {
                let Scope { namespace, persona, .. } = item.memory.scope.clone();
                let scope = Scope {
                    project: match &item.project {
                        Belongs::Here if namespace.is_none() => here.project,
                        Belongs::To(name) => projects(name),
                        _ => None,
                    },
                    namespace: namespace.or(here.namespace.clone()),
                    persona: persona
                        .or(here.persona.clone())
                        .filter(|_| item.memory.kind != Kind::Persona),
                };
                // The same each time, so that a second import knows it even after it was edited here.
                let digest =
                    crate::text::hash(&[system, &item.name, &item.memory.text, &scope.key()]);
                let id = Id::from_parts(
                    item.memory.at.as_millisecond().max(0) as u64,
                    u128::from_be_bytes(digest),
                );
                for memory in
                    item.past.iter_mut().map(|step| &mut step.after).chain([&mut item.memory])
                {
                    *memory = change.screened(memory, None)?.into_owned();
                    (memory.id, memory.scope) = (id, scope.clone());
                    memory.add_tags(automatic_tags(&memory.text));
                    if actor.may(Right::SpeakAsUser).is_err() {
                        (memory.source, memory.locked) = (Source::Import, false);
                    }
                }
                let name = item.name.clone();
                let stored = change.adopt(item, &mut tally).with_context(|| name.clone())?;
                present.extend(stored.map(|(id, _)| id));
                ids.extend(stored.map(|stored| (name, stored)));
            }
            for (from, edge, to) in links {
                let (Some(&(from, new_from)), Some(&(to, new_to))) = (ids.get(&from), ids.get(&to))
                else {
                    continue;
                };
                let edge = Edge { from, to, ..edge };
                let is_mirrored = edge.relation == Relation::RelatesTo
                    && change.edge(to, edge.relation, from)?.is_some();
                // Between two that were here before, an edge that was removed stays so.
                let is_fresh = change.mark_handled(crate::text::hash(&[
                    "link",
                    &from.to_string(),
                    edge.relation.name(),
                    &to.to_string(),
                ]))?;
                if edge.relation == Relation::Mentions {
                    change.put_edge(&edge)?;
                } else if from != to && !is_mirrored && (is_fresh || new_from || new_to) {
                    change.link(edge)?;
                }
            }
            if !files.is_empty() {
                change.follow_files(here, &files, &present, &mut tally)?;
            }
            Ok(tally)
        })
    }
}

impl Change<'_> {
    /// Retires the notes that are no longer in their file, and revives those that are back.
    fn follow_files(
        &mut self,
        scope: &Scope,
        files: &[String],
        present: &HashSet<Id>,
        tally: &mut Imported,
    ) -> Result<()> {
        for (from, to) in [(Status::Live, Status::Expired), (Status::Expired, Status::Live)] {
            let imported =
                Filter { status: Some(from), source: Some(Source::Import), ..Filter::default() };
            let has_moved = |note: &Memory| {
                let is_theirs =
                    note.metadata.get(FILE).is_some_and(|own| files.iter().any(|file| own == file));
                is_theirs
                    && present.contains(&note.id) == (to == Status::Live)
                    && note.owner().is_none()
            };
            for note in self.list_where(std::slice::from_ref(scope), &imported, has_moved)? {
                tally.retired += usize::from(to == Status::Expired);
                let action = if to == Status::Live { Action::Restored } else { Action::Expired };
                self.save(&Memory { status: to, ..note }, action)?;
            }
        }
        Ok(())
    }

    /// Gives its id here and whether it is new, or nothing if it was forgotten.
    fn adopt(
        &mut self,
        Item { memory, past, .. }: Item,
        tally: &mut Imported,
    ) -> Result<Option<(Id, bool)>> {
        let is_one_of_a_series =
            memory.kind.is_bookkeeping() || matches!(memory.kind, Kind::Run | Kind::Prediction);
        let twin = match &memory.key {
            Some(key) => self.by_key(&memory.scope, key)?,
            None if is_one_of_a_series => None,
            None => {
                self.with_text(&memory.text)?.into_iter().find(|known| known.scope == memory.scope)
            }
        };
        if let Some(known) = self.get(memory.id)?.or(twin) {
            let id = known.id;
            let is_next_version = memory.key.is_some()
                && known.text != memory.text
                && known.at < memory.at
                && known.status == Status::Live
                && !known.locked;
            let is_new_lock = memory.locked
                && !known.locked
                && known.id != memory.id
                && known.status == Status::Live;
            if is_next_version
                || is_new_lock
                    && self.history(id)?.iter().all(|event| event.action != Action::Demoted)
            {
                tally.locks += usize::from(memory.locked);
                tally.updated += 1;
                self.remember(memory, Occasion::Requested)?;
            } else {
                tally.known += 1;
            }
            return Ok(Some((id, false)));
        }
        if self.was_forgotten(&memory)? {
            tally.forgotten += 1;
            return Ok(None);
        }
        self.put(&memory, None)?;
        let last =
            Step { at: memory.at, cause: String::new(), valence: None, after: memory.clone() };
        let (mut before, mut latest) = (None, Timestamp::MIN);
        for Step { at, cause, valence, after } in past.into_iter().chain([last]) {
            let after = Some(State::Memory(Box::new(after)));
            let action = if before.is_none() {
                Action::Added
            } else if valence.is_some() {
                Action::Feedback
            } else {
                Action::Updated
            };
            if before != after {
                latest = latest.max(at);
                let cause = if cause.is_empty() {
                    self.cause.clone()
                } else {
                    format!("{cause}; {}", self.cause)
                };
                self.append(&Event {
                    at: latest,
                    cause,
                    valence,
                    before,
                    after: after.clone(),
                    ..self.event(memory.id, action)
                })?;
            }
            before = after;
        }
        tally.added += 1;
        tally.locks += usize::from(memory.locked);
        Ok(Some((memory.id, true)))
    }
}
