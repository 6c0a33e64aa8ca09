//! A store from before exchanges and ranked guidance.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn it_opens_whole_and_the_junk_that_was_captured_leaves_the_briefing() {
    let world = World::cold();
    let home = world.at(&world.root);
    write(&world.home().store(), fs::read(fixture("stores/format-2.db")).unwrap());
    home.ok(&["wait"]);
    let records = |lines: &str| {
        let lines = lines.lines().filter(|line| !line.contains(r#""record":"setting""#));
        let mut records: Vec<Value> = lines.map(|line| line.parse().unwrap()).collect();
        records.iter_mut().for_each(|record| _ = record.as_object_mut().unwrap().remove("heard"));
        records
    };
    let exported = fs::read_to_string(fixture("stores/format-2.jsonl")).unwrap();
    // This mark of the dream's own no longer means anything.
    let exported = exported.replace(r#","has_lesson":false"#, "");
    assert_eq!(records(&home.ok(&["export", "--all"])), records(&exported));

    let junk = ["option 2"];
    assert_text(&home.ok(&["list", "--project", "shop"]), &junk, &[]);
    let rules = ["Never push to main", "tagged by hand", "Short commit messages", "Sign every"];
    assert_text(&home.ok(&["briefing", "--project", "shop"]), &rules, &junk);
}

#[test]
fn transcripts_are_read_again_for_their_exchanges_and_nothing_counts_twice_or_comes_back() {
    let world = World::cold();
    let chat = world.chat();
    let reply = |text: &str| chat.row("assistant", json!([{"type": "text", "text": text}]));
    chat.record([chat.row("user", json!("Never push to main. Now, why is the cart total wrong?"))]);
    chat.record(chat.rows_of_call("a", "make", "error: no rule for cart", true));
    chat.record([reply("The discount was added to the total, and not subtracted.")]);
    let other = world.chat();
    other
        .record([other
            .row("user", json!("Remember that the launch is codenamed quokka. Fix the banner."))]);
    other.record([
        other.row("assistant", json!([{"type": "text", "text": "The banner says quokka."}]))
    ]);
    write(&world.home().config(), "exchange_days = 0");
    world.ok(&["setup"]);
    world.ok(&["purge", &id_of(&world.of_kind("factual")[0])]);
    let before = world.export();
    world.ok(&["daemon", "stop"]);
    // The formats differ only in what they may hold, so this is a store that kept no exchanges.
    let store = rusqlite::Connection::open(world.home().store()).unwrap();
    store.pragma_update(None, "user_version", 2).unwrap();
    drop(store);

    write(&world.home().config(), "");
    assert_text(&texts(&world.of_kind("exchange")).concat(), &["not subtracted"], &["quokka"]);
    let counts = |all: &[Value]| {
        all.iter().map(|one| json!([one["id"], one["repeats"]])).collect::<Vec<_>>()
    };
    assert_eq!(counts(&world.export()), counts(&before));
}
