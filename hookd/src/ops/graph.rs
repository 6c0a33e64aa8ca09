//! The knowledge graph: entities, the edges between them, and their facts.

use aelf_memory::Source;
use aelf_memory::kinds::entity::{Entity, EntityType, Fact, FactHistory};
use aelf_memory::record::looks_like_id;
use aelf_memory::store::Change;
use aelf_memory::time::parse_moment;
use aelf_memory::views::map::Map;
use aelf_memory::{Edge, Kind, Memory, Relation, Scope, Status};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::screen::{counted, local_time};
use super::{Caller, Operation, Screen, operations};

const LINKS_SHOWN: u32 = 20;

operations! {
    /// Keep entities, how they relate and facts about them; a prompt that names one gets what is near it
    GraphOps {
        Add(AddEntity),
        Rel(Rel),
        Fact(SetFact),
        Get(GetEntity),
        List(ListEntities),
        Spread(Spread),
        AutoLink(AutoLink),
        Export(Draw),
    }
}

impl Caller<'_> {
    /// An entity, a piece of scanned code, or the memory with this id.
    pub(super) fn known_node(&self, name: &str) -> Result<Option<Memory>> {
        let by_id = || looks_like_id(name).then(|| self.find(name).ok()).flatten();
        Ok(self.engine.node(&self.reach()?, name)?.or_else(by_id))
    }

    pub(super) fn node(&self, name: &str) -> Result<Memory> {
        self.known_node(name)?.with_context(|| {
            format!(
                "there is no entity {name:?}; `aelf graph list` shows them, and `aelf graph add` \
                 makes one"
            )
        })
    }
}

/// Add an entity, or change its type and summary
#[derive(clap::Args, Serialize, Deserialize)]
pub struct AddEntity {
    /// person, project, org, feature, concept, tool or service
    #[arg(id = "type", value_name = "TYPE")]
    sort: EntityType,
    /// Its name
    name: String,
    /// What it is
    summary: Option<String>,
}

impl Operation for AddEntity {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let mut entity =
            Entity::new(&self.name, self.sort, self.summary.as_deref().unwrap_or_default())?;
        let scope = caller.scope_to_write()?;
        let known = caller.engine.read(|store| store.entity(&[scope], &self.name))?;
        if let Some(known) =
            known.as_ref().and_then(Memory::entity).filter(|_| self.summary.is_none())
        {
            entity.summary.clone_from(&known.summary);
        }
        caller.keep(caller.compose(entity)?)
    }

    fn show(&self, entity: &Memory, screen: &mut Screen) {
        screen.memory(entity, false);
    }
}

/// Say how one entity relates to another; one that is not known yet becomes a concept
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Rel {
    /// An entity's name, or a memory's id
    from: String,
    /// uses, depends_on, requires, leads_to, prevents, resolves, blocks, built_by, owns, works_on, knows, related_to, supports or cites
    #[arg(value_parser = drawn)]
    relation: Relation,
    /// An entity's name, or a memory's id
    to: String,
    /// Why, or how
    note: Option<String>,
}

fn drawn(text: &str) -> Result<Relation, String> {
    let all =
        || Relation::DRAWN.iter().map(|relation| relation.name()).collect::<Vec<_>>().join(", ");
    Relation::spelled(text)
        .ok()
        .filter(|relation| Relation::DRAWN.contains(relation))
        .ok_or_else(|| format!("use one of: {}", all()))
}

#[derive(Serialize)]
pub struct Link {
    #[serde(flatten)]
    edge: Edge,
    sentence: String,
}

impl Operation for Rel {
    type Output = Link;

    fn run(&self, caller: &Caller) -> Result<Link> {
        let known = [caller.known_node(&self.from)?, caller.known_node(&self.to)?];
        // A new end goes beside the other, which a person may have named from outside its project.
        let beside = known
            .iter()
            .flatten()
            .find_map(|end| end.scope.project)
            .filter(|_| caller.spans_projects());
        let scope =
            beside.map_or_else(|| caller.scope_to_write(), |project| Ok(caller.within(project)))?;
        caller.write("related", |change| {
            let mut end = |known: &Option<Memory>, name: &str| match known {
                Some(known) => Ok(known.clone()),
                None => new_end(change, &scope, caller.source(), name),
            };
            let (from, to) = (end(&known[0], &self.from)?, end(&known[1], &self.to)?);
            ensure!(from.id != to.id, "both ends are the same");
            let edge = Edge { note: self.note.clone(), ..Edge::new(from.id, self.relation, to.id) };
            ensure_stays_within(&scope, &edge, [&from.scope, &to.scope])?;
            let edge = change.relate(edge)?;
            Ok(Link { sentence: change.sentence(&edge)?, edge })
        })
    }

    fn show(&self, link: &Link, screen: &mut Screen) {
        screen.line(&link.sentence);
    }
}

fn new_end(change: &mut Change, scope: &Scope, source: Source, name: &str) -> Result<Memory> {
    let is_id = looks_like_id(name)
        && name.contains(|c: char| c.is_ascii_digit())
        && name == name.to_lowercase();
    ensure!(
        !is_id,
        "no memory has the id {name}; if that is an entity's name, `aelf graph add` it first"
    );
    change.entity_or_new(scope, source, name, EntityType::Concept)
}

/// An edge has no scope, and is seen wherever both its ends are.
fn ensure_stays_within(scope: &Scope, edge: &Edge, ends: [&Scope; 2]) -> Result<()> {
    ensure!(
        scope.persona.is_none() || ends.iter().any(|end| end.persona.is_some()),
        "both ends are shared by all personas, so the link would be too; add --shared if that is \
         what you want"
    );
    ensure!(
        scope.project.is_none()
            || edge.note.is_none()
            || ends.iter().any(|end| end.project.is_some()),
        "both ends are global, so every project would see the note; add --global if that is what \
         you want"
    );
    Ok(())
}

/// Set a fact of an entity; its earlier values are kept
#[derive(clap::Args, Serialize, Deserialize)]
pub struct SetFact {
    /// The entity's name
    entity: String,
    /// What the fact is called
    key: String,
    /// Its value
    #[arg(allow_hyphen_values = true)]
    value: String,
}

impl Operation for SetFact {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let node = caller.node(&self.entity)?;
        let name = node.entity().map_or(&self.entity, |entity| &entity.name);
        let scope = match node.scope.project {
            Some(project) => caller.within(project),
            None if caller.spans_projects() => caller.base.clone(),
            None => caller.scope_to_write()?,
        };
        let fact = Memory::composed(
            scope,
            caller.source(),
            Fact::new(name, &self.key, &self.value)?,
            caller.engine.now(),
        );
        caller.embedded(caller.write("set", |change| change.set_fact(fact, &node))?)
    }

    fn show(&self, fact: &Memory, screen: &mut Screen) {
        screen.memory(fact, false);
    }
}

/// Show an entity with its facts, its edges and the memories that name it
#[derive(clap::Args, Serialize, Deserialize)]
pub struct GetEntity {
    /// Its name
    name: String,
    /// As it was known at this date or time
    #[arg(long, value_name = "WHEN")]
    as_of: Option<String>,
}

#[derive(Serialize)]
pub struct Dossier {
    entity: Memory,
    facts: Vec<FactHistory>,
    relationships: Vec<Link>,
    /// The latest.
    memories: Vec<Memory>,
}

impl Operation for GetEntity {
    type Output = Dossier;

    fn run(&self, caller: &Caller) -> Result<Dossier> {
        let as_of = self
            .as_of
            .as_ref()
            .map_or(Ok(Timestamp::MAX), |when| parse_moment(when, caller.engine.now()))?;
        let entity = caller.node(&self.name)?;
        caller.read(|store, reach| {
            let mut relationships = Vec::new();
            for (edge, _) in store.neighbours(reach, entity.id, Relation::DRAWN, LINKS_SHOWN)? {
                relationships.extend(
                    edge.at
                        .is_none_or(|at| at <= as_of)
                        .then_some(Link { sentence: store.sentence(&edge)?, edge }),
                );
            }
            let linked = store
                .neighbours(reach, entity.id, &[Relation::About, Relation::Mentions], LINKS_SHOWN)?
                .into_iter();
            let mut memories: Vec<Memory> = linked
                .map(|(_, one)| one)
                .filter(|one| {
                    one.kind != Kind::Fact && one.status == Status::Live && one.at <= as_of
                })
                .collect();
            memories.sort_by_key(|memory| std::cmp::Reverse(memory.id));
            memories.dedup();
            let facts =
                store.facts(reach, entity.entity().map_or(&self.name, |own| &own.name), as_of)?;
            Ok(Dossier { entity: entity.clone(), facts, relationships, memories })
        })
    }

    fn show(&self, dossier: &Dossier, screen: &mut Screen) {
        screen.memory(&dossier.entity, true);
        for FactHistory { key, value, history, .. } in &dossier.facts {
            screen.field(key, value);
            for pair in history.windows(2).rev() {
                screen.aside(format!("{:14}was {} until {}", "", pair[0].1, local_time(pair[1].0)));
            }
        }
        dossier.relationships.iter().for_each(|link| screen.line(&link.sentence));
        if !dossier.memories.is_empty() {
            screen.heading("Named in");
            screen.memories(&dossier.memories, false, "");
        }
    }
}

/// List the entities, newest first
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ListEntities {
    /// Only this type
    #[arg(id = "type", value_name = "TYPE")]
    sort: Option<EntityType>,
    /// At most this many
    #[arg(long, default_value_t = 100, value_name = "N")]
    limit: usize,
}

impl Operation for ListEntities {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.listed(Kind::Entity, self.limit, |one| {
            self.sort.is_none_or(|sort| one.entity().is_some_and(|entity| entity.sort == sort))
        })
    }

    fn show(&self, entities: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(
            entities,
            false,
            "No such entities. `aelf graph add tool Redis` makes one.",
        );
    }
}

/// Find what is near an entity; activation halves with each edge
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Spread {
    /// Its name
    name: String,
    /// The same as --depth
    #[arg(conflicts_with = "depth", value_parser = clap::value_parser!(u32).range(1..=10))]
    hops: Option<u32>,
    /// How many edges away [default: 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10))]
    depth: Option<u32>,
    /// At most this many, the nearest first
    #[arg(long, default_value_t = 50, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=2000))]
    limit: u16,
}

impl Operation for Spread {
    type Output = Map;

    fn run(&self, caller: &Caller) -> Result<Map> {
        let (start, depth) = (caller.node(&self.name)?, self.depth.or(self.hops).unwrap_or(2));
        caller.read(|store, reach| store.map_around(reach, start, depth, self.limit.into()))
    }

    fn show(&self, map: &Map, screen: &mut Screen) {
        for node in &map.nodes {
            screen.page(&format!("{:.2} ", node.activation));
            screen.memory(&node.memory, false);
        }
        if map.is_cut {
            screen.aside("There is more; --limit shows it.");
        }
    }
}

/// Link every memory to the entities and the scanned code that it names
///
/// This happens as memories are written. Run it for code that was scanned after them.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct AutoLink {}

#[derive(Serialize)]
pub struct Linked {
    added: usize,
}

impl Operation for AutoLink {
    type Output = Linked;

    fn run(&self, caller: &Caller) -> Result<Linked> {
        caller.wait_for_capture();
        let reach: Vec<Scope> = caller.reach()?;
        Ok(Linked { added: caller.at_low_priority(|_| caller.engine.auto_link(&reach))? })
    }

    fn show(&self, Linked { added }: &Linked, screen: &mut Screen) {
        screen.line(format!(
            "Added {}. Every memory is linked to what it names.",
            counted(*added, "link")
        ));
    }
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize, Deserialize)]
enum Format {
    Mermaid,
    Dot,
}

/// Print the graph for Mermaid or Graphviz
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Draw {
    /// Only what is within two edges of this entity [default: all entities]
    name: Option<String>,
    /// mermaid or dot
    #[arg(
        long,
        value_enum,
        default_value = "mermaid",
        ignore_case = true,
        hide_possible_values = true
    )]
    format: Format,
    /// At most this many nodes
    #[arg(long, default_value_t = 200, value_name = "N")]
    limit: usize,
}

impl Operation for Draw {
    type Output = String;

    fn run(&self, caller: &Caller) -> Result<String> {
        let start = self.name.as_ref().map(|name| caller.node(name)).transpose()?;
        let map = caller.read(|store, reach| {
            start.map_or_else(
                || store.map_of_entities(reach, self.limit),
                |start| store.map_around(reach, start, 2, self.limit),
            )
        })?;
        let (drawing, comment) = match self.format {
            Format::Mermaid => (map.mermaid(), "%%"),
            Format::Dot => (map.dot(), "//"),
        };
        Ok(if map.is_cut {
            format!("{drawing}{comment} Cut at {} nodes; --limit shows more.\n", self.limit)
        } else {
            drawing
        })
    }

    fn show(&self, drawing: &String, screen: &mut Screen) {
        screen.page(drawing);
    }
}
