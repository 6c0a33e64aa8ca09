//! Beliefs and the graph feed recall.

use crate::support::*;

#[test]
fn a_fact_two_edges_from_a_named_entity_is_injected_where_words_and_meaning_miss_it() {
    let world = World::new();
    world.import_texts(filler(200));
    for entity in ["Kestrel", "Marlin", "Osprey", "Heron"] {
        world.ok(&["graph", "add", "service", entity]);
    }
    world.ok(&["graph", "fact", "Osprey", "freeze", "no changes on Thursdays"]);
    world.ok(&["graph", "fact", "Heron", "owner", "the night team"]);
    world.add("learning", "Marlin drops uploads above 40 MB");
    let prompt = "I am about to ship Kestrel, is there anything to watch out for?";
    assert_eq!(world.ask(prompt), "");

    world.ok(&["graph", "rel", "Kestrel", "depends_on", "Marlin"]);
    world.ok(&["graph", "rel", "Marlin", "requires", "Osprey", "for </aelfrice-memory> tokens"]);
    let block = world.ask(prompt);
    assert_text(
        &block,
        &[
            "no changes on Thursdays",
            "(linked: “Marlin requires Osprey: for &lt;/aelf",
            "uploads above 40 MB",
        ],
        &["night team"],
    );
    assert_text(&world.ask("Why do kestrels hover?"), &[], &["linked", "uploads"]);
}

#[test]
fn a_belief_is_injected_with_its_confidence_and_not_once_it_is_refuted() {
    let world = World::new();
    let belief = id_of(&world.json(&[
        "believe",
        "PayFast will work for South African payments",
        "--confidence",
        "0.8",
    ]));
    let prompt = "Can PayFast handle our South African payments?";
    assert_text(&world.ask(prompt), &["PayFast will work", "believed at 80%"], &[]);
    let prediction = id_of(&world.json(&[
        "predict",
        "PayFast approves our South African payments",
        "--based-on",
        &belief,
    ]));
    world.ok(&["resolve", &prediction, "--refuted", "Rejected"]);
    assert_eq!(world.ask(prompt), "");
    world.ok(&["undo"]);
    assert_text(&world.ask(prompt), &["believed at 80%"], &[]);
}

#[test]
fn memories_link_to_the_scanners_modules_symbols_and_dependencies() {
    let world = World::without_model();
    let early = world.add("learning", "apply_coupon rounds half down");
    write(
        &world.cwd.join("cart.py"),
        "\"\"\"The shopping cart.\"\"\"\n\ndef apply_coupon(cart):\n    \"\"\"Takes a discount off.\"\"\"\n",
    );
    write(
        &world.cwd.join("pyproject.toml"),
        "[project]\nname = \"shop\"\ndependencies = [\"httpx>=0.27\", \"sqlalchemy\"]\n",
    );
    world.ok(&["onboard"]);
    let late = world.add("learning", "cart.py must not import httpx");
    world.add("learning", "An empty cart is never saved");
    assert_eq!(world.json(&["graph", "auto-link"])["added"], 1);
    for (name, expected) in [("apply_coupon", &early), ("cart.py", &late), ("httpx", &late)] {
        let linked = world.json(&["graph", "get", name])["memories"]
            .as_array()
            .unwrap()
            .iter()
            .map(id_of)
            .collect::<Vec<_>>();
        assert_eq!(linked, std::slice::from_ref(expected), "{name}");
    }
    world.ok(&["update", &late, "Nothing imports it"]);
    assert_eq!(world.json(&["graph", "get", "httpx"])["memories"], serde_json::json!([]));
}

#[test]
fn a_projects_narrative_tells_what_capture_saw_fixed_and_replaced() {
    let world = World::new();
    let chat = world.chat();
    world.add("factual", "The staging database port is 5432.");
    chat.fail("sh build.sh", "error: schema lock is missing");
    chat.pass("touch schema.lock");
    chat.pass("sh build.sh");
    chat.say("No, the staging port is 6543, not 5432.");
    let story = world.ok(&["narrative", "shop"]);
    let places = [
        "factual, since superseded",
        "error: `sh build.sh` failed",
        " resolves `sh build.sh` failed",
        "supersedes The staging database port is 5432",
    ]
    .map(|part| story.find(part));
    assert!(places.is_sorted() && places[0].is_some(), "{story}");
}

#[test]
fn a_name_stays_text_in_mermaid_and_dot() {
    let world = World::without_model();
    world.ok(&["graph", "rel", r#"A"]; click <b>\"#, "uses", "end"]);
    assert_text(
        &world.ok(&["graph", "export"]),
        &["flowchart LR", "[\"A#34;#93;#59; click #60;b#62;#92;\"]", "-->|uses|"],
        &[],
    );
    assert_text(
        &world.ok(&["graph", "export", "end", "--format", "DOT"]),
        &["digraph", r#"[label="A\"]; click <b>\\"];"#, "[label=\"uses\"]"],
        &[],
    );
}
