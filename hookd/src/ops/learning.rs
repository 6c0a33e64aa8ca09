//! Feedback, and what recall learns from it.

use aelf_memory::Memory;
use aelf_memory::feedback;
use aelf_memory::recall::{Quality, Tuning};
use aelf_memory::record::short_id;
use aelf_memory::store::Filter;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen};

const LOGS_CONSIDERED: usize = 1000;

/// Say whether a memory helped
///
/// `aelf feedback ID used` raises a memory's confidence. `aelf feedback ID harmful` lowers it,
/// and stops it being injected until you say `used`. `aelf feedback SEARCH_ID ID…`
/// says which results of a search or a prompt were the useful ones.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Feedback {
    /// The id of a memory, or of a search
    #[arg(value_name = "ID")]
    belief_id: String,
    /// `used` or `harmful`; or, for a search, the ids of the results that were used
    #[arg(required = true, value_name = "SIGNAL|IDS")]
    signal: Vec<String>,
    /// Who says so, for the history
    #[arg(long)]
    source: Option<String>,
}

impl Operation for Feedback {
    type Output = Vec<feedback::Feedback>;

    fn run(&self, caller: &Caller) -> Result<Self::Output> {
        caller.wait_for_capture();
        let reach = caller.reach_by_id()?;
        let signal = self.signal.join(" ").to_lowercase();
        caller.write("rated", |change| {
            change.cause +=
                &self.source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
            if let Some((_, used)) =
                [("used", true), ("harmful", false)].into_iter().find(|(name, _)| *name == signal)
            {
                let id = change.find(&reach, &self.belief_id)?.id;
                change.rate_last_showing(id, used)?;
                return Ok(vec![change.apply_verdict(id, used)?]);
            }
            ensure!(
                change.find(&reach, &self.belief_id).is_err(),
                "{signal:?} is no signal; say `used` or `harmful`"
            );
            let (mut log, mut applied) = (change.recall_log(&reach, &self.belief_id)?, Vec::new());
            for id in
                self.signal.iter().flat_map(|ids| ids.split([',', ' '])).filter(|id| !id.is_empty())
            {
                let id = change.find(&reach, id)?.id;
                let result = log.results.iter_mut().find(|result| result.id == id);
                let result = result.with_context(|| {
                    format!("{} was not among the first results of that search", short_id(id))
                })?;
                if result.used.replace(true) != Some(true) {
                    applied.push(change.apply_verdict(id, true)?);
                }
            }
            change.log_recall(&log)?;
            Ok(applied)
        })
    }

    fn show(&self, applied: &Self::Output, screen: &mut Screen) {
        for one in applied {
            screen.feedback(&format!("{}: confidence", short_id(one.id)), one);
        }
        if applied.is_empty() {
            screen.line("That feedback was given already.");
        }
    }
}

impl Screen {
    /// How a piece of feedback moved its memory, and what else it did.
    pub(super) fn feedback(&mut self, label: &str, one: &feedback::Feedback) {
        self.line(format!("{label} {:.2} → {:.2}", one.before.mean(), one.after.mean()));
        if one.after.is_disputed() {
            self.aside("Unless it is locked, it is no longer injected.");
        }
        if !one.propagated.is_empty() {
            self.aside(format!(
                "It also moved {}.",
                counted(one.propagated.len(), "linked memory")
            ));
        }
        for lock in &one.pressured_locks {
            let effect = if one.demoted_locks.contains(lock) {
                "That released"
            } else {
                "That counts against"
            };
            self.line(format!("{effect} the lock {}, which it contradicts.", short_id(*lock)));
        }
    }
}

/// List the memories that have proved most useful
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Hot {
    /// At most this many
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: usize,
}

impl Operation for Hot {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.wait_for_capture();
        let reach = caller.reach()?;
        let mut useful = caller
            .engine
            .read(|store| store.list(&reach, &Filter { useful: true, ..Filter::default() }))?;
        useful.sort_by(|a, b| b.confidence.balance.total_cmp(&a.confidence.balance));
        useful.truncate(self.limit);
        Ok(useful)
    }

    fn show(&self, useful: &Vec<Memory>, screen: &mut Screen) {
        for memory in useful {
            screen.page(&format!("{:>+6.2} ", memory.confidence.balance));
            screen.memory(memory, false);
        }
        if useful.is_empty() {
            screen.line("No memory has been seen to help yet. Being injected does not count.");
        }
    }
}

/// Show how recall has been doing
#[derive(clap::Args, Serialize, Deserialize)]
pub struct SearchQuality {}

impl Operation for SearchQuality {
    type Output = Quality;

    fn run(&self, caller: &Caller) -> Result<Quality> {
        caller.wait_for_capture();
        let reach = caller.reach()?;
        caller.engine.read(|store| store.recall_quality(&reach, LOGS_CONSIDERED))
    }

    fn show(&self, quality: &Quality, screen: &mut Screen) {
        screen.field(
            "prompts",
            format!("{}, of which {} got nothing", quality.prompts, quality.silent_prompts),
        );
        screen.field("injected", counted(quality.tokens_injected, "token"));
        screen.field("median time", format!("{:.1} ms", quality.median_milliseconds));
        screen.field("searches", quality.searches);
        screen.field("with feedback", quality.with_feedback);
        if quality.with_feedback > 0 {
            screen.heading("How often a used memory came first");
            for (ordering, firsts) in &quality.first_by {
                screen.field(ordering, format!("{firsts} of {}", quality.with_feedback));
            }
        }
    }
}

/// Fit the ranking weights to your feedback
///
/// New weights are adopted only if they do better on feedback that they were not fitted to.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct TuneWeights {
    /// Show what would happen
    #[arg(long)]
    dry_run: bool,
    /// Go back to the default weights
    #[arg(long, conflicts_with = "dry_run")]
    reset: bool,
}

impl Operation for TuneWeights {
    type Output = Option<Tuning>;

    fn run(&self, caller: &Caller) -> Result<Option<Tuning>> {
        caller.wait_for_capture();
        if self.reset {
            caller.engine.reset_weights().map(|()| None)
        } else {
            caller.engine.tune_weights(self.dry_run).map(Some)
        }
    }

    fn show(&self, tuning: &Option<Tuning>, screen: &mut Screen) {
        let Some(tuning) = tuning else { return screen.line("The default weights are back.") };
        let (Some(before), Some(after)) = (tuning.held_out_before, tuning.held_out_after) else {
            return screen.line(format!(
                "Tuning needs {} recalls with feedback, and there are {}.",
                tuning.needed, tuning.rated_recalls
            ));
        };
        screen.line(format!(
            "Mean reciprocal rank on held-out feedback: {before:.2} now, {after:.2} with new \
             weights."
        ));
        screen.line(match (tuning.adopted, self.dry_run) {
            (true, true) => "They would be adopted.",
            (true, false) => "They are adopted.",
            (false, _) => "That is no real gain, so the weights stay.",
        });
        tuning.weights.iter().for_each(|(name, weight)| screen.field(name, format!("{weight:.2}")));
    }
}
