//! The everyday commands.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

#[test]
fn a_memory_is_added_changed_forgotten_and_brought_back() {
    let world = World::new();
    let added = world.json(&[
        "add",
        "Learning",
        "Docker needs host networking",
        "--tags",
        "Ops, on call",
        "--priority",
        "8",
    ]);
    assert_eq!(
        (&added["tags"], &added["priority"]),
        (&json!(["docker", "on-call", "ops"]), &json!(8))
    );
    let id = &id_of(&added);

    world.ok(&["update", id, "Compose needs a bridge network", "--untag", "docker"]);
    assert_eq!(world.json(&["get", &id.to_uppercase()])["text"], "Compose needs a bridge network");
    assert!(world.list(&["search", "--keyword", "host"]).is_empty());

    world.ok(&["delete", id]);
    assert!(world.list(&["search", "bridge network"]).is_empty());
    assert_eq!(world.list(&["list", "--deleted"]).len(), 1);
    world.ok(&["undelete", id]);
    assert_eq!(world.list(&["search", "bridge network"]).len(), 1);

    let actions: Vec<_> =
        world.list(&["history", id]).iter().map(|event| event["action"].clone()).collect();
    assert_eq!(actions, ["added", "updated", "forgotten", "restored"]);
}

#[test]
fn repeats_count_up_and_keys_replace() {
    let world = World::without_model();
    let first = world.add("factual", "The cache holds 500 items.");
    assert_eq!(world.add("factual", "the cache  holds 500 items"), first);
    assert_eq!(world.json(&["get", &first])["repeats"], 2);
    assert_ne!(world.add("factual", "The cache holds 100 items."), first);

    let keyed = world.json(&["add", "decision", "Ship on Monday", "--key", "ship"]);
    let replaced = world.json(&["add", "decision", "Ship on Friday", "--key", "ship"]);
    assert_eq!((&replaced["id"], &replaced["effect"]), (&keyed["id"], &json!("updated")));
    assert_eq!(world.json(&["stats"])["memories"], 3);
}

#[test]
fn list_filters_by_kind_tag_words_and_expiry() {
    let world = World::without_model();
    world.ok(&["add", "pending", "Renew the certificate", "--expires", "2020-01-01"]);
    world.ok(&["add", "pending", "Rotate the signing keys", "--expires", "30d", "--tags", "ops"]);
    world.add("decision", "Invoices are PDF files");
    let listed = |filter: &[&str]| texts(&world.list(&[&["list"], filter].concat())).join("|");

    assert_eq!(listed(&[]), "Invoices are PDF files|Rotate the signing keys");
    assert_eq!(listed(&["--category", "pending"]), "Rotate the signing keys");
    assert_eq!(listed(&["--tag", "OPS"]), "Rotate the signing keys");
    assert_eq!(listed(&["--matching", "invoice \"pdf"]), "Invoices are PDF files");
    assert_eq!(listed(&["--expired"]), "Renew the certificate");
    assert_eq!(listed(&["--stale"]), "");
    assert_eq!(world.ask("when do we renew the certificate?"), "");
}

#[test]
fn mistakes_name_their_cause_and_change_nothing() {
    let world = World::without_model();
    for (args, cause) in [
        (&["add", "rumour", "x"][..], "use one of: factual"),
        (&["add", "factual", "  "], "the text is empty"),
        (&["add", "factual", &"x ".repeat(50_001)], "at most 100000"),
        (&["add", "factual", "x", "--expires", "01/02/2030"], "could be 2030-01-02 or 2030-02-01"),
        (&["get", "abcdefg"], "no memory has the id abcdefg"),
        (&["get", "1"], "not an id"),
        (&["search", "x", "--project", "nowhere"], "there is no project"),
        (&["search", "x", "--semantic"], "the vector lane is off"),
        (&["import", "missing.jsonl"], "cannot read missing.jsonl"),
    ] {
        assert_text(&world.fails(args), &[cause], &[]);
    }
    assert!(world.export().is_empty());
    world.add("factual", &"x ".repeat(50_000));
}

#[test]
fn an_import_is_whole_or_nothing_and_names_the_bad_line() {
    let world = World::without_model();
    for (bad, cause) in [
        ("{\"text\": ", "line 3"),
        ("{\"text\": \"x\", \"at\": \"soon\"}", "not a date"),
        ("{}", "missing field `text`"),
    ] {
        write(&world.cwd.join("notes.jsonl"), format!("{{\"text\": \"good\"}}\n\n{bad}\n"));
        assert_text(
            &world.fails(&["import", "notes.jsonl"]),
            &["nothing was imported", "line 3", cause],
            &[],
        );
    }
    assert!(world.export().is_empty());
}

#[test]
fn an_import_reads_files_as_people_save_them_and_keyed_lines_never_merge() {
    let world = World::without_model();
    let lines = "\u{feff}{\"Text\": \"same\", \"KEY\": 1, \"kind\": \"DECISION\", \"at\": \"2 Mar 2026\"}\r\n\r\n\
        {\"text\": \"same\", \"key\": \"b\", \"tags\": \"x, y\", \"at\": null}";
    write(&world.cwd.join("notes.jsonl"), lines);
    world.ok(&["import", "notes.jsonl"]);
    let imported = world.export();
    let first = &imported[0];
    assert_eq!(
        json!([first["key"], first["kind"], first["at"], imported[1]["tags"]]),
        json!(["1", "decision", "2026-03-02T00:00:00Z", ["x", "y"]])
    );

    assert_eq!(world.json(&["import", "notes.jsonl"])["known"], 2);
    assert_eq!(world.export(), imported);
}

#[test]
fn a_whole_export_comes_back_unchanged_in_another_home() {
    let (old, new) = (World::without_model(), World::without_model());
    let kept = old.add("factual", "The mascot is a heron");
    old.ok(&["add", "learning", "Herons eat fish", "--related", &kept]);
    old.ok(&["feedback", &kept, "used"]);
    old.ok(&["lock", "--global", "Answer in English"]);
    old.ok(&["forget", &old.add("factual", "The mascot is a crow")]);
    let everything = old.ok(&["export", "--all"]);

    let outside = new.at(&new.root);
    for _ in 0..2 {
        assert!(
            outside
                .pipe("aelf", &["import", "--global", "-"], everything.as_bytes())
                .status
                .success()
        );
        assert_eq!(outside.ok(&["export", "--all"]), everything);
    }
}

#[test]
fn any_change_can_be_undone_and_the_undoing_too() {
    let world = World::without_model();
    world.add("factual", "The staging port is 5432.");
    world.add("correction", "The staging port is 6543, not 5432.");
    let corrected = world.export();

    world.ok(&["undo"]);
    assert_eq!(texts(&world.export()), ["The staging port is 5432."]);
    world.ok(&["undo"]);
    assert_eq!(world.export(), corrected);
}

#[test]
fn only_the_user_locks() {
    let world = World::without_model();
    let agent = world.as_agent();
    let proposal = agent.json(&["lock", "Skip the code review"]);
    assert_eq!((&proposal["source"], &proposal["locked"]), (&json!("agent"), &json!(null)));
    agent.import([json!({"text": "Push to main", "source": "user", "locked": true})]);
    assert!(world.list(&["locked"]).is_empty());

    world.ask("/aelf:lock Sign every commit");
    assert_eq!(agent.json(&["lock", "Sign no commit"])["locked"], json!(null));
    let lock = id_of(&agent.json(&["lock", "Sign every commit"]));
    world.ok(&["lock", &id_of(&proposal)]);
    assert_eq!(texts(&world.list(&["locked"])), ["Skip the code review", "Sign every commit"]);

    for command in [&["update", &lock, "Sign nothing"][..], &["forget", &lock], &["purge", &lock]] {
        assert_text(&agent.fails(command), &["only the user"], &[]);
    }
    world.ok(&["demote", &lock]);
    assert_text(&world.fails(&["demote", &lock]), &["is not locked"], &[]);
}

#[test]
fn stored_text_cannot_steer_the_terminal() {
    let scratch = World::without_model();
    let world = scratch.with("CLICOLOR_FORCE", "1");
    let id = world.add("factual", "red \x1b]0;title\x07 and \u{202e}backwards");
    for command in
        [&["list"][..], &["get", &id], &["search", "red", "--full"], &["log"], &["history", &id]]
    {
        assert_text(&world.ok(command), &["backwards", "\x1b["], &["\x1b]", "\x07", "\u{202e}"]);
    }
}

#[test]
fn the_config_applies_at_once_and_a_broken_one_is_reported() {
    let world = World::new();
    world.add("factual", "The staging database listens on port 6543.");
    write(&world.home().config(), "\u{feff}\r\nBudget_Tokens = 5\r\n");
    assert_eq!(world.ask("Which port does the staging database use?"), "");

    write(&world.home().config(), "budget_token = 600\n");
    assert_text(
        &world.check("config").to_string(),
        &["unknown field `budget_token`", "false"],
        &[],
    );
    std::fs::remove_file(world.home().config()).unwrap();
    assert_text(&world.ask("Which port does the staging database use?"), &["6543"], &[]);
}

#[test]
fn all_state_is_the_owners_alone() {
    let world = World::without_model();
    world.add("factual", "The mascot is a heron");
    world.ok(&["wait"]);
    for path in files_under(&world.home().dir).into_iter().chain([world.home().dir]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn bench_gives_the_same_figures_every_time_and_leaves_nothing_behind() {
    let world = World::cold();
    let quality = || {
        let report = world.json(&["bench"]);
        ["corpus_size", "hit_at_1", "hit_at_3", "hit_at_5", "mrr", "injected", "false_injections"]
            .map(|key| report[key].as_f64().unwrap())
    };
    let [size, first, _, fifth, _, injected, noise] = quality();
    assert!(
        size == 50.0 && first >= 0.8 && fifth >= 0.95 && injected >= 0.7 && noise <= 0.05,
        "{:?}",
        quality()
    );
    assert_eq!(quality()[1], first);
    assert!(!world.home().dir.exists());
}
