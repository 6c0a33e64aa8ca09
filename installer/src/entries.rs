//! aelf's MCP server and status line in Claude Code's JSON files. Edits keep all other bytes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jsonc_parser::cst::CstInputValue;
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

pub(crate) fn has_server(file: &Value) -> bool {
    let server = &file[SERVERS][NAME];
    server["command"].as_str().is_some_and(is_aelf) && server["args"][0] == "mcp"
}

/// What the user has added to the entry, such as `--tools`, stays.
pub fn add_server(text: &str, launch: &Launch) -> Result<String> {
    let file = value(text);
    let known = &file[SERVERS][NAME];
    ensure!(
        known.is_null() || has_server(&file),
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
        let servers =
            root.object_value_or_create(SERVERS).context("its \"mcpServers\" is not an object")?;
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

pub fn remove_server(text: &str) -> Result<String> {
    let file = value(text);
    if !has_server(&file) {
        return Ok(text.to_owned());
    }
    let is_the_only_one = file[SERVERS].as_object().is_some_and(|servers| servers.len() == 1);
    edit(text, |root| {
        let entry = if is_the_only_one {
            root.get(SERVERS)
        } else {
            root.object_value(SERVERS).and_then(|servers| servers.get(NAME))
        };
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
