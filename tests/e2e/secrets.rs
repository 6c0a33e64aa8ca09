//! Secrets stop at the door, and what is purged is gone.

use serde_json::json;

use crate::support::*;

/// The part that must not be found anywhere, in any letter case that the index might use.
const CORE: &str = "q7zp2lm9xw4rt8vb1nc6hd3j";

fn assert_nowhere(user: &User, text: &str) {
    user.ok(&["wait"]);
    assert_text(&user.ok(&["export", "--all"]), &[], &[text]);
    assert_eq!(user.files_holding(text), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn no_way_in_stores_a_secret() {
    let world = World::new();
    let (token, url) = (format!("ghp_{CORE}{CORE}"), format!("postgres://app:{CORE}@db/shop"));
    write(&world.settings_path(), json!({"env": {"GITHUB_TOKEN": token}}).to_string());
    world.ok(&["setup"]);

    let id = id_of(&world.json(&[
        "add",
        "factual",
        &format!("Log in with {token}"),
        "--key",
        &token,
        "--tags",
        &token,
    ]));
    world.ok(&["update", &id, &format!("Connect to {url}")]);
    world.ok(&["lock", &format!("The password is {CORE}")]);
    world.ok(&["snapshot", &format!("Set API_KEY={CORE}")]);
    world.ok(&["search", &token]);
    world.ok(&["feedback", &id, "used", "--source", &token]);
    world.import([
        json!({"text": format!("Use {url}"), "metadata": {"api_key": CORE, "note": token}}),
    ]);

    let chat = world.chat();
    chat.say(&format!("Remember that the deploy token is {token}. Now call {url} please."));
    chat.say(&format!("{} {token}", "padding ".repeat(24)));
    chat.pass(&format!("export DB_PASSWORD={CORE} && ./login"));
    chat.fail(&format!("psql {url}"), &format!("error: {url} refused {token}"));
    chat.pass(&format!("npm install {url}"));
    chat.edit(".env", &format!("WEIRD={CORE}"));
    chat.edit("config.toml", &format!("secret = '{CORE}'"));
    chat.pass(&format!("psql {url}"));
    chat.call(
        "Bash",
        json!({"command": format!("serve --token {CORE}")}),
        json!({"backgroundTaskId": "b1"}),
    );
    chat.call(
        "Bash",
        json!({"command": "git commit"}),
        json!({"stdout": format!("[main abc1234] Add {token}")}),
    );
    chat.call(
        "TodoWrite",
        json!({"todos": [{"content": format!("Rotate {token}"), "status": "pending"}]}),
        json!({}),
    );
    chat.send(
        "PostToolUseFailure",
        json!({"tool_name": "mcp__db__open", "tool_input": {"password": CORE}, "error": "refused"}),
    );
    chat.stop(&format!("I signed in with {token} and exported the table."));
    write(
        &world.cwd.join("README.md"),
        format!("# Deploying\nSign in to the registry with {token}, then connect to {url}."),
    );
    write(
        &world.cwd.join("db.py"),
        format!("def connect():\n    \"\"\"Opens {url} for the reports.\"\"\""),
    );
    world.commit(&format!("Use {token} because the old token has expired"));
    assert_eq!(world.json(&["onboard"])["findings_added"], 3);
    world.ok(&["dream"]);
    assert_eq!((world.of_kind("fix").len(), world.of_kind("snapshot").len()), (1, 2));
    assert_nowhere(&world, CORE);

    world.ok(&["daemon", "stop"]);
    let missed = world.chat();
    missed.record([missed.row("user", json!(format!("Remember that the other token is {token}")))]);
    missed.record(missed.rows_of_call(
        "missed",
        &format!("curl -u me:{CORE} x"),
        &format!("fatal: {token} expired"),
        true,
    ));
    assert_text(
        &texts(&world.export()).join("\n"),
        &["the other token is [redacted]", "[redacted] expired"],
        &[],
    );
    world.ok(&["daemon", "stop"]);
    assert_eq!(world.files_holding(CORE).len(), 0);
}

#[test]
fn private_text_and_the_work_on_it_are_never_kept() {
    let world = World::without_model();
    let chat = world.chat();
    chat.say("Look up <private>zanzibarian</private> for me. Remember that the mascot is a heron.");
    chat.fail("lookup zanzibarian", "error: zanzibarian is unknown");
    chat.stop("There is nobody called zanzibarian in the customer table.");
    world.add("contact", "Call <private>zanzibarian</private> on Monday");
    assert_eq!(texts(&world.export()), ["the mascot is a heron.", "Call [redacted] on Monday"]);
    assert_nowhere(&world, "zanzibar");
}

#[test]
fn purge_leaves_no_byte_and_the_source_does_not_bring_it_back() {
    let world = World::new();
    world.ok(&["setup", "--no-learn"]);
    let chat = world.chat();
    let prompt = "Remember that the merger partner is zanzibarian. Draft the zanzibarian memo.";
    chat.record([chat.row("user", json!(prompt))]);
    chat.say(prompt);
    chat.stop("Drafted a memo about zanzibarian in the docs folder.");
    let id = id_of(&world.of_kind("factual")[0]);
    world.ok(&["update", &id, "The merger partner is now zanzibarian holdings"]);
    world.ask("who is zanzibarian, the merger partner?");
    world.ok(&["backup"]);
    let kept = world.add("factual", "The mascot is a heron");
    world.ok(&["wait"]);
    assert!(!world.files_holding("zanzibar").is_empty());

    world.ok(&["purge", &id]);
    assert_nowhere(&world, "zanzibar");

    let copy = world.chat();
    copy.record(
        std::fs::read_to_string(chat.transcript()).unwrap().replace("prompt-", "again-").lines(),
    );
    assert_eq!(world.export().iter().map(id_of).collect::<Vec<_>>(), [kept]);
}
