//! Who is speaking: at a client whose hooks come, and in a shell that runs `aelf`.

use std::path::PathBuf;

use aelf_hook_client::platform::process;
use aelf_hook_client::wire::{Hello, ON_A_TERMINAL};

use crate::agent::Shell;

pub fn shell(hello: &Hello) -> Shell {
    let has = |name| hello.variable(name).is_some();
    // Editors set `CLAUDECODE` in the user's own terminal too.
    let is_own_terminal =
        has(ON_A_TERMINAL) || has("TERM_PROGRAM") && !has("CLAUDE_CODE_ENTRYPOINT");
    Shell {
        is_agents: has("CLAUDE_CODE_CHILD_SESSION") || has("CLAUDECODE") && !is_own_terminal,
        conversation: hello.variable("CLAUDE_CODE_SESSION_ID").map(String::from),
        launch_dir: hello.variable("CLAUDE_PROJECT_DIR").map(PathBuf::from),
    }
}

/// Whether people type at this sort of client. That is all that a transcript tells.
pub fn is_for_people(entrypoint: Option<&str>) -> bool {
    !entrypoint
        .is_some_and(|name| name.starts_with("sdk") || name == "mcp" || name.contains("action"))
}

/// Whether a person is at the client that a hook comes from.
pub fn is_attended(hello: &Hello) -> bool {
    let entrypoint = hello.variable("CLAUDE_CODE_ENTRYPOINT");
    let claimed = hello.variable("CLAUDE_CODE_SESSION_ATTENDED").map(|flag| flag == "1");
    let claimed = claimed.unwrap_or_else(|| is_for_people(entrypoint));
    if matches!(entrypoint, None | Some("cli" | "sdk-cli")) {
        return claimed;
    }
    // Any other is inherited or shared with programs, so the client's own command line decides.
    let client = hello.variable("CLAUDE_PID").and_then(|pid| process(pid.parse().ok()?));
    let Some((parent, words)) = client else { return claimed };
    let has = |option: &str| words.iter().any(|word| word.split('=').next() == Some(option));
    let has_a_host = has("--input-format") && has("--permission-prompt-tool");
    match claimed {
        true => has_a_host || !has("-p") && !has("--print"),
        false => has_a_host && process(parent).is_some_and(|(_, host)| is_editor_adapter(&host)),
    }
}

/// Zed and other editors speak the Agent Client Protocol, through a program such as `claude-agent-acp`.
fn is_editor_adapter(words: &[String]) -> bool {
    let parts = words.iter().take(2).flat_map(|word| word.split('/'));
    parts.into_iter().any(|part| part.starts_with("claude") && part.contains("-acp"))
}
