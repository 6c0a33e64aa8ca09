//! The part of the graph around one memory, and its drawing in Mermaid and DOT.

use std::collections::hash_map::Entry;
use std::fmt::Write;

use anyhow::Result;
use foldhash::HashMap;
use serde::Serialize;

use crate::record::{Edge, Id, Kind, Memory, Relation, Scope, Status};
use crate::store::{Filter, Reader};
use crate::text::{clip, one_line};

const FADE_PER_HOP: f64 = 0.5;

#[derive(Serialize)]
pub struct Node {
    #[serde(flatten)]
    pub memory: Memory,
    pub label: String,
    pub activation: f64,
}

#[derive(Default, Serialize)]
pub struct Map {
    /// The nearest first.
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// There is more than the limit let in.
    pub is_cut: bool,
}

impl Reader<'_> {
    /// Spreading activation: what is within `depth` edges of `start`, whichever way they run.
    /// What people drew goes before what only mentions a name.
    pub fn map_around(
        &self,
        reach: &[Scope],
        start: Memory,
        depth: u32,
        limit: usize,
    ) -> Result<Map> {
        let mut map = Map::default();
        let mut depths: HashMap<Id, u32> = [(start.id, 0)].into_iter().collect();
        map.nodes.push(Node { label: start.label(), memory: start, activation: 1.0 });
        let drawn =
            [Relation::DRAWN, &[Relation::About, Relation::Tests, Relation::Contradicts]].concat();
        for relations in [&drawn[..], &[Relation::Mentions]] {
            let mut at = 0;
            while let Some(id) =
                map.nodes.get(at).map(|node| node.memory.id).filter(|_| !map.is_cut)
            {
                at += 1;
                let next = depths[&id] + 1;
                let edges = if next <= depth {
                    self.edges_of(id, relations, limit as u32)?
                } else {
                    Vec::new()
                };
                for edge in edges {
                    let other = edge.other(id);
                    if let Entry::Vacant(unmet) = depths.entry(other) {
                        let Some(memory) =
                            self.visible(reach, other)?.filter(|one| one.status == Status::Live)
                        else {
                            continue;
                        };
                        map.is_cut = map.nodes.len() >= limit;
                        if map.is_cut {
                            break;
                        }
                        unmet.insert(next);
                        map.nodes.push(Node {
                            label: memory.label(),
                            memory,
                            activation: FADE_PER_HOP.powi(next as i32),
                        });
                    }
                    map.edges.push(edge);
                }
            }
        }
        map.edges.sort_by_key(|edge| (edge.from, edge.relation, edge.to));
        map.edges.dedup();
        map.nodes.sort_by(|a, b| b.activation.total_cmp(&a.activation));
        Ok(map)
    }

    /// The newest entities, and the edges among them.
    pub fn map_of_entities(&self, reach: &[Scope], limit: usize) -> Result<Map> {
        let mut entities =
            self.list(reach, &Filter::of_kinds(&[Kind::Entity]).first(limit.saturating_add(1)))?;
        let mut map = Map { is_cut: entities.len() > limit, ..Map::default() };
        entities.truncate(limit);
        let ids: foldhash::HashSet<Id> = entities.iter().map(|entity| entity.id).collect();
        for memory in entities {
            map.edges.extend(
                self.edges_from(memory.id)?.into_iter().filter(|edge| ids.contains(&edge.to)),
            );
            map.nodes.push(Node { label: memory.label(), memory, activation: 1.0 });
        }
        Ok(map)
    }
}

impl Map {
    pub fn mermaid(&self) -> String {
        // Only letters and digits mean nothing to Mermaid; it takes any other character by its number.
        let escape = |c: char| {
            if c.is_alphanumeric() || " .,-".contains(c) {
                c.to_string()
            } else {
                format!("#{};", c as u32)
            }
        };
        let label = |text: &str| text.chars().map(escape).collect::<String>();
        self.drawn(
            "flowchart LR",
            "",
            |id, text| format!("{id}[\"{}\"]", label(text)),
            |from, verb, to| format!("{from} -->|{verb}| {to}"),
        )
    }

    pub fn dot(&self) -> String {
        let label =
            |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        self.drawn(
            "digraph aelf {",
            "}\n",
            |id, text| format!("{id} [label=\"{}\"];", label(text)),
            |from, verb, to| format!("{from} -> {to} [label=\"{verb}\"];"),
        )
    }

    fn drawn(
        &self,
        open: &str,
        close: &str,
        node: impl Fn(&str, &str) -> String,
        edge: impl Fn(&str, &str, &str) -> String,
    ) -> String {
        let (mut text, name) = (format!("{open}\n"), |id: Id| format!("n{id}"));
        for one in &self.nodes {
            let _ = writeln!(
                text,
                "    {}",
                node(&name(one.memory.id), &clip(&one_line(&one.label), 60))
            );
        }
        for one in &self.edges {
            let _ = writeln!(
                text,
                "    {}",
                edge(&name(one.from), &one.relation.verb(), &name(one.to))
            );
        }
        text + close
    }
}
