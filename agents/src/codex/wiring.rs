//! aelf's hooks in Codex's `hooks.json`, and its MCP server in `config.toml`.

use aelf_installer::file::{ConfigFile, Edit};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::Codex;
use crate::wiring::servers::{NAME, is_aelf};
use crate::wiring::{
    Check, Hooks, Launch, PROMPT_HOOK, STOP_HOOK, TOOL_HOOK, Target, Wiring, check_executables,
    check_hooks, groups, is_hook_executable,
};

const EVENTS: [(&str, &str); 8] = [
    ("SessionStart", PROMPT_HOOK),
    ("UserPromptSubmit", PROMPT_HOOK),
    ("SubagentStart", PROMPT_HOOK),
    ("PreToolUse", TOOL_HOOK),
    ("PostToolUse", TOOL_HOOK),
    ("Stop", STOP_HOOK),
    ("PreCompact", STOP_HOOK),
    ("SessionEnd", STOP_HOOK),
];
/// Codex warns of a longer timeout on `SessionEnd`.
const EXIT_SECONDS: u32 = 3;
const SERVERS: &str = "mcp_servers";

fn executable_in(command: &str) -> Option<String> {
    shlex::split(command)?.into_iter().next()
}

fn is_ours(handler: &Value) -> bool {
    let command = handler["command"].as_str().filter(|line| line.ends_with(" --agent codex"));
    command.and_then(executable_in).is_some_and(|executable| is_hook_executable(&executable))
}

fn hooks_file(target: &Target) -> Result<ConfigFile> {
    target.read(&target.folder.join("hooks.json"))
}

fn config_file(target: &Target) -> Result<(ConfigFile, DocumentMut)> {
    let file = target.read(&target.folder.join("config.toml"))?;
    // The parser's message would quote the line, which may hold a key.
    let config = file.text().parse().ok().with_context(|| {
        format!("{} is not valid TOML, and was left as it is", file.path.display())
    })?;
    Ok((file, config))
}

fn server_in(config: &DocumentMut) -> Option<&Item> {
    config.get(SERVERS)?.get(NAME)
}

fn has_server(config: &DocumentMut) -> bool {
    server_in(config).and_then(|server| server.get("command")?.as_str()).is_some_and(is_aelf)
}

/// What the user has added to the entry stays.
fn add_server(config: &mut DocumentMut, launch: &Launch) -> Option<()> {
    let mut servers = Table::new();
    servers.set_implicit(true);
    let servers = config.entry(SERVERS).or_insert(servers.into()).as_table_like_mut()?;
    if !servers.contains_key(NAME) {
        servers.insert(NAME, Table::new().into());
    }
    let server = servers.get_mut(NAME).filter(|server| server.is_table_like())?;
    server["command"] = value(&launch.executable);
    if server.get("args").is_none() {
        server["args"] = value(Array::from_iter(["mcp"]));
    }
    for (name, folder) in &launch.variables {
        server["env"][name] = value(folder);
    }
    Some(())
}

/// Codex files its trust under each hook's place. The prompt hook stands for all.
fn check_trust(target: &Target) -> Result<()> {
    let (hooks, (_, config)) = (hooks_file(target)?.json()?, config_file(target)?);
    let mut groups = hooks["hooks"]["UserPromptSubmit"].as_array().into_iter().flatten();
    let index = groups.position(|group| is_ours(&group["hooks"][0])).unwrap_or_default();
    let place = format!("hooks.json:user_prompt_submit:{index}:0");
    let states = config.get("hooks").and_then(|hooks| hooks.get("state")?.as_table_like());
    let is_trusted = states
        .into_iter()
        .flat_map(|all| all.iter())
        .any(|(key, state)| key.ends_with(&place) && state.get("trusted_hash").is_some());
    ensure!(is_trusted, "aelf's hooks are not trusted yet, so Codex does not run them");
    Ok(())
}

/// The editor writes neither a byte order mark nor carriage returns.
fn text_like(original: &str, config: &DocumentMut) -> String {
    let bom = if original.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let text = format!("{bom}{config}");
    if original.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
}

impl Wiring for Codex {
    fn title(&self) -> &'static str {
        "Codex"
    }

    fn transcripts(&self) -> &'static str {
        "sessions"
    }

    fn add_hooks(&self, target: &Target, hooks: &Hooks) -> Result<Edit> {
        target.require_user_scope(self.title())?;
        let file = hooks_file(target)?;
        let has_entries = !groups::commands(&file.json()?, &is_ours).is_empty();
        let mut wanted = Vec::new();
        for (event, executable) in EVENTS {
            let limit = if event == "SessionEnd" { EXIT_SECONDS } else { u32::MAX };
            let handler = vec![
                ("type", json!("command")),
                ("command", json!(hooks.line(executable, &["--agent", "codex"])?)),
                ("timeout", json!(hooks.timeout_seconds.min(limit))),
            ];
            wanted.push((event, handler));
        }
        let text = groups::add(file.text(), &wanted, &is_ours)
            .with_context(|| format!("cannot wire {}", file.path.display()))?;
        Ok(file.adding(text, has_entries))
    }

    fn remove_hooks(&self, target: &Target) -> Result<Edit> {
        target.require_user_scope(self.title())?;
        let file = hooks_file(target)?;
        let text = file.text().to_owned();
        groups::remove(file, &text, &is_ours)
    }

    fn add_extras(&self, target: &Target, hooks: &Hooks) -> Result<Vec<Check>> {
        let (file, mut config) = config_file(target)?;
        let (path, has_entries) = (file.path.display().to_string(), has_server(&config));
        ensure!(
            has_entries || server_in(&config).is_none(),
            "another server in {path} is called {NAME}; rename or remove it"
        );
        add_server(&mut config, &Launch::beside(hooks))
            .with_context(|| format!("{SERVERS} in {path} is not a table"))?;
        let text = text_like(file.text(), &config);
        file.adding(text, has_entries).apply()?;
        Ok(vec![Check::passed("mcp", format!("registered in {path}"))])
    }

    fn remove_extras(&self, target: &Target) -> Result<()> {
        let (file, mut config) = config_file(target)?;
        let mut left = file.text().to_owned();
        if has_server(&config) {
            config[SERVERS].as_table_like_mut().and_then(|servers| servers.remove(NAME));
            left = text_like(file.text(), &config);
        }
        let is_current = |original: &str| {
            original
                .parse::<DocumentMut>()
                .is_ok_and(|then| then.to_string().trim() == config.to_string().trim())
        };
        file.removing(left, is_current)?.apply()
    }

    fn next_step(&self) -> Option<&'static str> {
        Some(
            "One step is left: start Codex, and trust aelf's hooks when it asks, or under /hooks. It runs none until then.",
        )
    }

    fn is_wired(&self, target: &Target) -> bool {
        hooks_file(target).is_ok_and(|file| file.text().contains(" --agent codex"))
    }

    fn check(&self, target: &Target) -> Vec<Check> {
        let checked = || {
            let file = hooks_file(target)?;
            let mut wired = groups::commands(&file.json()?, &is_ours);
            for (_, command) in &mut wired {
                *command = executable_in(command).unwrap_or_default();
            }
            check_hooks(&file.path, &EVENTS, &wired)?;
            check_executables(&wired)?;
            Ok(file.path.display().to_string())
        };
        let wiring = Check::of("codex", checked(), "Run `aelf setup --agent codex`.");
        let trust = check_trust(target).map(|()| "it has been told to trust aelf's hooks");
        let trust = Check::of("codex trust", trust, "Start Codex, type /hooks, and trust them.");
        if wiring.ok { vec![wiring, trust] } else { vec![wiring] }
    }
}
