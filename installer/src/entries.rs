//! aelf's MCP server and status line in Claude Code's JSON files. Edits keep all other bytes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jsonc_parser::cst::{CstInputValue, CstObject};
use serde_json::{Value, json};

use crate::settings::split_bom;
use crate::wiring::{Wiring, edit};

const SERVERS: &str = "mcpServers";
const NAME: &str = "aelf";
const STATUS_LINE: &str = "statusLine";

/// How Claude Code runs `aelf` itself.
pub struct Launch {
    executable: String,
    /// The folders that setup was given, which Claude Code may be started without.
    variables: Vec<(String, String)>,
}

impl Launch {
    pub fn beside(hooks: &Wiring) -> Self {
        let variable = |pair: &[String]| {
            (format!("AELF_{}", pair[0].trim_start_matches('-').to_uppercase()), pair[1].clone())
        };
        Self {
            executable: hooks.command_for(NAME),
            variables: hooks.args.chunks_exact(2).map(variable).collect(),
        }
    }

    /// By the path, and so with nothing in it that is one person's.
    pub fn plain() -> Self {
        Self { executable: NAME.to_owned(), variables: Vec::new() }
    }

    /// For a shell.
    pub fn line(&self, command: &str) -> Result<String> {
        let mut words = Vec::from_iter((!self.variables.is_empty()).then(|| "env".to_owned()));
        words.extend(self.variables.iter().map(|(name, value)| format!("{name}={value}")));
        words.extend([self.executable.clone(), command.to_owned()]);
        Ok(shlex::try_join(words.iter().map(String::as_str))?)
    }
}

fn value(text: &str) -> Value {
    serde_json::from_str(split_bom(text).1).unwrap_or_default()
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, value)| (name.clone(), input(value))).collect(),
        ),
        other => other.as_str().unwrap_or_default().into(),
    }
}

fn is_aelf(executable: &str) -> bool {
    Path::new(executable).file_name().is_some_and(|name| name == NAME)
}

/// The names that lead to the servers: of all projects, or the user's own for one.
fn path_in(project: Option<&Path>) -> Vec<String> {
    let own = project.map(|root| ["projects".to_owned(), root.to_string_lossy().into_owned()]);
    own.into_iter().flatten().chain([SERVERS.to_owned()]).collect()
}

fn at<'a>(file: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(file, |value, name| &value[name])
}

fn is_server(server: &Value) -> bool {
    server["command"].as_str().is_some_and(is_aelf) && server["args"][0] == "mcp"
}

pub(crate) fn has_server(file: &Value) -> bool {
    let projects = file["projects"].as_object().into_iter().flat_map(|all| all.values());
    projects.chain([file]).any(|place| is_server(&place[SERVERS][NAME]))
}

/// What the user has added to the entry, such as `--tools`, stays.
pub fn add_server(text: &str, launch: &Launch, project: Option<&Path>) -> Result<String> {
    let (file, path) = (value(text), path_in(project));
    let known = &at(&file, &path)[NAME];
    ensure!(
        known.is_null() || is_server(known),
        "another server there is called {NAME}; rename or remove it"
    );
    let mut variables = known["env"].as_object().cloned().unwrap_or_default();
    variables
        .extend(launch.variables.iter().map(|(name, value)| (name.clone(), value.as_str().into())));
    let (command, variables) = (json!(launch.executable), Value::Object(variables));
    if known["command"] == command && known["env"] == variables {
        return Ok(text.to_owned());
    }
    edit(text, |root| {
        let inner = |outer: CstObject, name: &String| {
            outer
                .object_value_or_create(name)
                .with_context(|| format!("its {name:?} is not an object"))
        };
        let servers = path.iter().try_fold(root.clone(), inner)?;
        let entry = servers.object_value_or_create(NAME).context("its entry is not an object")?;
        let args = known.is_null().then(|| ("args", json!(["mcp"])));
        for (name, value) in
            [("command", command)].into_iter().chain(args).chain([("env", variables)])
        {
            match entry.get(name) {
                Some(property) => property.set_value(input(&value)),
                None => _ = entry.append(name, input(&value)),
            }
        }
        Ok(())
    })
}

pub fn remove_server(text: &str, project: Option<&Path>) -> Result<String> {
    let (file, mut path) = (value(text), path_in(project));
    path.push(NAME.to_owned());
    if !is_server(at(&file, &path)) {
        return Ok(text.to_owned());
    }
    // What held nothing else goes too.
    while path.len() > 1
        && at(&file, &path[..path.len() - 1]).as_object().is_some_and(|all| all.len() == 1)
    {
        path.pop();
    }
    let last = path.pop().unwrap_or_default();
    edit(text, |root| {
        let entry = path
            .iter()
            .try_fold(root.clone(), |outer, name| outer.object_value(name))
            .and_then(|holder| holder.get(&last));
        entry.into_iter().for_each(|entry| entry.remove());
        Ok(())
    })
}

/// Only a line that is nothing but `aelf statusline` is aelf's.
fn has_status_line(settings: &Value) -> bool {
    let words =
        settings[STATUS_LINE]["command"].as_str().and_then(shlex::split).unwrap_or_default();
    let mut rest = words.iter().skip_while(|word| *word == "env" || word.starts_with("AELF_"));
    rest.next().is_some_and(|executable| is_aelf(executable)) && rest.eq(["statusline"])
}

/// `None` if the user has a status line of their own.
pub fn add_status_line(text: &str, launch: &Launch) -> Result<Option<String>> {
    let (settings, line) =
        (value(text), json!({"type": "command", "command": launch.line("statusline")?}));
    match settings.get(STATUS_LINE) {
        Some(known) if known["command"] == line["command"] => Ok(Some(text.to_owned())),
        Some(_) if !has_status_line(&settings) => Ok(None),
        _ => edit(&remove_status_line(text)?, |root| {
            root.append(STATUS_LINE, input(&line));
            Ok(())
        })
        .map(Some),
    }
}

pub fn remove_status_line(text: &str) -> Result<String> {
    if !has_status_line(&value(text)) {
        return Ok(text.to_owned());
    }
    edit(text, |root| {
        root.get(STATUS_LINE).into_iter().for_each(|line| line.remove());
        Ok(())
    })
}
