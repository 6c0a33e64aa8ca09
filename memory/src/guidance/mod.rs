//! What the user wants in general, as the items that their statements and remarks come to.

mod strength;

use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use strength::Said;
pub use strength::StrengthSignals;

use crate::Engine;
use crate::capture::classifier::Sort;
use crate::record::{Id, Kind, Memory, Scope, Source, Status};
use crate::store::{Filter, Reader};

/// Comparing each with each takes some 50 ms at this size.
const MAX_SAID: usize = 2500;
const MAX_FACTS: usize = 300;
const MAX_UNRANKED: usize = 10;
const MAX_DISMISSED: usize = 300;
/// From this probability on, what an earlier version took for a rule still counts as one.
const EXPLICIT: f32 = 0.9;

const RULE_KINDS: [Kind; 4] =
    [Kind::Requirement, Kind::Preference, Kind::Correction, Kind::Decision];

/// Remarks that say the same.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Item {
    /// The one with the clearest wording.
    pub id: Id,
    /// The others.
    pub alike: Vec<Id>,
    /// A rule that the user spelled out, or a fact that always matters. It needs no strength.
    pub is_explicit: bool,
    /// The log odds that it lasts.
    pub strength: f32,
    /// In how many conversations it was said.
    pub conversations: usize,
    pub signals: StrengthSignals,
}

impl Item {
    /// Whether it earns a place in the briefing, if there is room.
    pub fn is_strong(&self) -> bool {
        self.is_explicit || self.strength >= 0.0
    }
}

/// Items, and when they were ranked.
type Ranking = (Timestamp, Arc<Vec<Item>>);

/// Each scope's last ranking, and whether something has been said since.
#[derive(Default)]
pub(crate) struct Rankings {
    made: Mutex<HashMap<Scope, Ranking>>,
    outdated: Mutex<HashSet<Scope>>,
}

impl Rankings {
    pub fn clear(&self) {
        self.made.lock().clear();
    }

    pub fn evict(&self, scopes: &[Scope]) {
        self.made.lock().retain(|scope, _| !scopes.contains(scope));
    }

    pub fn outdate(&self, scopes: &[Scope]) {
        self.outdated.lock().extend(scopes.iter().cloned());
    }
}

impl Engine {
    /// A scope's items: explicit rules first, and then by strength. Unless `fresh`, an earlier
    /// ranking will do, with the rules that have come since.
    pub fn guidance(&self, scope: &Scope, fresh: bool) -> Result<Arc<Vec<Item>>> {
        let Rankings { made, outdated } = &self.rankings;
        let known = made.lock().get(scope).cloned();
        match known {
            Some((_, known)) if !outdated.lock().contains(scope) => return Ok(known),
            Some((since, known)) if !fresh => {
                let latest = Filter {
                    source: Some(Source::User),
                    ..Filter::of_kinds(&RULE_KINDS).first(MAX_UNRANKED)
                };
                let mut new =
                    self.read(|store| store.list(std::slice::from_ref(scope), &latest))?;
                new.retain(|memory| memory.is_rule() && memory.confirmed_at >= since);
                let explicit =
                    |rule: Memory| Item { id: rule.id, is_explicit: true, ..Item::default() };
                return Ok(Arc::new(
                    new.into_iter().map(explicit).chain(known.iter().cloned()).collect(),
                ));
            }
            _ => {}
        }
        // Before reading, so that a write meanwhile outdates it again.
        outdated.lock().remove(scope);
        let (started, said) = (self.now(), self.read(|store| self.said_in(store, scope))?);
        let items =
            Arc::new(strength::fold(&said, &strength::rank(&said, &self.fitted().guidance)));
        made.lock().insert(scope.clone(), (started, items.clone()));
        Ok(items)
    }

    /// Every statement and remark of a scope as an item of its own, to fit the weights to.
    pub fn unfolded_guidance(&self, scope: &Scope) -> Result<Vec<Item>> {
        let said = self.read(|store| self.said_in(store, scope))?;
        let ranked = strength::rank(&said, &self.fitted().guidance);
        Ok(said.iter().zip(&ranked).map(|(said, ranked)| ranked.item(said, Vec::new())).collect())
    }

    fn said_in(&self, store: &Reader, scope: &Scope) -> Result<Vec<Said>> {
        let scopes = std::slice::from_ref(scope);
        let own = |kinds: &[Kind], limit| Filter {
            source: Some(Source::User),
            ..Filter::of_kinds(kinds).first(limit)
        };
        let mut memories = store.list(scopes, &own(&RULE_KINDS, MAX_SAID / 2))?;
        memories.extend(store.list(scopes, &own(&[Kind::Factual], MAX_FACTS))?);
        memories.extend(store.list(scopes, &own(&[Kind::Remark], MAX_SAID - memories.len()))?);
        let forgotten =
            Filter { status: Some(Status::Deleted), ..own(&[Kind::Remark], MAX_DISMISSED) };
        memories.extend(store.list(scopes, &forgotten)?);
        let said = |memory: Memory| {
            let vector = store.first_vector_of(&memory.text)?;
            let reading = self.read_sentence(&memory.text, vector.as_ref());
            let is_checked = memory.heard.as_ref().is_none_or(|heard| !heard.unchecked);
            let is_rule =
                memory.is_rule() && (is_checked || memory.locked || reading.states() >= EXPLICIT);
            let is_explicit =
                is_rule || !memory.is_evidence() && reading.chance(&[Sort::Convention]) >= 0.5;
            Ok(Said::new(memory, vector, reading, is_explicit))
        };
        memories.into_iter().map(said).collect()
    }
}
