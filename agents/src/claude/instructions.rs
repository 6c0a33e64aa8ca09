//! What Claude Code tells the agent by itself: the CLAUDE.md files, rules and its own memory.

use std::fs;
use std::path::{Path, PathBuf};

use aelf_hook_client::home::path_variable;

use crate::instructions::read;

const MAX_FILES: usize = 60;
/// The client loads no more of its memory's index.
const MEMORY_LINES: usize = 200;

/// `main_checkout` is the work tree that the client files its memory under.
pub fn loaded_for(root: &Path, main_checkout: &Path, claude_dir: Option<&Path>) -> String {
    let names = ["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"];
    let mut files: Vec<PathBuf> =
        root.ancestors().flat_map(|dir| names.map(|name| dir.join(name))).collect();
    files.extend(claude_dir.map(|dir| dir.join("CLAUDE.md")));
    for rules in
        claude_dir.map(|dir| dir.join("rules")).into_iter().chain([root.join(".claude/rules")])
    {
        files.extend(fs::read_dir(rules).into_iter().flatten().flatten().map(|entry| entry.path()));
    }
    files.retain(|file| file.is_file());
    let (mut loaded, mut next) = (String::new(), 0);
    while let Some(file) = files.get(next).filter(|_| next < MAX_FILES).cloned() {
        next += 1;
        let text = read(&file);
        // A rule with `paths` is loaded only along with those files.
        if !(text.starts_with("---") && text.contains("\npaths:")) {
            let imports = text.split_whitespace().filter_map(|word| imported(word, &file));
            files.extend(imports.filter(|import| !files.contains(import)).collect::<Vec<_>>());
            loaded.extend([text.as_str(), "\n"]);
        }
    }
    let slug = main_checkout.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let memory =
        claude_dir.map(|dir| read(&dir.join("projects").join(slug).join("memory/MEMORY.md")));
    loaded.extend(memory.unwrap_or_default().split_inclusive('\n').take(MEMORY_LINES));
    loaded
}

fn imported(word: &str, by: &Path) -> Option<PathBuf> {
    let path = word.strip_prefix('@')?;
    let path = match path.strip_prefix("~/") {
        Some(in_home) => path_variable("HOME")?.join(in_home),
        None => by.parent()?.join(path),
    };
    path.is_file().then_some(path)
}
