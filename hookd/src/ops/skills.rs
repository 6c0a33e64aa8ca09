//! Skills: finding them, reading them, and the record of their use.

use std::path::{Path, PathBuf};

use aelf_memory::kinds::skill::{Pairing, Usage};
use aelf_memory::redact::redact;
use aelf_memory::store::Filter;
use aelf_memory::{Kind, Memory};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::search::{Found, Search};
use super::{Caller, Operation, Screen, operations, words};
use crate::skills::read_inside;

operations! {
    /// Index and find SKILL.md files, and record which skills help
    SkillOps {
        Sync(SyncSkills),
        Index(IndexSkills),
        List(ListSkills),
        Search(SearchSkills),
        Show(ShowSkill),
        Used(Used),
        Usage(ListUsage),
    }
}

/// Fetch the skill repositories that you have named, and index them
///
/// The client runs git for this, with your own git settings. Only the user names a new one.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct SyncSkills {
    /// The URL or path of a git repository to add
    pub repository: Option<String>,
    /// Take that repository out again
    #[arg(long, requires = "repository")]
    pub remove: bool,
}

impl Operation for SyncSkills {
    type Output = Indexed;

    fn run(&self, caller: &Caller) -> Result<Indexed> {
        IndexSkills {}.run(caller)
    }

    fn show(&self, indexed: &Indexed, screen: &mut Screen) {
        IndexSkills {}.show(indexed, screen);
    }
}

/// Index the synced skills, and those in Claude Code's own folders
///
/// This also happens when a conversation starts.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct IndexSkills {}

#[derive(Serialize)]
pub struct Indexed {
    skills: usize,
    changed: usize,
    retired: usize,
}

impl Operation for IndexSkills {
    type Output = Indexed;

    fn run(&self, caller: &Caller) -> Result<Indexed> {
        let reach = caller.hook_reach()?;
        let folders = aelf_agents::AGENTS.iter().find_map(|agent| {
            agent.skill_folders(agent.folder(caller.hello).as_deref(), &caller.site.root)
        });
        // With --project, this folder's skills are not that project's.
        let scope =
            if caller.place.project.is_some() { reach[0].global() } else { reach[0].clone() };
        let replaced = caller.sidecar.index_skills(&scope, folders.unwrap_or_default())?;
        let skills =
            caller.engine.read(|store| store.list(&reach, &Filter::of_kinds(&[Kind::Skill])))?;
        caller.engine.embed(&skills, aelf_memory::embed::Urgency::Background)?;
        Ok(Indexed { skills: skills.len(), changed: replaced.added, retired: replaced.retired })
    }

    fn show(&self, Indexed { skills, changed, retired }: &Indexed, screen: &mut Screen) {
        screen.line(format!(
            "{}: {changed} new or changed, {retired} gone.",
            counted(*skills, "skill")
        ));
    }
}

/// List the skills
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ListSkills {
    /// At most this many
    #[arg(long, default_value_t = 200, value_name = "N")]
    limit: usize,
}

impl Operation for ListSkills {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.listed(Kind::Skill, self.limit, |_| true)
    }

    fn show(&self, skills: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(
            skills,
            false,
            "No skills. `aelf skill sync URL` adds a repository of them.",
        );
    }
}

/// Find skills by keyword and meaning
#[derive(clap::Args, Serialize, Deserialize)]
pub struct SearchSkills {
    /// What you want to do
    #[arg(required = true)]
    query: Vec<String>,
    /// By keyword alone
    #[arg(long)]
    keyword: bool,
    /// At most this many
    #[arg(long, default_value_t = 5, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
}

impl SearchSkills {
    fn search(&self) -> Search {
        Search::among(Kind::Skill, &self.query, self.keyword, self.limit)
    }
}

impl Operation for SearchSkills {
    type Output = Vec<Found>;

    fn run(&self, caller: &Caller) -> Result<Vec<Found>> {
        self.search().run(caller)
    }

    fn show(&self, found: &Vec<Found>, screen: &mut Screen) {
        self.search().show(found, screen);
    }
}

/// Print a skill, or another file of its folder
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ShowSkill {
    /// Its name
    name: String,
    /// [default: its SKILL.md]
    file: Option<PathBuf>,
}

impl Operation for ShowSkill {
    type Output = String;

    fn run(&self, caller: &Caller) -> Result<String> {
        let memory = caller.read(|store, reach| store.skill(reach, &self.name))?;
        let memory = memory.with_context(|| {
            format!("there is no skill {:?}; `aelf skill search` finds them", self.name)
        })?;
        // A path that came with an import or from a teammate says nothing about this machine.
        let path = memory
            .skill()
            .and_then(|skill| skill.path.as_deref())
            .filter(|_| memory.source == aelf_memory::Source::Repository);
        let Some((path, folder)) =
            path.map(Path::new).and_then(|path| Some((path, path.parent()?)))
        else {
            return Ok(memory.text);
        };
        let file = self.file.as_deref().unwrap_or(path);
        Ok(redact(
            &read_inside(folder, file)
                .with_context(|| format!("cannot read {}", file.display()))?,
        )
        .into_owned())
    }

    fn show(&self, text: &String, screen: &mut Screen) {
        screen.line(text.trim_end());
    }
}

/// Record that a skill was used, and with which others
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Used {
    /// Its name
    #[arg(value_parser = words)]
    skill: String,
    /// What it was used for
    #[arg(value_parser = words)]
    context: String,
    /// The other skills, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    with_skills: Vec<String>,
    /// How it went, such as effective or failed
    #[arg(long)]
    outcome: Option<String>,
}

impl Operation for Used {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let with_skills = self.with_skills.iter().map(|name| name.trim().to_owned()).collect();
        caller.keep(caller.compose(Usage {
            skill: self.skill.clone(),
            context: self.context.clone(),
            with_skills,
            outcome: self.outcome.clone(),
        })?)
    }

    fn show(&self, usage: &Memory, screen: &mut Screen) {
        screen.memory(usage, false);
    }
}

/// List the latest uses of skills, and which go together
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ListUsage {
    /// At most this many of each
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: usize,
}

#[derive(Serialize)]
pub struct Uses {
    latest: Vec<Memory>,
    pairings: Vec<Pairing>,
}

impl Operation for ListUsage {
    type Output = Uses;

    fn run(&self, caller: &Caller) -> Result<Uses> {
        let pairings = caller
            .read(|store, reach| store.skill_pairings(reach))?
            .into_iter()
            .take(self.limit)
            .collect();
        Ok(Uses { latest: caller.listed(Kind::Usage, self.limit, |_| true)?, pairings })
    }

    fn show(&self, Uses { latest, pairings }: &Uses, screen: &mut Screen) {
        screen.memories(latest, false, "No use of a skill is on record.");
        if !pairings.is_empty() {
            screen.heading("Used together");
        }
        for Pairing { skills: [one, other], times, went_well } in pairings {
            screen.line(format!(
                "{one} + {other}: went well {went_well} of {}",
                counted(*times, "time")
            ));
        }
    }
}
