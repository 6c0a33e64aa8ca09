//! aigpt and aimemo, which have a table or two each.

use anyhow::Result;

use super::database::Database;
use super::{Belongs, Foreign};
use crate::kinds::entity::{Entity, EntityType};
use crate::kinds::profile::Analysis;
use crate::record::{Kind, Memory, Relation, Scope};

pub fn read_aigpt(db: &Database) -> Result<Foreign> {
    let (mut foreign, mut people) = (Foreign::new("aigpt"), foldhash::HashSet::default());
    for row in db.rows("memories")? {
        let mut memory = Memory {
            interpretation: row.get("ai_interpretation"),
            ..row.memory(Kind::Factual, row.text("content"))
        };
        row.number("priority_score")
            .inspect(|score| memory.set_priority_score(score.clamp(0.0, 1.0)));
        foreign.add(row.name(), memory, Belongs::Here);
        for person in row
            .json::<Vec<String>>("related_entities")
            .iter()
            .filter(|name| !name.trim().is_empty())
        {
            let name = format!("person {}", person.to_lowercase());
            if people.insert(name.clone()) {
                foreign.add(
                    name.clone(),
                    row.composed(Entity::new(person, EntityType::Person, "")?),
                    Belongs::Here,
                );
            }
            foreign.link(row.name(), Relation::About, name, Some(row.created()));
        }
    }
    for row in db.rows("user_analyses")? {
        let [openness, conscientiousness, extraversion, agreeableness, neuroticism] =
            ["openness", "conscientiousness", "extraversion", "agreeableness", "neuroticism"]
                .map(|name| row.number(name).unwrap_or(0.5));
        let summary = row.text("summary").to_owned();
        let analysis = Analysis {
            openness,
            conscientiousness,
            extraversion,
            agreeableness,
            neuroticism,
            summary,
        };
        foreign.add(row.name(), row.composed(analysis), Belongs::Everywhere);
    }
    Ok(foreign)
}

pub fn read_aimemo(db: &Database) -> Result<Foreign> {
    let mut foreign = Foreign::new("aimemo");
    for row in db.rows("memories")? {
        let tags: Vec<String> = row.json("tags");
        let kind = if tags.iter().any(|tag| tag == "conversation") {
            Kind::Exchange
        } else {
            Kind::Factual
        };
        let namespace =
            row.get("namespace").map(|name| Scope::namespace_named(&name)).transpose()?.flatten();
        let scope = Scope { namespace, ..Scope::default() };
        let memory = Memory {
            scope,
            metadata: row.json("metadata"),
            ..row.memory(kind, row.text("content"))
        };
        foreign.add(row.name(), memory, Belongs::Here).memory.add_tags(tags);
    }
    Ok(foreign)
}
