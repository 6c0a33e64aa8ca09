//! aelf's entries in a settings text. Edits keep all other bytes as they are.
//!
//! Entries are known by their command, since Claude Code drops unknown keys from handlers.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use crate::settings::split_bom;

pub const PROMPT_HOOK: &str = "aelf-hook";
const TOOL_HOOK: &str = "aelf-hook-tool";
const STOP_HOOK: &str = "aelf-hook-stop";

pub const EVENTS: [(&str, &str); 11] = [
    ("SessionStart", PROMPT_HOOK),
    ("UserPromptSubmit", PROMPT_HOOK),
    ("SubagentStart", PROMPT_HOOK),
    ("PreToolUse", TOOL_HOOK),
    ("PostToolUse", TOOL_HOOK),
    ("PostToolUseFailure", TOOL_HOOK),
    ("PostToolBatch", TOOL_HOOK),
    ("Stop", STOP_HOOK),
    ("SubagentStop", STOP_HOOK),
    ("PreCompact", STOP_HOOK),
    ("SessionEnd", STOP_HOOK),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Wiring {
    /// The folder of the hook executables.
    pub executables: PathBuf,
    /// Another prompt hook than the one in `executables`.
    pub command: Option<String>,
    /// Always given, even if empty: with `args`, Claude Code uses no shell, so any path is safe.
    pub args: Vec<String>,
    pub timeout_seconds: u32,
    pub status_message: Option<String>,
}

impl Wiring {
    /// Each of aelf's handlers in `settings`, as its event and its command.
    pub fn commands_in(settings: &Value, command: Option<&str>) -> Vec<(String, String)> {
        let named = |(event, handler): (&String, &Value)| {
            Some((event.clone(), handler["command"].as_str()?.to_owned()))
        };
        handlers(settings)
            .filter(|(_, handler)| is_ours(handler, command))
            .filter_map(named)
            .collect()
    }

    /// The wiring that `settings` has, if it has aelf's hooks.
    pub fn found_in(settings: &Value, command: Option<&str>) -> Option<Self> {
        let on = |wanted: &str| {
            handlers(settings)
                .find(|(event, handler)| *event == wanted && is_ours(handler, command))
        };
        let ((_, prompt), (_, stop)) = (on("UserPromptSubmit")?, on("Stop")?);
        Some(Self {
            executables: Path::new(stop["command"].as_str()?).parent()?.to_owned(),
            command: prompt["command"].as_str().map(String::from),
            args: serde_json::from_value(prompt["args"].clone()).ok()?,
            timeout_seconds: prompt["timeout"].as_u64()?.try_into().ok()?,
            status_message: prompt["statusMessage"].as_str().map(String::from),
        })
    }

    pub fn command_for(&self, executable: &str) -> String {
        let other = self.command.clone().filter(|_| executable == PROMPT_HOOK);
        other.unwrap_or_else(|| self.executables.join(executable).to_string_lossy().into_owned())
    }

    fn group(&self, event: &str, executable: &str) -> CstInputValue {
        let args = self.args.iter().map(|arg| arg.as_str().into());
        let mut handler = vec![
            ("type".to_owned(), "command".into()),
            ("command".to_owned(), self.command_for(executable).into()),
            ("args".to_owned(), CstInputValue::Array(args.collect())),
            ("timeout".to_owned(), CstInputValue::Number(self.timeout_seconds.to_string())),
        ];
        let message = self.status_message.clone().filter(|_| event == "UserPromptSubmit");
        handler.extend(message.map(|message| ("statusMessage".to_owned(), message.into())));
        CstInputValue::Object(vec![(
            "hooks".to_owned(),
            CstInputValue::Array(vec![CstInputValue::Object(handler)]),
        )])
    }

    fn is_complete_in(&self, settings: &Value) -> bool {
        let mut wanted =
            EVENTS.map(|(event, executable)| (event.to_owned(), self.command_for(executable)));
        let mut found = Self::commands_in(settings, self.command.as_deref());
        wanted.sort();
        found.sort();
        let spelled_out = Self { command: Some(self.command_for(PROMPT_HOOK)), ..self.clone() };
        found == wanted && Self::found_in(settings, self.command.as_deref()) == Some(spelled_out)
    }
}

/// The commands of all other programs' hooks.
pub fn foreign_commands(settings: &Value) -> Vec<&str> {
    let foreign = handlers(settings).filter(|(_, handler)| !is_ours(handler, None));
    foreign.filter_map(|(_, handler)| handler["command"].as_str()).collect()
}

fn handlers(settings: &Value) -> impl Iterator<Item = (&String, &Value)> {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let events = settings["hooks"].as_object().into_iter().flatten();
    events.flat_map(|(event, groups)| {
        items(groups).flat_map(|group| items(&group["hooks"])).map(move |h| (event, h))
    })
}

/// aelfrice's hook is also called `aelf-hook`, but it is wired without `args`.
fn is_ours(handler: &Value, other_command: Option<&str>) -> bool {
    let Some(command) = handler["command"].as_str().filter(|_| handler["args"].is_array()) else {
        return false;
    };
    let name = Path::new(command).file_name().unwrap_or_default();
    Some(command) == other_command
        || [PROMPT_HOOK, TOOL_HOOK, STOP_HOOK].iter().any(|ours| name == *ours)
}

/// `text` with exactly one handler of aelf's on each event.
pub fn add_hooks(text: &str, wiring: &Wiring) -> Result<String> {
    if serde_json::from_str(split_bom(text).1)
        .is_ok_and(|settings| wiring.is_complete_in(&settings))
    {
        return Ok(text.to_owned());
    }
    edit(text, |root| {
        remove_from(root, wiring.command.as_deref());
        let hooks =
            root.object_value_or_create("hooks").context("its \"hooks\" is not an object")?;
        for (event, executable) in EVENTS {
            let groups = hooks.array_value_or_create(event);
            groups
                .with_context(|| format!("its \"hooks.{event}\" is not a list"))?
                .append(wiring.group(event, executable));
        }
        Ok(())
    })
    .and_then(|wired| {
        // With a key given twice, the edit goes to the first and Claude Code reads the last.
        let is_wired = wiring.is_complete_in(&serde_json::from_str(split_bom(&wired).1)?);
        ensure!(is_wired, "it names \"hooks\" or one of its events twice; merge them");
        Ok(wired)
    })
}

pub fn remove_hooks(text: &str, command: Option<&str>) -> Result<String> {
    if split_bom(text).1.trim().is_empty() {
        return Ok(text.to_owned());
    }
    edit(text, |root| {
        remove_from(root, command);
        Ok(())
    })
}

pub(crate) fn edit(text: &str, change: impl FnOnce(&CstObject) -> Result<()>) -> Result<String> {
    let (bom, json) = split_bom(text);
    let root = CstRootNode::parse(
        if json.trim().is_empty() { "{}\n" } else { json },
        &Default::default(),
    )?;
    change(&root.object_value().context("it holds no JSON object")?)?;
    let edited = root.to_string();
    // The editor would also write comments and trailing commas, which Claude Code rejects.
    serde_json::from_str::<Value>(&edited).context("the edit would not be valid JSON")?;
    Ok(format!("{bom}{edited}"))
}

/// Removes aelf's handlers, and any group, event or `hooks` that held nothing else.
fn remove_from(root: &CstObject, command: Option<&str>) {
    let Some(hooks) = root.object_value("hooks") else { return };
    let mut emptied_an_event = false;
    for event in hooks.properties() {
        let Some(groups) = event.array_value() else { continue };
        let mut emptied_a_group = false;
        for group in groups.elements() {
            let Some(handlers) = group.as_object().and_then(|group| group.array_value("hooks"))
            else {
                continue;
            };
            let is_to_go = |handler: &_| {
                serde_json::from_str(&ToString::to_string(handler))
                    .is_ok_and(|h| is_ours(&h, command))
            };
            let (ours, others): (Vec<_>, Vec<_>) =
                handlers.elements().into_iter().partition(is_to_go);
            if others.is_empty() && !ours.is_empty() {
                group.remove();
                emptied_a_group = true;
            } else {
                ours.into_iter().for_each(|handler| handler.remove());
            }
        }
        if emptied_a_group && groups.elements().is_empty() {
            event.remove();
            emptied_an_event = true;
        }
    }
    if let Some(property) =
        root.get("hooks").filter(|_| emptied_an_event && hooks.properties().is_empty())
    {
        property.remove();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn settings() -> impl Strategy<Value = Value> {
        let foreign = prop::sample::select(vec!["lint.sh", "aelf-hook", "say \"hi\" \\ é"])
            .prop_map(|command| json!([{"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}]));
        let event = prop::sample::select(vec!["Stop", "PreToolUse", "UserPromptSubmit"]);
        let hooks = prop::collection::btree_map(event, foreign, 0..3);
        (prop::collection::btree_map("[a-g]{1,4}", "\\PC{0,8}", 0..3), hooks).prop_map(
            |(others, hooks)| {
                let mut settings = json!(others);
                if !hooks.is_empty() {
                    settings["hooks"] = json!(hooks);
                }
                settings
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn wiring_is_idempotent_and_unwiring_restores_the_settings(
            settings in settings(), pretty: bool, crlf: bool, folder in "/[a-z '\"$é\\\\]{1,9}"
        ) {
            let text = if pretty { format!("{settings:#}\n") } else { settings.to_string() };
            let text = if crlf { text.replace('\n', "\r\n") } else { text };
            let wiring = Wiring {
                executables: folder.into(), command: None, args: vec![], timeout_seconds: 5, status_message: None,
            };
            let wired = add_hooks(&text, &wiring).unwrap();
            prop_assert_eq!(Wiring::commands_in(&serde_json::from_str(&wired)?, None).len(), EVENTS.len());
            prop_assert_eq!(&add_hooks(&wired, &wiring).unwrap(), &wired);
            prop_assert_eq!(serde_json::from_str::<Value>(&remove_hooks(&wired, None).unwrap())?, settings);
        }
    }
}
