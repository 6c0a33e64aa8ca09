//! The user: profile fields, Big Five analyses, the integrated profile and relationships.

use aelf_memory::kinds::profile::{Analysis, Field, Origin};
use aelf_memory::policy::Actor;
use aelf_memory::record::short_id;
use aelf_memory::views::portrait::{Bond, Portrait};
use aelf_memory::{Kind, Memory};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Caller, Operation, Screen, fraction, operations, words};

operations! {
    /// Keep what is known of the user; it holds in every project
    ProfileOps {
        Show(ShowProfile),
        Set(SetField),
        Get(GetField),
        List(ListFields),
        Unset(UnsetField),
        #[command(alias = "analyze")]
        Analyse(Analyse),
        Analyses(Analyses),
    }
}

/// Show the user in brief: profile fields, main traits, interests and values
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ShowProfile {}

impl Operation for ShowProfile {
    type Output = Portrait;

    fn run(&self, caller: &Caller) -> Result<Portrait> {
        caller.read(|store, reach| store.portrait(reach))
    }

    fn show(&self, portrait: &Portrait, screen: &mut Screen) {
        portrait.fields.iter().for_each(|field| screen.memory(field, true));
        let traits =
            portrait.dominant_traits.iter().map(|one| format!("{} {:.2}", one.name, one.score));
        screen.fields([
            ("traits", Some(traits.collect::<Vec<_>>().join(", "))),
            ("interests", Some(portrait.core_interests.join(", "))),
            ("values", Some(portrait.core_values.join(", "))),
            (
                "key memories",
                Some(
                    portrait
                        .key_memory_ids
                        .iter()
                        .map(|id| short_id(*id))
                        .collect::<Vec<_>>()
                        .join(" "),
                ),
            ),
            ("data quality", Some(format!("{:.2}", portrait.data_quality))),
        ]);
    }
}

/// Set a profile field, which every briefing then has
#[derive(clap::Args, Serialize, Deserialize)]
pub struct SetField {
    /// Such as name or editor
    field: String,
    /// Its value
    value: String,
    /// stated, conversation or inferred [default: stated by the user, conversation by an agent]
    #[arg(long)]
    source: Option<Origin>,
    /// From 0 to 1 [default: 0.95 if stated, else 0.5]
    #[arg(long, value_parser = fraction)]
    confidence: Option<f64>,
}

impl Operation for SetField {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let origin = self.source.unwrap_or(if caller.actor == Actor::User {
            Origin::Stated
        } else {
            Origin::Conversation
        });
        let (field, sure) = (
            Field::new(&self.field, &self.value, origin)?,
            if origin == Origin::Stated { 0.95 } else { 0.5 },
        );
        caller.write("set", |change| {
            change.set_profile_field(
                caller.base.widest(),
                caller.source(),
                field,
                self.confidence.unwrap_or(sure),
            )
        })
    }

    fn show(&self, field: &Memory, screen: &mut Screen) {
        screen.memory(field, true);
    }
}

/// Show a profile field
#[derive(clap::Args, Serialize, Deserialize)]
pub struct GetField {
    /// Its name
    field: String,
}

impl Operation for GetField {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let found = caller.read(|store, reach| store.profile_field(reach, &self.field))?;
        found.with_context(|| {
            format!("the profile has no field {:?}; `aelf profile list` shows them", self.field)
        })
    }

    fn show(&self, field: &Memory, screen: &mut Screen) {
        screen.memory(field, true);
    }
}

/// List the profile's fields
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ListFields {}

impl Operation for ListFields {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.listed(Kind::Profile, usize::MAX, |_| true)
    }

    fn show(&self, fields: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(fields, true, "The profile is empty. `aelf profile set name …` starts it.");
    }
}

/// Forget a profile field
#[derive(clap::Args, Serialize, Deserialize)]
pub struct UnsetField {
    /// Its name
    field: String,
}

impl Operation for UnsetField {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let field = GetField { field: self.field.clone() }.run(caller)?;
        caller.change(&field.id.to_string(), "forgotten", |change, field| change.forget(field))
    }

    fn show(&self, field: &Memory, screen: &mut Screen) {
        screen.memory(field, false);
    }
}

/// Save a Big Five analysis of the user; each trait runs from 0 to 1
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Analyse {
    /// The analysis in a sentence
    #[arg(value_parser = words)]
    summary: String,
    /// Curiosity and creativity
    #[arg(long, value_parser = fraction, value_name = "SCORE")]
    openness: f64,
    /// Order and reliability
    #[arg(long, value_parser = fraction, value_name = "SCORE")]
    conscientiousness: f64,
    /// Social energy
    #[arg(long, value_parser = fraction, value_name = "SCORE")]
    extraversion: f64,
    /// Cooperation and empathy
    #[arg(long, value_parser = fraction, value_name = "SCORE")]
    agreeableness: f64,
    /// Sensitivity to stress
    #[arg(long, value_parser = fraction, value_name = "SCORE")]
    neuroticism: f64,
}

impl Operation for Analyse {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let Self { openness, conscientiousness, extraversion, agreeableness, neuroticism, .. } =
            *self;
        let analysis = Analysis {
            openness,
            conscientiousness,
            extraversion,
            agreeableness,
            neuroticism,
            summary: self.summary.clone(),
        };
        caller.keep(Memory::composed(
            caller.base.widest(),
            caller.source(),
            analysis,
            caller.engine.now(),
        ))
    }

    fn show(&self, analysis: &Memory, screen: &mut Screen) {
        screen.memory(analysis, true);
    }
}

/// List the Big Five analyses, the latest first
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Analyses {
    /// At most this many
    #[arg(long, default_value_t = 5, value_name = "N")]
    limit: usize,
}

impl Operation for Analyses {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.read(|store, reach| store.analyses(reach, self.limit))
    }

    fn show(&self, analyses: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(analyses, true, "There is no analysis. `aelf profile analyse` saves one.");
    }
}

/// Show how close the user is to each person in their memories, the closest first
///
/// It is off until `relationships = true` is in config.toml.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Relationships {
    /// Only this one
    #[arg(value_name = "NAME")]
    entity_id: Option<String>,
    /// At most this many
    #[arg(long, default_value_t = 10, value_name = "N")]
    limit: usize,
}

impl Operation for Relationships {
    type Output = Vec<Bond>;

    fn run(&self, caller: &Caller) -> Result<Vec<Bond>> {
        let (config, now) = (caller.sidecar.home.config(), caller.engine.now());
        ensure!(
            caller.sidecar.config.get().relationships,
            "relationships are off; the user turns them on with `relationships = true` in {}",
            config.display()
        );
        match &self.entity_id {
            Some(name) => caller.node(name).and_then(|person| {
                caller.read(|store, reach| Ok(vec![store.bond(reach, &person, now)?]))
            }),
            None => Ok(caller
                .read(|store, reach| store.bonds(reach, now))?
                .into_iter()
                .take(self.limit)
                .collect()),
        }
    }

    fn show(&self, bonds: &Vec<Bond>, screen: &mut Screen) {
        for bond in bonds {
            let last = bond
                .days_since_last
                .map(|days| format!(", the last {days} d ago"))
                .unwrap_or_default();
            screen.line(format!(
                "{}: {}, bond {:.2}, confidence {:.2} ({}{last}, mean priority {:.2})",
                bond.entity_id,
                bond.relationship_type,
                bond.bond_strength,
                bond.confidence,
                super::screen::counted(bond.interaction_count, "memory"),
                bond.avg_priority
            ));
        }
        if bonds.is_empty() {
            screen.line("No memory names a person yet. `aelf add … --entities NAME` does.");
        }
    }
}
