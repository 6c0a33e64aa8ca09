//! Upkeep that cannot do harm.

use serde_json::{Value, json};

use crate::support::*;

fn pairs(label: &str) -> Vec<[String; 2]> {
    let rows = include_str!("../fixtures/pairs.tsv")
        .lines()
        .filter_map(|line| line.strip_prefix(label)?.trim_start().split_once('\t'));
    rows.map(|(a, b)| [a.to_owned(), b.to_owned()]).collect()
}

fn dream(user: &User, flags: &[&str]) -> Value {
    user.json(&[&["dream"], flags].concat())
}

#[test]
fn look_alikes_that_differ_are_never_merged() {
    let (world, pairs) = (World::new(), pairs("differ"));
    assert!(pairs.len() >= 60);
    world.import_texts(pairs.concat());
    dream(&world, &[]);
    let kept = world.export();
    let lost: Vec<_> =
        pairs.iter().flatten().filter(|text| !texts(&kept).contains(&text.as_str())).collect();
    assert!(lost.is_empty(), "{lost:?}");
}

#[test]
fn paraphrases_are_merged_or_listed_and_a_second_dream_changes_nothing() {
    let (world, pairs) = (World::new(), pairs("same"));
    world.import_texts(pairs.concat());
    let before = world.ok(&["export"]);
    let planned = dream(&world, &["--dry-run"]);
    assert_eq!(world.ok(&["export"]), before);

    let dreamt = dream(&world, &[]);
    assert_eq!(dreamt["counts"], planned["counts"]);
    let (kept, doubts) = (world.export(), world.list(&["conflicts", "--limit", "200"]));
    let is_merged = |pair: &[String; 2]| {
        pair.iter().filter(|text| texts(&kept).contains(&text.as_str())).count() == 1
    };
    let is_listed = |pair: &[String; 2]| {
        doubts.iter().any(|doubt| {
            ["later", "earlier"]
                .iter()
                .all(|end| pair.iter().any(|text| doubt[end]["text"] == **text))
        })
    };
    let [merged, listed] = [&is_merged as &dyn Fn(&_) -> bool, &is_listed]
        .map(|test| pairs.iter().filter(|pair| test(pair)).count());
    println!("of {} paraphrases, {merged} were merged and {listed} listed", pairs.len());
    assert!(pairs.len() == 60 && merged >= 4 && merged + listed >= 54, "{merged} + {listed}");

    assert_eq!(dream(&world, &["--all"])["counts"], json!({}));

    world.ok(&["undo", dreamt["change"].as_str().unwrap()]);
    assert_eq!((world.ok(&["export"]), world.list(&["conflicts"]).len()), (before.clone(), 0));
    dream(&world, &["--all"]);
    assert_eq!(world.ok(&["export"]), before);
}

#[test]
fn a_merge_pools_the_evidence_and_keeps_the_users_words_with_their_provenance() {
    let world = World::without_model();
    let said = id_of(&world.json(&[
        "add",
        "factual",
        "The thumbnails are cached on edge servers.",
        "--tags",
        "cdn",
    ]));
    let copy = id_of(&world.as_agent().json(&[
        "add",
        "learning",
        "Thumbnails are cached on the edge servers",
        "--tags",
        "images",
    ]));
    world.ok(&["feedback", &copy, "used"]);
    assert_text(&world.ok(&["dream"]), &["1 merged", "aelf undo"], &[]);

    let kept = world.json(&["get", &said]);
    assert_eq!(
        json!([kept["tags"], kept["repeats"], kept["confidence"]["balance"]]),
        json!([["cdn", "images"], 2, 1.0])
    );
    assert!((kept["confidence"]["alpha"].as_f64().unwrap() - 4.0).abs() < 1e-3);
    assert_eq!(
        (&kept["links"][0]["relation"], id_of(&kept["links"][0]["other"])),
        (&json!("supersedes"), copy)
    );
    assert_eq!(world.list(&["search", "thumbnails"]).len(), 1);
}

#[test]
fn a_later_correction_settles_a_contradiction_and_a_person_settles_the_rest() {
    let world = World::new();
    world.import([
        json!({"text": "The staging port is 5432.", "at": "2026-01-01"}),
        json!({"text": "The staging port is 6543, not 5432.", "at": "2026-02-01", "kind": "correction"}),
        json!({"text": "The upload limit is 100 files.", "at": "2026-01-01"}),
        json!({"text": "The upload limit is 500 files.", "at": "2026-02-01"}),
        json!({"text": "Carts are kept in Redis.", "at": "2026-01-01"}),
        json!({"text": "Redis holds the shopping carts.", "at": "2026-02-01"}),
    ]);
    dream(&world, &[]);
    assert_eq!(texts(&world.list(&["list", "--superseded"])), ["The staging port is 5432."]);
    assert_text(&world.ok(&["next"]), &["2 possible conflicts"], &[]);

    let doubts = world.list(&["conflicts"]);
    let ids = |at: usize| [id_of(&doubts[at]["earlier"]), id_of(&doubts[at]["later"])];
    world.ok(&["keep-both", &ids(0)[0], &ids(0)[1]]);
    assert_eq!(
        world.json(&["merge", &ids(1)[0], &ids(1)[1]])["text"],
        "Redis holds the shopping carts."
    );
    dream(&world, &["--all"]);
    assert_eq!((world.list(&["conflicts"]).len(), world.export().len()), (0, 4));

    world.ok(&["supersede", &ids(0)[0], &ids(0)[1]]);
    assert_text(&world.ask("What is the upload limit?"), &["500 files"], &["100 files"]);
    assert_text(&world.fails(&["supersede", &ids(0)[0], &ids(0)[1]]), &["is not live"], &[]);
}

#[test]
fn dates_tags_priorities_and_expiry_are_seen_to_and_no_text_is_touched() {
    let world = World::without_model();
    let (dated, code) =
        ("The outage was yesterday.", "Call date.today() or `today` for the due_today field.");
    world.import([
        json!({"text": dated, "at": "2026-03-02T12:00:00Z", "tags": ["tests", "on_call"]}),
        json!({"text": code, "at": "2026-03-09T12:00:00Z"}),
        json!({"text": "Renew the certificate", "kind": "pending", "expires_at": "2020-01-01"}),
    ]);
    let [useful, harmful] = [0, 1].map(|at| id_of(&world.export()[at]));
    for _ in 0..3 {
        world.ok(&["feedback", &useful, "used"]);
        world.ok(&["feedback", &harmful, "harmful"]);
    }
    dream(&world, &[]);
    let after = world.export();
    assert_eq!(texts(&after), [dated, code]);
    let seen = |memory: &Value| json!([memory["dates"], memory["tags"], memory["priority"]]);
    assert_eq!(seen(&after[0]), json!([{"yesterday": "2026-03-01"}, ["on-call", "testing"], 6]));
    assert_eq!(seen(&after[1]), json!([null, null, 4]));
    assert_text(&world.ask("when was the outage?"), &["(\"yesterday\" was 2026-03-01)"], &[]);
    assert_eq!(world.json(&["stats"])["retired"], json!({"expired": 1}));
}

#[test]
fn a_rule_of_two_projects_becomes_global() {
    let world = World::without_model();
    world.add("preference", "Write the commit messages in French.");
    world.add("preference", "Indent with tabs.");
    world.in_repository("blog").add("preference", "Write commit messages in French");
    dream(&world, &[]);

    assert_text(&world.in_repository("third").chat().start("startup"), &["in French"], &["tabs"]);
    assert_eq!(world.chat().start("startup").matches("French").count(), 1);
    assert_eq!(dream(&world, &["--all"])["counts"], json!({}));
}

#[test]
fn a_night_that_was_missed_is_made_up_for_once_with_a_backup() {
    let world = World::without_model();
    world.import_texts(["Fonts are on the CDN.", "The fonts are on a CDN"].map(String::from));
    let store = || rusqlite::Connection::open(world.home().store()).unwrap();
    until("the first night was noted", || {
        store()
            .execute("UPDATE setting SET value = '\"2020-01-01\"' WHERE key = 'last-night'", [])
            .unwrap()
            == 1
    });
    assert_eq!(world.export().len(), 2);

    for _ in 0..2 {
        world.ok(&["daemon", "stop"]);
        until("it dreamt", || world.export().len() == 1);
    }
    assert_eq!(world.json(&["backup", "--list"])["backups"].as_array().unwrap().len(), 1);
    assert_text(&world.check("dream").to_string(), &["the last was at"], &[]);
}

#[test]
fn gc_erases_only_what_has_long_been_retired_and_gives_the_space_back() {
    let world = World::without_model();
    world.import((0..200).map(|n| json!({"text": format!("Note {n}: {}", "long ".repeat(2000))})));
    let ids: Vec<String> = world.export().iter().map(id_of).collect();
    let kept = world.add("factual", "The mascot is a heron");
    world.ok(&[&["forget"], &ids.iter().map(String::as_str).collect::<Vec<_>>()[..]].concat());
    assert_eq!(world.json(&["gc"])["memories_erased"], 0);
    let bytes = || world.json(&["stats"])["store_bytes"].as_u64().unwrap();
    let before = bytes();

    assert_text(&world.as_agent().fails(&["gc", "0"]), &["only the user"], &[]);
    assert_eq!(world.json(&["gc", "0"])["memories_erased"], 200);
    assert!(bytes() < before / 10 && world.json(&["get", &kept])["status"] == "live");
}

#[test]
fn reindex_makes_the_vectors_again() {
    let world = World::new();
    world.add("factual", "Customers are refunded within five business days.");
    rusqlite::Connection::open(world.home().store())
        .unwrap()
        .execute("UPDATE vector SET passages = zeroblob(384)", [])
        .unwrap();
    world.ok(&["reindex"]);
    assert_text(
        &world.ask("How long until a buyer gets their money back?"),
        &["five business days"],
        &[],
    );
}
