//! Scored interactions, and what evolves from them.

use aelf_memory::dream::Report;
use aelf_memory::kinds::interaction::{EVOLVE_EVERY, Interaction, Scores};
use aelf_memory::store::{Event, Filter, State};
use aelf_memory::{Kind, Memory, Scope};
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::screen::local_time;
use super::{Caller, Operation, Screen, operations, words};

const INTERACTIONS_COUNTED: usize = 1000;

operations! {
    /// Score how work went, and see what has been learned from the scores
    EvolutionOps {
        Log(LogInteraction),
        Stats(InteractionStats),
        Rules(Rules),
        History(EvolutionHistory),
    }
}

impl Caller<'_> {
    fn evolve(&self, scope: &Scope) -> Result<Report> {
        let report = self.engine.evolve(scope)?;
        report.changed.iter().for_each(|scope| self.sidecar.after_write(scope));
        Ok(report)
    }
}

/// Score an interaction; every tenth starts an evolution
#[derive(clap::Args, Serialize, Deserialize)]
pub struct LogInteraction {
    /// From 1, failed, to 5, excellent
    #[arg(value_parser = clap::value_parser!(u8).range(1..=5))]
    outcome_score: u8,
    /// What was done
    #[arg(value_parser = words)]
    summary: String,
    /// The skills that were used, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    skills_used: Vec<String>,
    /// The tone that was used, such as direct
    #[arg(long, value_name = "TONE", value_parser = words)]
    tone_used: Option<String>,
}

#[derive(Serialize)]
pub struct Logged {
    interaction: Memory,
    evolution: Option<Report>,
}

impl Operation for LogInteraction {
    type Output = Logged;

    fn run(&self, caller: &Caller) -> Result<Logged> {
        let (tone, skills) = (self.tone_used.clone(), self.skills_used.clone());
        let interaction = caller.keep(caller.compose(Interaction {
            summary: self.summary.clone(),
            score: self.outcome_score,
            tone,
            skills,
        })?)?;
        let here = std::slice::from_ref(&interaction.scope);
        let count = caller
            .engine
            .read(|store| store.count(here, &Filter::of_kinds(&[Kind::Interaction])))?;
        Ok(Logged {
            evolution: (count % EVOLVE_EVERY == 0)
                .then(|| caller.evolve(&interaction.scope))
                .transpose()?,
            interaction,
        })
    }

    fn show(&self, logged: &Logged, screen: &mut Screen) {
        screen.memory(&logged.interaction, false);
        logged.evolution.iter().for_each(|report| Evolve {}.show(report, screen));
    }
}

/// Learn from the scores now: tone, new skills, closed gaps, consolidated lessons and rules
///
/// The nightly dream does this too, and `aelf undo` takes it back.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Evolve {}

impl Operation for Evolve {
    type Output = Report;

    fn run(&self, caller: &Caller) -> Result<Report> {
        caller.evolve(&caller.scope_to_write()?)
    }

    fn show(&self, report: &Report, screen: &mut Screen) {
        screen.line(match report.counts.is_empty() {
            true => "Evolved: nothing to change.".to_owned(),
            false => format!(
                "Evolved. To take this back: aelf undo {}",
                aelf_memory::record::short_id(report.change)
            ),
        });
        screen.steps(report);
    }
}

/// Show the mean score of each tone and skill
#[derive(clap::Args, Serialize, Deserialize)]
pub struct InteractionStats {}

impl Operation for InteractionStats {
    type Output = Scores;

    fn run(&self, caller: &Caller) -> Result<Scores> {
        Ok(Scores::of(&caller.listed(Kind::Interaction, INTERACTIONS_COUNTED, |_| true)?))
    }

    fn show(&self, Scores { all, tones, skills }: &Scores, screen: &mut Screen) {
        if all.times == 0 {
            return screen.line("No interaction has been scored. `aelf evolution log` scores one.");
        }
        screen.field("interactions", format!("{}, with a mean of {:.1}", all.times, all.mean));
        for (label, scores) in [("tone", tones), ("skill", skills)] {
            scores.iter().for_each(|(name, score)| {
                screen.field(label, format!("{name}: {:.1} in {}", score.mean, score.times))
            });
        }
    }
}

/// List the rules that have been inferred from the scores
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Rules {}

impl Operation for Rules {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.read(|store, reach| store.evolved_rules(reach))
    }

    fn show(&self, rules: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(
            rules,
            true,
            "No rule has evolved yet. One needs three interactions that agree.",
        );
    }
}

/// Show what evolution has changed
#[derive(clap::Args, Serialize, Deserialize)]
pub struct EvolutionHistory {
    /// At most this many entries
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: usize,
}

impl Operation for EvolutionHistory {
    type Output = Vec<Event>;

    fn run(&self, caller: &Caller) -> Result<Vec<Event>> {
        caller.read(|store, reach| store.evolution_history(reach, self.limit))
    }

    fn show(&self, events: &Vec<Event>, screen: &mut Screen) {
        for event in events {
            if let Some(State::Memory(after)) = &event.after {
                screen.memory(after, false);
            }
            screen.aside(format!("        {} {}", local_time(event.at), event.cause));
        }
        if events.is_empty() {
            screen.line("Nothing has evolved yet.");
        }
    }
}
