//! aelf's hooks in a file of the shape `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`, which several
//! agents have. Handlers are known by their command, as an agent may drop keys that it does not know.

use aelf_installer::file::{ConfigFile, Edit};
use aelf_installer::json::{Input, Object, edit, input, value};
use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// Its fields, in the order in which they are written.
pub type Handler = Vec<(&'static str, Value)>;
pub type IsOurs<'a> = &'a dyn Fn(&Value) -> bool;

/// Every program's handlers, each with its event.
pub fn handlers(settings: &Value) -> impl Iterator<Item = (&String, &Value)> {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let events = settings["hooks"].as_object().into_iter().flatten();
    events.flat_map(|(event, groups)| {
        items(groups).flat_map(|group| items(&group["hooks"])).map(move |one| (event, one))
    })
}

/// aelf's handlers, each as its event and its command.
pub fn commands(settings: &Value, is_ours: IsOurs) -> Vec<(String, String)> {
    let named = |(event, handler): (&String, &Value)| {
        Some((event.clone(), handler["command"].as_str()?.to_owned()))
    };
    handlers(settings).filter(|(_, handler)| is_ours(handler)).filter_map(named).collect()
}

fn has_exactly(text: &str, wanted: &[(&str, Handler)], is_ours: IsOurs) -> bool {
    let settings = value(text);
    let found: Vec<_> = handlers(&settings).filter(|(_, handler)| is_ours(handler)).collect();
    let is_found = |(event, fields): &(&str, Handler)| {
        let handler = Value::from_iter(fields.iter().cloned());
        found.iter().any(|(own, one)| own == event && **one == handler)
    };
    found.len() == wanted.len() && wanted.iter().all(is_found)
}

/// `text` with these handlers, and no others of aelf's.
pub fn add(text: &str, wanted: &[(&str, Handler)], is_ours: IsOurs) -> Result<String> {
    if has_exactly(text, wanted, is_ours) {
        return Ok(text.to_owned());
    }
    let handler = |(event, fields): &(&'_ str, Handler)| {
        let fields = fields.iter().map(|(name, value)| (name.to_string(), input(value)));
        (event.to_string(), Input::Object(fields.collect()))
    };
    let wired = replace(text, wanted.iter().map(handler), is_ours)?;
    // With a key given twice, the edit goes to the first and the agent reads the last.
    ensure!(
        has_exactly(&wired, wanted, is_ours),
        "it names \"hooks\" or one of its events twice; merge them"
    );
    Ok(wired)
}

fn replace(
    text: &str,
    new: impl Iterator<Item = (String, Input)>,
    is_ours: IsOurs,
) -> Result<String> {
    edit(text, |root| {
        remove_from(root, is_ours);
        for (event, handler) in new {
            let hooks =
                root.object_value_or_create("hooks").context("its \"hooks\" is not an object")?;
            hooks
                .array_value_or_create(&event)
                .with_context(|| format!("its \"hooks.{event}\" is not a list"))?
                .append(Input::Object(vec![("hooks".to_owned(), Input::Array(vec![handler]))]));
        }
        Ok(())
    })
}

fn without(text: &str, is_ours: IsOurs) -> Result<String> {
    if value(text).is_null() { Ok(text.to_owned()) } else { replace(text, [].into_iter(), is_ours) }
}

/// `text` is the file's, without any other entries of aelf's.
pub fn remove(file: ConfigFile, text: &str, is_ours: IsOurs) -> Result<Edit> {
    file.json()?;
    let (settings, left) = (value(text), without(text, is_ours)?);
    // Nothing else has changed if wiring and unwiring the original leaves the same bytes.
    let is_current = |original: &str| {
        let ours = handlers(&settings).filter(|(_, handler)| is_ours(handler));
        let ours = ours.map(|(event, handler)| (event.clone(), input(handler)));
        let wired = replace(original, ours, is_ours);
        wired.and_then(|wired| without(&wired, is_ours)).is_ok_and(|again| again == left)
    };
    file.removing(left.clone(), is_current)
}

/// Removes aelf's handlers, and any group, event or `hooks` that held nothing else.
fn remove_from(root: &Object, is_ours: IsOurs) {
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
                serde_json::from_str(&ToString::to_string(handler)).is_ok_and(|h| is_ours(&h))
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
            let is_ours = |handler: &Value| handler["command"] == folder;
            let wanted = ["Stop", "SessionStart"].map(|event| (event, vec![("command", json!(folder))]));
            let wired = add(&text, &wanted, &is_ours).unwrap();
            prop_assert_eq!(commands(&value(&wired), &is_ours).len(), wanted.len());
            prop_assert_eq!(&add(&wired, &wanted, &is_ours).unwrap(), &wired);
            prop_assert_eq!(value(&without(&wired, &is_ours).unwrap()), settings);
        }
    }
}
