//! The real Claude Code client, against a scripted model. `CLAUDE_CLIENT` names its executable.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

/// Plays one conversation, and gives all that the model was sent.
fn converse(world: &World, prompt: &str, commands: &[&str]) -> String {
    let bash = |command: &&str| json!([{"type": "tool_use", "name": "Bash", "input": {"command": command}}]);
    let job = json!({
        "client": std::env::var("CLAUDE_CLIENT").expect("CLAUDE_CLIENT names the claude executable"),
        "home": world.root, "cwd": world.cwd, "prompt": prompt,
        "turns": commands.iter().map(bash).collect::<Vec<_>>(),
        "env": {"AELF_HOOK_BUDGET_MS": "4000"},
    });
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_client/drive.py");
    let mut driver = Command::new("python3")
        .arg("-B")
        .arg(script)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    driver.stdin.take().unwrap().write_all(job.to_string().as_bytes()).unwrap();
    let result: Value = serde_json::from_slice(&driver.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(result["exit_code"], 0, "{} {}", result["stdout"], result["stderr"]);
    world.ok(&["wait"]);
    result["requests"].to_string()
}

#[test]
#[ignore = "needs the Claude Code client and Python"]
fn a_fact_reaches_the_model_an_unrelated_prompt_gets_nothing_and_a_failure_is_stored() {
    let world = World::cold();
    world.ok(&["setup", "--no-learn"]);
    world.add("factual", "Customers are refunded within five business days.");
    // The first hook has to start the sidecar.
    world.ok(&["daemon", "stop"]);

    let sent = converse(&world, "How long until a buyer gets their money back?", &[]);
    assert!(sent.contains("<aelfrice-memory>") && sent.contains("five business days"));

    let sent = converse(
        &world,
        "Write a haiku about autumn.",
        &["echo 'migration 0042 is missing' >&2; exit 3"],
    );
    assert!(!sent.contains("aelfrice-memory"));
    let errors = world.of_kind("error");
    assert_text(&texts(&errors).concat(), &["failed: migration 0042 is missing"], &[]);
    assert_eq!(errors[0]["repeats"], 1);
}

#[test]
#[ignore = "needs the Claude Code client and Python"]
fn the_second_conversation_gets_the_fix_the_rule_and_only_the_corrected_fact() {
    let world = World::cold();
    world.ok(&["setup", "--no-learn"]);
    // The harness can only run the client unattended.
    write(&world.home().config(), "trust_unattended = true");
    world.add("factual", "The staging database port is 5432.");
    write(
        &world.cwd.join("build.sh"),
        "test -f schema.lock || { echo 'error: schema lock is missing' >&2; exit 1; }",
    );

    let prompt = "No, the staging port is 6543, not 5432. From now on, always write commit messages in French. Build it.";
    let sent = converse(&world, prompt, &["sh build.sh", "touch schema.lock", "sh build.sh"]);
    assert!(!sent.contains("database port is 5432"));

    std::fs::remove_file(world.cwd.join("schema.lock")).unwrap();
    let sent =
        converse(&world, "Which port does the staging database use? Then build.", &["sh build.sh"]);
    for wanted in [
        "Fixed by running `touch schema.lock`",
        "commit messages in French",
        "staging port is 6543",
    ] {
        assert!(sent.contains(wanted), "{wanted}");
    }
    assert!(!sent.contains("database port is 5432"));
}
