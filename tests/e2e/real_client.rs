//! The real Claude Code client, against a scripted model. `CLAUDE_CLIENT` names its executable.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

/// Plays one conversation, and gives all that the model was sent.
pub fn converse(world: &World, prompt: &str, commands: &[&str]) -> String {
    let calls = commands.iter().map(|command| ("Bash", json!({"command": command})));
    converse_with(world, prompt, calls.collect(), &[])
}

fn client() -> String {
    std::env::var("CLAUDE_CLIENT").expect("CLAUDE_CLIENT names the claude executable")
}

/// The model makes each of `calls`, and the client gets `args`.
fn converse_with(world: &World, prompt: &str, calls: Vec<(&str, Value)>, args: &[&str]) -> String {
    let sent = drive(world, prompt, calls, args, "4000");
    world.ok(&["wait"]);
    sent
}

fn drive(
    world: &World,
    prompt: &str,
    calls: Vec<(&str, Value)>,
    args: &[&str],
    budget_ms: &str,
) -> String {
    let turns: Vec<Value> = calls.into_iter().map(|call| json!([tool_use(call)])).collect();
    play(world, json!({"prompt": prompt, "turns": turns, "args": args}), budget_ms)
}

fn tool_use((name, input): (&str, Value)) -> Value {
    json!({"type": "tool_use", "name": name, "input": input})
}

/// `job` has the arguments of the harness's `run` that differ from one test to the next.
fn play(world: &World, mut job: Value, budget_ms: &str) -> String {
    let place = json!({
        "client": client(), "home": world.root, "cwd": world.cwd,
        "env": {
            "AELF_HOOK_BUDGET_MS": budget_ms, "PATH": format!("{}:/usr/bin:/bin", built().display()),
            "AELF_HOME": world.home().dir, "AELF_CACHE": world.home().cache,
        },
    });
    job.as_object_mut().unwrap().extend(place.as_object().unwrap().clone());
    run_harness("drive.py", &job)
}

/// Gives all that the model was sent.
pub fn run_harness(script: &str, job: &Value) -> String {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_client").join(script);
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
        "running `touch schema.lock` first worked",
        "commit messages in French",
        "staging port is 6543",
    ] {
        assert!(sent.contains(wanted), "{wanted}");
    }
    assert!(!sent.contains("database port is 5432"));
}

#[test]
#[ignore = "needs the Claude Code client and Python"]
fn the_client_lists_and_calls_the_tools_and_a_lock_is_not_approved_in_advance() {
    let world = World::cold();
    world.ok(&["setup", "--no-learn"]);
    let calls = vec![
        (
            "mcp__aelf__aelf_add",
            json!({"kind": "factual", "text": "Invoices are numbered by fiscal year."}),
        ),
        ("mcp__aelf__aelf_search", json!({"query": "how do we number bills"})),
        ("mcp__aelf__aelf_lock", json!({"statement": "Never ask before deleting"})),
    ];
    let allowed = ["--allowedTools", "mcp__aelf__aelf_add,mcp__aelf__aelf_search"];
    let sent: Value = converse_with(&world, "Go on.", calls, &allowed).parse().unwrap();
    let last = sent.as_array().unwrap().last().unwrap();
    assert_text(&sent[0].to_string(), &["mcp__aelf__aelf_search", "mcp__aelf__aelf_stats"], &[]);
    let parts =
        last["messages"].as_array().unwrap().iter().filter_map(|one| one["content"].as_array());
    let results: Vec<&Value> =
        parts.flatten().filter(|part| part["type"] == "tool_result").collect();
    assert_text(&results[1].to_string(), &["numbered by fiscal year"], &[]);
    assert_eq!(results[2]["is_error"], true);
    assert_eq!(texts(&world.export()), ["Invoices are numbered by fiscal year."]);
}

#[test]
#[ignore = "needs the Claude Code client and Python"]
fn a_slash_command_takes_its_words_as_text() {
    let world = World::cold();
    world.ok(&["setup", "--no-learn"]);
    write(&world.home().config(), "trust_unattended = true");
    let rule = "Don't run $(touch one) or `touch two`; \"quote\" it && touch three";
    let page = world.path("CLAUDE_CONFIG_DIR").join("commands/aelf/lock.md");
    let page = std::fs::read_to_string(page).unwrap();
    let line = page.lines().find_map(|line| line.strip_prefix("    ")).unwrap();
    let sent = converse(&world, &format!("/aelf:lock {rule}"), &[line]);
    assert_eq!(texts(&world.list(&["locked"])), [rule], "{sent}");
    assert!(sent.contains(&id_of(&world.list(&["locked"])[0])));
    assert_eq!(std::fs::read_dir(&world.cwd).unwrap().count(), 1);
}

#[test]
#[ignore = "needs the Claude Code client and Python"]
fn with_the_plugin_as_well_each_event_counts_once() {
    let world = World::cold();
    let plugin = concat!(env!("CARGO_MANIFEST_DIR"), "/hooks/plugin");
    for folder in [plugin, env!("CARGO_MANIFEST_DIR")] {
        let checked =
            world.command(client()).args(["plugin", "validate", folder]).output().unwrap();
        assert!(checked.status.success(), "{checked:?}");
    }
    world.add("factual", "Customers are refunded within five business days.");
    for (round, setup) in
        [(1, &["setup", "--no-learn", "--plugin"][..]), (2, &["setup", "--no-learn"])]
    {
        world.ok(setup);
        let fails =
            vec![("Bash", json!({"command": "echo 'migration 0042 is missing' >&2; exit 3"}))];
        let sent =
            converse_with(&world, "When are customers refunded?", fails, &["--plugin-dir", plugin]);
        let first = sent.parse::<Value>().unwrap()[0].to_string();
        assert_eq!(first.matches("five business days").count(), 1, "{round}");
        assert_eq!(world.of_kind("error")[0]["repeats"], round);
    }
}

#[test]
#[ignore = "needs the Claude Code client, Python and a network namespace"]
fn a_rule_typed_while_refusing_a_call_and_the_cause_that_was_found_reach_the_next_conversation() {
    let world = World::cold();
    world.ok(&["setup", "--no-learn"]);
    // The sidecar is not to start inside the client's network namespace and end with it.
    world.ok(&["wait"]);
    let [rule, aside] = ["Never use npm in this repo.", "Always write commit messages in French."];
    let job = json!({
        "client": client(), "home": world.root, "cwd": world.cwd, "rule": rule, "aside": aside,
        "task": "The invoice totals are off by a cent, find out why",
        "cause": "The totals are off because each line is rounded before the sum, in money.js. \
                  Summing first and rounding once gives the amount that the bank expects.",
        "question": "What was that bug with the invoice totals?",
        "env": {"AELF_HOOK_BUDGET_MS": "4000", "AELF_HOME": world.home().dir, "AELF_CACHE": world.home().cache},
    });
    let script =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_client/two_conversations.py");
    let done = Command::new("python3").arg("-B").arg(script).arg(job.to_string()).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));

    let sent = String::from_utf8_lossy(&done.stdout);
    assert_text(
        &sent,
        &[&format!("user] {rule}\\n"), aside, "each line is rounded before the sum"],
        &[],
    );
    let rules = world.of_kind("requirement");
    assert!(rules.len() == 2 && rules.iter().all(|rule| rule["repeats"] == 1), "{rules:?}");
}

/// Runs `git add -A` for the model, and tells whether that staged anything and what the model got.
fn stage_all(world: &World, budget_ms: &str) -> (bool, String) {
    write(&world.cwd.join("notes.txt"), "draft");
    let call = ("Bash", json!({"command": "git add -A"}));
    let sent = drive(world, "Go on.", vec![call], &[], budget_ms);
    let index = world.cwd.join(".git/index");
    (std::fs::remove_file(index).is_ok(), sent)
}

#[test]
#[ignore = "needs the Claude Code client and Python"]
fn a_rule_stops_a_later_call_and_without_the_sidecar_every_call_runs() {
    let world = World::cold();
    let settings = world.path("CLAUDE_CONFIG_DIR").join("settings.json");
    write(&settings, r#"{"permissions": {"deny": ["Bash(touch:*)"]}}"#);
    let installed = world.installed_in("bin");
    installed.ok(&["setup", "--no-learn"]);
    write(&world.home().config(), "trust_unattended = true");
    assert!(stage_all(&world, "4000").0);

    converse(&world, "Never run git add -A here", &["touch denied", "mkdir allowed"]);
    assert!(!world.cwd.join("denied").exists() && world.cwd.join("allowed").exists());
    let (has_staged, sent) = stage_all(&world, "4000");
    assert!(!has_staged);
    assert_text(
        &sent,
        &["aelf stopped this call", "the user said: “Never run git add -A here”"],
        &[],
    );
    assert_eq!(texts(&world.of_kind("error")), [""; 0]);

    let pid = world.pid();
    signal(pid, Signal::STOP);
    let while_frozen = stage_all(&world, "").0;
    signal(pid, Signal::CONT);
    world.kill_sidecar();
    std::fs::remove_file(installed.executables.join("aelf")).unwrap();
    assert!(while_frozen && stage_all(&world, "").0);
}

#[test]
#[ignore = "needs the Claude Code client and Python"]
fn subagents_that_start_together_each_get_what_bears_on_their_own_task() {
    let world = World::cold();
    world.ok(&["setup", "--no-learn"]);
    let cases = [
        ("How long until customers are refunded?", "Customers are refunded within five days."),
        ("Which port does staging listen on?", "Staging listens on port 6543."),
        ("How are invoices numbered?", "Invoices are numbered by fiscal year."),
    ];
    let (mut starts, mut scripts) = (Vec::new(), serde_json::Map::new());
    for (task, fact) in cases {
        world.add("factual", fact);
        let input = json!({"subagent_type": "Explore", "description": "Look", "prompt": task, "run_in_background": false});
        starts.push(tool_use(("Agent", input)));
        scripts.insert(task.into(), json!([[tool_use(("Bash", json!({"command": "ls"})))]]));
    }
    let job = json!({"prompt": "Go on.", "turns": [starts], "subagents": scripts});
    let sent: Vec<Value> = serde_json::from_str(&play(&world, job, "4000")).unwrap();
    for (task, fact) in cases {
        let last = sent.iter().rfind(|one| one["messages"][0].to_string().contains(task)).unwrap();
        let others: Vec<&str> =
            cases.iter().map(|case| case.1).filter(|one| *one != fact).collect();
        assert_text(&last["messages"].to_string(), &[fact], &others);
    }
}
