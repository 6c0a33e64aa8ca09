//! The `/aelf:` commands. They are the plugin's files, with the way to run `aelf` filled in.

use std::fs;
use std::path::Path;

use aelf_installer::file::{read_if_exists, replace};
use anyhow::Result;

use crate::wiring::Launch;

/// aelfrice's commands have the same names. Only a file with this line is replaced or removed.
const MARK: &str = "<!-- Installed by aelf. -->";

macro_rules! commands {
    ($($name:literal)+) => { [$(($name, include_str!(concat!("../../../hooks/plugin/commands/", $name, ".md")))),+] };
}
pub const COMMANDS: [(&str, &str); 14] = commands!(
    "bench" "demote" "feedback" "forget" "health" "lock" "locked" "onboard" "remember" "search" "setup" "stats" "unsetup" "why"
);

/// Gives the names that another program's files have taken.
pub fn install(folder: &Path, launch: &Launch) -> Result<Vec<&'static str>> {
    let mut taken = Vec::new();
    for (name, template) in COMMANDS {
        let runs = if template.contains("aelf slash") { "slash" } else { name };
        let line = launch.line(runs)?;
        let text = template
            .replace(
                &format!("\"Bash(aelf {runs})\""),
                &serde_json::json!([format!("Bash({line})")]).to_string(),
            )
            .replace(&format!("    aelf {runs}\n"), &format!("    {line}\n"));
        let path = folder.join(name).with_extension("md");
        match read_if_exists(&path)? {
            Some(known) if !known.contains(MARK) => taken.push(name),
            Some(known) if known == text => {}
            _ => replace(&path, &text)?,
        }
    }
    Ok(taken)
}

pub fn remove(folder: &Path) -> Result<()> {
    for path in COMMANDS.map(|(name, _)| folder.join(name).with_extension("md")) {
        if read_if_exists(&path)?.is_some_and(|text| text.contains(MARK)) {
            fs::remove_file(path)?;
        }
    }
    // These fail unless they are empty.
    folder.ancestors().take(2).for_each(|folder| _ = fs::remove_dir(folder));
    Ok(())
}
