//! Beliefs, predictions, and how well the two have matched.

use aelf_memory::confidence::Confidence;
use aelf_memory::kinds::belief::{Belief, Calibration, Prediction, Resolved, Verdict};
use aelf_memory::record::short_id;
use aelf_memory::redact::redact;
use aelf_memory::remember::Remembered;
use aelf_memory::store::Action;
use aelf_memory::time::parse_day;
use aelf_memory::{Edge, Kind, Memory, Relation, Status};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::review::Conflicts;
use super::{Caller, Operation, Screen, fraction};

const WEAK_BELOW: f64 = 0.5;
const STRONG_FROM: f64 = 0.8;
const BELIEFS_CONSIDERED: usize = 2000;
const MAX_REMARK_BYTES: usize = 2000;

fn remark(text: Option<&String>) -> Result<Option<String>> {
    ensure!(
        text.is_none_or(|text| text.len() <= MAX_REMARK_BYTES),
        "an outcome has at most {MAX_REMARK_BYTES} bytes"
    );
    Ok(text.map(|text| redact(text.trim()).into_owned()).filter(|text| !text.is_empty()))
}

/// State a belief, with how sure you are
///
/// It is recalled with its confidence, and no longer once it is refuted.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Believe {
    /// What you believe
    #[arg(allow_hyphen_values = true)]
    statement: String,
    /// From 0 to 1
    #[arg(long, default_value_t = 0.7, value_parser = fraction, allow_negative_numbers = true)]
    confidence: f64,
    /// Tags, separated by commas
    #[arg(long, value_delimiter = ',')]
    tags: Vec<String>,
}

impl Operation for Believe {
    type Output = Remembered;

    fn run(&self, caller: &Caller) -> Result<Remembered> {
        let mut belief = Memory::new(
            Default::default(),
            Kind::Belief,
            caller.source(),
            self.statement.trim(),
            caller.engine.now(),
        );
        belief.add_tags(&self.tags);
        belief.validate()?;
        let (confidence, details) =
            (Confidence::stated(self.confidence), Some(Belief::default().into()));
        let mut stated = caller.state(Memory {
            scope: caller.scope_to_write()?,
            confidence,
            details,
            ..belief
        })?;
        // Believed before, and now with another confidence. The agent does not set the user's.
        if stated.memory.confidence != confidence && stated.memory.source == caller.source() {
            stated.memory = caller.change(
                &stated.memory.id.to_string(),
                "believed anew",
                |change, belief| {
                    let belief = Memory { confidence, ..belief };
                    change.save(&belief, Action::Updated).map(|()| belief)
                },
            )?;
        }
        Ok(stated)
    }

    fn show(&self, stated: &Remembered, screen: &mut Screen) {
        screen.remembered(stated);
    }
}

/// List beliefs, the surest first
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Beliefs {
    /// Those below 0.5, the weakest first
    #[arg(long, group = "which")]
    weak: bool,
    /// Those at 0.8 or more
    #[arg(long, group = "which")]
    strong: bool,
    /// Those that may contradict another memory, each followed by that
    #[arg(long, group = "which")]
    conflicts: bool,
    /// At most this many
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: usize,
}

impl Operation for Beliefs {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        if self.conflicts {
            let doubts = Conflicts { limit: BELIEFS_CONSIDERED / 4 }
                .run(caller)?
                .into_iter()
                .filter(|doubt| doubt.relation == Relation::Contradicts);
            let pairs = doubts
                .map(|doubt| [doubt.later, doubt.earlier])
                .filter(|pair| pair.iter().any(|one| one.kind == Kind::Belief));
            return Ok(pairs.take(self.limit).flatten().collect());
        }
        let mut beliefs = caller.listed(Kind::Belief, BELIEFS_CONSIDERED, |_| true)?;
        // Rounded as it is shown, so that a stated 0.8 is strong.
        let sure = |belief: &Memory| (belief.confidence.mean() * 100.0).round() / 100.0;
        beliefs.retain(|belief| {
            !(self.weak && sure(belief) >= WEAK_BELOW || self.strong && sure(belief) < STRONG_FROM)
        });
        beliefs.sort_by(|a, b| {
            if self.weak { sure(a).total_cmp(&sure(b)) } else { sure(b).total_cmp(&sure(a)) }
        });
        beliefs.truncate(self.limit);
        Ok(beliefs)
    }

    fn show(&self, beliefs: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(beliefs, false, "No such beliefs.");
    }
}

/// Make a prediction that can put a belief to the test
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Predict {
    /// What will happen
    #[arg(allow_hyphen_values = true)]
    prediction: String,
    /// The belief that it tests
    #[arg(long, value_name = "ID")]
    based_on: Option<String>,
    /// By when: a date, or a span such as 30d
    #[arg(long, value_name = "WHEN")]
    deadline: Option<String>,
    /// What you expect to see
    #[arg(long, value_name = "TEXT")]
    expect: Option<String>,
    /// From 0 to 1 [default: that of the belief, else 0.5]
    #[arg(long, value_parser = fraction, allow_negative_numbers = true)]
    confidence: Option<f64>,
}

impl Operation for Predict {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let (belief, now) =
            (self.based_on.as_ref().map(|id| caller.find(id)).transpose()?, caller.engine.now());
        ensure!(
            belief.as_ref().is_none_or(|belief| belief.status == Status::Live),
            "that belief is no longer live; `aelf beliefs` lists those that are"
        );
        let stated = self
            .confidence
            .or(belief.as_ref().map(|belief| belief.confidence.mean()))
            .unwrap_or(0.5);
        let deadline = self.deadline.as_ref().map(|when| parse_day(when, now)).transpose()?;
        let details = Prediction {
            stated,
            deadline,
            expected: remark(self.expect.as_ref())?,
            state: Verdict::Open,
            outcome: None,
            resolved_at: None,
        };
        let memory = Memory::new(
            Default::default(),
            Kind::Prediction,
            caller.source(),
            self.prediction.trim(),
            now,
        );
        memory.validate()?;
        // It goes where its belief is, unless that is everywhere or a place was named.
        let inherited = belief
            .as_ref()
            .and_then(|belief| belief.scope.project)
            .filter(|_| caller.place.project.is_none() && !caller.place.global);
        let scope = inherited
            .map_or_else(|| caller.scope_to_write(), |project| Ok(caller.within(project)))?;
        let prediction = Memory {
            scope,
            confidence: Confidence::stated(stated),
            details: Some(details.into()),
            ..memory
        };
        caller.write("predicted", |change| {
            change.save(&prediction, Action::Added)?;
            belief.map_or(Ok(()), |belief| {
                change.link(Edge::new(prediction.id, Relation::Tests, belief.id))
            })
        })?;
        caller.embedded(prediction)
    }

    fn show(&self, prediction: &Memory, screen: &mut Screen) {
        screen.memory(prediction, false);
    }
}

/// List predictions, newest first
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Predictions {
    /// Those that await their outcome
    #[arg(long, group = "state")]
    open: bool,
    /// Those that came true
    #[arg(long, group = "state")]
    confirmed: bool,
    /// Those that did not
    #[arg(long, group = "state")]
    refuted: bool,
    /// Those that the dream found past their deadline
    #[arg(long, group = "state")]
    expired: bool,
    /// Those past their deadline that still ask for an answer
    #[arg(long, group = "state")]
    overdue: bool,
    /// At most this many
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: usize,
}

impl Operation for Predictions {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        if self.overdue {
            return Ok(caller
                .read(|store, reach| store.overdue_predictions(reach, caller.engine.now()))?
                .into_iter()
                .take(self.limit)
                .collect());
        }
        let wanted = [self.open, self.confirmed, self.refuted, self.expired]
            .into_iter()
            .zip(Verdict::ALL)
            .find(|(is_wanted, _)| *is_wanted);
        caller.listed(Kind::Prediction, self.limit, |memory| {
            wanted
                .is_none_or(|(_, state)| memory.prediction().is_some_and(|one| one.state == *state))
        })
    }

    fn show(&self, predictions: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(predictions, false, "No such predictions.");
    }
}

/// Say how a prediction came out, which moves its belief and what is linked to that
#[derive(clap::Args, Serialize, Deserialize)]
#[command(group = clap::ArgGroup::new("verdict").required(true))]
pub struct Resolve {
    /// Its id
    id: String,
    /// It came true: what happened
    #[arg(long, group = "verdict", value_name = "OUTCOME", num_args = 0..=1, default_missing_value = "")]
    confirmed: Option<String>,
    /// It did not: what happened
    #[arg(long, group = "verdict", value_name = "OUTCOME", num_args = 0..=1, default_missing_value = "")]
    refuted: Option<String>,
}

impl Operation for Resolve {
    type Output = Resolved;

    fn run(&self, caller: &Caller) -> Result<Resolved> {
        let state = if self.confirmed.is_some() { Verdict::Confirmed } else { Verdict::Refuted };
        let outcome = remark(self.confirmed.as_ref().or(self.refuted.as_ref()))?;
        caller.change(&self.id, state.name(), |change, prediction| {
            change.resolve(prediction, state, outcome)
        })
    }

    fn show(&self, Resolved { prediction, beliefs }: &Resolved, screen: &mut Screen) {
        screen.memory(prediction, false);
        for belief in beliefs {
            screen.feedback(&format!("The belief {}:", short_id(belief.id)), belief);
        }
    }
}

/// Show how much of what was held likely came true
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Calibrate {}

impl Operation for Calibrate {
    type Output = Vec<Calibration>;

    fn run(&self, caller: &Caller) -> Result<Vec<Calibration>> {
        caller.read(|store, reach| store.calibration(reach))
    }

    fn show(&self, tenths: &Vec<Calibration>, screen: &mut Screen) {
        for Calibration { believed_percent, resolved, came_true } in tenths {
            screen.line(format!(
                "Believed at {believed_percent:>3}%: {came_true} of {resolved} came true ({}%)",
                100 * came_true / resolved
            ));
        }
        if tenths.is_empty() {
            screen.line("No prediction has been resolved yet.");
        }
    }
}
