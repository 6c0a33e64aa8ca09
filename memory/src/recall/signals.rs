//! What ranking knows about a candidate, and how much each thing counts.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::store::Reader;

pub(super) const WEIGHTS_SETTING: &str = "weights";

macro_rules! signals {
    ($($(#[$doc:meta])* $name:ident: $weight:literal,)+) => {
        /// A candidate's score is the sum of these, each times its weight.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Signals {
            $($(#[$doc])* #[serde(skip_serializing_if = "is_zero", serialize_with = "rounded")] pub $name: f32,)+
        }

        impl Signals {
            pub const NAMES: &[&str] = &[$(stringify!($name)),+];
            pub const COUNT: usize = Self::NAMES.len();

            pub fn values(&self) -> [f32; Self::COUNT] {
                [$(self.$name),+]
            }
        }

        impl Default for Weights {
            fn default() -> Self {
                Self([$($weight),+])
            }
        }
    };
}

signals! {
    /// Keyword lane: the tf-idf cosine of query and memory.
    keyword: 10.0,
    /// Keyword lane: the share of the query's weight that the memory holds.
    coverage: 1.5,
    /// Vector lane: the cosine of the query and the memory's nearest passage.
    semantic: 8.0,
    /// Graph lane: activation that reached it along edges from the best matches.
    links: 12.0,
    /// Graph lane: how much more of the query its neighbours in the conversation cover.
    neighbours: 4.5,
    /// Graph lane: how much of the query the question that it answers covers.
    reply: 2.8,
    /// It opens with a name that the query mentions.
    name: 2.0,
    /// It mentions a file that is being worked on.
    files: 0.7,
    /// It is a standing rule on a topic of the query.
    rule: 1.0,
    /// It was stated in the period that the query names.
    period: 3.5,
    /// The logarithm of how much it says. A cosine alone favours scraps.
    substance: 1.4,
    /// The logarithm of how many memories share its source. One of a few beats one of a heap.
    crowd: -0.5,
    /// What outcomes have shown, in log odds.
    standing: 0.8,
    /// 1 when just confirmed, and half as much with every 90 days.
    recency: 0.2,
    /// It has gone unconfirmed for long.
    stale: -0.3,
    /// From -1 for priority 0 to 1 for priority 10.
    priority: 0.5,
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

    /// The tuned weights, and the default for any signal that they lack.
    pub(crate) fn stored(store: &Reader) -> Result<Self> {
        let tuned: BTreeMap<String, f32> = store.setting(WEIGHTS_SETTING)?.unwrap_or_default();
        let default = Self::default().0;
        Ok(Self(std::array::from_fn(|at| {
            tuned.get(Signals::NAMES[at]).copied().unwrap_or(default[at])
        })))
    }
}

fn is_zero(signal: &f32) -> bool {
    *signal == 0.0
}

pub(super) fn rounded<S: serde::Serializer>(number: &f32, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_f64((f64::from(*number) * 1000.0).round() / 1000.0)
}
