//! What is private, excluded or purged stays out, by whichever way it comes again.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const PROMPT: &str = "Look up <private>zanzibarian</private> in the customer table";
const REPLY: &str =
    "There is nobody called zanzibarian in the customer table, though I searched all of it.";

fn watching() -> World {
    let world = World::without_model();
    world.offline().ok(&["setup"]);
    world
}

fn assert_nowhere(world: &World) {
    world.ok(&["backfill"]);
    world.ok(&["wait"]);
    assert!(world.files_holding("zanzibar").is_empty(), "{}", world.ok(&["export", "--all"]));
}

/// A turn after the private one, which shows that learning has gone on.
fn later_turn(chat: &Chat) -> [Value; 2] {
    [
        chat.row("user", json!("now add tests for the cart module")),
        chat.row("assistant", json!("The cart module has its tests.")),
    ]
}

fn assert_only_the_later_turn(world: &World) {
    assert_nowhere(world);
    assert_text(&world.ok(&["export", "--all"]), &["cart module has its tests"], &[]);
}

#[test]
fn a_private_turn_stays_so_in_another_project_and_through_a_purge() {
    let world = watching();
    let outside = world.at(&world.root.join("code"));
    let inner = world.in_repository("code/api").with("CLAUDE_PROJECT_DIR", &outside.cwd);
    let chat = outside.with("CLAUDE_PROJECT_DIR", &outside.cwd).chat();
    let moved = Chat { user: inner, id: chat.id.clone() };
    moved.say("what does the api do?");
    moved.stop("It serves the cart.");
    chat.say(PROMPT);
    let late = moved.row("assistant", json!(REPLY));
    world.ok(&["purge", &id_of(&world.json(&["add", "fact", "The banner is blue", "--global"]))]);
    moved.fail("lookup zanzibarian", "error: zanzibarian is unknown");
    assert_text(
        &chat.agent().fails(&["remember", "zanzibarian is no customer"]),
        &["<private>"],
        &[],
    );
    write(&world.root.join("notes.md"), "The zanzibarian is no customer of ours.");
    write(&world.root.join("notes.jsonl"), r#"{"text": "zanzibarian is no customer"}"#);
    for command in [
        &["import", "../notes.md"][..],
        &["import", "../notes.jsonl"],
        &["graph", "rel", "Shop", "uses", "Redis", "for zanzibarian"],
    ] {
        assert_text(&chat.agent().fails(command), &["<private>"], &[]);
    }
    chat.agent().ok(&["search", "zanzibarian"]);
    moved.stop(REPLY);
    moved.say("now add tests for the cart module");
    moved.record([late]);
    moved.stop("The cart module has its tests.");
    assert_only_the_later_turn(&world);
}

#[test]
fn no_part_of_a_private_prompt_is_in_the_recall_log() {
    let world = watching();
    world.chat().say(PROMPT);
    world.chat().say("Check the cart module");
    world.ok(&["wait"]);
    let is_logged = |start: &str| !world.files_holding(&format!("\"query\":\"{start}")).is_empty();
    assert_eq!([is_logged("Look up"), is_logged("Check the")], [false, true]);
}

#[test]
fn a_private_turn_goes_on_after_esc() {
    let (world, interrupted) =
        (watching(), json!([{"type": "text", "text": "[Request interrupted by user]"}]));
    let chat = world.chat();
    chat.record([chat.row("user", json!(PROMPT))]);
    chat.say(PROMPT);
    chat.record([
        chat.row("assistant", json!("Looking for zanzibarian")),
        chat.row("user", interrupted),
    ]);
    chat.record([chat.row("user", json!("go on with the search"))]);
    chat.say("go on with the search");
    chat.fail("lookup zanzibarian", "error: zanzibarian is unknown");
    chat.record([chat.row("assistant", json!(REPLY))]);
    chat.stop(REPLY);
    chat.record(later_turn(&chat));
    assert_only_the_later_turn(&world);
}

#[test]
fn a_private_turn_goes_on_through_a_compaction_and_a_queued_prompt() {
    let world = watching();
    let (chat, past) = (world.chat(), world.chat());
    chat.say(&format!("Read the <private> zanzibarian {} </private> file", "list ".repeat(3000)));
    chat.send("PreCompact", json!({"trigger": "auto"}));
    chat.say("and be quick about it");
    chat.stop(REPLY);

    let call =
        json!([{"type": "tool_use", "id": "r", "name": "Read", "input": {"file_path": "a"}}]);
    let asked = past.row("user", json!(PROMPT));
    let mut streamed = past.row("assistant", json!("I will read the table."));
    streamed["message"]["stop_reason"] = Value::Null;
    let call = past.row("assistant", call);
    let mut queued = past.row("attachment", json!(""));
    queued["attachment"] = json!({"type": "queued_command", "prompt": "and be quick about it"});
    past.record([asked, streamed, call, queued, past.row("assistant", json!(REPLY))]);
    past.record(later_turn(&past));
    assert_only_the_later_turn(&world);
}

#[test]
fn a_private_plan_stays_so_when_it_is_carried_out_in_a_cleared_context() {
    let world = watching();
    let (planning, doing) = (world.chat(), world.chat());
    planning.say(PROMPT);
    doing.say(&format!(
        "Implement the following plan:\n\n# Find zanzibarian\n{REPLY}\n\nIf you need specific details from \
         before exiting plan mode (like code), read the full transcript at: {}",
        planning.transcript().display()
    ));
    doing.stop(REPLY);
    world.ok(&["wait"]);
    doing.record(later_turn(&doing));
    assert_only_the_later_turn(&world);
}

#[test]
fn a_turn_that_begins_in_an_excluded_project_is_not_kept_where_it_ends() {
    let world = watching();
    let outside = world.at(&world.root.join("code"));
    let client = world.in_repository("code/client");
    client.ok(&["exclude"]);
    let chat = outside.with("CLAUDE_PROJECT_DIR", &outside.cwd).chat();
    let inside =
        Chat { user: client.with("CLAUDE_PROJECT_DIR", &outside.cwd), id: chat.id.clone() };
    chat.say("which of these repositories has a customer table?");
    chat.stop("The client's repository has a customer table.");
    inside.say("Look up zanzibarian in the customer table");
    chat.stop(REPLY);
    // Rows that are read before the stop is handled would count as part of its turn.
    world.ok(&["wait"]);
    chat.record(later_turn(&chat));
    assert_only_the_later_turn(&world);
}

#[test]
fn a_private_turn_outlasts_a_pause_and_a_prompt_that_a_program_sends() {
    let world = watching();
    let (paused, past) = (world.chat(), world.chat());
    world.ok(&["pause"]);
    paused.say(PROMPT);
    world.ok(&["resume"]);
    paused.fail("lookup zanzibarian", "error: zanzibarian is unknown");

    past.record([past.row("user", json!(PROMPT)), past.row("assistant", json!("I will go on."))]);
    let mut automatic = past.row("user", json!("Continue with the task"));
    automatic["origin"] = json!({"kind": "program"});
    past.record([automatic, past.row("assistant", json!(REPLY))]);
    past.record(later_turn(&past));
    assert_only_the_later_turn(&world);
}

#[test]
fn a_reply_that_comes_after_a_purge_does_not_bring_it_back() {
    let world = watching();
    let chat = world.chat();
    let prompt = chat.row("user", json!("Remember that the zanzibarian merger closes in May"));
    chat.record([&prompt]);
    chat.say("Remember that the zanzibarian merger closes in May");
    world.ok(&["purge", &id_of(&world.list(&["search", "zanzibarian"])[0])]);
    chat.stop("Noted: the zanzibarian merger closes in May, and I will plan the releases for it.");
    assert_nowhere(&world);
}

#[test]
fn back_fill_keeps_it_out_of_a_subagents_file_a_slash_command_and_a_fork() {
    let world = watching();
    let (chat, fork, slash) = (world.chat(), world.chat(), world.chat());
    let asked = chat.row("user", json!(PROMPT));
    let delegated = chat
        .rows_of_call("sub", "lookup zanzibarian", "error: zanzibarian is unknown", true)
        .map(|mut row| {
            (row["isSidechain"], row["agentId"]) = (json!(true), json!("a1"));
            format!("{row}\n")
        });
    // It ends first, and so is due first.
    write(
        &chat.transcript().with_extension("").join("subagents/agent-a1.jsonl"),
        delegated.concat(),
    );
    chat.record([asked, chat.row("assistant", json!(REPLY))]);
    fork.record(fs::read_to_string(chat.transcript()).unwrap().replace(&chat.id, &fork.id).lines());
    fork.record(later_turn(&fork));
    let typed =
        format!("<command-name>/explain</command-name>\n<command-args>{PROMPT}</command-args>");
    slash.record([slash.row("user", json!(typed))]);
    slash.record(slash.rows_of_call("own", "find zanzibarian", "error: no zanzibarian here", true));
    slash.record([slash.row("assistant", json!(REPLY))]);
    assert_only_the_later_turn(&world);
}

#[test]
fn a_purge_reaches_older_backups_and_quotations_and_spares_other_conversations() {
    let world = watching();
    let text = "The merger with the zanzibarian holding company closes in May, and nobody may know";
    world.ok(&["search", "who leads the zanzibarian talks?"]);
    let quoting = world.chat();
    quoting.fail("make release", &format!("error: cannot publish: {text}"));
    quoting.pass("make clean");
    quoting.pass("make release");
    world.ok(&["snapshot", "Noted that the merger with the zanzibarian holding company closes"]);
    world.ok(&["backup"]);
    let other = world.chat();
    other.say("add tests for the cart module");
    world.ok(&["purge", &world.add("factual", text)]);
    other.stop("The cart module has its tests.");
    assert_only_the_later_turn(&world);
}

#[test]
fn a_purge_takes_what_was_merged_and_no_import_brings_it_back_even_after_a_join() {
    let world = watching();
    for project in ["shop", "blog", "wiki"] {
        world.in_repository(project).add("preference", "Always greet the zanzibarian first");
    }
    world.ok(&["dream", "--all"]);
    let fact = world.add("factual", "The zanzibarian deal is off");
    write(&world.root.join("live.jsonl"), world.ok(&["export"]));
    world.ok(&["forget", &fact]);
    write(&world.root.join("all.jsonl"), world.ok(&["export", "--all"]));
    world.ok(&["purge", &fact, &id_of(&world.list(&["list", "--global"])[0])]);
    world.ok(&["import", "../all.jsonl"]);
    world.ok(&["project", "join", "shop", "blog"]);
    world.ok(&["import", "../live.jsonl"]);
    assert_nowhere(&world);
}

#[test]
fn exclude_takes_the_project_that_is_named_with_its_removed_worktrees() {
    let world = watching();
    let client = world.in_repository("client");
    client.commit("Start");
    client.add("factual", "It is a client's");
    client.git(&["worktree", "add", "--quiet", "../trees/1"]);
    assert_text(&world.fails(&["exclude", "clinet"]), &["no folder clinet"], &[]);
    assert_text(
        &world.fails(&["exclude", "--project", "clinet"]),
        &["did you mean \"client\""],
        &[],
    );
    world.ok(&["exclude", "--project", "client"]);
    assert_text(&world.check("capture").to_string(), &["client is excluded"], &["shop"]);

    let (removed, here) = (world.at(&world.root.join("trees/1")).chat(), world.chat());
    removed.start("startup");
    world.ok(&["wait"]);
    client.git(&["worktree", "remove", "../trees/1"]);
    client.tell("Remember that the zanzibarian deal is off");
    removed.record([removed.row("user", json!("Remember that the zanzibarian deal is on"))]);
    here.record(later_turn(&here));
    assert_only_the_later_turn(&world);
    assert_text(&world.ok(&["include", "--project", "client"]), &["works here again"], &[]);
}
