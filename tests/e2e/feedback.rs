//! Confidence moves on outcomes, and recall follows it.

use serde_json::{Value, json};

use crate::support::*;

const PORT: &str = "The staging database listens on port 6543.";
const ASKING_PORT: &str = "Which port does the staging database use?";

fn balance(user: &User, id: &str) -> f64 {
    user.json(&["get", id])["confidence"]["balance"].as_f64().unwrap_or(0.0)
}

#[test]
fn harmful_stops_a_memory_being_injected_and_being_injected_moves_nothing() {
    let world = World::new();
    let id = world.add("factual", PORT);
    let before = world.export();
    (0..5).for_each(|_| assert_text(&world.ask(ASKING_PORT), &["6543"], &[]));
    assert_eq!(world.export(), before);

    let applied = &world.json(&["feedback", &id, "harmful"])[0];
    assert_eq!(
        [&applied["before"]["beta"], &applied["after"]["beta"], &applied["after"]["alpha"]],
        [1.0, 2.0, 3.0]
    );
    assert_eq!(world.ask(ASKING_PORT), "");
    assert_eq!(world.list(&["search", ASKING_PORT]).len(), 1);

    world.ok(&["feedback", &id, "USED"]);
    assert_text(&world.ask(ASKING_PORT), &["6543"], &[]);
    let audit: Vec<_> = world
        .list(&["history", &id])
        .iter()
        .filter_map(|event| event["valence"].as_f64())
        .collect();
    assert_eq!(audit, [-1.0, 1.0]);
    assert_text(&world.fails(&["feedback", &id, "great"]), &["say `used` or `harmful`"], &[]);
}

#[test]
fn feedback_spreads_along_edges_as_far_as_it_is_trusted() {
    let world = World::without_model();
    let far = world.add("factual", "Herons eat fish");
    let near = id_of(&world.json(&["add", "factual", "The mascot is a heron", "--related", &far]));
    let origin =
        id_of(&world.json(&["add", "factual", "The logo shows the mascot", "--related", &near]));
    world.ok(&["feedback", &origin, "used"]);
    // RELATES_TO carries 0.3, times the receiver's mean of 0.75.
    assert!(
        (balance(&world, &near) - 0.225).abs() < 1e-9
            && (balance(&world, &far) - 0.050_625).abs() < 1e-9
    );
    assert_eq!(world.list(&["hot"]).iter().map(id_of).collect::<Vec<_>>(), [origin, near, far]);
}

#[test]
fn a_lock_that_is_contradicted_five_times_is_released_and_the_user_can_take_that_back() {
    let world = World::new();
    let lock = id_of(&world.json(&["lock", "Always use yarn."]));
    world.tell("Always use pnpm.");
    let rival = id_of(&world.export()[1]);
    assert_text(&world.ask("hello"), &["may conflict with the newer", "pnpm"], &[]);
    for pressure in 1..5 {
        assert_eq!(world.list(&["locked", "--pressured"])[0]["pressure"], pressure);
        world.ok(&["feedback", &rival, "used"]);
    }
    assert!(world.list(&["locked"]).is_empty());

    let told = || {
        world.chat().fire("UserPromptSubmit", json!({"prompt": "hello"}))["systemMessage"].clone()
    };
    let message = told().as_str().unwrap().to_owned();
    assert_text(&message, &["released the lock", &lock], &[]);
    world.ok(&["wait"]);
    assert_eq!(told(), Value::Null);
    world.ok(&["undo", &message.split("`aelf undo ").nth(1).unwrap()[..7]]);
    assert_eq!(texts(&world.list(&["locked"])), ["Always use yarn."]);
}

#[test]
fn acting_on_a_memory_and_objecting_to_it_are_feedback_that_weighs_less() {
    let world = World::new();
    let id = world.add("factual", PORT);
    let chat = world.chat();
    chat.say(ASKING_PORT);
    chat.pass("ls");
    assert_eq!(balance(&world, &id), 0.0);
    chat.pass("psql -h staging -p 6543");
    chat.pass("psql -h staging -p 6543 shop");
    assert_eq!(balance(&world, &id), 0.25);

    let chat = world.chat();
    chat.say(ASKING_PORT);
    chat.say("No, that is outdated.");
    assert_eq!(balance(&world, &id), -0.25);
}

#[test]
fn weights_are_tuned_only_when_held_out_feedback_bears_them_out() {
    let world = World::without_model();
    // This user always wants the result of higher priority, which the default weights put second.
    let pair = |n| {
        [
            json!({"text": format!("Widget w{n} spec"), "priority": 4}),
            json!({"text": format!("Widget w{n} spec, second draft"), "priority": 6}),
        ]
    };
    world.import((0..45).flat_map(pair));
    let search = |n: usize| world.list(&["search", "--limit", "2", &format!("w{n} spec")]);
    let rate = |n: usize, priority: u8| {
        let used = search(n).into_iter().find(|hit| hit["priority"] == priority).unwrap();
        world.ok(&["feedback", used["search_id"].as_str().unwrap(), &id_of(&used)]);
    };
    assert_eq!(search(44)[0]["priority"], 4);
    (0..20).for_each(|n| rate(n, 6));
    assert_text(&world.ok(&["tune-weights"]), &["needs 30", "there are 20"], &[]);

    (20..30).for_each(|n| rate(n, 4));
    assert_eq!(world.json(&["tune-weights"])["adopted"], false);

    (30..44).for_each(|n| rate(n, 6));
    assert_eq!(world.json(&["tune-weights"])["adopted"], true);
    world.ok(&["daemon", "stop"]);
    assert_eq!(search(44)[0]["priority"], 6);
    let quality = world.json(&["search-quality"]);
    assert_eq!(
        (&quality["with_feedback"], &quality["first_by"]["fused"]),
        (&json!(44), &json!(10))
    );

    world.ok(&["tune-weights", "--reset"]);
    assert_eq!(search(44)[0]["priority"], 4);
}
