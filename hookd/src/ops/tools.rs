//! What is known of tools. A tool's manual, best recipe and open errors are shown when it fails.

use aelf_memory::kinds::tool::{Gap, Manual, Recipe, reported_error, server_and_tool};
use aelf_memory::store::Filter;
use aelf_memory::{Kind, Memory, Relation};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Caller, Operation, Screen, operations, words};

const ERRORS_CONSIDERED: usize = 1000;

operations! {
    /// Keep manuals, recipes, gaps and errors of tools
    ToolOps {
        Note(Note),
        Show(ShowTool),
        List(ListTools),
        Recipe(AddRecipe),
        Outcome(Outcome),
        Gap(AddGap),
        Gaps(Gaps),
        Error(AddError),
        Errors(Errors),
        Resolve(Close),
    }
}

/// Write or extend a tool's manual, which is shown when that tool fails
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Note {
    /// The tool, or a program's name
    #[arg(value_parser = words)]
    tool_name: String,
    /// How to use it
    #[arg(value_parser = words)]
    how_to_use: String,
    /// What works
    #[arg(long, value_name = "TEXT")]
    what_works: Option<String>,
    /// What fails
    #[arg(long, value_name = "TEXT")]
    what_fails: Option<String>,
    /// Its parameters
    #[arg(long, value_name = "TEXT")]
    params: Option<String>,
    /// Examples of its use
    #[arg(long, value_name = "TEXT")]
    examples: Option<String>,
}

impl Operation for Note {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let scope = caller.scope_to_write()?;
        let known = caller.engine.read(|store| store.manual(&[scope], &self.tool_name))?;
        let was = known.and_then(|memory| memory.manual().cloned()).unwrap_or_default();
        caller.keep(caller.compose(Manual {
            tool: self.tool_name.clone(),
            how_to_use: self.how_to_use.clone(),
            what_works: self.what_works.clone().or(was.what_works),
            what_fails: self.what_fails.clone().or(was.what_fails),
            params: self.params.clone().or(was.params),
            examples: self.examples.clone().or(was.examples),
        })?)
    }

    fn show(&self, manual: &Memory, screen: &mut Screen) {
        screen.memory(manual, false);
    }
}

/// Show a tool's manual and recipes
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ShowTool {
    /// The tool
    tool_name: String,
}

impl Operation for ShowTool {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        let tool = &self.tool_name;
        let known: Vec<Memory> = caller.read(|store, reach| {
            Ok(store.manual(reach, tool)?.into_iter().chain(store.recipes(reach, tool)?).collect())
        })?;
        ensure!(
            !known.is_empty(),
            "nothing is known of {tool:?}; `aelf tool list` shows what is, and `aelf tool note` adds it"
        );
        Ok(known)
    }

    fn show(&self, known: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(known, true, "");
    }
}

/// List the manuals and recipes
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ListTools {
    /// At most this many
    #[arg(long, default_value_t = 100, value_name = "N")]
    limit: usize,
}

impl Operation for ListTools {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.read(|store, reach| {
            store.list(reach, &Filter::of_kinds(&[Kind::Manual, Kind::Recipe]).first(self.limit))
        })
    }

    fn show(&self, known: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(known, false, "No tool has a manual or a recipe yet.");
    }
}

/// Save the steps that get something done with a tool
#[derive(clap::Args, Serialize, Deserialize)]
pub struct AddRecipe {
    /// The tool
    #[arg(value_parser = words)]
    tool_name: String,
    /// The recipe's name
    #[arg(value_parser = words)]
    recipe_name: String,
    /// Its steps
    #[arg(value_parser = words, allow_hyphen_values = true)]
    steps: String,
    /// When to use it
    #[arg(value_parser = words)]
    use_case: String,
}

impl Operation for AddRecipe {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let [tool, name, steps, use_case] =
            [&self.tool_name, &self.recipe_name, &self.steps, &self.use_case].map(String::clone);
        let recipe =
            caller.compose(Recipe { tool, name, steps, use_case, worked: 0, failed: 0 })?;
        let known = caller
            .engine
            .read(|store| store.recipes(std::slice::from_ref(&recipe.scope), &self.tool_name))?;
        // The same steps again keep their outcomes.
        known
            .into_iter()
            .find(|known| known.text == recipe.text)
            .map_or_else(|| caller.keep(recipe), Ok)
    }

    fn show(&self, recipe: &Memory, screen: &mut Screen) {
        screen.memory(recipe, false);
    }
}

/// Say whether a recipe worked
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Outcome {
    /// Its id
    recipe_id: String,
    /// true or false
    #[arg(required = true, action = clap::ArgAction::Set, value_parser = clap::builder::BoolishValueParser::new())]
    success: bool,
}

impl Operation for Outcome {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        caller.change(&self.recipe_id, "rated", |change, recipe| {
            change.rate_recipe(recipe, self.success)
        })
    }

    fn show(&self, recipe: &Memory, screen: &mut Screen) {
        screen.memory(recipe, false);
    }
}

/// Record something that no tool can do yet
#[derive(clap::Args, Serialize, Deserialize)]
pub struct AddGap {
    /// What is missing
    #[arg(value_parser = words)]
    need: String,
    /// What it was needed for
    #[arg(value_parser = words)]
    context: String,
    /// A tool that might do it
    #[arg(long, value_name = "TOOL")]
    suggested: Option<String>,
}

impl Operation for AddGap {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let (need, context, suggested) =
            (self.need.clone(), self.context.clone(), self.suggested.clone());
        caller.keep(caller.compose(Gap { need, context, suggested, resolved: false })?)
    }

    fn show(&self, gap: &Memory, screen: &mut Screen) {
        screen.memory(gap, false);
    }
}

/// List the open gaps
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Gaps {
    /// The closed ones too
    #[arg(long)]
    include_resolved: bool,
    /// At most this many
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: usize,
}

impl Operation for Gaps {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.listed(Kind::Gap, self.limit, |one| {
            one.gap().is_some_and(|gap| self.include_resolved || !gap.resolved)
        })
    }

    fn show(&self, gaps: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(gaps, true, "No such gaps.");
    }
}

/// Record a tool's error that the hooks did not see
#[derive(clap::Args, Serialize, Deserialize)]
pub struct AddError {
    /// The tool
    #[arg(value_parser = words)]
    tool_name: String,
    /// What it said
    #[arg(value_parser = words, allow_hyphen_values = true)]
    error_msg: String,
    /// What was being done
    context: Option<String>,
    /// The arguments that it was given
    #[arg(long, value_name = "TEXT")]
    input_args: Option<String>,
    /// The MCP server that it belongs to
    #[arg(long, value_name = "NAME")]
    mcp_server: Option<String>,
}

#[derive(Serialize)]
pub struct Reported {
    #[serde(flatten)]
    error: Memory,
    /// Which says where to report it.
    server: Option<Memory>,
}

impl Operation for AddError {
    type Output = Reported;

    fn run(&self, caller: &Caller) -> Result<Reported> {
        let notes =
            [("While", &self.context), ("With", &self.input_args), ("Server", &self.mcp_server)];
        let error = reported_error(
            caller.scope_to_write()?,
            caller.source(),
            &self.tool_name,
            &self.error_msg,
            &notes,
            caller.engine.now(),
        );
        let server = self.mcp_server.as_deref().or(server_and_tool(&self.tool_name).0);
        let server = server
            .map(|name| caller.read(|store, reach| store.server(reach, name)))
            .transpose()?
            .flatten();
        Ok(Reported { error: caller.keep(error)?, server })
    }

    fn show(&self, Reported { error, server }: &Reported, screen: &mut Screen) {
        std::iter::once(error).chain(server).for_each(|memory| screen.memory(memory, false));
    }
}

/// List the errors of tools, captured or reported, that have no fix and are not resolved
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Errors {
    /// Only this tool's
    tool_name: Option<String>,
    /// The fixed and resolved ones too
    #[arg(long)]
    include_resolved: bool,
    /// At most this many
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: usize,
}

impl Operation for Errors {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.wait_for_capture();
        let is_wanted = |tool: &str| {
            self.tool_name.as_ref().is_none_or(|name| {
                server_and_tool(name).1.eq_ignore_ascii_case(server_and_tool(tool).1)
            })
        };
        caller.read(|store, reach| {
            let mut errors = Vec::new();
            for error in
                store.list(reach, &Filter::of_kinds(&[Kind::Error]).first(ERRORS_CONSIDERED))?
            {
                let Some(details) = error
                    .error_details()
                    .filter(|details| is_wanted(&details.tool) && errors.len() < self.limit)
                else {
                    continue;
                };
                if self.include_resolved
                    || !details.resolved && store.related(error.id, Relation::Resolves)?.is_empty()
                {
                    errors.push(error);
                }
            }
            Ok(errors)
        })
    }

    fn show(&self, errors: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(errors, false, "No such errors.");
    }
}

/// Mark a gap or an error as dealt with
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Close {
    /// Its id
    id: String,
}

impl Operation for Close {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        caller.change(&self.id, "resolved", |change, memory| change.close(memory))
    }

    fn show(&self, closed: &Memory, screen: &mut Screen) {
        screen.memory(closed, false);
    }
}
