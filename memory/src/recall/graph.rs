//! The graph lane's walk: activation spreads from the best matches along edges.

use std::collections::BTreeMap;

use anyhow::Result;

use super::signals::Signals;
use crate::record::{Id, Relation};
use crate::store::Reader;

const SEEDS: usize = 3;
const HOPS: usize = 2;
/// Bounds the work at a hub. One that has more edges says little about each anyway.
const EDGES_EACH_WAY: u32 = 8;
const TOO_FAINT: f32 = 0.2;

fn carried_by(relation: Relation) -> f32 {
    match relation {
        Relation::Resolves => 0.9,
        Relation::Supports | Relation::Cites | Relation::RelatesTo => 0.7,
        // The gate shows conflicts side by side, what was superseded is gone, and a
        // look-alike is found by the other lanes.
        Relation::Contradicts | Relation::Supersedes | Relation::Resembles => 0.0,
    }
}

/// The strongest activation that reaches each memory from `ranked`, which is best first.
pub fn spread<'a>(
    store: &Reader,
    ranked: impl Iterator<Item = (Id, &'a Signals)>,
    in_reach: impl Fn(Id) -> bool,
) -> Result<BTreeMap<Id, f32>> {
    let mut frontier: Vec<(Id, f32)> =
        ranked.take(SEEDS).map(|(id, s)| (id, s.similarity())).collect();
    let mut reached = BTreeMap::new();
    for _ in 0..HOPS {
        let mut next = Vec::new();
        for (from, activation) in
            frontier.into_iter().filter(|(_, activation)| *activation > TOO_FAINT)
        {
            for edge in store.edges(from, EDGES_EACH_WAY)? {
                let (to, passed) = (edge.other(from), activation * carried_by(edge.relation));
                if in_reach(to) && passed > reached.get(&to).copied().unwrap_or(TOO_FAINT) {
                    reached.insert(to, passed);
                    next.push((to, passed));
                }
            }
        }
        next.sort_by(|a, b| b.1.total_cmp(&a.1));
        next.truncate(EDGES_EACH_WAY as usize);
        frontier = next;
    }
    Ok(reached)
}
