//! The one path by which outcomes move confidence. Being injected is not an outcome.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::confidence::Confidence;
use crate::policy::Actor;
use crate::record::{Id, Kind, Memory, Relation, Status, short_id};
use crate::store::{Action, Change};

/// Someone said that it was used, or harmful.
pub const EXPLICIT: f64 = 1.0;
/// aelf saw a fix work or fail, or the user object to what was just injected.
pub const OBSERVED: f64 = 0.5;
/// The agent acted on what was injected, which does not show that it was right to.
pub const ACTED_ON: f64 = 0.25;

pub const DEMOTION_PRESSURE: u32 = 5;
const MAX_HOPS: usize = 3;
const NEGLIGIBLE: f64 = 0.05;
const MAX_EDGES: u32 = 64;

#[derive(Debug, Serialize)]
pub struct Feedback {
    pub id: Id,
    pub valence: f64,
    pub before: Confidence,
    pub after: Confidence,
    /// What reached other memories along edges.
    pub propagated: BTreeMap<Id, f64>,
    pub pressured_locks: Vec<Id>,
    pub demoted_locks: Vec<Id>,
}

/// How much of an outcome each relation passes on.
const CARRIED: [(Relation, f64); 7] = [
    (Relation::Supports, 1.0),
    (Relation::Cites, 0.5),
    (Relation::LeadsTo, 0.5),
    (Relation::RelatesTo, 0.3),
    (Relation::Contradicts, -0.5),
    (Relation::Blocks, -0.5),
    (Relation::Prevents, -0.5),
];

impl Change<'_> {
    /// An explicit verdict, which outweighs all that aelf has inferred. After `harmful`, only
    /// the user's `used` lets the memory be injected again.
    pub fn apply_verdict(&mut self, id: Id, used: bool) -> Result<Feedback> {
        let balance = match (used, self.actor) {
            (false, _) => f64::MIN..=-EXPLICIT,
            (true, Actor::User) => 0.0..=f64::MAX,
            (true, _) => return self.apply_feedback(id, EXPLICIT),
        };
        self.feed_back(id, if used { EXPLICIT } else { -EXPLICIT }, Some(balance))
    }

    pub fn apply_feedback(&mut self, id: Id, valence: f64) -> Result<Feedback> {
        self.feed_back(id, valence, None)
    }

    /// `balance` is where the memory's own has to end up.
    fn feed_back(
        &mut self,
        id: Id,
        valence: f64,
        balance: Option<RangeInclusive<f64>>,
    ) -> Result<Feedback> {
        ensure!(valence.is_finite() && valence != 0.0, "feedback must be for or against");
        let propagated = self.propagation(id, valence)?;
        let (before, after) = self.add_evidence(id, valence, balance)?;
        for (&other, &share) in &propagated {
            self.if_allowed(|change| change.add_evidence(other, share, None))?;
        }
        let (mut pressured_locks, mut demoted_locks) = (Vec::new(), Vec::new());
        if valence >= EXPLICIT {
            for lock in self.related(id, Relation::Contradicts)?.into_iter().filter(|m| m.locked) {
                pressured_locks.push(lock.id);
                demoted_locks.extend(self.press(lock)?);
            }
        }
        Ok(Feedback { id, valence, before, after, propagated, pressured_locks, demoted_locks })
    }

    fn add_evidence(
        &mut self,
        id: Id,
        valence: f64,
        balance: Option<RangeInclusive<f64>>,
    ) -> Result<(Confidence, Confidence)> {
        let memory = self.get(id)?.with_context(|| format!("no memory has the id {id}"))?;
        let before = memory.confidence_at(self.now);
        let mut confidence = before.updated(valence);
        // These are there to be tested, so outcomes can clear them.
        let stays_out = before.is_disputed()
            && !matches!(memory.kind, Kind::Belief | Kind::Prediction | Kind::Recipe);
        if let Some(range) = balance.or(stays_out.then_some(f64::MIN..=-EXPLICIT)) {
            confidence.balance = confidence.balance.clamp(*range.start(), *range.end());
        }
        // Decay so far is now part of α and β, so it starts over.
        let mut updated = Memory { confidence, confirmed_at: self.now, ..memory };
        if valence >= EXPLICIT {
            // It still holds, whatever became of what it names.
            updated.anchors.clear();
        }
        self.save_with(&updated, Action::Feedback, Some(valence))?;
        Ok((before, confidence))
    }

    /// Breadth first along outgoing edges. Each memory passes on once, as far as it is trusted.
    /// What relates to a belief gets its share whichever way the edge was drawn.
    fn propagation(&self, origin: Id, valence: f64) -> Result<BTreeMap<Id, f64>> {
        let mut received = BTreeMap::new();
        let mut frontier = vec![(origin, valence)];
        let is_belief = self.get(origin)?.is_some_and(|memory| memory.kind == Kind::Belief);
        for _ in 0..MAX_HOPS {
            let mut next = Vec::new();
            for (from, incoming) in frontier {
                let mut onward = Vec::new();
                for (relation, carried) in CARRIED {
                    let both_ways = is_belief && from == origin && relation == Relation::RelatesTo;
                    let edges = self.edges_of(from, &[relation], MAX_EDGES)?.into_iter();
                    let edges = edges.filter(|edge| both_ways || edge.from == from);
                    onward.extend(edges.map(|edge| (edge.other(from), carried)));
                }
                for (to, carried) in onward.into_iter().filter(|(to, _)| *to != origin) {
                    let receiver = self.get(to)?.filter(|memory| memory.status == Status::Live);
                    let Some(receiver) = receiver else { continue };
                    let share = incoming * carried * receiver.confidence_at(self.now).mean();
                    if share.abs() >= NEGLIGIBLE {
                        if !received.contains_key(&to) {
                            next.push((to, share));
                        }
                        *received.entry(to).or_default() += share;
                    }
                }
            }
            frontier = next;
        }
        Ok(received)
    }

    /// Counts one piece of evidence against a lock, and gives its id if that released it.
    pub(crate) fn press(&mut self, lock: Memory) -> Result<Option<Id>> {
        let pressure = lock.pressure + 1;
        if pressure < DEMOTION_PRESSURE
            || !self.may_write(&lock, &Memory { locked: false, ..lock.clone() })
        {
            let pressure = pressure.min(DEMOTION_PRESSURE - 1);
            self.save(&Memory { pressure, ..lock }, Action::Updated)?;
            return Ok(None);
        }
        let notice = format!(
            "aelf released the lock {id}, because it was contradicted {pressure} times. \
             `aelf get {id}` shows it, and `aelf undo {}` locks it again.",
            short_id(self.id),
            id = lock.short_id(),
        );
        self.notify(&notice, Some(lock.scope.clone()))?;
        Ok(Some(self.demote(lock)?.id))
    }

    /// Makes a lock an ordinary memory, with the confidence that it has.
    pub fn demote(&mut self, lock: Memory) -> Result<Memory> {
        let demoted = Memory { locked: false, pressure: 0, confirmed_at: self.now, ..lock };
        self.save(&demoted, Action::Demoted)?;
        Ok(demoted)
    }
}
