//! aelf's line in Claude Code's status bar.

use aelf_installer::json::{edit, input, value};
use anyhow::Result;
use serde_json::{Value, json};

use crate::wiring::Launch;
use crate::wiring::servers::is_aelf;

const STATUS_LINE: &str = "statusLine";

/// Only a line that is nothing but `aelf statusline` is aelf's.
fn is_ours(settings: &Value) -> bool {
    let words =
        settings[STATUS_LINE]["command"].as_str().and_then(shlex::split).unwrap_or_default();
    let mut rest = words.iter().skip_while(|word| *word == "env" || word.starts_with("AELF_"));
    rest.next().is_some_and(|executable| is_aelf(executable)) && rest.eq(["statusline"])
}

/// `None` if the user has a status line of their own.
pub fn add(text: &str, launch: &Launch) -> Result<Option<String>> {
    let (settings, line) =
        (value(text), json!({"type": "command", "command": launch.line("statusline")?}));
    match settings.get(STATUS_LINE) {
        Some(known) if known["command"] == line["command"] => Ok(Some(text.to_owned())),
        Some(_) if !is_ours(&settings) => Ok(None),
        _ => edit(&remove(text)?, |root| {
            root.append(STATUS_LINE, input(&line));
            Ok(())
        })
        .map(Some),
    }
}

pub fn remove(text: &str) -> Result<String> {
    if !is_ours(&value(text)) {
        return Ok(text.to_owned());
    }
    edit(text, |root| {
        root.get(STATUS_LINE).into_iter().for_each(|line| line.remove());
        Ok(())
    })
}
