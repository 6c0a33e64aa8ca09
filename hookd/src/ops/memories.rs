//! Adding, reading, changing and removing single memories.

use aelf_memory::capture::statements::kind_of;
use aelf_memory::confidence::Confidence;
use aelf_memory::embed::Urgency;
use aelf_memory::kinds::entity::EntityType;
use aelf_memory::record::short_id;
use aelf_memory::redact::{REDACTED, redact, redact_json};
use aelf_memory::remember::{Effect, Occasion, Remembered};
use aelf_memory::store::{Action, Change, Filter};
use aelf_memory::text::head;
use aelf_memory::time::parse_deadline;
use aelf_memory::{Edge, Id, Kind, Memory, Relation, Source, Status};
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::screen::{counted, local_time};
use super::{Caller, Operation, Screen, fraction};

/// What `add` and `update` can set besides the text.
#[derive(clap::Args, Clone, Default, Serialize, Deserialize)]
pub struct Attributes {
    /// Tags, separated by commas
    #[arg(long, value_delimiter = ',', visible_alias = "tag")]
    tags: Vec<String>,
    /// From 0 to 10; 5 is ordinary
    #[arg(long, value_parser = clap::value_parser!(u8).range(..=10))]
    priority: Option<u8>,
    /// When it stops holding: a date, or a span such as 30d
    #[arg(long, value_name = "WHEN")]
    expires: Option<String>,
    /// What you make of it; this is searched, and never injected
    #[arg(long, value_name = "TEXT")]
    interpretation: Option<String>,
    /// How much it matters, from 0 to 1; this sets the priority too
    #[arg(long, value_name = "SCORE", value_parser = fraction, conflicts_with = "priority")]
    priority_score: Option<f64>,
    /// People or things that it is about, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    entities: Vec<String>,
    /// A JSON object to keep with it
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Map<String, Value>>(text))]
    metadata: Option<Map<String, Value>>,
}

impl Attributes {
    fn apply_to(&self, memory: &mut Memory, caller: &Caller) -> Result<()> {
        memory.add_tags(redact(&self.tags.join(",")).split(','));
        if let Some(priority) = self.priority {
            (memory.priority, memory.priority_score) = (priority, None);
        }
        self.priority_score.inspect(|score| memory.set_priority_score(*score));
        if let Some(interpretation) = &self.interpretation {
            memory.interpretation =
                Some(redact(interpretation.trim()).into_owned()).filter(|text| !text.is_empty());
        }
        let mut metadata = Value::Object(self.metadata.clone().unwrap_or_default());
        redact_json(&mut metadata);
        memory.metadata.extend(serde_json::from_value::<Map<_, _>>(metadata)?);
        if let Some(when) = &self.expires {
            memory.expires_at = Some(parse_deadline(when, caller.engine.now())?);
        }
        Ok(())
    }

    /// A name that is not known yet is taken for a person's.
    fn link(&self, change: &mut Change, memory: &Memory, source: Source) -> Result<()> {
        for name in &self.entities {
            let entity = change.entity_or_new(&memory.scope, source, name, EntityType::Person)?;
            change.link(Edge::new(memory.id, Relation::About, entity.id))?;
        }
        Ok(())
    }
}

/// Remember something
///
/// Secrets in the text are redacted. The same text again counts up on the one memory.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Add {
    /// factual, requirement, preference, correction, decision, learning, architecture,
    /// workflow, project, contact, pending or error
    #[arg(value_parser = kind_to_add)]
    kind: Kind,
    /// What to remember
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Your own name for it; adding under the same key again replaces the text
    #[arg(long)]
    key: Option<String>,
    /// A memory that this one relates to
    #[arg(long, value_name = "ID")]
    related: Vec<String>,
    #[command(flatten)]
    attributes: Attributes,
}

impl Caller<'_> {
    /// Stores a statement, and returns once every lane can find it.
    pub(super) fn state(&self, memory: Memory) -> Result<Remembered> {
        self.state_with(memory, |_, _| Ok(()))
    }

    /// `link` draws its edges, in the same change.
    fn state_with(
        &self,
        memory: Memory,
        link: impl FnOnce(&mut Change, &Memory) -> Result<()>,
    ) -> Result<Remembered> {
        self.settle();
        let stated = self.write("added", |change| {
            let stated = self.engine.state(change, memory, Occasion::Requested, &[])?;
            link(change, &stated.memory)?;
            Ok(stated)
        })?;
        self.engine.embed(std::slice::from_ref(&stated.memory), Urgency::Query)?;
        Ok(stated)
    }
}

impl Screen {
    pub(super) fn remembered(&mut self, stated: &Remembered) {
        self.memory(&stated.memory, false);
        match stated.effect {
            _ if stated.memory.status == Status::Superseded => {
                self.aside("A later statement has replaced this.")
            }
            Effect::Repeated => {
                self.aside(format!("Already known; now stated {} times.", stated.memory.repeats))
            }
            Effect::Updated => self.aside("Replaced the text under this key."),
            _ => {}
        }
        if stated.memory.text.contains(REDACTED) {
            self.aside("A secret in it was redacted.");
        }
        stated
            .supersedes
            .iter()
            .for_each(|id| self.aside(format!("Supersedes {}.", short_id(*id))));
        for id in stated.conflicts_with.iter().map(|id| short_id(*id)) {
            self.aside(format!(
                "May conflict with {id}. If that one no longer holds: aelf forget {id}"
            ));
        }
    }
}

impl Operation for Add {
    type Output = Remembered;

    fn run(&self, caller: &Caller) -> Result<Remembered> {
        ensure_plain(self.kind)?;
        let related = self.related.iter().map(|id| caller.find(id)).collect::<Result<Vec<_>>>()?;
        let mut memory = Memory::new(
            Default::default(),
            self.kind,
            caller.source,
            self.text.trim(),
            caller.engine.now(),
        );
        self.attributes.apply_to(&mut memory, caller)?;
        memory.validate()?;
        let (scope, conversation) = (caller.scope_to_write()?, caller.conversation.clone());
        caller.state_with(
            Memory { scope, conversation, key: self.key.clone(), ..memory },
            |change, memory| {
                for other in related.iter().filter(|other| other.id != memory.id) {
                    change.link(Edge::new(memory.id, Relation::RelatesTo, other.id))?;
                }
                self.attributes.link(change, memory, caller.source)
            },
        )
    }

    fn show(&self, stated: &Remembered, screen: &mut Screen) {
        screen.remembered(stated);
    }
}

fn kind_to_add(word: &str) -> Result<Kind> {
    match word.to_lowercase().as_str() {
        "fact" => Ok(Kind::Factual),
        "rule" => Ok(Kind::Requirement),
        "todo" => Ok(Kind::Pending),
        other => other.parse().ok().with_context(|| {
            let plain = Kind::ALL.iter().filter(|kind| kind.is_plain() && **kind < Kind::Fix);
            let names: Vec<_> = plain.map(|kind| kind.name()).collect();
            format!("use one of: {}; or let `aelf remember TEXT` choose", names.join(", "))
        }),
    }
}

fn ensure_plain(kind: Kind) -> Result<()> {
    let command = match kind {
        _ if kind.is_plain() => return Ok(()),
        Kind::Belief => "believe",
        Kind::Prediction => "predict",
        Kind::Entity | Kind::Fact => "graph",
        Kind::Manual | Kind::Recipe | Kind::Gap => "tool",
        Kind::Usage => "skill used",
        Kind::Interaction => "evolution log",
        Kind::Analysis => "profile analyse",
        Kind::Exchange => "proxy",
        other => other.name(),
    };
    bail!("a memory of the kind {kind} is made by `aelf {command}`")
}

/// Remember something, and let aelf choose its kind
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Remember {
    /// What to remember
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    attributes: Attributes,
}

impl Operation for Remember {
    type Output = Remembered;

    fn run(&self, caller: &Caller) -> Result<Remembered> {
        let (kind, text, attributes) =
            (kind_of(head(&self.text, 1000)), self.text.clone(), self.attributes.clone());
        Add { kind, text, key: None, related: Vec::new(), attributes }.run(caller)
    }

    fn show(&self, stated: &Remembered, screen: &mut Screen) {
        screen.remembered(stated);
    }
}

/// List memories, newest first
///
/// The scanner's findings are listed only with a filter, such as `--kind finding`.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct List {
    /// Only these kinds, separated by commas
    #[arg(long, visible_alias = "category", value_delimiter = ',')]
    kind: Vec<Kind>,
    /// Only with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only from this source: user, agent, tool, import, unattended, repository or inferred
    #[arg(long)]
    source: Option<Source>,
    /// Only those that hold all of these words
    #[arg(long, value_name = "WORDS")]
    matching: Option<String>,
    /// Those that have gone unconfirmed for long
    #[arg(long, group = "state")]
    stale: bool,
    /// Those past their expiry
    #[arg(long, group = "state")]
    expired: bool,
    /// Those that a later statement replaced
    #[arg(long, group = "state")]
    superseded: bool,
    /// Those that were forgotten and can still be brought back
    #[arg(long, group = "state")]
    deleted: bool,
    /// Show whole texts
    #[arg(long)]
    full: bool,
    /// At most this many
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: usize,
}

impl Operation for List {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.settle();
        let (reach, now) = (caller.reach()?, caller.engine.now());
        let is_narrowed = !self.kind.is_empty()
            || self.source.is_some()
            || self.tag.is_some()
            || self.matching.is_some();
        let learned: Vec<Kind> =
            Kind::ALL.iter().copied().filter(|kind| *kind != Kind::Finding).collect();
        let kinds = if is_narrowed || self.stale { &self.kind } else { &learned };
        let filter = Filter {
            source: self.source,
            tag: self.tag.as_ref().map(|tag| tag.to_lowercase()),
            words: self.matching.clone(),
            stale_at: self.stale.then_some(now),
            ..Filter::of_kinds(kinds).first(self.limit)
        };
        let retired = [
            (self.expired, Status::Expired),
            (self.superseded, Status::Superseded),
            (self.deleted, Status::Deleted),
        ];
        caller.engine.read(|store| match retired.into_iter().find(|(chosen, _)| *chosen) {
            None => store.list_where(&reach, &filter, |memory| memory.is_live(now)),
            Some((_, status)) => {
                let mut found =
                    store.list(&reach, &Filter { status: Some(status), ..filter.clone() })?;
                if self.expired {
                    found.extend(store.list(&reach, &Filter { expired_at: Some(now), ..filter })?);
                    found.iter_mut().for_each(|memory| memory.status = Status::Expired);
                }
                found.truncate(self.limit);
                Ok(found)
            }
        })
    }

    fn show(&self, memories: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(memories, self.full, "No such memories.");
        if memories.len() == self.limit {
            screen.aside(format!("These are the newest {}; --limit shows more.", self.limit));
        }
    }
}

/// Show one memory in full, with its links
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Get {
    /// Its id, whole or short
    id: String,
}

#[derive(Serialize)]
pub struct Detail {
    #[serde(flatten)]
    memory: Memory,
    /// After decay.
    confidence_now: Confidence,
    stale: bool,
    links: Vec<Link>,
}

#[derive(Serialize)]
struct Link {
    #[serde(flatten)]
    edge: Edge,
    other: Memory,
}

impl Operation for Get {
    type Output = Detail;

    fn run(&self, caller: &Caller) -> Result<Detail> {
        let (memory, reach, now) =
            (caller.find(&self.id)?, caller.reach_by_id()?, caller.engine.now());
        let mut links = Vec::new();
        caller.engine.read(|store| {
            for edge in store.edges_of(memory.id, Relation::ALL, 10)? {
                let other =
                    store.get(edge.other(memory.id))?.filter(|other| reach.contains(&other.scope));
                links.extend(other.map(|other| Link { edge, other }));
            }
            Ok(())
        })?;
        Ok(Detail {
            confidence_now: memory.confidence_at(now),
            stale: memory.is_stale(now),
            memory,
            links,
        })
    }

    fn show(
        &self,
        Detail { memory, confidence_now: sure, stale, links }: &Detail,
        screen: &mut Screen,
    ) {
        screen.line(format!("{}{}\n", memory.text.trim(), memory.remarks()));
        screen.field("id", format!("{} ({})", memory.short_id(), memory.id));
        let marks = [
            (memory.locked, ", locked"),
            (*stale, ", stale"),
            (sure.is_disputed(), ", not injected after harmful feedback"),
        ];
        let marks: String =
            marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| *mark).collect();
        screen.field("kind", format!("{}, {}{marks}", memory.kind, memory.status));
        screen.field("project", screen.scope_name(&memory.scope));
        screen.field(
            "source",
            format!(
                "{}, {}, {}",
                memory.speaker(),
                counted(memory.repeats as usize, "time"),
                local_time(memory.at)
            ),
        );
        screen.field(
            "confidence",
            format!("{:.2} (α {:.2}, β {:.2})", sure.mean(), sure.alpha, sure.beta),
        );
        screen.field("priority", memory.priority);
        screen.fields([
            ("persona", memory.scope.persona.clone()),
            ("key", memory.key.clone().filter(|_| memory.composed_by().is_none())),
            ("tags", Some(memory.tags.join(", "))),
            ("expires", memory.expires_at.map(local_time)),
            ("meaning", memory.interpretation.clone()),
            ("score", memory.priority_score.map(|score| score.to_string())),
            (
                "metadata",
                (!memory.metadata.is_empty())
                    .then(|| Value::Object(memory.metadata.clone()).to_string()),
            ),
        ]);
        for Link { edge, other } in links {
            let (from, to) =
                if edge.from == memory.id { ("This", "that") } else { ("That", "this") };
            screen.heading(format!("{from} {} {to}:", edge.relation.verb()));
            screen.memory(other, false);
        }
    }
}

/// Change a memory's text or attributes
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Update {
    /// Its id, whole or short
    id: String,
    /// The new text
    text: Option<String>,
    /// The new kind
    #[arg(long)]
    kind: Option<Kind>,
    /// Tags to take off, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "TAGS")]
    untag: Vec<String>,
    #[command(flatten)]
    attributes: Attributes,
}

impl Operation for Update {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let updated = caller.change(&self.id, "updated", |change, mut memory| {
            ensure!(
                memory.status != Status::Deleted,
                "{0} was forgotten; `aelf undelete {0}` brings it back",
                self.id
            );
            if let Some(text) = self
                .text
                .as_ref()
                .map(|text| redact(text.trim()))
                .filter(|text| *text != memory.text)
            {
                if let Some(command) = memory.composed_by() {
                    bail!(
                        "the text of {} follows from its fields; change them with `aelf {command}`",
                        self.id
                    );
                }
                // New words are their writer's, and feedback on the old ones says nothing about them.
                let confidence =
                    if memory.locked || matches!(memory.kind, Kind::Belief | Kind::Prediction) {
                        memory.confidence
                    } else {
                        Confidence::prior(memory.kind, caller.source)
                    };
                let (source, now) = (caller.source, change.now);
                memory = Memory { source, confidence, at: now, confirmed_at: now, ..memory }
                    .reworded(text.into_owned());
            }
            if let Some(kind) = self.kind.filter(|kind| *kind != memory.kind) {
                ensure!(
                    memory.kind.is_plain(),
                    "a memory of the kind {} keeps its kind",
                    memory.kind
                );
                ensure!(
                    caller.is_user() || memory.source != Source::User,
                    "only the user changes the kind of what they said"
                );
                memory.kind = ensure_plain(kind).map(|()| kind)?;
            }
            self.attributes.apply_to(&mut memory, caller)?;
            memory.tags.retain(|tag| !self.untag.iter().any(|gone| gone.eq_ignore_ascii_case(tag)));
            change.save(&memory, Action::Updated)?;
            self.attributes.link(change, &memory, caller.source).map(|()| memory)
        })?;
        caller.embedded(updated)
    }

    fn show(&self, memory: &Memory, screen: &mut Screen) {
        screen.memory(memory, false);
    }
}

/// Forget memories, in a way that can be taken back
///
/// They leave every lane at once, and are not learned again from the same source.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Forget {
    /// Ids, or words that just one memory holds
    #[arg(required = true)]
    which: Vec<String>,
}

impl Operation for Forget {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        let memories = caller.pick(&self.which)?;
        memories.iter().try_for_each(|memory| memory.ensure_open_to(caller.source))?;
        caller.write("forgotten", |change| {
            memories.into_iter().map(|memory| change.forget(memory)).collect()
        })
    }

    fn show(&self, forgotten: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(forgotten, false, "");
        let ids: Vec<String> = forgotten.iter().map(Memory::short_id).collect();
        screen.aside(format!("To take it back: aelf undelete {}", ids.join(" ")));
    }
}

/// Bring back memories that were forgotten, superseded or expired
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Undelete {
    /// Their ids; `aelf list --deleted` shows them
    #[arg(required = true)]
    ids: Vec<String>,
}

impl Operation for Undelete {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        let memories = self.ids.iter().map(|id| caller.find(id)).collect::<Result<Vec<_>>>()?;
        memories.iter().try_for_each(|memory| memory.ensure_open_to(caller.source))?;
        caller.write("restored", |change| {
            memories.into_iter().map(|memory| change.undelete(memory)).collect()
        })
    }

    fn show(&self, restored: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(restored, false, "");
    }
}

/// Erase memories for good
///
/// They go from the index, the history, the write-ahead log and the backups, along with the
/// snapshots that retell them. Only a hash stays, so that they are not learned again.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Purge {
    /// Their ids. Words are not enough for something that cannot be taken back
    #[arg(required = true)]
    ids: Vec<String>,
}

impl Operation for Purge {
    type Output = Vec<Id>;

    fn run(&self, caller: &Caller) -> Result<Vec<Id>> {
        let memories = self.ids.iter().map(|id| caller.find(id)).collect::<Result<Vec<_>>>()?;
        memories.iter().try_for_each(|memory| memory.ensure_open_to(caller.source))?;
        caller.sidecar.purge(&memories)
    }

    fn show(&self, erased: &Vec<Id>, screen: &mut Screen) {
        let ids: Vec<String> = erased.iter().map(|id| short_id(*id)).collect();
        screen.line(format!(
            "Erased {} for good: {}",
            counted(erased.len(), "memory"),
            ids.join(" ")
        ));
    }
}
