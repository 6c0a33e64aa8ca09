//! Whether Claude Code is new enough to be wired.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, bail};

use crate::wiring::Check;

/// Before it a hook's `args` are ignored, and before 2.1.101 an unknown event voids the whole
/// settings file, deny rules included.
const OLDEST: &str = "2.1.139";

fn numbers(version: &str) -> Option<Vec<u32>> {
    version.split(['.', '-']).take(3).map(|number| number.parse().ok()).collect()
}

pub fn check() -> Result<Check> {
    Ok(Check::passed(
        "client",
        match supported()? {
            Some(version) => format!("Claude Code {version}"),
            None => format!("no `claude` to ask; Claude Code has to be {OLDEST} or later"),
        },
    ))
}

/// The version of the `claude` on the path or in its usual places, or `None` if there is none.
fn supported() -> Result<Option<String>> {
    let own = env::home_dir().into_iter().flat_map(|home| {
        [".local/bin/claude", ".claude/local/claude"].map(|place| home.join(place))
    });
    let ask = |program| Command::new(program).arg("--version").stdin(Stdio::null()).output().ok();
    let Some(answer) = [PathBuf::from("claude")].into_iter().chain(own).find_map(ask) else {
        return Ok(None);
    };
    let answer = String::from_utf8_lossy(&answer.stdout);
    match answer.split_whitespace().find(|word| word.contains('.') && numbers(word).is_some()) {
        Some(version) if numbers(version) < numbers(OLDEST) => bail!(
            "Claude Code is {version}, and aelf needs {OLDEST} or later: an older one may ignore your whole \
             settings file for aelf's hooks, deny rules included. Run `claude update`"
        ),
        version => Ok(version.map(String::from)),
    }
}
