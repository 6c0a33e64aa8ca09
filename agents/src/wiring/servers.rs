//! aelf's entry in a JSON file's `mcpServers`, which several agents have.

use std::path::Path;

use aelf_installer::file::{ConfigFile, Edit};
use aelf_installer::json::{Object, edit, input, value};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Launch;

const SERVERS: &str = "mcpServers";
pub const NAME: &str = "aelf";

/// `under` are the names that lead to the object that has the servers.
pub fn add(file: ConfigFile, launch: &Launch, under: &[String]) -> Result<Edit> {
    let has_entries = has_server(&file.json()?);
    let text = add_server(file.text(), launch, under)
        .with_context(|| format!("cannot register the MCP server in {}", file.path.display()))?;
    Ok(file.adding(text, has_entries))
}

pub fn remove(file: ConfigFile, under: &[String]) -> Result<Edit> {
    file.json()?;
    let left = remove_server(file.text(), under)?;
    let content = |text: &str| Some(value(text)).filter(|all| *all != json!({}) && !all.is_null());
    let kept = content(&left);
    file.removing(left, |original| content(original) == kept)
}

pub fn is_aelf(executable: &str) -> bool {
    Path::new(executable).file_name().is_some_and(|name| name == NAME)
}

fn path_in(under: &[String]) -> Vec<String> {
    [under, &[SERVERS.to_owned()]].concat()
}

fn at<'a>(file: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(file, |value, name| &value[name])
}

fn is_server(server: &Value) -> bool {
    server["command"].as_str().is_some_and(is_aelf) && server["args"][0] == "mcp"
}

/// At any depth.
fn has_server(place: &Value) -> bool {
    is_server(&place[SERVERS][NAME])
        || place.as_object().is_some_and(|fields| fields.values().any(has_server))
}

/// What the user has added to the entry, such as `--tools`, stays.
fn add_server(text: &str, launch: &Launch, under: &[String]) -> Result<String> {
    let (file, path) = (value(text), path_in(under));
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
        let inner = |outer: Object, name: &String| {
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

fn remove_server(text: &str, under: &[String]) -> Result<String> {
    let (file, mut path) = (value(text), path_in(under));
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
