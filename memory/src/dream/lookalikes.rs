//! Memories that look alike: they contradict each other, say the same, or need a person's eye.

use std::cell::LazyCell;

use anyhow::Result;

use super::{Night, step_identity};
use crate::confidence::Confidence;
use crate::record::{Edge, Id, Kind, Memory, Relation, Source};
use crate::store::{Action, Change};
use crate::text::claim::{Verdict, have_same_particulars, wording};

/// Below this, two texts are not compared at all.
const WORTH_COMPARING: f32 = 0.6;
/// From here on they are listed as possible duplicates.
const RESEMBLING: f32 = 0.7;
const MAX_EDGES_MOVED: u32 = 1000;

const POSSIBLE_DUPLICATES: &str = "listed as possible duplicates";
const CONFLICTING: &str = "listed as conflicting";
const SUPERSEDED: &str = "superseded by a later correction";
const MERGED: &str = "merged";

pub fn reconcile(night: &mut Night) -> Result<()> {
    let mut pairs = Vec::new();
    for memory in night.fresh.iter().filter(|memory| is_free(memory)) {
        let claim = LazyCell::new(|| memory.claim());
        let alike = night.engine.lookalikes(memory, night.thorough)?;
        for (id, likeness) in alike.into_iter().filter(|(_, likeness)| *likeness >= WORTH_COMPARING)
        {
            if let Some(other) =
                night.store.get(id)?.filter(|other| is_free(other) && other.is_live(night.now))
            {
                let is_later = (memory.at, memory.id) > (other.at, other.id);
                let claims = claim.as_ref().and_then(|own| Some((own, other.claim()?)));
                let verdict = claims.map_or(Verdict::Compatible, |(own, theirs)| {
                    if is_later { own.against(&theirs) } else { theirs.against(own) }
                });
                let pair = if is_later { [memory.clone(), other] } else { [other, memory.clone()] };
                pairs.push((pair, likeness, verdict));
            }
        }
    }
    for (pair, _, verdict) in &pairs {
        if pair.iter().all(|one| !night.leaving.contains(&one.id)) {
            retire_one(night, pair, *verdict)?;
        }
    }
    let mut flagged = foldhash::HashSet::default();
    for (pair @ [later, earlier], likeness, verdict) in &pairs {
        let (what, relation) = match verdict {
            _ if pair.iter().any(|one| night.leaving.contains(&one.id)) => continue,
            Verdict::Compatible if *likeness < RESEMBLING || !could_be_the_same(later, earlier) => {
                continue;
            }
            Verdict::Compatible => (POSSIBLE_DUPLICATES, Relation::Resembles),
            Verdict::Conflicts | Verdict::Replaces => (CONFLICTING, Relation::Contradicts),
        };
        // One doubt brings a memory up for review. In a family of look-alikes, more are noise.
        let mut is_new_to_one = false;
        for one in pair {
            let has_edge =
                night.store.edges(one.id, 8)?.iter().any(|edge| edge.relation == relation);
            is_new_to_one |= flagged.insert((one.id, relation)) && !has_edge;
        }
        if is_new_to_one {
            night.plan(what, &[later, earlier], "", move |change, pair| {
                change.link(Edge::new(pair[0].id, relation, pair[1].id))
            })?;
        }
    }
    Ok(())
}

/// What is stored under a key is its owner's to keep apart, and so is what aelf derives.
fn is_free(memory: &Memory) -> bool {
    memory.key.is_none()
        && !matches!(memory.kind, Kind::Snapshot | Kind::Run | Kind::Prediction | Kind::Gap)
}

fn could_be_the_same(a: &Memory, b: &Memory) -> bool {
    let numbers = |memory: &Memory| {
        let all =
            memory.text.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty());
        all.map(String::from).collect::<std::collections::BTreeSet<_>>()
    };
    let (a, b) = (numbers(a), numbers(b));
    a.is_subset(&b) || b.is_subset(&a)
}

fn retire_one(night: &mut Night, [later, earlier]: &[Memory; 2], verdict: Verdict) -> Result<()> {
    let is_correction = || {
        later.kind == Kind::Correction
            || later.source == Source::User && later.claim().is_some_and(|claim| claim.corrects)
    };
    // Capture has weighed where and how it was said, which the words alone do not tell.
    let is_settled = later.heard.is_some();
    if verdict == Verdict::Replaces
        && is_correction()
        && !is_settled
        && later.may_supersede(earlier)
    {
        let supersede = |change: &mut Change, mut pair: Vec<Memory>| {
            change.supersede(pair.remove(1), pair[0].id).map(drop)
        };
        if night.plan(SUPERSEDED, &[later, earlier], "", supersede)? {
            night.leaving.insert(earlier.id);
        }
    } else if verdict == Verdict::Compatible && are_duplicates(later, earlier) {
        let [kept, merged] = keeper_first([later, earlier]);
        let merge = |change: &mut Change, mut pair: Vec<Memory>| {
            change.merge(pair.remove(0), pair.remove(0)).map(drop)
        };
        if night.plan(MERGED, &[kept, merged], "", merge)? {
            night.leaving.insert(merged.id);
        }
    }
    Ok(())
}

/// The same words in the same order, but for articles, inflection and the like. Nothing looser
/// is safe: the model finds "before" and "after" as alike as any paraphrase.
fn are_duplicates(a: &Memory, b: &Memory) -> bool {
    let is_to_do = |memory: &Memory| memory.kind == Kind::Pending;
    a.expires_at == b.expires_at
        && a.details == b.details
        && !a.is_placed_apart(b, false)
        && a.authors.is_empty() == b.authors.is_empty()
        && a.owner().or(b.owner()).is_none()
        && is_to_do(a) == is_to_do(b)
        && wording(&a.text) == wording(&b.text)
        && !super::passes::names_a_relative_date(&a.text)
        && have_same_particulars(&a.text, &b.text)
}

/// A lock stays, else the user's own words, else the first given.
pub(super) fn keeper_first(mut pair: [&Memory; 2]) -> [&Memory; 2] {
    pair.sort_by_key(|one| (!one.locked, one.source != Source::User, !one.is_rule()));
    pair
}

impl Change<'_> {
    /// Withdraws the doubt about two memories. No dream raises it again.
    pub fn keep_both(&mut self, one: Id, other: Id) -> Result<()> {
        let doubts =
            self.edges(one, MAX_EDGES_MOVED)?.into_iter().filter(|edge| edge.other(one) == other);
        for edge in doubts
            .filter(|edge| matches!(edge.relation, Relation::Contradicts | Relation::Resembles))
        {
            self.unlink(edge)?;
        }
        [CONFLICTING, POSSIBLE_DUPLICATES, SUPERSEDED, MERGED]
            .into_iter()
            .try_for_each(|what| self.mark_for_good(step_identity(what, [one, other], "")))
    }

    /// Merges two memories into the one that [`keeper_first`] picks, or else the later.
    pub fn merge_pair(&mut self, mut pair: [Memory; 2]) -> Result<Memory> {
        pair.sort_by_key(|one| std::cmp::Reverse(one.at));
        let [kept, merged] = keeper_first([&pair[0], &pair[1]]).map(Memory::clone);
        self.merge(kept, merged)
    }

    /// Gives `kept` the evidence, tags and links of `merged`, which stays in its history.
    pub(crate) fn merge(&mut self, mut kept: Memory, merged: Memory) -> Result<Memory> {
        // Its prior is left out: saying a thing twice is no outcome.
        let (prior, gained) = (Confidence::prior(merged.kind, merged.source), merged.confidence);
        kept.confidence.alpha += (gained.alpha - prior.alpha).max(0.0);
        kept.confidence.beta += (gained.beta - prior.beta).max(0.0);
        kept.confidence.balance += gained.balance;
        kept.repeats = kept.repeats.saturating_add(merged.repeats);
        kept.priority = kept.priority.max(merged.priority);
        kept.confirmed_at = kept.confirmed_at.max(merged.confirmed_at);
        kept.interpretation = kept.interpretation.or(merged.interpretation.clone());
        kept.add_tags(&merged.tags);
        for (name, value) in &merged.metadata {
            kept.metadata.entry(name).or_insert_with(|| value.clone());
        }
        self.save(&kept, Action::Merged)?;
        for edge in self.edges(merged.id, MAX_EDGES_MOVED)? {
            if edge.other(merged.id) != kept.id
                && !matches!(edge.relation, Relation::Supersedes | Relation::Resembles)
            {
                let end = |id| if id == merged.id { kept.id } else { id };
                self.link(Edge { from: end(edge.from), to: end(edge.to), ..edge })?;
            }
        }
        self.supersede(merged, kept.id)?;
        Ok(kept)
    }
}
