//! OpenClaw's memory folder and graph database, both ways.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags, params};

use super::database::Database;
use super::{Belongs, Foreign, ai_iq};
use crate::kinds::entity::EntityType;
use crate::pattern;
use crate::record::{Kind, Memory, Relation, Scope, Source};
use crate::store::{Filter, Reader};
use crate::text::{clip, decode, hex_hash, one_line};
use crate::time::{days_before, local_date, parse_time};

/// On what came from there, which is never sent back.
const TAG: &str = "openclaw";
const MAX_ENTITIES: usize = 2000;

pattern!(
    NOTED = r"(?i)^\s*(?:[-*] )?(?:\*\*(?:decision|recommendation)(?::\*\*|\*\*:)\s*(?P<decision>.+)|[-*] \[ \]\s+(?P<pending>.+))"
);
pattern!(OWN_ENDING = r" \[aelf [0-9a-z]{7}\]");

/// The decisions and open tasks of its daily notes, and its graph.
pub fn read(folder: &Path, graph: Option<&Path>, work: &Path, now: Timestamp) -> Result<Foreign> {
    let mut foreign = Foreign::new("OpenClaw");
    for path in folder.read_dir()?.map(|entry| entry.map(|entry| entry.path())) {
        let path = path?;
        let day = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(".md")?.parse::<jiff::civil::Date>().ok());
        let Some(at) = day.and_then(|day| parse_time(&day.to_string()).ok()) else { continue };
        let bytes = std::fs::read(&path)?;
        let text = decode(&bytes).with_context(|| path.display().to_string())?;
        let text = crate::redact::redact(&text);
        // A line that was copied from aelf's own file is no news.
        for found in text
            .lines()
            .filter(|line| !OWN_ENDING.is_match(line))
            .filter_map(|line| NOTED.captures(line))
        {
            let (kind, note) = found.name("decision").map_or_else(
                || (Kind::Pending, &found["pending"]),
                |text| (Kind::Decision, text.as_str()),
            );
            let memory = Memory::new(Scope::default(), kind, Source::Import, note.trim(), now);
            foreign.add(format!("a note of {at}"), Memory { at, ..memory }, Belongs::Here);
        }
    }
    if let Some(graph) = graph {
        let db = Database::copy_of(graph, work, now)?;
        ai_iq::read_graph(
            &db,
            ["entities", "relationships", "facts", "fact_history"],
            &mut foreign,
        )?;
    }
    foreign.items.iter_mut().for_each(|item| item.memory.add_tags([TAG]));
    Ok(foreign)
}

/// `file` with `content` between this project's marks. All else stays, and so does what someone
/// has written between the marks: that block is theirs from then on.
pub fn with_block(file: &str, project: &str, content: &str) -> String {
    let project = one_line(project).replace(['-', '<', '>'], "_");
    let checksum = |content: &str| hex_hash(&[&content.replace('\r', "")])[..12].to_owned();
    let (opening, closing) =
        (format!("<!-- aelf: {project}, "), format!("<!-- aelf: end of {project} -->"));
    let block = format!("{opening}{} -->\n{content}{closing}", checksum(content));
    let parts = file.split_once(&opening).and_then(|(before, rest)| {
        let (mark, rest) = rest.split_once('\n')?;
        let (inside, after) = rest.split_once(&closing)?;
        Some((before, mark, inside, after))
    });
    match parts {
        Some((_, mark, inside, _))
            if mark.starts_with(&checksum(inside)) && checksum(inside) == checksum(content) =>
        {
            file.to_owned()
        }
        Some((before, mark, inside, after)) if mark.starts_with(&checksum(inside)) => {
            format!("{before}{block}{after}")
        }
        Some((before, _, inside, after)) => format!("{before}{inside}\n{block}{after}"),
        None if file.trim().is_empty() => block + "\n",
        None => format!("{file}\n{block}\n"),
    }
}

fn shown(text: &str) -> String {
    clip(&one_line(text), 240).replace('<', "\\<")
}

impl Reader<'_> {
    /// The content of claude-code-bridge.md.
    pub fn bridge_page(&self, reach: &[Scope], project: &str, now: Timestamp) -> Result<String> {
        let mut page = format!("# Claude Code Memory Bridge: {}\n", shown(project));
        let changes = [
            Kind::Factual,
            Kind::Learning,
            Kind::Lesson,
            Kind::Correction,
            Kind::Architecture,
            Kind::Workflow,
            Kind::Fix,
        ];
        for (heading, kinds, limit, since, checkbox) in [
            ("Active Context", &[Kind::Snapshot][..], 2, Timestamp::MIN, ""),
            ("Recent Changes (Last 24h)", &changes, 10, days_before(now, 1), ""),
            ("Key Decisions", &[Kind::Decision], 10, Timestamp::MIN, ""),
            ("Pending Items", &[Kind::Pending], 15, Timestamp::MIN, "[ ] "),
        ] {
            let is_ours =
                |memory: &Memory| memory.is_live(now) && memory.tags.iter().all(|tag| tag != TAG);
            let mut heading = format!("\n## {heading}\n\n");
            for memory in self
                .list_where(reach, &Filter::of_kinds(kinds).first(limit), is_ours)?
                .iter()
                .filter(|one| one.at >= since)
            {
                let due = memory
                    .expires_at
                    .map(|due| format!(" (due {})", local_date(due)))
                    .unwrap_or_default();
                writeln!(
                    page,
                    "{}- {checkbox}{}{due} [aelf {}]",
                    std::mem::take(&mut heading),
                    shown(&memory.text),
                    memory.short_id()
                )?;
            }
        }
        let [all, entities] = [Filter::default(), Filter::of_kinds(&[Kind::Entity])]
            .map(|filter| self.count(reach, &filter));
        writeln!(page, "\n## Memory Stats\n\n- Total active: {} | Entities: {}", all?, entities?)?;
        Ok(page)
    }

    /// The content of graph-sync.md.
    pub fn graph_page(&self, reach: &[Scope], project: &str) -> Result<String> {
        let (mut page, map) = (
            format!("# Claude Code Graph Export: {}\n", shown(project)),
            self.map_of_entities(reach, MAX_ENTITIES)?,
        );
        for &sort in EntityType::ALL {
            let mut heading = format!("\n## {sort}\n");
            for (id, entity) in map.nodes.iter().filter_map(|node| {
                Some((node.memory.id, node.memory.entity().filter(|one| one.sort == sort)?))
            }) {
                writeln!(
                    page,
                    "{}\n### {}\n\n{}",
                    std::mem::take(&mut heading),
                    shown(&entity.name),
                    shown(&entity.summary)
                )?;
                for fact in self.facts(reach, &entity.name, Timestamp::MAX)? {
                    writeln!(page, "- {}: {}", shown(&fact.key), shown(&fact.value))?;
                }
                for edge in map.edges.iter().filter(|edge| edge.from == id) {
                    writeln!(page, "- {}", shown(&self.sentence(edge)?))?;
                }
            }
        }
        Ok(page)
    }

    /// Adds to its graph database, and tells how many rows that changed. Nothing that is there is
    /// replaced, but for a fact that is older than aelf's, whose value goes to its history.
    pub fn write_graph(&self, reach: &[Scope], path: &Path) -> Result<u64> {
        let map = self.map_of_entities(reach, MAX_ENTITIES)?;
        let mut facts = Vec::new();
        for entity in map.nodes.iter().filter_map(|node| node.memory.entity()) {
            facts.extend(
                self.facts(reach, &entity.name, Timestamp::MAX)?
                    .into_iter()
                    .map(|fact| (entity, fact)),
            );
        }
        let stamp = |at: Timestamp| at.strftime("%Y-%m-%d %H:%M:%S").to_string();
        let id_of = |n: u8| format!("(SELECT id FROM entities WHERE name = ?{n} COLLATE NOCASE)");
        let (first, second) = (id_of(1), id_of(2));
        let written = || {
            let mut db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            let db = db.transaction()?;
            for (node, entity) in
                map.nodes.iter().filter_map(|node| Some((node, node.memory.entity()?)))
            {
                // It has no types for tools and services.
                let sort = if matches!(entity.sort, EntityType::Tool | EntityType::Service) {
                    EntityType::Concept
                } else {
                    entity.sort
                };
                let sql = format!(
                    "INSERT INTO entities (name, type, summary, created_at, updated_at) SELECT ?1, ?2, ?3, ?4, ?4 WHERE {first} IS NULL"
                );
                db.execute(
                    &sql,
                    params![entity.name, sort.name(), entity.summary, stamp(node.memory.at)],
                )?;
            }
            let name =
                |id| map.nodes.iter().find(|node| node.memory.id == id).map(|node| &node.label);
            for edge in &map.edges {
                let sql = format!(
                    "INSERT OR IGNORE INTO relationships (from_entity_id, to_entity_id, relation_type, note, created_at) SELECT {first}, {second}, ?3, ?4, ?5
                     WHERE NOT EXISTS (SELECT 1 FROM relationships WHERE from_entity_id = {first} AND to_entity_id = {second} AND relation_type = ?3 COLLATE NOCASE)"
                );
                let relation = if edge.relation == Relation::RelatesTo {
                    "related_to"
                } else {
                    edge.relation.name()
                };
                db.execute(
                    &sql,
                    params![
                        name(edge.from),
                        name(edge.to),
                        relation,
                        edge.note.as_deref().unwrap_or_default(),
                        edge.at.map(stamp)
                    ],
                )?;
            }
            for (entity, fact) in &facts {
                let (it, at) = (
                    format!("entity_id = {first} AND key = ?2"),
                    fact.history.last().map(|(at, _)| stamp(*at)),
                );
                let outdated = format!("{it} AND value != ?3 AND datetime(updated_at) <= ?4");
                for sql in [
                    format!(
                        "INSERT INTO fact_history (entity_id, key, old_value, new_value) SELECT entity_id, key, value, ?3 FROM facts WHERE {outdated}"
                    ),
                    format!("UPDATE facts SET value = ?3, updated_at = ?4 WHERE {outdated}"),
                    format!(
                        "INSERT INTO facts (entity_id, key, value, source, created_at, updated_at) SELECT {first}, ?2, ?3, 'aelf', ?4, ?4 WHERE NOT EXISTS (SELECT 1 FROM facts WHERE {it})"
                    ),
                ] {
                    db.execute(&sql, params![entity.name, fact.key, fact.value, at])?;
                }
            }
            let changed = db.total_changes();
            db.commit().map(|()| changed)
        };
        written().map_err(|cause| anyhow::anyhow!("cannot write to {}: {cause}", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_block_replaces_only_itself(own in "[a-z \n#]{1,30}x", first in "[A-Z\n]{0,9}\n", second in "[0-9\n]{0,9}\n") {
            let once = with_block(&own, "shop", &first);
            let twice = with_block(&once, "shop", &second);
            prop_assert_eq!(&twice, &with_block(&own, "shop", &second));
            prop_assert!(twice.starts_with(&own));
            let edited = once.replacen("<!-- aelf: end", "by hand\n<!-- aelf: end", 1);
            prop_assert!(with_block(&edited, "shop", &second).contains("by hand"));
        }
    }
}
