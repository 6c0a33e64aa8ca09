//! JSON Lines in and out. A line is one memory; a whole-store export also has lines, marked
//! by `record`, for edges, history, tombstones and settings.

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashSet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::Engine;
use crate::capture::Privacy;
use crate::confidence::Confidence;
use crate::policy::{Actor, Right};
use crate::purge::purge_mark;
use crate::record::{Details, Edge, Id, Kind, Memory, Scope, Source, Status};
use crate::remember::{Effect, Occasion};
use crate::store::{Change, Event};
use crate::time::parse_time;

/// Dated lines this close together are turns of one conversation.
const SAME_CONVERSATION_SECONDS: i64 = 300;

/// A line of a whole-store export.
#[derive(Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
enum Record {
    Memory(Box<Memory>),
    Edge(Edge),
    Event(Box<Event>),
    Tombstone { hash: String, at: Timestamp },
    Setting { key: String, value: Value },
}

/// A memory as anyone may write it. Only `text` is needed.
#[derive(Deserialize)]
struct Line {
    text: String,
    id: Option<Value>,
    key: Option<Value>,
    kind: Option<Kind>,
    source: Option<Value>,
    tags: Option<Tags>,
    priority: Option<Value>,
    interpretation: Option<String>,
    priority_score: Option<f64>,
    confidence: Option<Confidence>,
    locked: Option<Value>,
    repeats: Option<u32>,
    at: Option<String>,
    expires_at: Option<String>,
    conversation: Option<String>,
    details: Option<Details>,
    metadata: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "tags must be a list of words")]
enum Tags {
    List(Vec<String>),
    CommaSeparated(String),
}

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub added: usize,
    pub updated: usize,
    /// Already there.
    pub known: usize,
    /// Left out, because they were forgotten before.
    pub forgotten: usize,
    pub locks: usize,
    /// Notes that are no longer in the file that they came from.
    pub retired: usize,
}

impl Engine {
    /// The live memories of some scopes.
    pub fn export(&self, scopes: &[Scope]) -> Result<String> {
        let (mut lines, now) = (String::new(), self.now());
        let mut add = |memory: Memory| {
            if memory.is_live(now) { push_line(&mut lines, &memory) } else { Ok(()) }
        };
        self.read(|store| {
            scopes.iter().try_for_each(|scope| store.each_memory(Some(scope), &mut add))
        })?;
        Ok(lines)
    }

    /// Everything, with the settings under `folders`. With a scope, only what is in its namespace.
    pub fn export_all(&self, folders: &[&str], only: Option<&Scope>) -> Result<String> {
        let (mut lines, mut inside) = (String::new(), HashSet::default());
        let namespace = only.and_then(|scope| scope.namespace.as_ref());
        let mut add = |record: Record| push_line(&mut lines, &record);
        self.read(|store| {
            for folder in folders.iter().filter(|_| namespace.is_none()) {
                for key in store.setting_keys(folder)? {
                    add(Record::Setting { value: store.setting(&key)?.unwrap_or_default(), key })?;
                }
            }
            store.each_memory(None, |memory| {
                let is_inside = only.is_none() || memory.scope.namespace.as_ref() == namespace;
                if is_inside && inside.insert(memory.id) {
                    add(Record::Memory(Box::new(memory)))
                } else {
                    Ok(())
                }
            })?;
            let mut edges = store
                .all_edges()?
                .into_iter()
                .filter(|edge| inside.contains(&edge.from) && inside.contains(&edge.to));
            edges.try_for_each(|edge| add(Record::Edge(edge)))?;
            store.each_event(|event| {
                if inside.contains(&event.memory) {
                    add(Record::Event(Box::new(event)))
                } else {
                    Ok(())
                }
            })?;
            let hex = |hash| format!("{:032x}", u128::from_be_bytes(hash));
            let mut tombstones = store.tombstones()?.into_iter().filter(|_| namespace.is_none());
            tombstones.try_for_each(|(hash, at)| add(Record::Tombstone { hash: hex(hash), at }))
        })?;
        Ok(lines)
    }

    /// Imports all lines or none. Only the user's can claim a source or a lock.
    pub fn import(
        &self,
        lines: &str,
        scope: &Scope,
        actor: Actor,
        screen: Option<Privacy>,
    ) -> Result<Imported> {
        self.write_as(actor, "imported", |change| {
            change.screen = screen;
            let mut import = Import {
                change,
                scope,
                tally: Imported::default(),
                restored: HashSet::default(),
                turn: None,
            };
            let is_blank = |c: char| c.is_whitespace() || c == '\u{feff}';
            if let Ok(array) = serde_json::from_str::<Vec<&RawValue>>(lines.trim_matches(is_blank))
            {
                for (number, item) in (1..).zip(array) {
                    import.line(item.get()).with_context(|| format!("item {number}"))?;
                }
            } else {
                for (number, line) in (1..).zip(lines.lines().flat_map(|line| line.split('\r'))) {
                    if !line.trim_matches(is_blank).is_empty() {
                        import
                            .line(line.trim_matches(is_blank))
                            .with_context(|| format!("line {number}"))?;
                    }
                }
            }
            // A whole store brings its own links.
            if !import.restored.is_empty() {
                import.change.worded.clear();
            }
            Ok(import.tally)
        })
    }
}

fn priority(text: &str) -> Result<u8> {
    let whole = text
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| number.fract() == 0.0 && (0.0..=10.0).contains(number));
    Ok(whole
        .with_context(|| format!("priority is a whole number from 0 to 10, and not {text:?}"))?
        as u8)
}

fn push_line(lines: &mut String, document: &impl Serialize) -> Result<()> {
    *lines += &serde_json::to_string(document)?;
    lines.push('\n');
    Ok(())
}

struct Import<'a, 'b> {
    change: &'a mut Change<'b>,
    scope: &'a Scope,
    tally: Imported,
    /// Memories of a whole-store export that were new here. Only they take its history.
    restored: HashSet<Id>,
    /// The time and conversation of the last dated line.
    turn: Option<(Timestamp, String)>,
}

impl Import<'_, '_> {
    fn line(&mut self, line: &str) -> Result<()> {
        let fields: Map<String, Value> = serde_json::from_str(line).map_err(|cause| {
            let problem = cause.to_string().replace(" at line 1 column ", " at column ");
            anyhow::anyhow!(
                "{problem}; each line must be one JSON object, such as {{\"text\": \"…\"}}"
            )
        })?;
        let given = fields
            .into_iter()
            .filter(|(name, value)| !value.is_null() && (value != "" || name == "text"));
        let fields: Map<String, Value> =
            given.map(|(name, value)| (name.trim().to_lowercase(), value)).collect();
        if fields.contains_key("record") {
            self.change.actor.may(Right::SpeakAsUser)?;
            return self.restore(serde_json::from_value(fields.into())?);
        }
        let memory = self.memory(serde_json::from_value(fields.into())?)?;
        self.tally.locks += usize::from(memory.locked);
        *match self.change.remember(memory, Occasion::Noticed)?.1 {
            Effect::Added => &mut self.tally.added,
            Effect::Updated => &mut self.tally.updated,
            Effect::Repeated | Effect::Unchanged => &mut self.tally.known,
            Effect::Forgotten => &mut self.tally.forgotten,
        } += 1;
        Ok(())
    }

    fn memory(&mut self, line: Line) -> Result<Memory> {
        let text_of = |value: Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let source = line
            .source
            .filter(|_| self.change.actor.may(Right::SpeakAsUser).is_ok())
            .and_then(|source| text_of(source).parse().ok());
        let (kind, source) = (line.kind.unwrap_or(Kind::Factual), source.unwrap_or(Source::Import));
        let mut memory = Memory::new(self.scope.clone(), kind, source, &line.text, self.change.now);
        if let Some(id) = line.id.and_then(|id| text_of(id).parse().ok())
            && self.change.get(id)?.is_none()
        {
            memory.id = id;
        }
        memory.conversation = line.conversation;
        if let Some(at) = line.at {
            memory.at = parse_time(&at)?;
            // A bare date says too little about what followed what.
            let has_time_of_day = at.contains(':');
            memory.conversation = memory
                .conversation
                .or_else(|| has_time_of_day.then(|| self.conversation_at(memory.at)));
        }
        match line.tags {
            Some(Tags::List(tags)) => memory.add_tags(tags),
            Some(Tags::CommaSeparated(tags)) => memory.add_tags(tags.split(',')),
            None => {}
        }
        Ok(Memory {
            key: line.key.map(text_of),
            priority: line
                .priority
                .map_or(Ok(memory.priority), |given| priority(&text_of(given)))?,
            interpretation: line.interpretation,
            priority_score: line.priority_score,
            confidence: line.confidence.unwrap_or(memory.confidence),
            locked: line.locked.is_some_and(|flag| text_of(flag).eq_ignore_ascii_case("true"))
                && source == Source::User,
            repeats: line.repeats.unwrap_or(1),
            expires_at: line.expires_at.as_deref().map(parse_time).transpose()?,
            details: line.details,
            metadata: line.metadata.unwrap_or_default(),
            ..memory
        })
    }

    fn conversation_at(&mut self, at: Timestamp) -> String {
        let goes_on = |(last, _): &(Timestamp, String)| {
            (0..=SAME_CONVERSATION_SECONDS).contains(&(at.as_second() - last.as_second()))
        };
        let name = self
            .turn
            .take()
            .filter(goes_on)
            .map_or_else(|| format!("import:{at}"), |(_, name)| name);
        self.turn = Some((at, name.clone()));
        name
    }

    fn restore(&mut self, record: Record) -> Result<()> {
        let change = &mut *self.change;
        match record {
            Record::Memory(memory) => {
                ensure!(
                    self.scope.namespace.is_none()
                        || self.scope.namespace == memory.scope.namespace,
                    "a whole-store export goes back where it came from, which is another namespace; to copy one, export it without --all"
                );
                let same_key =
                    memory.key.as_ref().map(|key| change.by_key(&memory.scope, key)).transpose()?;
                if change.get(memory.id)?.is_some() || same_key.flatten().is_some() {
                    self.tally.known += 1;
                } else if change.tombstone(purge_mark(memory.id))?.is_some()
                    || memory.status != Status::Deleted && change.was_forgotten(&memory)?
                {
                    self.tally.forgotten += 1;
                } else {
                    change.put(&memory, None)?;
                    self.restored.insert(memory.id);
                    self.tally.added += 1;
                    self.tally.locks += usize::from(memory.locked);
                }
            }
            Record::Edge(edge) => {
                let is_here =
                    |id| anyhow::Ok(self.restored.contains(&id) || change.get(id)?.is_some());
                if is_here(edge.from)? && is_here(edge.to)? {
                    change.put_edge(&edge)?;
                }
            }
            Record::Event(event) if self.restored.contains(&event.memory) => {
                change.append(&event)?
            }
            Record::Tombstone { hash, at } => match u128::from_str_radix(&hash, 16) {
                Ok(hash) => change.put_tombstone(hash.to_be_bytes(), at)?,
                Err(_) => bail!("{hash:?} is not a hash"),
            },
            Record::Setting { key, value } if change.setting::<Value>(&key)?.is_none() => {
                change.set(&key, &value)?
            }
            _ => {}
        }
        Ok(())
    }
}
