//! How sure aelf is of a memory: one Beta(α, β), one update, and decay computed from time.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::record::{Kind, Memory, Source, is_default};
use crate::time::days_since;

/// What decay leads back to: no evidence either way (the Jeffreys prior).
const NO_EVIDENCE: f64 = 0.5;
/// The share of the prior's α that anyone but the user gets.
const HEARSAY: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confidence {
    pub alpha: f64,
    pub beta: f64,
    /// The sum of all feedback. It does not decay: what was called harmful stays so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub balance: f64,
}

impl Confidence {
    pub const NEW_LOCK: Self = Self { alpha: 9.0, beta: 0.5, balance: 0.0 };

    /// What someone states as a probability. It weighs as much as three outcomes.
    pub fn stated(probability: f64) -> Self {
        const WEIGHT: f64 = 3.0;
        let probability = probability.clamp(0.01, 0.99);
        Self { alpha: WEIGHT * probability, beta: WEIGHT * (1.0 - probability), balance: 0.0 }
    }

    /// From nothing but so many cases for and against.
    pub fn counted(pro: usize, contra: usize) -> Self {
        let none = Self { alpha: NO_EVIDENCE, beta: NO_EVIDENCE, balance: 0.0 };
        none.updated(pro as f64).updated(-(contra as f64))
    }

    pub fn prior(kind: Kind, source: Source) -> Self {
        let (alpha, beta) = match kind {
            Kind::Requirement | Kind::Correction => (9.0, 0.5),
            Kind::Preference | Kind::Decision => (7.0, 1.0),
            // A fix is only recorded once it was seen to work, so it is no hearsay.
            Kind::Fix => return Self { alpha: 2.0, beta: 1.0, balance: 0.0 },
            _ => (3.0, 1.0),
        };
        let share = if source == Source::User { 1.0 } else { HEARSAY };
        Self { alpha: f64::max(alpha * share, NO_EVIDENCE), beta, balance: 0.0 }
    }

    pub fn mean(self) -> f64 {
        self.alpha / (self.alpha + self.beta)
    }

    pub fn is_valid(self) -> bool {
        self.alpha > 0.0 && self.beta > 0.0 && (self.alpha + self.beta + self.balance).is_finite()
    }

    /// Whether feedback has gone against it by a whole explicit "harmful" or more.
    pub fn is_disputed(self) -> bool {
        self.balance <= -1.0
    }

    /// The one update: a positive valence adds to α, a negative one to β.
    pub fn updated(self, valence: f64) -> Self {
        Self {
            alpha: self.alpha + valence.max(0.0),
            beta: self.beta + (-valence).max(0.0),
            balance: self.balance + valence,
        }
    }

    /// Keeps the share `kept` of the evidence.
    fn faded(self, kept: f64) -> Self {
        let fade = |count: f64| NO_EVIDENCE + (count - NO_EVIDENCE) * kept;
        Self { alpha: fade(self.alpha), beta: fade(self.beta), ..self }
    }

    fn evidence(self) -> f64 {
        self.alpha + self.beta - 2.0 * NO_EVIDENCE
    }

    fn log_odds(self) -> f64 {
        (self.alpha / self.beta).ln()
    }
}

fn half_life_days(kind: Kind) -> f64 {
    match kind {
        Kind::Correction | Kind::Belief | Kind::Prediction | Kind::Profile | Kind::Fact => 168.0,
        Kind::Preference
        | Kind::Decision
        | Kind::Architecture
        | Kind::Fix
        | Kind::Recipe
        | Kind::Lesson => 84.0,
        Kind::Requirement | Kind::Learning | Kind::Workflow => 30.0,
        _ => 14.0,
    }
}

impl Memory {
    /// The confidence after decay.
    pub fn confidence_at(&self, now: Timestamp) -> Confidence {
        self.decayed(self.confidence, now)
    }

    /// How far outcomes have moved it from a memory just like it that had none, in log odds.
    pub fn standing(&self, now: Timestamp) -> f64 {
        let untested = self.decayed(Confidence::prior(self.kind, self.source), now);
        self.confidence_at(now).log_odds() - untested.log_odds()
    }

    fn decayed(&self, confidence: Confidence, now: Timestamp) -> Confidence {
        if self.locked {
            return confidence;
        }
        let mut kept = 0.5_f64.powf(days_since(self.confirmed_at, now) / half_life_days(self.kind));
        if self.source == Source::User {
            // A rule that is quietly obeyed gets no feedback, and must not fade for that:
            // outcomes wear off, but never the weight of the user having said it.
            let said = Confidence::prior(self.kind, self.source).evidence();
            kept = kept.max(said / confidence.evidence().max(said));
        }
        confidence.faded(kept)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::record::Scope;
    use crate::testing::{NOW, days_later, seeded};

    fn memory(kind: Kind, source: Source, alpha: f64, beta: f64) -> Memory {
        let confidence = Confidence { alpha, beta, balance: 0.0 };
        Memory { confidence, ..Memory::new(Scope::default(), kind, source, "text", NOW) }
    }

    fn any_kind() -> impl Strategy<Value = Kind> {
        prop::sample::select(Kind::ALL)
    }

    #[test]
    fn evidence_halves_with_each_half_life() {
        let faded = memory(Kind::Factual, Source::Agent, 8.5, 2.5).confidence_at(days_later(14));
        assert_eq!((faded.alpha, faded.beta), (4.5, 1.5));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn inertia_more_evidence_moves_less(
            alpha in 0.5..50.0, beta in 0.5..50.0, times in 1.5..20.0, valence in 0.1..3.0, good: bool
        ) {
            let valence: f64 = if good { valence } else { -valence };
            let moved = |times: f64| {
                let before = Confidence { alpha: alpha * times, beta: beta * times, balance: 0.0 };
                (before.updated(valence).mean() - before.mean()) * valence.signum()
            };
            prop_assert!(0.0 < moved(times) && moved(times) < moved(1.0));
        }

        #[test]
        fn decay_is_needed_for_new_evidence_to_overturn_old(kind in any_kind(), alpha in 20.0..200.0) {
            let old = memory(kind, Source::Agent, alpha, 1.0);
            let after_three_failures = |start: Confidence| start.updated(-3.0).mean();
            prop_assert!(after_three_failures(old.confidence) > 0.8);
            prop_assert!(after_three_failures(old.confidence_at(days_later(2000))) < 0.3);
        }

        #[test]
        fn the_lock_floor_is_sharp(kind in any_kind(), alpha in 20.0..200.0, days in 1..5000u32) {
            let unlocked = memory(kind, Source::User, alpha, 1.0);
            let locked = Memory { locked: true, ..unlocked.clone() };
            prop_assert_eq!(locked.confidence_at(days_later(days)), locked.confidence);
            prop_assert!(unlocked.confidence_at(days_later(days)).alpha < alpha);
        }

        #[test]
        fn what_the_user_said_never_fades_by_age_alone(kind in any_kind(), days in 0..5000u32) {
            let said = Memory::new(Scope::default(), kind, Source::User, "text", NOW);
            prop_assert_eq!(said.confidence_at(days_later(days)), said.confidence);
        }
    }
}
