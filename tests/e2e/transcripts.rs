//! Day one, and catching up on what the hooks could not deliver.

use std::fs;

use serde_json::json;

use crate::support::*;

fn handled(user: &User, counter: &str) -> u64 {
    user.health()["counters"][counter]["total"].as_u64().unwrap_or(0)
}

#[test]
fn setup_learns_from_a_real_past_transcript_even_with_crlf() {
    let world = World::cold();
    let recorded = fs::read_to_string(fixture("transcript.jsonl")).unwrap();
    let here = recorded
        .replace("/home/dev/shop", world.cwd.to_str().unwrap())
        .replace("sdk-cli", "cli")
        .replace("\"2027-01-02T", "\"2026-01-02T");
    write(&world.chat().transcript(), format!("\u{feff}{}", here.replace('\n', "\r\n")));

    world.ok(&["setup", "--no-learn"]);
    assert!(world.export().is_empty());
    assert_text(&world.ok(&["backfill"]), &["1 transcript read"], &[]);

    let learned = world.export();
    let wanted = [
        "AssertionError: 110 != 90",
        "always run the tests before you finish",
        "Files changed: cart.py, CHANGELOG.md",
    ];
    assert_text(&texts(&learned).join("\n"), &wanted, &["omitted", "keep the test command"]);
    assert_eq!(handled(&world, "malformed events skipped"), 0);

    world.ok(&["setup"]);
    assert_eq!(world.export(), learned);
}

#[test]
fn what_happened_while_the_sidecar_could_not_start_is_handled_once_each() {
    let world = World::cold();
    world.ok(&["setup", "--no-learn"]);
    world.ok(&["daemon", "stop"]);
    let broken = world.installed_in("broken");
    fs::remove_file(broken.executables.join("aelf")).unwrap();

    let chat = broken.chat();
    for n in 0..100 {
        let (id, error) = (format!("call-{n}"), format!("error: target t{n} is unknown"));
        let [call, result] =
            chat.rows_of_call(&id, "make", &error, true).map(|row| row.to_string());
        chat.record([call.as_str(), if n == 50 { &result[..result.len() / 2] } else { &result }]);
        chat.send("PostToolUseFailure", json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "error": error, "tool_use_id": id}));
    }
    let errors = world.export();
    assert!(errors.len() == 99 && errors.iter().all(|error| error["repeats"] == 1));
    assert_eq!(
        [handled(&world, "events handled"), handled(&world, "malformed events skipped")],
        [99, 1]
    );
    assert_eq!(handled(&world, "hooks unanswered in time"), 100);
}

#[test]
fn an_event_that_a_hook_delivered_is_not_counted_again_and_a_call_may_span_two_readings() {
    let world = World::cold();
    world.ok(&["setup", "--no-learn"]);
    let chat = world.chat();
    let prompt = chat.row("user", json!("Remember that the mascot is a heron"));
    chat.send(
        "UserPromptSubmit",
        json!({"prompt": prompt["message"]["content"], "prompt_id": prompt["promptId"]}),
    );
    chat.send("PostToolUseFailure", json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "error": "error: one", "tool_use_id": "a"}));
    chat.record([prompt]);
    chat.record(chat.rows_of_call("a", "make", "error: one", true));
    let [call, result] = chat.rows_of_call("b", "make lint", "error: two", true);
    chat.record([call]);
    assert_eq!(world.export().len(), 2);

    chat.record([result]);
    let repeats: Vec<_> = world.export().iter().map(|memory| memory["repeats"].clone()).collect();
    assert_eq!(repeats, [1, 1, 1]);
}

#[test]
fn the_later_statement_holds_whichever_is_read_first() {
    let world = World::cold();
    world.ok(&["wait"]);
    world.tell("Always use pnpm.");
    let past = world.chat();
    let mut row = past.row("user", json!("Always use yarn."));
    row["timestamp"] = json!("2020-01-01T00:00:00Z");
    past.record([row]);
    world.ok(&["setup"]);
    assert_eq!(texts(&world.export()), ["Always use pnpm."]);
    assert_eq!(world.list(&["list", "--superseded"]).len(), 1);
}

#[test]
fn its_own_output_teaches_it_nothing() {
    let world = World::cold();
    world.ok(&["setup", "--no-learn"]);
    world.add("requirement", "Always connect to the staging database on port 6543.");
    let question = "Which port does the staging database use?";
    let (block, found, before) =
        (world.ask(question), world.ok(&["search", "staging"]), world.export());
    assert_text(&block, &["6543"], &[]);

    for n in 0..50 {
        let chat = world.chat();
        chat.say(question);
        chat.record([chat.row("user", json!(format!("{question}\n{block}")))]);
        chat.record([json!({"type": "attachment", "attachment": {"type": "hook_additional_context", "content": [block]}})]);
        chat.record(chat.rows_of_call(&format!("found-{n}"), "aelf search 6543", &found, false));
        chat.record(chat.rows_of_call(
            &format!("failed-{n}"),
            "aelf get x",
            "error: not an id",
            true,
        ));
        chat.record([chat.row("assistant", json!([{"type": "text", "text": format!("Always connect to the staging database on port 6543.\n{block}")}]))]);
    }
    assert_eq!(world.export(), before);
}

#[test]
fn no_language_model_is_ever_called() {
    let world = World::cold();
    let endpoint = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    endpoint.set_nonblocking(true).unwrap();
    let (url, called) =
        (format!("http://{}", endpoint.local_addr().unwrap()), world.root.join("called"));
    for agent in ["claude", "codex", "copilot"] {
        let stub = world.root.join("bin").join(agent);
        write(&stub, format!("#!/bin/sh\n[ \"$*\" = --version ] || touch {called:?}\n"));
        fs::set_permissions(&stub, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut user = world
        .with("PATH", format!("{}/bin:{}", world.root.display(), world.path("PATH").display()))
        .with("ANTHROPIC_API_KEY", "dummy");
    for variable in ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "HTTPS_PROXY", "HTTP_PROXY"] {
        user = user.with(variable, &url);
    }
    // A sidecar that a client starts would inherit none of these.
    let mut sidecar = user.spawn("aelf", &["daemon", "run"]);
    until("the sidecar was up", || aelf_hook_client::connect::running(&world.home()).is_ok());

    user.ok(&["setup"]);
    user.chat().replay_a_conversation();
    user.ok(&["dream"]);
    assert_eq!(user.export().len(), 2);
    assert_eq!(user.pid(), sidecar.id() as i32);
    user.ok(&["daemon", "stop"]);
    sidecar.wait().unwrap();
    assert!(endpoint.accept().is_err() && !called.exists());
}
