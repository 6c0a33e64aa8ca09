//! Sync with OpenClaw.

use std::fs;

use crate::support::*;

#[test]
fn sync_goes_both_ways_without_an_echo_and_keeps_what_the_user_wrote() {
    let world = World::without_model();
    assert_text(&world.fails(&["sync"]), &["OPENCLAW_MEMORY_DIR"], &[]);
    let (folder, graph) = (
        world.root.join(".openclaw/workspace/memory"),
        world.root.join(".openclaw/memory-graph.db"),
    );
    let (daily, bridge) = (folder.join("2026-03-02.md"), folder.join("claude-code-bridge.md"));
    write(
        &daily,
        "\u{feff}# Monday\r\n\r\n**Decision:** Move the newsletter to Fridays\r\n- [ ] Renew the domain name\r\n- [x] Water the plants\r\n",
    );
    write(&bridge, "My own notes.\n");
    let db = rusqlite::Connection::open(graph).unwrap();
    db.execute_batch(
        "CREATE TABLE entities (id INTEGER PRIMARY KEY, name, type, summary, importance, created_at, updated_at);
         CREATE TABLE relationships (id INTEGER PRIMARY KEY, from_entity_id, to_entity_id, relation_type, note, created_at);
         CREATE TABLE facts (id INTEGER PRIMARY KEY, entity_id, key, value, confidence, source, created_at, updated_at);
         CREATE TABLE fact_history (entity_id, key, old_value, new_value);
         INSERT INTO entities VALUES (1, 'Redis', 'concept', 'Their words', 3, '2026-01-01', '2026-01-01');
         INSERT INTO facts VALUES (1, 1, 'version', '6', 1, '', '2026-01-01', '2026-01-01');",
    )
    .unwrap();
    assert_eq!(world.json(&["sync-from"])["imported"]["added"], 4);
    world.add("decision", "Money is stored as cents");
    world.add("pending", "Rotate the courier keys");
    for command in [
        ["add", "tool", "Redis", "Our words"],
        ["rel", "Shop", "uses", "Redis"],
        ["fact", "Redis", "version", "7"],
    ] {
        world.ok(&[&["graph"], &command[..]].concat());
    }
    world.ok(&["sync-to"]);
    let page = fs::read_to_string(&bridge).unwrap();
    assert_text(
        &page,
        &[
            "My own notes.\n",
            "## Key Decisions",
            "Money is stored",
            "- [ ] Rotate the courier keys",
        ],
        &["newsletter", "domain"],
    );
    assert_text(
        &fs::read_to_string(folder.join("graph-sync.md")).unwrap(),
        &["### Redis", "- version: 7", "Shop uses Redis"],
        &[],
    );
    let theirs = "SELECT summary || value || old_value || (SELECT count(*) FROM relationships) FROM entities, facts, fact_history WHERE name = 'Redis'";
    assert_eq!(db.query_one(theirs, [], |row| row.get::<_, String>(0)).unwrap(), "Their words761");

    write(&daily, fs::read_to_string(&daily).unwrap() + &page);
    let again = world.json(&["sync"]);
    assert_eq!([&again["imported"]["added"], &again["imported"]["updated"]], [0, 0]);
    assert_eq!(again["written"], serde_json::json!([]));
    write(&bridge, page.replace("## Key Decisions", "## Key Decisions\nA remark of mine."));
    world.add("decision", "Ship on Tuesdays");
    world.ok(&["sync"]);
    assert_text(
        &fs::read_to_string(&bridge).unwrap(),
        &["My own notes.", "A remark of mine.", "Ship on Tuesdays"],
        &[],
    );
}
