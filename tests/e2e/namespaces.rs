//! Nothing crosses from one namespace to another.

use serde_json::json;

use crate::support::*;

#[test]
fn a_namespace_is_apart_in_every_lane_view_dream_and_export() {
    let world = World::new();
    let (alice, bob) = (world.with("AELF_NAMESPACE", "alice"), world.with("AELF_NAMESPACE", "bob"));
    let id = id_of(&world.json(&[
        "--namespace",
        "alice",
        "add",
        "preference",
        "Always use the zebra theme",
        "--metadata",
        r#"{"priority": "high"}"#,
    ]));
    alice.ok(&["lock", "Zebra stripes stay vertical"]);
    alice.ok(&["graph", "rel", "theme", "uses", "zebra"]);
    alice.ok(&["profile", "set", "pet", "zebra"]);
    alice.tell("Remember that the zebra cache is cleared on Mondays.");
    for user in [&bob, &*world] {
        user.add("preference", "Always use the plain theme");
        user.ok(&["graph", "add", "concept", "theme"]);
    }
    world.ok(&["dream"]);

    for user in [bob.clone(), (*world).clone(), world.at(&world.root)] {
        let mut seen = user.chat().start("startup")
            + &user.ask("Which theme do we use, and when is the cache cleared?");
        for view in "search theme|search --semantic stripes|list|export|locked|log|activity|conflicts|briefing|context theme|graph spread theme|narrative theme|identity|profile show".split('|') {
            seen += &user.ok(&view.split(' ').collect::<Vec<_>>());
        }
        assert_text(&seen.to_lowercase(), &["plain theme"], &["zebra"]);
        user.fails(&["get", &id]);
    }
    assert_text(&bob.ok(&["export", "--all"]), &["plain"], &["zebra", "Zebra"]);
    assert_eq!(alice.at(&world.root).json(&["get", &id])["metadata"], json!({"priority": "high"}));
    assert_text(&alice.ask("When is the zebra cache cleared?"), &["Mondays"], &["plain"]);
    assert_text(
        &world.mcp(&["--namespace", "alice"]).text("search", json!({"query": "theme"})),
        &["zebra"],
        &["plain"],
    );

    assert_text(&world.fails(&["clear"]), &["--namespace"], &[]);
    let cleared = alice.json(&["clear"]);
    assert_eq!(world.json(&["namespaces"]), json!({"bob": bob.ok(&["export"]).lines().count()}));
    alice.ok(&["undo", cleared["change"].as_str().unwrap()]);
    assert_eq!(alice.list(&["locked"]).len(), 1);
    alice.ok(&["clear", "--purge"]);
    assert_eq!(world.files_holding("zebra"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn the_library_and_a_sidecar_never_have_a_store_at_once() {
    let world = World::without_model();
    world.ok(&["--namespace", "app", "add", "factual", "Written by the command line"]);
    let refusal = aelf_memory::Memories::open(world.home().dir).err().unwrap();
    assert_text(&refusal.to_string(), &["aelf daemon stop"], &[]);
    world.ok(&["daemon", "stop"]);
    let home = aelf_hook_client::Home { dir: world.home().dir, cache: CACHE.clone() };
    let memories = aelf_memory::Memories::open(&home.dir)
        .unwrap()
        .with_model(&aelf_hookd::model_files(&home))
        .unwrap();
    memories.add("app", "The kitten sleeps on the radiator").unwrap();
    assert_eq!(
        memories.search("app", "terminal", 1).unwrap()[0].text,
        "Written by the command line"
    );
    drop(memories);
    assert_text(&world.ok(&["--namespace", "app", "list"]), &["kitten"], &[]);
}
