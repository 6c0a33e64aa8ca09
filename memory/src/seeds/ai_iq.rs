//! ai-iq, whose graph tables OpenClaw also has.

use anyhow::Result;
use foldhash::HashMap;

use super::database::{Database, Row};
use super::{Belongs, Foreign, Step};
use crate::confidence::Confidence;
use crate::kinds::belief::{Belief, Prediction, Verdict};
use crate::kinds::entity::{Entity, EntityType, Fact};
use crate::kinds::run::{Run, RunState};
use crate::record::{DEFAULT_PRIORITY, Kind, MAX_PRIORITY, Memory, Relation, Status};
use crate::time::parse_day;

fn project(row: &Row) -> Belongs {
    row.get("project").map_or(Belongs::Here, Belongs::To)
}

pub fn read(db: &Database) -> Result<Foreign> {
    let (mut foreign, mut superseded) = (Foreign::new("ai-iq"), foldhash::HashSet::default());
    for row in db.rows("memory_relations")? {
        let relation = Relation::spelled(row.text("relation_type")).ok();
        superseded.extend(
            (relation == Some(Relation::Supersedes)).then(|| row.text("target_id").to_owned()),
        );
        let [from, to] = ["source_id", "target_id"].map(|column| row.pointer("memories", column));
        foreign
            .link(from, relation.unwrap_or(Relation::RelatesTo), to, row.time("created_at"))
            .note = row.get("relation_type").filter(|_| relation.is_none());
    }
    let (predictions, updates, mut places) =
        (db.rows("predictions")?, db.rows("belief_updates")?, HashMap::default());
    for row in db.rows("memories")? {
        let kind = row
            .text("category")
            .parse()
            .ok()
            .filter(|kind: &Kind| kind.is_plain() || *kind == Kind::Belief);
        let expires_at = row.time("expires_at");
        let status = match row.text("active") {
            "0" if superseded.contains(row.text("id")) => Status::Superseded,
            "0" if expires_at.is_some_and(|end| end <= db.now) => Status::Expired,
            "0" => Status::Deleted,
            _ => Status::Live,
        };
        let is_its = |other: &&Row| other.text("memory_id") == row.text("id");
        let tested = |how: &str| {
            predictions.iter().filter(is_its).filter(|one| one.text("status") == how).count() as u32
        };
        let belief = Belief { confirmed: tested("confirmed"), refuted: tested("refuted") };
        let mut memory = Memory {
            status,
            expires_at,
            key: row.get("topic_key"),
            // Its 0 means that none was given.
            priority: Some(row.count("priority").min(MAX_PRIORITY.into()) as u8)
                .filter(|given| *given > 0)
                .unwrap_or(DEFAULT_PRIORITY),
            confidence: Confidence {
                balance: belief.balance(),
                ..Confidence::stated(row.number("confidence").unwrap_or(0.7))
            },
            details: (kind == Some(Kind::Belief)).then(|| belief.into()),
            metadata: row.extras(&[
                "citations",
                "reasoning",
                "derived_from",
                "source",
                "revision_count",
                "access_count",
            ]),
            ..row.memory(kind.unwrap_or(Kind::Factual), row.text("content"))
        };
        memory.add_tags(
            row.commas("tags").into_iter().chain(row.get("category").filter(|_| kind.is_none())),
        );
        memory.metadata.extend(row.extras(if expires_at.is_none() {
            &["expires_at"]
        } else {
            &[]
        }));
        let at = |column: &str, update: &Row| Memory {
            confidence: Confidence::stated(update.number(column).unwrap_or(0.7)),
            ..memory.clone()
        };
        let first = updates.iter().find(is_its).map(|update| Step {
            at: memory.at,
            cause: String::new(),
            valence: None,
            after: at("old_confidence", update),
        });
        let later = updates.iter().filter(is_its).map(|update| Step {
            at: update.created(),
            cause: update.text("reason").to_owned(),
            valence: None,
            after: at("new_confidence", update),
        });
        let past = first.into_iter().chain(later).collect();
        places.insert(row.name(), project(&row));
        foreign.add(row.name(), memory, project(&row)).past = past;
    }
    for row in predictions {
        let (belief, stated) =
            (row.pointer("memories", "memory_id"), row.number("confidence").unwrap_or(0.5));
        let state = row.text("status").parse().unwrap_or(Verdict::Open);
        let prediction = Prediction {
            stated,
            state,
            deadline: parse_day(row.text("deadline"), db.now).ok(),
            expected: row.get("expected_outcome"),
            outcome: row.get("actual_outcome"),
            resolved_at: row.time("resolved_at"),
        };
        let confidence = Confidence {
            balance: -f64::from(state == Verdict::Refuted),
            ..Confidence::stated(stated)
        };
        let memory = Memory {
            confidence,
            details: Some(prediction.into()),
            ..row.memory(Kind::Prediction, row.text("prediction"))
        };
        foreign.add(row.name(), memory, places.get(&belief).cloned().unwrap_or(Belongs::Here));
        foreign.link(row.name(), Relation::Tests, belief, Some(row.created()));
    }
    for row in db.rows("runs")? {
        let run = Run {
            task: row.text("task").to_owned(),
            agent: row.get("agent"),
            state: row.text("status").parse().unwrap_or(RunState::Running),
            steps: row
                .json::<Vec<String>>("steps")
                .into_iter()
                .map(|step| (row.created(), step))
                .collect(),
            outcome: row.get("outcome"),
            ended_at: row.time("completed_at"),
        };
        foreign
            .add(row.name(), row.composed(run), project(&row))
            .memory
            .add_tags(row.commas("tags"));
    }
    for row in db.rows("session_snapshots")? {
        foreign.add(row.name(), row.memory(Kind::Snapshot, row.text("summary")), project(&row));
    }
    for row in db.rows("memory_entity_links")? {
        foreign.link(
            row.pointer("memories", "memory_id"),
            Relation::Mentions,
            row.pointer("graph_entities", "entity_id"),
            None,
        );
    }
    read_graph(
        db,
        ["graph_entities", "graph_relationships", "graph_facts", "graph_fact_history"],
        &mut foreign,
    )?;
    Ok(foreign)
}

pub fn read_graph(
    db: &Database,
    [entities, relationships, facts, history]: [&'static str; 4],
    foreign: &mut Foreign,
) -> Result<()> {
    let mut names = HashMap::default();
    for row in db.rows(entities)? {
        let entity = Entity::new(
            row.text("name"),
            row.text("type").parse().unwrap_or(EntityType::Concept),
            row.text("summary"),
        )?;
        names.insert(row.name(), entity.name.clone());
        foreign.add(row.name(), row.composed(entity), Belongs::Here);
    }
    for row in db.rows(relationships)? {
        let [from, to] =
            ["from_entity_id", "to_entity_id"].map(|column| row.pointer(entities, column));
        let relation = Relation::spelled(row.text("relation_type")).unwrap_or(Relation::RelatesTo);
        foreign.link(from, relation, to, row.time("created_at")).note = row.get("note");
    }
    let history = db.rows(history)?;
    for row in db.rows(facts)?.into_iter().filter(|row| row.get("value").is_some()) {
        let Some(entity) = names.get(&row.pointer(entities, "entity_id")) else { continue };
        let version = |value: &str, at| {
            anyhow::Ok(Memory { at, ..row.composed(Fact::new(entity, row.text("key"), value)?) })
        };
        let (mut past, mut since) = (Vec::new(), row.created());
        for change in history.iter().filter(|one| {
            ["entity_id", "key"].iter().all(|column| one.text(column) == row.text(column))
        }) {
            if let Some(value) = change.get("old_value") {
                past.push(Step {
                    at: since,
                    cause: String::new(),
                    valence: None,
                    after: version(&value, since)?,
                });
            }
            since = change.time("changed_at").unwrap_or(since);
        }
        let current =
            version(row.text("value"), since.max(row.time("updated_at").unwrap_or(since)))?;
        let confidence = row.number("confidence").map_or(current.confidence, Confidence::stated);
        foreign.add(row.name(), Memory { confidence, ..current }, Belongs::Here).past = past;
        foreign.link(
            row.name(),
            Relation::About,
            row.pointer(entities, "entity_id"),
            Some(row.created()),
        );
    }
    Ok(())
}
