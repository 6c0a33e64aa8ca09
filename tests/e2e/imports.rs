//! Moving in from other tools. The four stores in the fixtures were written by those tools.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

/// Imports twice, and gives every record of the store with how many memories were added.
fn import(world: &World, path: &Path) -> (Vec<Value>, u64) {
    let contents = || {
        files_under(path.parent().unwrap())
            .iter()
            .map(|file| fs::read(file).unwrap())
            .collect::<Vec<_>>()
    };
    let (before, command) = (contents(), ["import", path.to_str().unwrap(), "--wait"]);
    let added = world.json(&command)["added"].as_u64().unwrap();
    let all = world.ok(&["export", "--all"]);
    assert_eq!(world.json(&command)["added"], 0);
    assert!(world.ok(&["export", "--all"]) == all && contents() == before);
    (all.lines().map(|line| serde_json::from_str(line).unwrap()).collect(), added)
}

fn sample(world: &World, name: &str) -> PathBuf {
    let copy = world.root.join(name).join("any-name");
    write(&copy, fs::read(fixture(&format!("stores/{name}.db"))).unwrap());
    copy
}

fn count(records: &[Value], wanted: Value) -> usize {
    records
        .iter()
        .filter(|record| {
            wanted.as_object().unwrap().iter().all(|(field, value)| record[field] == *value)
        })
        .count()
}

#[track_caller]
fn memory<'a>(records: &'a [Value], start: &str) -> &'a Value {
    records
        .iter()
        .find(|record| record["text"].as_str().is_some_and(|text| text.starts_with(start)))
        .unwrap()
}

/// Kind, α/β, status, and the pressure if it is locked.
fn summary(memory: &Value) -> String {
    let [alpha, beta] =
        ["alpha", "beta"].map(|count| memory["confidence"][count].as_f64().unwrap() as f32);
    let lock = if memory["locked"] == true {
        format!(" lock {}", memory["pressure"].as_u64().unwrap_or(0))
    } else {
        String::new()
    };
    format!("{} {alpha}/{beta} {}{lock}", memory["kind"], memory["status"]).replace('"', "")
}

#[test]
fn both_versions_of_aelfrice() {
    let world = World::new();
    let (all, added) = import(&world, &sample(&world, "aelfrice-1.0.0"));
    assert_eq!(
        (
            added,
            world.export().len(),
            count(&all, json!({"record": "edge"})),
            count(&all, json!({"action": "feedback"}))
        ),
        (15, 14, 6, 10)
    );
    for (start, expected) in [
        ("Money is", "factual 9/0.5 live lock 0"),
        ("Deploys happen", "factual 9/0.5 live lock 2"),
        ("Sessions are kept", "factual 9/0.5 live"),
        ("Sessions moved", "factual 8/1 live"),
        ("No, the staging", "correction 9/0.5 live"),
        ("The staging", "factual 0.6/3 superseded"),
        ("We prefer small", "preference 1.4/1 live"),
        ("Stock is", "factual 1.6/1 live"),
    ] {
        assert_eq!(summary(memory(&all, start)), expected, "{start}");
    }
    assert_eq!(
        world.list(&["search", "--keyword", "締め切り"])[0]["text"],
        "注文の締め切りは午後三時です。"
    );
    assert_text(
        &world.ask("Which port does the staging database listen on?"),
        &["is 6543"],
        &["listens on port 5432", "Gift cards"],
    );
    assert_eq!(
        count(&import(&world, &sample(&world, "aelfrice-5.2.0")).0, json!({"record": "memory"})),
        19
    );

    let world = World::without_model();
    let (all, added) = import(&world, &sample(&world, "aelfrice-5.2.0"));
    assert_eq!(
        (
            added,
            world.export().len(),
            world.list(&["locked"]).len(),
            count(&all, json!({"record": "edge"}))
        ),
        (15, 13, 3, 3)
    );
    for (start, expected) in [
        ("Gift cards", "factual 3/1 deleted"),
        ("The staging", "factual 0.6/2 superseded"),
        ("Sessions are kept", "factual 9/0.5 live"),
        ("The catalog", "factual 9/0.5 live lock 0"),
    ] {
        assert_eq!(summary(memory(&all, start)), expected, "{start}");
    }
    assert_eq!(
        (&memory(&all, "Money")["tags"], count(&all, json!({"action": "feedback"}))),
        (&json!(["billing"]), 3)
    );
    assert_text(
        &memory(&all, "The release runbook")["metadata"].to_string(),
        &["docs/runbook.md"],
        &[],
    );
}

#[test]
fn ai_iq() {
    let world = World::without_model();
    let store = sample(&world, "ai-iq-5.2.0");
    assert_text(
        &world.as_agent().fails(&["import", store.to_str().unwrap()]),
        &["only the user"],
        &[],
    );
    let (all, added) = import(&world, &store);
    // 14 memories, 3 predictions, 5 entities, a fact, a run and a snapshot.
    assert_eq!((added, count(&all, json!({"record": "memory", "status": "live"}))), (25, 22));
    let statuses = ["Take down", "The staging", "Gift cards"]
        .map(|start| memory(&all, start)["status"].clone());
    assert_eq!(statuses, ["expired", "superseded", "deleted"]);
    assert_text(
        &world.ok(&["--project", "storefront", "list", "--expired"]),
        &["winter sale"],
        &[],
    );
    assert_eq!(
        (&memory(&all, "Money")["priority"], &memory(&all, "Run make")["key"]),
        (&json!(9), &json!("shop-test-setup"))
    );
    assert_eq!(
        ["relates_to", "supersedes", "tests"]
            .map(|relation| count(&all, json!({"relation": relation}))),
        [2, 1, 3]
    );
    assert_text(
        &world.ok(&["beliefs"]),
        &["believed at 90%, 1 confirmed", "believed at 40%, 1 refuted"],
        &[],
    );
    assert_text(&world.ok(&["history", &id_of(memory(&all, "Caching"))]), &["0.80 → 0.90"], &[]);
    assert_text(
        &world.ok(&["predictions"]),
        &["confirmed: “p95 was 140 ms”", "refuted", "open, due 2099-06-01"],
        &[],
    );
    assert_text(
        &world.ok(&["graph", "get", "Redis"]),
        &[
            "7.2.4",
            "was 7.0",
            "Shop uses Redis",
            "Redis prevents Overselling",
            "Run make seed",
            "Caching the catalog",
        ],
        &[],
    );
    assert_text(
        &world.ok(&["run", "show", &id_of(memory(&all, "Fix double"))]),
        &["completed", "claude", "2. "],
        &[],
    );
    assert_text(&json!(all).to_string(), &["docs/staging.md", "idempotency keys"], &["httpx"]);
}

#[test]
fn aimemo_with_rows_that_are_still_in_the_write_ahead_log() {
    let world = World::without_model();
    let store = sample(&world, "aimemo-1.0.1");
    let writer = rusqlite::Connection::open(&store).unwrap();
    writer.execute_batch("PRAGMA journal_mode = WAL; UPDATE memories SET content = 'Prefers nose.' WHERE content = 'Prefers unittest classes.'").unwrap();
    let (all, added) = import(&world, &store);
    assert_eq!(
        (added, world.export().len(), world.json(&["namespaces"])),
        (11, 7, json!({"user_alice": 2, "user_bob": 2}))
    );
    assert_eq!(
        (&memory(&all, "Coupons")["metadata"]["ticket"]["id"], &memory(&all, "注文")["tags"]),
        (&json!(412), &json!(["注文"]))
    );
    assert_text(
        &world.ok(&["--namespace", "user_bob", "search", "prefers"]),
        &["nose"],
        &["pytest"],
    );
    assert_text(&json!(all).to_string(), &[], &["Temporary note"]);
    assert_eq!(world.ask("thanks"), "");
}

#[test]
fn ai_memory_and_aigpt_by_their_documented_schemas() {
    let world = World::without_model();
    let database = |path: &str, sql: &str| {
        write(&world.root.join(path), "");
        rusqlite::Connection::open(world.root.join(path)).unwrap().execute_batch(sql).unwrap();
        world.root.join(path)
    };
    let lessons =
        "CREATE TABLE memories (id, date, experience, lesson, impact, tags, scope, embedding);";
    write(
        &world.root.join("old/.ai-memory/personas.json"),
        r#"{"active": "debugger", "personas": [{"name": "debugger", "identity": "Finds faults", "tone": "", "skills": null, "greeting": "Akeno"}]}"#,
    );
    database(
        "old/.ai-memory/shared/memory.db",
        &format!(
            "{lessons} INSERT INTO memories VALUES (1, '2026-03-02', 'Tabs broke it', 'Use spaces', 'applied', 'style', 'shared', x'00')"
        ),
    );
    database(
        "old/.ai-memory/.gone.deleted/memory.db",
        &format!(
            "{lessons} INSERT INTO memories VALUES (1, '2026-03-02', 'x', 'Deleted persona', 'applied', '', '', NULL)"
        ),
    );
    database(
        "old/.ai-memory/debugger/memory.db",
        &format!(
            "{lessons} INSERT INTO memories VALUES (1, '2026-03-02T09:00:00Z', 'It crashed', 'Pin the thread', 'under review', 'ort', 'private', NULL);
             CREATE TABLE tool_recipes (id, tool_name, recipe_name, steps, use_case, success_count, fail_count); INSERT INTO tool_recipes VALUES (1, 'gdb', 'Trace', 'bt', 'crashes', 3, 1);
             CREATE TABLE user_profiles (id, field, value, source, confidence); INSERT INTO user_profiles VALUES (1, 'name', 'Sam', 'stated', 0.9)"
        ),
    );
    assert_eq!(import(&world, &world.root.join("old/.ai-memory")).1, 5);
    assert_text(
        &world.ok(&["list"]),
        &["Use spaces", "(applied)", "name: Sam (stated, 90% sure)"],
        &["Pin the thread", "Deleted persona"],
    );
    assert_text(
        &world.ok(&["--persona", "debugger", "list"]),
        &["Pin the thread", "under review", "worked 3 of 4"],
        &[],
    );

    let aigpt = database(
        ".config/syui/ai/gpt/memory.db",
        r#"CREATE TABLE memories (id, content, ai_interpretation, priority_score, related_entities, created_at);
           INSERT INTO memories VALUES ('a', 'Had lunch', 'Pleasant', 0.7, '["alice"]', '2026-03-02T09:00:00+00:00');
           CREATE TABLE user_analyses (id, openness, conscientiousness, extraversion, agreeableness, neuroticism, summary, analyzed_at);
           INSERT INTO user_analyses VALUES ('b', 0.8, 0.7, 0.4, 0.6, 0.3, 'Creative', '2026-03-02T09:00:00+00:00')"#,
    );
    let (all, added) = import(&world, &aigpt);
    assert_eq!(
        (
            added,
            count(
                &all,
                json!({"text": "Had lunch", "interpretation": "Pleasant", "priority_score": 0.7, "at": "2026-03-02T09:00:00Z"})
            )
        ),
        (3, 1)
    );
    assert_text(
        &(world.ok(&["graph", "get", "alice"]) + &world.ok(&["profile", "show"])),
        &["Had lunch", "openness 0.80"],
        &[],
    );

    let other = database("other/x.db", "CREATE TABLE memories (x)");
    assert_text(&world.fails(&["import", other.to_str().unwrap()]), &["no store of aelfrice"], &[]);
    write(&other, b"SQLite format 3\0 and then junk".repeat(200));
    assert_text(&world.fails(&["import", other.to_str().unwrap()]), &["cannot be read"], &[]);
}

#[test]
fn setup_mentions_other_tools_stores_and_hooks() {
    let world = World::cold();
    write(&world.root.join(".aelfrice/memory.db"), "");
    write(&world.settings_path(), json!({"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "aelf-hook"}]}]}}).to_string());
    assert_text(
        &world.ok(&["setup", "--no-learn"]),
        &["aelf import", ".aelfrice/memory.db", "aelfrice's own hooks are still wired"],
        &["ai-iq"],
    );
}

#[test]
fn markdown_notes_read_the_same_however_they_are_saved() {
    let index = "# Memory\n\n- [Testing](testing.md) — how to test\n\n## Deploys\n\nThey happen on Tuesdays,\nafter lunch.\n\n- [ ] Automate the rollback\n- The order is:\n  - build\n  - ship\n\nRun it with:\n\n```sh\n# not a heading\nmake ship\n```\n";
    let topic = "---\nname: testing\ndescription: Use a real database in tests\ntype: feedback\n---\n\nMocks hid a broken migration.\n";
    let savings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}\n{text}\n\n").replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for save in savings {
        let world = World::without_model();
        write(&world.root.join("notes/memory/MEMORY.md"), save(index));
        write(&world.root.join("notes/memory/testing.md"), save(topic));
        import(&world, &world.root.join("notes/memory"));
        let notes: Vec<String> = world
            .export()
            .iter()
            .map(|one| {
                format!("{} {}", one["kind"].as_str().unwrap(), one["text"].as_str().unwrap())
            })
            .collect();
        assert_eq!(
            notes,
            [
                "factual Deploys: They happen on Tuesdays,\nafter lunch.",
                "pending Deploys: Automate the rollback",
                "factual Deploys: The order is:\n  - build\n  - ship",
                "factual Deploys: Run it with:\n```sh\n# not a heading\nmake ship\n```",
                "preference Use a real database in tests\nMocks hid a broken migration.",
            ]
        );
    }
}

#[test]
fn a_whole_export_brings_every_kind_back() {
    let (world, other) = (World::without_model(), World::without_model());
    import(&world, &sample(&world, "ai-iq-5.2.0"));
    import(&world, &sample(&world, "aimemo-1.0.1"));
    for line in [
        "persona create writer Writes",
        "persona switch writer",
        "lesson add Broke Mend",
        "profile set name Sam",
        "identity --discover",
        "project map writer",
    ] {
        world.ok(&line.split(' ').collect::<Vec<_>>());
    }
    let exported = world.ok(&["export", "--all"]);
    assert!(
        other
            .at(&other.root)
            .pipe("aelf", &["--global", "import", "-"], exported.as_bytes())
            .status
            .success()
    );
    assert_eq!(other.at(&other.root).ok(&["export", "--all"]), exported);
}

#[test]
fn notes_that_are_imported_again_follow_their_file() {
    let world = World::without_model();
    write(&world.root.join("other.md"), "Invoices are PDF files.");
    world.ok(&["import", "../other.md"]);
    for (port, gone) in [("8443", "9443"), ("9443", "8443"), ("8443", "9443")] {
        write(
            &world.root.join("notes.md"),
            format!("- Staging is on {port}\n- Refunds take five days"),
        );
        world.ok(&["import", "../notes.md"]);
        assert_text(&texts(&world.export()).concat(), &[port, "Refunds", "Invoices"], &[gone]);
    }
}
