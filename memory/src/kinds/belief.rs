//! Beliefs, and the predictions that put them to the test.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Kind;
use crate::confidence::Confidence;
use crate::feedback::{EXPLICIT, Feedback};
use crate::named_enum::named_enum;
use crate::recall::quoted;
use crate::record::{Id, Memory, Relation, Scope, Status};
use crate::store::{Action, Change, Filter, Reader};
use crate::text::clip;
use crate::time::{days_since, local_date};

/// With a stated confidence weighing three, this takes 0.75 to 0.85, and a refutation 0.8 to 0.6.
const CONFIRMED: f64 = 2.0 * EXPLICIT;
const UNANSWERED: f64 = -0.2;
/// How long one that the dream has expired still asks for an answer.
const REMINDED_FOR_DAYS: f64 = 7.0;
const PREDICTIONS_CONSIDERED: usize = 2000;

named_enum! {
    Verdict, "state of a prediction" {
        Open = "open",
        Confirmed = "confirmed",
        Refuted = "refuted",
        Expired = "expired",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Belief {
    /// Of its predictions.
    pub confirmed: u32,
    pub refuted: u32,
}

impl Belief {
    /// The feedback that its predictions add up to.
    pub(crate) fn balance(&self) -> f64 {
        CONFIRMED * f64::from(self.confirmed) - EXPLICIT * f64::from(self.refuted)
    }

    pub(super) fn outcome(&self, confidence: Confidence) -> String {
        let tests = [(self.confirmed, "confirmed"), (self.refuted, "refuted")];
        let tests = tests
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, how)| format!(", {count} {how}"));
        format!("believed at {:.0}%{}", 100.0 * confidence.mean(), tests.collect::<String>())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    /// How likely it was held to be when it was made.
    pub stated: f64,
    pub deadline: Option<Date>,
    pub expected: Option<String>,
    pub state: Verdict,
    pub outcome: Option<String>,
    pub resolved_at: Option<Timestamp>,
}

impl Prediction {
    pub fn is_overdue(&self, today: Date) -> bool {
        matches!(self.state, Verdict::Open | Verdict::Expired)
            && self.deadline.is_some_and(|day| day < today)
    }

    pub(super) fn outcome(&self) -> String {
        match (&self.outcome, self.deadline) {
            (Some(outcome), _) => format!("{}: {}", self.state, quoted(&clip(outcome, 200))),
            (None, Some(day)) => format!("{}, due {day}", self.state),
            (None, None) => self.state.to_string(),
        }
    }
}

#[derive(Serialize)]
pub struct Resolved {
    pub prediction: Memory,
    /// What it did to each belief that it tests.
    pub beliefs: Vec<Feedback>,
}

/// How the predictions that were given about the same odds came out.
#[derive(Debug, Serialize)]
pub struct Calibration {
    pub believed_percent: u32,
    pub resolved: u32,
    pub came_true: u32,
}

impl Reader<'_> {
    pub fn overdue_predictions(&self, reach: &[Scope], now: Timestamp) -> Result<Vec<Memory>> {
        let (today, mut all) = (local_date(now), self.predictions(reach)?);
        all.retain(|memory| {
            memory.prediction().is_some_and(|one| {
                one.is_overdue(today)
                    && one.resolved_at.is_none_or(|at| days_since(at, now) < REMINDED_FOR_DAYS)
            })
        });
        Ok(all)
    }

    /// By tenths, for those that have any.
    pub fn calibration(&self, reach: &[Scope]) -> Result<Vec<Calibration>> {
        let mut tenths: Vec<_> = (0..=10)
            .map(|tenth| Calibration { believed_percent: 10 * tenth, resolved: 0, came_true: 0 })
            .collect();
        for prediction in self.predictions(reach)?.iter().filter_map(Memory::prediction) {
            let tenth = &mut tenths[(prediction.stated.clamp(0.0, 1.0) * 10.0).round() as usize];
            tenth.resolved +=
                u32::from(matches!(prediction.state, Verdict::Confirmed | Verdict::Refuted));
            tenth.came_true += u32::from(prediction.state == Verdict::Confirmed);
        }
        tenths.retain(|tenth| tenth.resolved > 0);
        Ok(tenths)
    }

    fn predictions(&self, reach: &[Scope]) -> Result<Vec<Memory>> {
        self.list(reach, &Filter::of_kinds(&[Kind::Prediction]).first(PREDICTIONS_CONSIDERED))
    }
}

impl Change<'_> {
    /// Settles a prediction. One that has expired can still be answered.
    pub fn resolve(
        &mut self,
        memory: Memory,
        state: Verdict,
        outcome: Option<String>,
    ) -> Result<Resolved> {
        let id = memory.short_id();
        let open = memory
            .prediction()
            .with_context(|| format!("{id} is no prediction; `aelf predictions` lists them"))?;
        ensure!(
            memory.status == Status::Live,
            "{id} is {}; `aelf undelete {id}` brings it back",
            memory.status
        );
        ensure!(
            matches!(open.state, Verdict::Open | Verdict::Expired),
            "{id} is {} already; `aelf history {id}` shows the change, and `aelf undo` takes it back",
            open.state
        );
        let settled = Prediction { state, outcome, resolved_at: Some(self.now), ..open.clone() };
        let mut prediction = Memory { details: Some(settled.into()), ..memory };
        self.save(&prediction, Action::Updated)?;
        let valence = match state {
            Verdict::Confirmed => CONFIRMED,
            Verdict::Refuted => -EXPLICIT,
            Verdict::Open | Verdict::Expired => UNANSWERED,
        };
        prediction.confidence = self.apply_feedback(prediction.id, valence)?.after;
        let mut beliefs = Vec::new();
        for belief in self.related(prediction.id, Relation::Tests)? {
            beliefs.push(
                self.count_test(belief, state).and_then(|id| self.apply_feedback(id, valence))?,
            );
        }
        Ok(Resolved { prediction, beliefs })
    }

    fn count_test(&mut self, memory: Memory, state: Verdict) -> Result<Id> {
        if let Some(Belief { confirmed, refuted }) = memory.belief() {
            let confirmed = confirmed + u32::from(state == Verdict::Confirmed);
            let details =
                Belief { confirmed, refuted: refuted + u32::from(state == Verdict::Refuted) };
            self.save(
                &Memory { details: Some(details.into()), ..memory.clone() },
                Action::Updated,
            )?;
        }
        Ok(memory.id)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_stated_confidence_is_kept_and_each_verdict_moves_it_its_way(stated in 0.01..0.99) {
            let belief = Confidence::stated(stated);
            prop_assert!(belief.is_valid() && (belief.mean() - stated).abs() < 1e-9);
            let [up, little, down] = [CONFIRMED, UNANSWERED, -EXPLICIT].map(|valence| belief.updated(valence));
            prop_assert!(down.mean() < little.mean() && little.mean() < stated && stated < up.mean());
            prop_assert!(down.is_disputed() && !little.is_disputed());
        }
    }
}
