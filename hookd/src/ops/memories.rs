//! Adding a memory, and changing one.

use aelf_memory::capture::statements::kind_of;
use aelf_memory::confidence::Confidence;
use aelf_memory::kinds::entity::EntityType;
use aelf_memory::record::short_id;
use aelf_memory::redact::{REDACTED, redact, redact_json};
use aelf_memory::remember::{Effect, Occasion, Remembered};
use aelf_memory::store::{Action, Change};
use aelf_memory::text::head;
use aelf_memory::time::parse_deadline;
use aelf_memory::{Edge, Kind, Memory, Relation, Source, Status};
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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
        memory.add_tags(&self.tags);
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
        self.wait_for_capture();
        let stated = self.write("added", |change| {
            let stated = self.engine.state(change, memory, Occasion::Requested, &[])?;
            link(change, &stated.memory)?;
            Ok(stated)
        })?;
        Ok(Remembered { memory: self.embedded(stated.memory)?, ..stated })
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
            caller.source(),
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
                self.attributes.link(change, memory, caller.source())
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
            let plain = Kind::ALL.iter().filter(|kind| kind.is_written_by_people());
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
        Kind::Remark => bail!("a remark is picked up in a conversation; add a preference instead"),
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
                memory = change.made_own(memory)?;
                // New words are their writer's, and feedback on the old ones says nothing about them.
                let confidence =
                    if memory.locked || matches!(memory.kind, Kind::Belief | Kind::Prediction) {
                        memory.confidence
                    } else {
                        Confidence::prior(memory.kind, caller.source())
                    };
                let (source, now) = (caller.source(), change.now);
                memory = Memory { source, confidence, at: now, confirmed_at: now, ..memory }
                    .reworded(text.into_owned());
            }
            if let Some(kind) = self.kind.filter(|kind| *kind != memory.kind) {
                ensure!(
                    memory.kind.is_plain(),
                    "a memory of the kind {} keeps its kind",
                    memory.kind
                );
                memory.kind = ensure_plain(kind).map(|()| kind)?;
            }
            self.attributes.apply_to(&mut memory, caller)?;
            memory.tags.retain(|tag| !self.untag.iter().any(|gone| gone.eq_ignore_ascii_case(tag)));
            change.save(&memory, Action::Updated)?;
            self.attributes.link(change, &memory, caller.source()).map(|()| memory)
        })?;
        caller.embedded(updated)
    }

    fn show(&self, memory: &Memory, screen: &mut Screen) {
        screen.memory(memory, false);
    }
}
