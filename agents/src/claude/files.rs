//! Where Claude Code keeps its configuration, and the skills and MCP servers that it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use aelf_hook_client::wire::Hello;
use aelf_memory::text::decode;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub fn folder(hello: &Hello) -> Option<PathBuf> {
    hello.path("CLAUDE_CONFIG_DIR").or_else(|| Some(std::env::home_dir()?.join(".claude")))
}

/// The file that has the user's MCP servers.
pub fn state_file(hello: &Hello) -> Option<PathBuf> {
    Some(hello.path("CLAUDE_CONFIG_DIR").or_else(std::env::home_dir)?.join(".claude.json"))
}

pub fn skill_folders(folder: Option<&Path>, root: &Path) -> [Vec<PathBuf>; 2] {
    let users = folder.into_iter().flat_map(|dir| [dir.join("skills"), dir.join("plugins/cache")]);
    let own = Some(root.join(".claude")).filter(|own| folder != Some(own));
    [users.collect(), Vec::from_iter(own.map(|dir| dir.join("skills")))]
}

/// Only the names are read. What stands under them holds secrets.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Configured {
    mcp_servers: BTreeMap<String, IgnoredAny>,
    projects: BTreeMap<PathBuf, Self>,
}

impl Configured {
    fn read(path: &Path) -> Option<Self> {
        serde_json::from_str(&decode(&std::fs::read(path).ok()?).ok()?).ok()
    }
}

pub fn servers(hello: &Hello, root: &Path) -> Vec<String> {
    let mut user = state_file(hello).and_then(|file| Configured::read(&file)).unwrap_or_default();
    let of_project = [user.projects.remove(root), Configured::read(&root.join(".mcp.json"))];
    let files = of_project.into_iter().flatten().chain([user]);
    files.flat_map(|file| file.mcp_servers.into_keys()).collect()
}
