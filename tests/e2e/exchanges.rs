//! Each turn is kept, and comes back when the user asks about it.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const TASK: &str = "The invoice totals are off by a cent, find out why";
const CAUSE: &str = "The totals are off because each line is rounded before the sum, in money.js. \
    Summing first and rounding once gives the amount that the bank expects.";
const QUESTION: &str = "What was that bug with the invoice totals?";

fn turn(user: &User, asked: &str, reply: &str) -> Chat {
    let chat = user.chat();
    chat.say(asked);
    chat.stop(reply);
    user.ok(&["wait"]);
    chat
}

fn days_ago(mut row: Value, days: i64) -> Value {
    row["timestamp"] = json!(jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days));
    row
}

/// A turn that only a transcript has.
fn past_turn(user: &User, days: i64, asked: &str, reply: &str) {
    let chat = user.chat();
    let rows = [
        chat.row("user", json!(asked)),
        chat.row("assistant", json!([{"type": "text", "text": reply}])),
    ];
    chat.record(rows.map(|row| days_ago(row, days)));
}

#[test]
fn a_turn_keeps_what_was_concluded_on_the_way_and_outlives_later_replies_and_its_transcript() {
    let world = World::new();
    let chat = world.chat();
    chat.say(TASK);
    let mut interim = chat.row("assistant", json!([{"type": "text", "text": CAUSE}]));
    interim["message"]["stop_reason"] = json!("tool_use");
    chat.record([interim]);
    chat.call(
        "Agent",
        json!({"prompt": "look"}),
        json!({"content": [{"type": "text", "text": "Only the PDF export calls roundLine."}]}),
    );
    chat.call("ExitPlanMode", json!({"plan": "Round once, in sumLines."}), json!({}));
    chat.edit("money.js", "x");
    chat.call(
        "Bash",
        json!({"command": "git commit -am x"}),
        json!({"stdout": "[main 1a2b3c4] Round once"}),
    );
    chat.stop("Fixed, with token ghp_Zq7xZq7xZq7xZq7xZq7xZq7xZq7xZq7xZq7x.");
    chat.say("now make the footer links blue");
    chat.stop("The footer links are blue.");
    world.ok(&["wait"]);
    fs::remove_file(chat.transcript()).unwrap();

    let block = world.ask(QUESTION);
    let today = aelf_memory::time::local_date(jiff::Timestamp::now());
    assert_text(
        &block,
        &["each line is rounded before the sum", &format!("exchange, {today}, agent]"), "aelf get"],
        &["footer"],
    );
    let id = &block.split_once("\n[").unwrap().1[..7];
    assert_text(
        &world.ok(&["get", id]),
        &[TASK, CAUSE, "Subagent: Only the PDF", "Plan: Round once", "money.js, commit 1a2b3c4"],
        &[],
    );
    assert!(world.files_holding("Zq7xZq7x").is_empty());
}

#[test]
fn a_routine_request_and_a_conversation_that_has_the_answer_get_nothing() {
    let world = World::new();
    for n in 0..4 {
        turn(
            &world,
            "check the PR comments",
            &format!(
                "The PR has {n} comments, all about naming, and I have answered each of them."
            ),
        );
    }
    let chat = turn(&world, TASK, CAUSE);
    for routine in ["check the PR comments", "add tests", "commit"] {
        assert_text(&world.ask(routine), &[], &["exchange"]);
    }
    assert_eq!(chat.say(QUESTION), "");
    chat.start("compact");
    assert_text(&chat.say(QUESTION), &["exchange", "rounded"], &[]);
}

#[test]
fn search_list_and_mcp_find_exchanges_by_date_too() {
    let world = World::cold();
    past_turn(&world, 20, TASK, CAUSE);
    past_turn(
        &world,
        1,
        "the invoice page loads slowly",
        "It loads every invoice, so I added paging.",
    );
    world.ok(&["setup"]);
    world.ok(&["wait"]);
    assert_text(
        &world.ok(&["search", "--kind", "exchange", "invoice"]),
        &["rounded", "paging"],
        &[],
    );
    assert_text(&world.ok(&["search", "--until", "10d", "invoice"]), &["rounded"], &["paging"]);
    assert_text(
        &world.mcp(&[]).text("search", json!({"query": "invoice", "since": "7d"})),
        &["paging"],
        &["rounded"],
    );
    assert_text(
        &world.ok(&["list", "--kind", "exchange", "--since", "yesterday"]),
        &["loads slowly"],
        &["a cent"],
    );
    assert_text(
        &world.ask("What did we do about the invoices yesterday?"),
        &["paging"],
        &["rounded"],
    );
    assert_text(&world.fails(&["search", "--since", "soonish", "x"]), &["is not a date"], &[]);
}

#[test]
fn what_was_corrected_since_does_not_come_back_as_current() {
    let world = World::new();
    turn(
        &world,
        "why can't the importer reach staging?",
        "The importer failed because the staging port is 5432, and it used the default socket.",
    );
    let question = "Why couldn't the importer reach staging back then?";
    assert_text(&world.ask(question), &["5432"], &[]);
    world.tell("No, the staging port is 6543, not 5432.");
    assert_text(&world.ask(question), &[], &["port is 5432"]);
    assert_text(
        &world.ask("Why did we use port 5432 for the staging importer?"),
        &["(corrected since"],
        &[],
    );
}

#[test]
fn private_turns_stay_out_and_forget_and_purge_reach_exchanges() {
    let world = World::new();
    let chat = world.chat();
    chat.say("look up <private>zanzibar</private> in the shipping table");
    chat.say("and sort it by weight");
    chat.stop("The shipping table has zanzibar twice, at different weights.");
    turn(
        &world,
        "Remember that the launch is codenamed quokka. Then fix the banner's colours.",
        "The banner is green now, for quokka.",
    );
    turn(&world, TASK, CAUSE);
    assert!(world.files_holding("zanzibar").is_empty());

    let codename = id_of(&world.json(&["forget", "quokka", "codenamed"])[0]);
    assert_eq!(world.of_kind("exchange").len(), 1);
    world.ok(&["purge", &codename]);
    assert!(world.files_holding("quokka").is_empty());

    world.ok(&["purge", &id_of(&world.of_kind("exchange")[0])]);
    assert!(
        world.files_holding("money.js").is_empty()
            && world.files_holding("off by a cent").is_empty()
    );
}

#[test]
fn a_reply_to_what_was_asked_during_a_pause_or_in_private_is_not_kept() {
    let world = World::new();
    let chat = turn(&world, TASK, CAUSE);
    world.ok(&["pause"]);
    chat.say("draft a letter to Zorblax about my salary");
    world.ok(&["resume"]);
    chat.stop("The letter asks Zorblax for a raise.\nRemember: the user works at Zorblax.");

    let hidden = "I drafted it.\nRemember: the client Wexcorp pays in euros.";
    chat.say("<private>the client is Wexcorp</private> draft the contract");
    let row = chat.row("assistant", json!([{"type": "text", "text": hidden}]));
    chat.stop(hidden);
    chat.say("now fix the footer layout");
    chat.record([row]);
    chat.stop("The footer is a flex container now, so it no longer overlaps.");
    world.ok(&["wait"]);

    assert_eq!(world.of_kind("exchange").len(), 2);
    assert!(world.files_holding("Zorblax").is_empty() && world.files_holding("Wexcorp").is_empty());
}

#[test]
fn what_is_forgotten_takes_its_turn_and_its_lesson_along() {
    let world = World::new();
    let chat = world.chat();
    chat.say("Remember that the staging host is blorp-seven. Then find out why login is slow.");
    world.ok(&["wait"]);
    world.ok(&["forget", &id_of(&world.of_kind("factual")[0])]);
    chat.stop("Login is slow because the session table has no index on its user column.");
    world.ok(&["wait"]);
    assert!(world.of_kind("exchange").is_empty());

    turn(&world, TASK, &format!("{CAUSE}\nRemember: invoice totals are rounded once."));
    assert_eq!(world.of_kind("learning").len(), 1);
    world.ok(&["forget", &id_of(&world.of_kind("exchange")[0])]);
    assert_text(&world.ok(&["export"]), &[], &["rounded", "blorp-seven"]);
}

#[test]
fn a_plain_question_is_answered_in_mid_flow_and_a_task_gets_no_echo_of_itself() {
    let world = World::new();
    turn(&world, TASK, CAUSE);
    let chat = world.chat();
    chat.say("make the footer sticky on short pages");
    assert_text(&chat.say(QUESTION), &["rounded before the sum"], &[]);

    let task = "Add a thumbnail strip to the gallery page, with lazy loading, keyboard \
        navigation, a caption overlay and a counter, and hide the strip on narrow phones.";
    turn(&world, task, "I could not start, as the build server is being replaced this afternoon.");
    assert_text(&world.ask(task), &[], &["keyboard"]);
}

#[test]
fn retention_and_size_are_the_users_to_set_and_a_broken_file_erases_nothing() {
    let world = World::without_model();
    past_turn(&world, 400, "an ancient question on tariffs", "An ancient answer.");
    past_turn(&world, 40, TASK, CAUSE);
    let long = (0..2000).map(|n| format!("w{n} ")).collect::<String>();
    (0..130).for_each(|n| past_turn(&world, 10, &format!("explain module {n}"), &long));
    world.offline().ok(&["setup"]);
    let kept = |config: &str| {
        write(&world.home().config(), config);
        world.ok(&["wait"]);
        world.ok(&["gc"]);
        world.of_kind("exchange").len()
    };
    assert_eq!(
        [kept(""), kept("exchange_days = 30 oops"), kept("exchange_days = 30")],
        [131, 131, 130]
    );
    assert!((80..130).contains(&kept("exchange_megabytes = 1")));
    assert_eq!(kept("exchange_days = 0"), 0);
    turn(&world, TASK, CAUSE);
    assert!(world.of_kind("exchange").is_empty());
}
