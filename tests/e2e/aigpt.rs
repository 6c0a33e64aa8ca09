//! The equivalent of each example in aigpt's description.

use serde_json::json;

use crate::support::*;

#[test]
fn memories_are_created_listed_searched_changed_and_counted() {
    let world = World::without_model();
    let id = id_of(&world.json(&["create", "Remember this information"]));
    assert_text(
        &(world.ok(&["list"]) + &world.ok(&["search", "information"])),
        &[&id],
        &["Nothing"],
    );
    let mut mcp = world.mcp(&[]);
    mcp.text("add", json!({"kind": "factual", "text": "The project deadline is next Friday."}));
    assert_eq!(world.json(&["stats"])["memories"], 2);
    mcp.text("update", json!({"id": id, "text": "Other information"}));
    assert_text(&mcp.text("get", json!({"id": id})), &["Other information"], &[]);
    mcp.text("forget", json!({"which": id}));
    assert_eq!(texts(&world.export()), ["The project deadline is next Friday."]);
}

#[test]
fn interpretations_and_analyses_make_the_integrated_profile() {
    let world = World::without_model();
    let mut mcp = world.mcp(&["--tools", "profile", "--json"]);
    let interpretation = "Shows technical creativity and strategic thinking";
    let designed = mcp.json("add", json!({"kind": "factual", "text": "Designed a new microservices architecture", "interpretation": interpretation, "priority_score": 0.85}));
    assert_eq!((&designed["priority_score"], &designed["priority"]), (&json!(0.85), &json!(9)));
    let own = world.add("decision", "Rewrite the architecture in Rust");
    mcp.json("update", json!({"id": own, "interpretation": "Values simplicity in architecture", "priority_score": 0.7}));
    assert_eq!(world.json(&["get", &own])["source"], "user");
    assert_eq!(mcp.json("search", json!({"query": "strategic"}))[0]["id"], designed["id"]);

    let mut analysis = json!({"openness": 0.1, "conscientiousness": 0.7, "extraversion": 0.4, "agreeableness": 0.65, "neuroticism": 0.3, "summary": "A first look"});
    mcp.json("profile_analyse", analysis.clone());
    analysis["openness"] = json!(0.8);
    mcp.json("profile_analyse", analysis.clone());
    analysis["openness"] = json!(1.2);
    assert_text(&mcp.fails("profile_analyse", analysis), &["from 0 to 1"], &[]);
    let history = mcp.json("profile_analyses", json!({}));
    assert_eq!([0, 1].map(|at| history[at]["details"]["analysis"]["openness"].clone()), [0.8, 0.1]);

    let profile = mcp.json("profile_show", json!({}));
    let traits = json!([{"name": "openness", "score": 0.8}, {"name": "conscientiousness", "score": 0.7}, {"name": "agreeableness", "score": 0.65}]);
    assert_eq!(
        (&profile["dominant_traits"], &profile["core_interests"][0]),
        (&traits, &json!("architecture"))
    );
    assert_eq!(profile["core_values"], json!(["creativity", "simplicity", "strategic"]));
    assert_eq!(
        (&profile["key_memory_ids"][0], &profile["data_quality"]),
        (&designed["id"], &json!(0.52))
    );
}

#[test]
fn relationships_are_opt_in_and_grow_with_the_memories_of_a_person() {
    let world = World::without_model();
    let mut mcp = world.mcp(&["--tools", "profile", "--json"]);
    for n in 0..19 {
        mcp.json("add", json!({"kind": "factual", "text": format!("Had lunch number {n}"), "priority_score": 0.75, "entities": ["alice"]}));
    }
    mcp.json(
        "add",
        json!({"kind": "factual", "text": "Walked home with Alice", "priority_score": 0.75}),
    );
    mcp.json("add", json!({"kind": "factual", "text": "Nodded in the lift", "priority_score": 0.1, "entities": ["bob"]}));
    assert_text(&mcp.fails("relationships", json!({})), &["relationships = true"], &[]);

    write(&world.home().config(), "relationships = true");
    mcp.json("profile_analyse", json!({"openness": 0.8, "conscientiousness": 0.7, "extraversion": 0.4, "agreeableness": 0.6, "neuroticism": 0.3, "summary": "Introverted"}));
    let alice = &mcp.json("relationships", json!({"entity_id": "Alice"}))[0];
    assert_eq!(
        (&alice["interaction_count"], &alice["relationship_type"], &alice["confidence"]),
        (&json!(20), &json!("close_friend"), &json!(1.0))
    );
    assert!((alice["bond_strength"].as_f64().unwrap() - 0.9).abs() < 1e-9);
    let all = mcp.json("relationships", json!({"limit": 5}));
    assert_eq!((&all[0], &all[1]["relationship_type"]), (alice, &json!("distant")));
}
