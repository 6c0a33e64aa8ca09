//! The other agents' real clients, against scripted models. `CODEX_CLIENT` and `COPILOT_CLIENT`
//! name their executables.

use serde_json::{Value, json};

use crate::real_client::{converse, run_harness};
use crate::support::*;

/// Plays one conversation in which the model makes `calls`, and gives all that it was sent.
fn converse_in(world: &World, agent: &str, prompt: &str, calls: &[Value]) -> String {
    let variable = format!("{}_CLIENT", agent.to_uppercase());
    let client = std::env::var(&variable).unwrap_or_else(|_| panic!("{variable} is not set"));
    let job = json!({
        "agent": agent, "client": client, "home": world.root, "cwd": world.cwd, "prompt": prompt,
        "calls": calls, "env": {"AELF_HOOK_BUDGET_MS": "2500"},
    });
    let sent = run_harness("other_clients.py", &job);
    world.ok(&["wait"]);
    sent
}

fn shell(agent: &str, command: &str) -> Value {
    match agent {
        "codex" => json!({"name": "exec_command", "arguments": {"cmd": command}}),
        _ => json!({"name": "bash", "arguments": {"command": command, "description": "Run it"}}),
    }
}

/// `add` is the agent's call of aelf's MCP tool, without its arguments.
fn has_one_memory_with_claude_code(agent: &str, mut add: Value) {
    let world = World::cold();
    world.ok(&["setup", "--no-learn"]);
    world.ok(&["setup", "--agent", agent]);
    // The harnesses can only run the clients unattended.
    write(&world.home().config(), "trust_unattended = true");
    write(
        &world.cwd.join("build.sh"),
        "test -f schema.lock || { echo 'error: schema lock is missing' >&2; exit 1; }",
    );
    world.add("factual", "Customers are refunded within five business days.");
    converse(
        &world,
        "From now on, always write commit messages in French. Never run `make deploy`.",
        &[],
    );

    add["arguments"] = json!({"kind": "factual", "text": "Invoices are numbered by fiscal year."});
    let remember = format!(
        "env AELF_HOME={:?} {:?} add fact 'The cart is slow'",
        world.home().dir,
        built().join("aelf")
    );
    let commands = ["sh build.sh", "touch schema.lock", "sh build.sh", "make deploy", &remember];
    let calls: Vec<Value> = commands.iter().map(|one| shell(agent, one)).chain([add]).collect();
    let sent = converse_in(&world, agent, "How long until a buyer gets their money back?", &calls);
    for wanted in ["commit messages in French", "five business days", "aelf stopped this call"] {
        assert!(sent.contains(wanted), "{wanted}");
    }
    let by_agent = world
        .export()
        .into_iter()
        .filter(|one| one["kind"] == "factual" && one["source"] == "agent");
    assert_eq!(
        texts(&by_agent.collect::<Vec<_>>()),
        ["The cart is slow", "Invoices are numbered by fiscal year."]
    );
    let errors = world.of_kind("error");
    assert_eq!((errors.len(), &errors[0]["repeats"]), (1, &json!(1)), "{errors:?}");

    let fix = "running `touch schema.lock` first worked";
    std::fs::remove_file(world.cwd.join("schema.lock")).unwrap();
    assert!(converse(&world, "Build it.", &["sh build.sh"]).contains(fix));
    assert!(converse_in(&world, agent, "Build it.", &[shell(agent, "sh build.sh")]).contains(fix));
}

#[test]
#[ignore = "needs Codex CLI, the Claude Code client and Python"]
fn codex_has_one_memory_with_claude_code() {
    has_one_memory_with_claude_code("codex", json!({"namespace": "mcp__aelf", "name": "aelf_add"}));
}

#[test]
#[ignore = "needs Copilot CLI, the Claude Code client and Python"]
fn copilot_has_one_memory_with_claude_code() {
    has_one_memory_with_claude_code("copilot", json!({"name": "aelf-aelf_add"}));
}
