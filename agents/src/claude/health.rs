//! Whether aelf's hooks in Claude Code's settings would run.

use std::env;
use std::path::{Path, PathBuf};

use aelf_installer::file::ConfigFile;
use anyhow::Result;
use serde_json::Value;

use super::version;
use super::wiring::{EVENTS, is_ours, settings_path};
use crate::wiring::{Check, Target, check_executables, check_hooks, groups};

const SETUP_AGAIN: &str = "Run `aelf setup`.";

/// The settings files that apply in a project, the user's first.
fn settings_of(folder: &Path, root: &Path) -> Vec<PathBuf> {
    let own = ["settings.json", "settings.local.json"].map(|name| root.join(".claude").join(name));
    [folder.join("settings.json")].into_iter().chain(own).collect()
}

/// Those of the current folder.
fn settings_here(target: &Target) -> Vec<PathBuf> {
    let cwd = target.hello.path("PWD").unwrap_or_default();
    let mut projects = cwd.ancestors().take_while(|dir| Some(*dir) != env::home_dir().as_deref());
    settings_of(&target.folder, projects.find(|dir| dir.join(".git").exists()).unwrap_or(&cwd))
}

fn read(path: &Path) -> Result<Value> {
    ConfigFile::read(path, Path::new(""))?.json()
}

fn wired_in(settings: &Value) -> Vec<(String, String)> {
    groups::commands(settings, &|handler| is_ours(handler, None))
}

fn has_plugin(settings: &Value) -> bool {
    let mut plugins = settings["enabledPlugins"].as_object().into_iter().flatten();
    plugins.any(|(name, is_on)| name.starts_with("aelf@") && is_on == true)
}

/// A file that cannot be read may have been.
pub fn is_wired(target: &Target) -> bool {
    let has_aelf = |settings: Value| !wired_in(&settings).is_empty() || has_plugin(&settings);
    settings_here(target).iter().any(|path| read(path).map_or(true, has_aelf))
}

pub fn upgrade_advice(folder: &Path, root: &Path) -> Option<&'static str> {
    let is_outdated = |path: &PathBuf| {
        let wired = wired_in(&read(path).unwrap_or_default());
        !wired.is_empty() && wired.iter().all(|(event, _)| event != "PreToolUse")
    };
    settings_of(folder, root).iter().any(is_outdated).then_some(
        "aelf can now stop a call that breaks a rule of yours. Run `aelf setup` once to wire its new hook.",
    )
}

/// Of the files that say whether hooks are off, the last holds.
pub fn check_enabled(target: &Target) -> Option<Check> {
    let files = [settings_path(target)].into_iter().chain(settings_here(target));
    let says = |path: PathBuf| Some((read(&path).ok()?["disableAllHooks"].as_bool()?, path));
    let (is_off, path) = files.rev().find_map(says)?;
    let detail = format!("{} turns all hooks off", path.display());
    is_off.then(|| Check::failed("wiring", detail, "Remove `disableAllHooks` from it."))
}

pub fn check(target: &Target) -> Vec<Check> {
    let mut checks = match check_enabled(target) {
        Some(disabled) => vec![disabled],
        None => check_first_wired(&settings_here(target)),
    };
    checks.push(version::check().unwrap_or_else(|cause| {
        Check::failed("client", cause.to_string(), "Or run `aelf unsetup` until then.")
    }));
    checks
}

fn check_first_wired(files: &[PathBuf]) -> Vec<Check> {
    let mut is_by_plugin = false;
    for path in files {
        let settings = match read(path) {
            Ok(settings) => settings,
            Err(cause) => {
                return vec![Check::failed("wiring", format!("{cause:#}"), "Mend the file.")];
            }
        };
        let wired = wired_in(&settings);
        if let Some((_, command)) = wired.first() {
            let hooks = check_hooks(path, &EVENTS, &wired).map(|()| path.display());
            let folder = Path::new(command).parent().unwrap_or(path);
            let executables = check_executables(&wired).map(|()| folder.display());
            return vec![
                Check::of("wiring", hooks, SETUP_AGAIN),
                Check::of("executables", executables, SETUP_AGAIN),
            ];
        }
        is_by_plugin |= has_plugin(&settings);
    }
    if is_by_plugin {
        return vec![Check::passed("wiring", "by the plugin")];
    }
    vec![Check::failed("wiring", format!("{} has no aelf hooks", files[0].display()), SETUP_AGAIN)]
}
