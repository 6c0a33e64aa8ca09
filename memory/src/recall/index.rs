//! One scope's live memories, laid out for ranking. It does no I/O.

use std::collections::BTreeMap;
use std::iter::successors;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::embed::{Signs, Vector};
use crate::record::{Id, Kind, Source, Status};
use crate::store::IndexRow;
use crate::text::names::{Name, Names};
use crate::text::terms::{Bag, Term, term_of};
use crate::text::topics::Topics;

/// Passages whose signs are near enough to be worth an exact cosine.
const SHORTLIST: usize = 600;

/// A position in [`Index::entries`].
pub type Slot = u32;

pub struct Entry {
    pub id: Id,
    pub bag: Bag,
    pub kind: Kind,
    pub source: Source,
    pub at: Timestamp,
    /// What a standing rule is about; empty for other memories.
    pub governs: Topics,
    pub asks: bool,
    /// It is a conversation's own snapshot, which its exchanges tell better.
    pub is_retelling: bool,
    /// Its conversation, and its place there.
    turn: Option<(Term, i64)>,
    /// The turns next to it, so that ranking need not look them up.
    previous: Option<Slot>,
    next: Option<Slot>,
    passages: Range<u32>,
    /// What other texts call it, if it is an entity or a piece of code.
    names: Box<[Name]>,
}

/// A row made ready to insert, so that the index is locked only briefly.
pub struct Prepared {
    id: Id,
    live: Option<(Entry, Vec<Vector>)>,
}

impl From<IndexRow> for Prepared {
    fn from(IndexRow { seq, memory, vectors, .. }: IndexRow) -> Self {
        let live = (memory.status == Status::Live
            && !memory.kind.is_bookkeeping()
            && !memory.is_evidence())
        .then(|| {
            let bag = Bag::of(&memory.searchable());
            let entry = Entry {
                id: memory.id,
                governs: if memory.is_rule() { Topics::of(bag.terms()) } else { Topics::default() },
                bag,
                kind: memory.kind,
                names: memory.names().into(),
                source: memory.source,
                at: memory.at,
                is_retelling: memory.kind == Kind::Snapshot
                    && memory.key.is_some()
                    && memory.conversation.is_some(),
                asks: memory.text.contains(['?', '？']),
                // What was picked up here and there in a conversation is no dialogue.
                turn: memory
                    .conversation
                    .as_deref()
                    .filter(|_| memory.heard.is_none())
                    .map(|name| (term_of(name), seq)),
                previous: None,
                next: None,
                passages: 0..0,
            };
            (entry, Vector::decode(&vectors.unwrap_or_default()).collect())
        });
        Self { id: memory.id, live }
    }
}

#[derive(Default)]
pub struct Index {
    /// A removed memory leaves its entry behind, unreachable, until the index is built again.
    entries: Vec<Entry>,
    slots: HashMap<Id, Slot>,
    /// Sorted by slot. Weights are divided by their memory's length.
    postings: HashMap<Term, Vec<(Slot, f32)>>,
    vectors: Vec<Vector>,
    signs: Vec<Signs>,
    owners: Vec<Slot>,
    turns: BTreeMap<(Term, i64), Slot>,
    rules: HashSet<Slot>,
    per_source: HashMap<Source, u32>,
    pub names: Names<Slot>,
}

impl Index {
    pub fn apply(&mut self, Prepared { id, live }: Prepared) {
        let known = self.slot(id);
        let Some((mut entry, vectors)) = live else {
            known.inspect(|&slot| self.remove(slot));
            return;
        };
        // Most writes, such as feedback or a vector arriving, leave the words as they were.
        let unchanged = known.filter(|&slot| {
            let old = self.entry(slot);
            old.bag.weights == entry.bag.weights
                && (old.passages.is_empty() || self.holds(slot, &vectors))
        });
        let slot = unchanged.unwrap_or(self.entries.len() as Slot);
        match unchanged {
            Some(slot) => {
                self.unlist(slot);
                entry.passages = self.entry(slot).passages.clone();
            }
            None => {
                known.inspect(|&old| self.remove(old));
                let length = entry.bag.weights.iter().map(|(_, w)| w * w).sum::<f32>().sqrt();
                for &(term, weight) in &entry.bag.weights {
                    self.postings.entry(term).or_default().push((slot, weight / length));
                }
            }
        }
        if entry.passages.is_empty() {
            let start = self.vectors.len() as u32;
            self.signs.extend(vectors.iter().map(Vector::signs));
            self.owners.extend(vectors.iter().map(|_| slot));
            self.vectors.extend(vectors);
            entry.passages = start..self.vectors.len() as u32;
        }
        match self.entries.get_mut(slot as usize) {
            Some(old) => *old = entry,
            None => self.entries.push(entry),
        }
        self.list(slot);
    }

    fn holds(&self, slot: Slot, vectors: &[Vector]) -> bool {
        self.passages(slot) == vectors
    }

    fn list(&mut self, slot: Slot) {
        let entry = &self.entries[slot as usize];
        self.slots.insert(entry.id, slot);
        entry.names.iter().for_each(|name| self.names.insert(name, slot));
        self.rules.extend((entry.governs != Topics::default()).then_some(slot));
        *self.per_source.entry(entry.source).or_default() += 1;
        if let Some(turn @ (name, _)) = entry.turn {
            let previous = self.turns.range((name, i64::MIN)..turn).next_back().map(|(_, s)| *s);
            let next = self.turns.range(turn..(name, i64::MAX)).next().map(|(_, s)| *s);
            self.turns.insert(turn, slot);
            self.join(previous, Some(slot));
            self.join(Some(slot), next);
        }
    }

    fn join(&mut self, earlier: Option<Slot>, later: Option<Slot>) {
        earlier.inspect(|&slot| self.entries[slot as usize].next = later);
        later.inspect(|&slot| self.entries[slot as usize].previous = earlier);
    }

    fn unlist(&mut self, slot: Slot) {
        let entry = &self.entries[slot as usize];
        self.slots.remove(&entry.id);
        entry.names.iter().for_each(|name| self.names.remove(name, slot));
        entry.turn.and_then(|turn| self.turns.remove(&turn));
        self.rules.remove(&slot);
        *self.per_source.entry(entry.source).or_default() -= 1;
        self.join(entry.previous, entry.next);
    }

    fn remove(&mut self, slot: Slot) {
        self.unlist(slot);
        let entry = &mut self.entries[slot as usize];
        for term in std::mem::take(&mut entry.bag).terms() {
            if let Some(postings) = self.postings.get_mut(&term)
                && let Ok(at) = postings.binary_search_by_key(&slot, |(slot, _)| *slot)
            {
                postings.remove(at);
            }
        }
        entry.passages = 0..0;
    }

    pub fn live(&self) -> usize {
        self.slots.len()
    }

    /// Whether removed memories take more room than building the index again would cost.
    pub fn is_mostly_holes(&self) -> bool {
        self.entries.len() > 2 * self.live() + 500
    }

    pub fn slot(&self, id: Id) -> Option<Slot> {
        self.slots.get(&id).copied()
    }

    pub fn entry(&self, slot: Slot) -> &Entry {
        &self.entries[slot as usize]
    }

    pub fn holders(&self, term: Term) -> usize {
        self.postings.get(&term).map_or(0, Vec::len)
    }

    pub fn count_from(&self, source: Source) -> u32 {
        self.per_source.get(&source).copied().unwrap_or(0)
    }

    pub fn passages(&self, slot: Slot) -> &[Vector] {
        let Range { start, end } = self.entry(slot).passages;
        &self.vectors[start as usize..end as usize]
    }

    pub fn rules_about(&self, topics: Topics) -> impl Iterator<Item = Slot> {
        self.rules.iter().copied().filter(move |&slot| self.entry(slot).governs.overlaps(topics))
    }

    /// What came just before in the same conversation, nearest first.
    pub fn before(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        successors(self.entry(slot).previous, |&slot| self.entry(slot).previous)
    }

    /// What came just after in the same conversation, nearest first.
    pub fn after(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        successors(self.entry(slot).next, |&slot| self.entry(slot).next)
    }

    /// The memories that hold all of `bag`'s terms.
    pub fn holding(&self, bag: &Bag) -> impl Iterator<Item = &Entry> {
        let rarest = bag
            .terms()
            .min_by_key(|&term| self.holders(term))
            .and_then(|term| self.postings.get(&term));
        let entries = rarest.into_iter().flatten().map(|&(slot, _)| self.entry(slot));
        entries.filter(|entry| bag.terms().all(|term| entry.bag.has(term)))
    }

    /// The few memories most like this one, with how alike they are, from 0 to 1. It looks
    /// among those that share a rare term, at a cost that does not grow with the index;
    /// if `thorough`, among the nearest in meaning too.
    pub fn lookalikes(&self, slot: Slot, thorough: bool) -> Vec<(Id, f32)> {
        const RARE_TERMS: usize = 5;
        const NEAREST_HOLDERS: usize = 24;
        let (own, meaning) = (self.entry(slot), self.passages(slot).first());
        let mut shared: Vec<_> = own
            .bag
            .terms()
            .filter_map(|term| self.postings.get(&term))
            .filter(|all| all.len() > 1)
            .collect();
        shared.sort_by_key(|holders| holders.len());
        let latest = shared
            .into_iter()
            .take(RARE_TERMS)
            .flat_map(|holders| holders.iter().rev().take(NEAREST_HOLDERS));
        let mut others: Vec<Slot> = latest.map(|&(other, _)| other).collect();
        others.extend(
            meaning
                .filter(|_| thorough)
                .into_iter()
                .flat_map(|vector| self.by_meaning(vector, &[], 4)),
        );
        others.sort_unstable();
        others.dedup();
        let likeness = |other: Slot| match meaning.zip(self.passages(other).first()) {
            Some((mine, theirs)) => mine.cosine(theirs),
            None => {
                let theirs = &self.entry(other).bag;
                own.bag.terms().filter(|&term| theirs.has(term)).count() as f32
                    / own.bag.weights.len().max(theirs.weights.len()) as f32
            }
        };
        let others = others
            .into_iter()
            .filter(|&other| other != slot && self.entry(other).source != Source::Repository);
        best(others.map(|other| (other, likeness(other))), 3)
            .into_iter()
            .map(|other| (self.entry(other).id, likeness(other)))
            .collect()
    }

    /// The keyword lane: the memories that best match weighted terms, best first. Here and
    /// below, no `kinds` means any.
    pub fn by_keyword(
        &self,
        terms: impl Iterator<Item = (Term, f32)>,
        kinds: &[Kind],
        count: usize,
    ) -> Vec<Slot> {
        let mut scores = vec![0.0_f32; self.entries.len()];
        for (term, weight) in terms {
            for &(slot, share) in self.postings.get(&term).into_iter().flatten() {
                scores[slot as usize] += weight * share;
            }
        }
        let is_wanted = |&(slot, score): &(Slot, f32)| {
            kinds.is_empty() || score > 0.0 && kinds.contains(&self.entry(slot).kind)
        };
        best((0..).zip(scores).filter(is_wanted), count)
    }

    /// The vector lane: the memories with the nearest passages, best first.
    pub fn by_meaning(&self, query: &Vector, kinds: &[Kind], count: usize) -> Vec<Slot> {
        let depth = SHORTLIST.max(count * 8);
        let shortlist = if kinds.is_empty() {
            query.signs().nearest(&self.signs, depth)
        } else {
            let is_wanted = |&at: &usize| kinds.contains(&self.entry(self.owners[at]).kind);
            let wanted: Vec<usize> = (0..self.owners.len()).filter(is_wanted).collect();
            let signs: Vec<Signs> = wanted.iter().map(|&at| self.signs[at]).collect();
            query.signs().nearest(&signs, depth).into_iter().map(|at| wanted[at]).collect()
        };
        let live =
            shortlist.into_iter().filter(|&at| !self.entry(self.owners[at]).passages.is_empty());
        let mut nearest: HashMap<Slot, f32> = HashMap::default();
        for at in live {
            // Shifted, because `best` takes only what is above zero.
            let cosine = nearest.entry(self.owners[at]).or_default();
            *cosine = cosine.max(1.0 + self.vectors[at].cosine(query));
        }
        best(nearest.into_iter(), count)
    }
}

/// Keeps the slots with the highest scores above zero.
pub(super) struct Best {
    kept: Vec<(Slot, f32)>,
    floor: f32,
    count: usize,
}

impl Best {
    pub fn new(count: usize) -> Self {
        Self { kept: Vec::new(), floor: f32::MIN_POSITIVE, count }
    }

    #[inline]
    pub fn offer(&mut self, slot: Slot, score: f32) {
        if score >= self.floor {
            self.kept.push((slot, score));
            if self.kept.len() > 3 * self.count {
                self.prune();
            }
        }
    }

    fn prune(&mut self) {
        self.kept.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        self.kept.truncate(self.count);
        self.floor = self.kept.last().map_or(self.floor, |(_, score)| *score);
    }

    /// Best first; of equals, the newest.
    pub fn into_slots(mut self) -> Vec<Slot> {
        self.prune();
        self.kept.into_iter().map(|(slot, _)| slot).collect()
    }
}

pub(super) fn best(scores: impl Iterator<Item = (Slot, f32)>, count: usize) -> Vec<Slot> {
    let mut best = Best::new(count);
    scores.for_each(|(slot, score)| best.offer(slot, score));
    best.into_slots()
}
