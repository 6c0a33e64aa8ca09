//! What is known of tools: manuals, recipes, gaps, reported errors and MCP servers.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Composed, Kind, key_of, labelled};
use crate::capture::ErrorDetails;
use crate::feedback::EXPLICIT;
use crate::recall::Block;
use crate::record::{Details, Memory, Scope, Source};
use crate::store::{Action, Change, Reader};
use crate::text::{clip, one_line};

const NOTE_BYTES: usize = 600;

/// An agent calls a tool `mcp__SERVER__TOOL`, and people call it `TOOL`.
pub fn server_and_tool(name: &str) -> (Option<&str>, &str) {
    let parts = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
    parts.map_or((None, name), |(server, tool)| (Some(server), tool))
}

fn under_tool(kind: Kind, tool: &str, rest: &[&str]) -> String {
    key_of(kind, &[&[server_and_tool(tool).1], rest].concat())
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manual {
    pub tool: String,
    pub how_to_use: String,
    pub what_works: Option<String>,
    pub what_fails: Option<String>,
    pub params: Option<String>,
    pub examples: Option<String>,
}

impl Composed for Manual {
    const KIND: Kind = Kind::Manual;

    fn text(&self) -> String {
        let parts = [
            ("Fails", &self.what_fails),
            ("Works", &self.what_works),
            ("Parameters", &self.params),
            ("Examples", &self.examples),
        ];
        format!("{}: {}{}", self.tool, self.how_to_use, labelled(&parts))
    }

    fn key(&self) -> Option<String> {
        Some(under_tool(Self::KIND, &self.tool, &[]))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub tool: String,
    pub name: String,
    pub steps: String,
    pub use_case: String,
    pub worked: u32,
    pub failed: u32,
}

impl Composed for Recipe {
    const KIND: Kind = Kind::Recipe;

    fn text(&self) -> String {
        format!("{}, with {}. For: {}\n{}", self.name, self.tool, self.use_case, self.steps)
    }

    fn key(&self) -> Option<String> {
        Some(under_tool(Self::KIND, &self.tool, &[&self.name]))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub need: String,
    pub context: String,
    pub suggested: Option<String>,
    pub resolved: bool,
}

impl Composed for Gap {
    const KIND: Kind = Kind::Gap;

    fn text(&self) -> String {
        format!(
            "No tool for: {}\nNeeded for: {}{}",
            self.need,
            self.context,
            labelled(&[("Suggested", &self.suggested)])
        )
    }

    fn key(&self) -> Option<String> {
        Some(key_of(Self::KIND, &[&self.need]))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    pub name: String,
    pub description: Option<String>,
    pub source: Option<String>,
    pub creator: Option<String>,
    pub repo_url: Option<String>,
    pub tool_count: Option<u32>,
    /// Of `report`, `screenshot`, `ocr` and `chain`.
    pub abilities: Vec<String>,
}

impl Composed for Server {
    const KIND: Kind = Kind::Server;

    fn text(&self) -> String {
        let reporting = self
            .abilities
            .iter()
            .any(|one| one == "report")
            .then(|| "its report_issue tool".to_owned());
        let parts = [
            ("What it does", &self.description),
            ("Faults can be reported with", &reporting),
            ("Repository", &self.repo_url),
        ];
        format!("The MCP server {}{}", self.name, labelled(&parts).replace('\n', ". "))
    }

    fn key(&self) -> Option<String> {
        Some(key_of(Self::KIND, &[&self.name]))
    }
}

/// An error that someone reports, as against one that capture saw.
pub fn reported_error(
    scope: Scope,
    source: Source,
    tool: &str,
    message: &str,
    notes: &[(&str, &Option<String>)],
    now: Timestamp,
) -> Memory {
    let text = format!("`{tool}` failed: {}{}", message.trim(), labelled(notes));
    let details =
        ErrorDetails { tool: tool.to_owned(), conversations: 1, ..ErrorDetails::default() };
    let key = Some(under_tool(Kind::Error, tool, &[message]));
    Memory {
        key,
        details: Some(details.into()),
        ..Memory::new(scope, Kind::Error, source, &text, now)
    }
}

impl Reader<'_> {
    pub fn manual(&self, reach: &[Scope], tool: &str) -> Result<Option<Memory>> {
        self.keyed(reach, &under_tool(Kind::Manual, tool, &[]))
    }

    /// The most reliable first.
    pub fn recipes(&self, reach: &[Scope], tool: &str) -> Result<Vec<Memory>> {
        let mut recipes = self.keyed_under(reach, &under_tool(Kind::Recipe, tool, &[]))?;
        recipes.sort_by(|a, b| b.confidence.mean().total_cmp(&a.confidence.mean()));
        Ok(recipes)
    }

    pub fn server(&self, reach: &[Scope], name: &str) -> Result<Option<Memory>> {
        self.keyed(reach, &key_of(Kind::Server, &[name]))
    }
}

impl Change<'_> {
    pub fn rate_recipe(&mut self, memory: Memory, success: bool) -> Result<Memory> {
        let recipe = memory.recipe().with_context(|| {
            format!("{} is no recipe; `aelf tool show` lists a tool's", memory.short_id())
        })?;
        let (worked, failed) =
            (recipe.worked + u32::from(success), recipe.failed + u32::from(!success));
        let counted = Recipe { worked, failed, ..recipe.clone() };
        let rated = memory.recomposed(counted);
        self.save(&rated, Action::Updated)?;
        let confidence =
            self.apply_feedback(rated.id, if success { EXPLICIT } else { -EXPLICIT })?.after;
        Ok(Memory { confidence, ..rated })
    }

    /// Marks a gap or an error as dealt with.
    pub fn close(&mut self, mut memory: Memory) -> Result<Memory> {
        match &mut memory.details {
            Some(
                Details::Gap(Gap { resolved, .. }) | Details::Error(ErrorDetails { resolved, .. }),
            ) => *resolved = true,
            _ => anyhow::bail!(
                "{} is no gap or tool error; `aelf tool gaps` and `aelf tool errors` list them",
                memory.short_id()
            ),
        }
        self.save(&memory, Action::Updated)?;
        Ok(memory)
    }
}

impl Block<'_> {
    /// Adds what has been noted of a tool that has just failed.
    pub(crate) fn add_tool_notes(
        &mut self,
        store: &Reader,
        reach: &[Scope],
        tool: &str,
    ) -> Result<()> {
        let mut reported = store.keyed_under(reach, &under_tool(Kind::Error, tool, &[]))?;
        reported.retain(|error| error.error_details().is_some_and(|error| !error.resolved));
        reported.sort_by_key(|error| std::cmp::Reverse(error.at));
        let server =
            server_and_tool(tool).0.map(|name| store.server(reach, name)).transpose()?.flatten();
        let notes = store
            .manual(reach, tool)?
            .into_iter()
            .chain(store.recipes(reach, tool)?.into_iter().take(1));
        for note in notes
            .chain(reported.into_iter().take(2))
            .chain(server)
            .filter(|note| !note.confidence.is_disputed())
        {
            self.add(&note, &clip(&one_line(&note.text), NOTE_BYTES), "");
        }
        Ok(())
    }
}
