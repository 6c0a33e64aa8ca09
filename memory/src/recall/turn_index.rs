//! One scope's exchanges, laid out for ranking by passage. It does no I/O.
//!
//! Passages are many, so it keeps only which of them hold each term, and their vectors.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use jiff::Timestamp;

use crate::embed::{Signs, Vector};
use crate::kinds::turn::{Speaker, passages};
use crate::record::{Id, Memory};
use crate::text::terms::{Term, term_of, term_set};

pub struct TurnEntry {
    pub id: Id,
    pub at: Timestamp,
    pub conversation: Term,
    /// Positions in [`TurnIndex::passages`].
    pub passages: Range<u32>,
    pub is_live: bool,
    /// Tells whether its text has changed.
    version: Term,
    order: i64,
    first_vector: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct PassageEntry {
    pub turn: u32,
    pub speaker: Speaker,
    pub is_interim: bool,
    pub position: u16,
    pub bytes: u16,
    pub terms: u16,
}

#[derive(Default)]
pub struct TurnIndex {
    /// A removed turn leaves its entries behind, until the index is built again.
    turns: Vec<TurnEntry>,
    passages: Vec<PassageEntry>,
    slots: HashMap<Id, u32>,
    /// Each conversation's turns, in order.
    order: BTreeMap<(Term, Timestamp, i64), u32>,
    postings: HashMap<Term, Vec<u32>>,
    vectors: Vec<Vector>,
    signs: Vec<Signs>,
    /// The passage of each vector.
    owners: Vec<u32>,
}

/// A turn's passages with their terms, made ready so that the index is locked only briefly.
pub struct Cut(Vec<(PassageEntry, Vec<Term>)>);

impl TurnIndex {
    /// `None` if the index holds this text already.
    pub fn cut(&self, turn: &Memory) -> Option<Cut> {
        let known = self.slots.get(&turn.id).map(|&slot| self.turn(slot).version);
        let cut = passages(&turn.text).into_iter().map(|passage| {
            let terms: Vec<Term> =
                term_set(&turn.text[passage.range.clone()]).into_iter().collect();
            let entry = PassageEntry {
                turn: 0,
                speaker: passage.speaker,
                is_interim: passage.is_interim,
                position: passage.position as u16,
                bytes: passage.range.len() as u16,
                terms: terms.len() as u16,
            };
            (entry, terms)
        });
        (known != Some(term_of(&turn.text))).then(|| Cut(cut.collect()))
    }

    pub fn insert(&mut self, turn: &Memory, order: i64, cut: Option<Cut>, vectors: &[u8]) {
        if let Some(Cut(cut)) = cut {
            self.remove(turn.id);
            let (slot, first) = (self.turns.len() as u32, self.passages.len() as u32);
            for (at, (entry, terms)) in (first..).zip(cut) {
                for term in terms {
                    let holders = self.postings.entry(term).or_default();
                    // These are most of the index, and doubling would leave a quarter of it empty.
                    if holders.len() == holders.capacity() {
                        holders.reserve_exact(holders.len() / 4 + 2);
                    }
                    holders.push(at);
                }
                self.passages.push(PassageEntry { turn: slot, ..entry });
            }
            let conversation = term_of(turn.conversation.as_deref().unwrap_or_default());
            self.slots.insert(turn.id, slot);
            self.order.insert((conversation, turn.at, order), slot);
            self.turns.push(TurnEntry {
                id: turn.id,
                at: turn.at,
                conversation,
                passages: first..self.passages.len() as u32,
                is_live: true,
                version: term_of(&turn.text),
                order,
                first_vector: None,
            });
        }
        let Some(entry) = self.slots.get(&turn.id).map(|&slot| &mut self.turns[slot as usize])
        else {
            return;
        };
        let vectors: Vec<Vector> = Vector::decode(vectors).collect();
        if entry.first_vector.is_none() && vectors.len() == entry.passages.len() {
            entry.first_vector = Some(self.vectors.len() as u32);
            self.owners.extend(entry.passages.clone());
            self.signs.extend(vectors.iter().map(Vector::signs));
            self.vectors.extend(vectors);
        }
    }

    pub fn remove(&mut self, id: Id) {
        if let Some(entry) = self.slots.remove(&id).map(|slot| &mut self.turns[slot as usize]) {
            entry.is_live = false;
            self.order.remove(&(entry.conversation, entry.at, entry.order));
        }
    }

    pub fn is_mostly_holes(&self) -> bool {
        self.turns.len() > 2 * self.slots.len() + 500
    }

    pub fn passage_count(&self) -> usize {
        self.passages.len()
    }

    pub fn turns(&self) -> &[TurnEntry] {
        &self.turns
    }

    pub fn turn(&self, slot: u32) -> &TurnEntry {
        &self.turns[slot as usize]
    }

    pub fn passage(&self, at: u32) -> PassageEntry {
        self.passages[at as usize]
    }

    pub fn turn_of(&self, passage: u32) -> &TurnEntry {
        self.turn(self.passage(passage).turn)
    }

    pub fn holders(&self, term: Term) -> &[u32] {
        self.postings.get(&term).map_or(&[], Vec::as_slice)
    }

    pub fn vector(&self, passage: u32) -> Option<&Vector> {
        let turn = self.turn_of(passage);
        self.vectors.get((turn.first_vector? + passage - turn.passages.start) as usize)
    }

    /// About `count` passages that are near in meaning, in no order.
    pub fn near(&self, query: &Vector, count: usize) -> impl Iterator<Item = u32> {
        query.signs().nearest(&self.signs, count).into_iter().map(|at| self.owners[at])
    }

    /// The passages before this one in its conversation, and those after it, the nearest first.
    pub fn around(&self, passage: u32, count: usize) -> [Vec<u32>; 2] {
        let own = self.turn_of(passage);
        let key = (own.conversation, own.at, own.order);
        let of_turn = |(&(conversation, ..), &slot): (&(Term, _, _), &u32)| {
            (conversation == own.conversation).then(|| self.turn(slot).passages.clone())
        };
        let earlier = self.order.range(..key).rev().map_while(of_turn).flat_map(Iterator::rev);
        let later = self.order.range(key..).skip(1).map_while(of_turn).flatten();
        [
            (own.passages.start..passage).rev().chain(earlier).take(count).collect(),
            (passage + 1..own.passages.end).chain(later).take(count).collect(),
        ]
    }
}
