//! What setup finds of the memory tools that aelf takes over from.

use std::path::PathBuf;

use aelf_hook_client::home::path_variable;

const HOOKS: [(&str, &[&str]); 2] = [
    ("aelfrice", &["aelf-", "aelfrice"]),
    ("ai-iq", &["memory-tool", "error-hook.sh", "session-hook.sh"]),
];

/// A line for each store, and for each tool whose hooks are among the `commands` that are wired.
pub fn found(commands: &[String]) -> Vec<String> {
    let (home, here) =
        (std::env::home_dir().unwrap_or_default(), std::env::current_dir().unwrap_or_default());
    let repository = here.ancestors().find(|folder| folder.join(".git").is_dir());
    let config = path_variable("XDG_CONFIG_HOME").unwrap_or(home.join(".config"));
    let stores = [
        ("aelfrice", path_variable("AELFRICE_DB")),
        ("aelfrice", Some(home.join(".aelfrice/memory.db"))),
        ("aelfrice", Some(home.join(".aelfrice/user/memory.db"))),
        ("aelfrice", repository.map(|root| root.join(".git/aelfrice/memory.db"))),
        ("ai-iq", ai_iq_store()),
        (
            "ai-memory",
            path_variable("AI_MEMORY_DIR")
                .or(Some(home.join(".ai-memory")))
                .filter(|folder| folder.join("personas.json").exists()),
        ),
        ("aigpt", Some(config.join("syui/ai/gpt/memory.db"))),
        ("aigpt", Some(home.join("Library/Application Support/syui/ai/gpt/memory.db"))),
        ("aimemo", path_variable("AIMEMO_DB_PATH").or(Some(here.join("aimemo.db")))),
    ];
    let store = |(tool, path): (&str, Option<PathBuf>)| {
        Some(format!(
            "Found a store of {tool}'s. To bring it over: aelf import {:?}",
            path.filter(|path| path.exists())?
        ))
    };
    let wired = HOOKS.iter().filter(|(_, signs)| {
        signs.iter().any(|sign| commands.iter().any(|command| command.contains(sign)))
    });
    let wired = wired.map(|(tool, _)| {
        format!(
            "{tool}'s own hooks are still wired, and were left alone. Take them out of the \
             settings, or both will run."
        )
    });
    stores.into_iter().filter_map(store).chain(wired).collect()
}

/// It lives in the Python environment that its command is installed in.
fn ai_iq_store() -> Option<PathBuf> {
    let command = std::env::split_paths(&std::env::var_os("PATH")?)
        .find_map(|folder| folder.join("memory-tool").canonicalize().ok())?;
    let pythons = command.ancestors().nth(2)?.join("lib").read_dir().ok()?.flatten();
    pythons
        .map(|python| python.path().join("site-packages/memories.db"))
        .find(|store| store.exists())
}
