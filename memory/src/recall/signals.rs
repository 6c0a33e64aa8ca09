//! What ranking knows about a candidate, and how much each thing counts.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::fitted::{Fitted, signals};
use crate::store::Reader;

pub(super) const WEIGHTS_SETTING: &str = "weights";

signals! {
    /// A candidate's score is the sum of these, each times its weight.
    Signals {
        /// Keyword lane: the tf-idf cosine of query and memory.
        keyword,
        /// Keyword lane: the share of the query's weight that the memory holds.
        coverage,
        /// Vector lane: the cosine of the query and the memory's nearest passage.
        semantic,
        /// Vector lane: the same again if the query is a question, whose words may be the asker's own.
        question,
        /// Graph lane: activation that reached it along edges from the best matches.
        links,
        /// Graph lane: how much more of the query its neighbours in the conversation cover.
        neighbours,
        /// Graph lane: how much of the query the question that it answers covers.
        reply,
        /// It opens with a name that the query mentions.
        name,
        /// It mentions a file that is being worked on.
        files,
        /// It is a standing rule on a topic of the query.
        rule,
        /// It was stated in the period that the query names.
        period,
        /// The logarithm of how much it says. A cosine alone favours scraps.
        substance,
        /// The logarithm of how many memories share its source. One of a few beats one of a heap.
        crowd,
        /// What outcomes have shown, in log odds.
        standing,
        /// 1 when just confirmed, and half as much with every 90 days.
        recency,
        /// It has gone unconfirmed for long.
        stale,
        /// From -1 for priority 0 to 1 for priority 10.
        priority,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weights(pub [f32; Signals::COUNT]);

impl Weights {
    pub fn score(&self, signals: &Signals) -> f32 {
        self.0.iter().zip(signals.values()).map(|(weight, signal)| weight * signal).sum()
    }

    pub fn by_name(&self) -> BTreeMap<String, f32> {
        Signals::NAMES.iter().map(|name| (*name).to_owned()).zip(self.0).collect()
    }

    pub(crate) fn fitted(fitted: &Fitted) -> Self {
        Self(Signals::NAMES.map(|name| fitted.ranking.weight(name)))
    }

    /// The tuned weights, and the fitted one for any signal that they lack.
    pub(crate) fn stored(store: &Reader, fitted: &Fitted) -> Result<Self> {
        let tuned: BTreeMap<String, f32> = store.setting(WEIGHTS_SETTING)?.unwrap_or_default();
        Ok(Self(
            Signals::NAMES
                .map(|name| tuned.get(name).copied().unwrap_or(fitted.ranking.weight(name))),
        ))
    }
}
