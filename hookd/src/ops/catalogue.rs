//! Operations by name, with arguments by name, for the fronts that have no command line. They go
//! through the command line's own parser, so all fronts accept and refuse the same things.

use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail};
use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::{Invocation, Place, Request};

pub static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| Catalogue(Mutex::new(Line::command())));

#[derive(clap::Parser)]
#[command(
    name = "aelf",
    no_binary_name = true,
    disable_help_subcommand = true,
    disable_help_flag = true
)]
struct Line {
    #[command(subcommand)]
    request: Request,
    #[command(flatten)]
    place: Place,
}

pub struct Catalogue(Mutex<Command>);

pub struct Parameter {
    pub name: String,
    pub is_required: bool,
    /// As JSON Schema.
    pub schema: Value,
}

/// The operation at a path such as `graph add`, and its own arguments and then those of all.
fn find<'a>(root: &'a Command, path: &str) -> Result<(&'a Command, Vec<&'a Arg>)> {
    let command = path.split(' ').try_fold(root, |group, name| group.find_subcommand(name));
    let command = command
        .filter(|command| !command.has_subcommands())
        .with_context(|| format!("there is no operation {path:?}"))?;
    let own = command.get_arguments().filter(|argument| !argument.is_global_set());
    Ok((command, own.chain(root.get_arguments()).collect()))
}

impl Catalogue {
    /// What an operation does, in one line, and what it takes.
    pub fn describe(&self, path: &str) -> Result<(String, Vec<Parameter>)> {
        let root = self.0.lock();
        let (command, arguments) = find(&root, path)?;
        let parameter = |argument: &Arg| Parameter {
            name: argument.get_id().to_string(),
            is_required: argument.is_required_set(),
            schema: schema(argument),
        };
        Ok((
            command.get_about().map(ToString::to_string).unwrap_or_default(),
            arguments.into_iter().map(parameter).collect(),
        ))
    }

    pub fn named(&self, path: &str, given: &Map<String, Value>) -> Result<Invocation> {
        let (mut options, mut positional) =
            (Vec::from_iter(path.split(' ').map(String::from)), vec!["--".to_owned()]);
        let root = self.0.lock();
        let (_, arguments) = find(&root, path)?;
        let mut names = arguments.iter().map(|argument| argument.get_id().as_str());
        if let Some(unknown) = given.keys().find(|name| !names.clone().any(|known| known == *name))
        {
            let own: Vec<&str> = names
                .by_ref()
                .take(arguments.iter().filter(|one| !one.is_global_set()).count())
                .collect();
            bail!(
                "there is no parameter {unknown:?}; it takes: {}",
                if own.is_empty() { "none".to_owned() } else { own.join(", ") }
            );
        }
        for argument in arguments {
            let name = argument.get_id().as_str();
            let values = match given.get(name) {
                None | Some(Value::Null) if argument.is_required_set() => {
                    bail!("the parameter {name} is missing")
                }
                None | Some(Value::Null) => continue,
                Some(Value::Array(values))
                    if matches!(argument.get_action(), ArgAction::Append) =>
                {
                    &values[..]
                }
                Some(Value::Array(_)) => bail!("{name} takes one value, and no list"),
                Some(value) => std::slice::from_ref(value),
            };
            for text in values
                .iter()
                .map(|value| value.as_str().map_or_else(|| value.to_string(), String::from))
            {
                match (argument.get_long(), argument.get_action()) {
                    (Some(_), ArgAction::SetTrue) if text == "false" => {}
                    (Some(long), ArgAction::SetTrue) if text == "true" => {
                        options.push(format!("--{long}"))
                    }
                    (_, ArgAction::SetTrue) => bail!("{name} is true or false"),
                    (Some(long), _) => options.push(format!("--{long}={text}")),
                    (None, _) => positional.push(text),
                }
            }
        }
        drop(root);
        self.spelled([options, positional].concat())
    }

    /// From the words of a command line.
    pub fn spelled(&self, words: Vec<String>) -> Result<Invocation> {
        let matches = self.0.lock().try_get_matches_from_mut(words);
        let Line { request, place } =
            matches.and_then(|matches| Line::from_arg_matches(&matches)).map_err(|cause| {
                let text = cause.to_string();
                anyhow!(aelf_memory::text::one_line(
                    text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default()
                ))
            })?;
        Ok(Invocation { request, place, json: false })
    }
}

fn schema(argument: &Arg) -> Value {
    use std::any::TypeId as Id;
    let sort = match argument.get_value_parser().type_id() {
        _ if argument.get_value_names().is_some_and(|names| names[0] == "JSON") => "object",
        id if id == Id::of::<bool>() => "boolean",
        id if id == Id::of::<f64>() => "number",
        id if [Id::of::<u8>(), Id::of::<u16>(), Id::of::<u32>(), Id::of::<usize>()]
            .iter()
            .any(|whole| id == *whole) =>
        {
            "integer"
        }
        _ => "string",
    };
    // Several words in a row are one text.
    let is_list = matches!(argument.get_action(), ArgAction::Append) && !argument.is_positional();
    let mut schema = if is_list {
        json!({"type": "array", "items": {"type": sort}})
    } else {
        json!({"type": sort})
    };
    schema["description"] = argument
        .get_help()
        .map(|help| help.to_string().replace(", separated by commas", ""))
        .into();
    schema
}
