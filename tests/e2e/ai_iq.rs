//! Each command line in ai-iq's description, with its effect. Its user works from their home folder.

use serde_json::{Value, json};

use crate::support::*;

/// Runs a command line with `{}` standing for each of `ids`.
#[track_caller]
fn run(user: &User, line: &str, ids: &[&str]) -> Value {
    let line = ids.iter().fold(line.to_owned(), |line, id| line.replacen("{}", id, 1));
    let words = shlex::split(&line).unwrap();
    user.json(&words.iter().map(String::as_str).collect::<Vec<_>>())
}

fn sure(user: &User, id: &str) -> f64 {
    let [alpha, beta] = ["alpha", "beta"]
        .map(|count| user.json(&["get", id])["confidence"][count].as_f64().unwrap());
    (100.0 * alpha / (alpha + beta)).round() / 100.0
}

fn ids(listed: Value) -> Vec<String> {
    listed.as_array().unwrap().iter().map(id_of).collect()
}

#[test]
fn the_quick_start_and_the_belief_system() {
    let world = World::new();
    let user = &world.at(&world.root);
    let learning = id_of(&run(
        user,
        r#"add learning "Docker containers need network_mode: host for Redis access" --project FlashVault"#,
        &[],
    ));
    let payfast = id_of(&run(
        user,
        r#"believe "PayFast will work for South African payments" --confidence 0.8 --project FlashVault"#,
        &[],
    ));
    let approval = id_of(&run(
        user,
        r#"predict "PayFast approval within 2 weeks" --based-on {} --deadline 2026-04-15 --expect "Merchant account approved""#,
        &[&payfast],
    ));
    let resolved =
        run(user, r#"resolve {} --refuted "PayFast rejected our application""#, &[&approval]);
    assert_eq!(
        resolved["prediction"]["details"]["prediction"]["outcome"],
        "PayFast rejected our application"
    );
    assert_eq!(sure(user, &payfast), 0.6);

    let types = id_of(&run(
        user,
        r#"believe "TypeScript reduces bugs vs JavaScript" --confidence 0.75"#,
        &[],
    ));
    let related = id_of(&run(user, r#"add decision "Rewrite the client" --related {}"#, &[&types]));
    let support = |id| user.json(&["get", id])["confidence"]["alpha"].as_f64();
    let (before, line) = (
        support(&related),
        r#"predict "Next rewrite will have 30% fewer runtime errors" --based-on {} --deadline 2026-06-01"#,
    );
    let rewrite = id_of(&run(user, line, &[&types]));
    assert_eq!(ids(run(user, "predictions --open", &[])), [rewrite.as_str()]);
    run(user, r#"resolve {} --confirmed "Runtime errors down 42%""#, &[&rewrite]);
    assert_eq!(sure(user, &types), 0.85);
    assert!(support(&related) > before);
    assert_eq!(id_of(&run(user, r#"search "docker networking""#, &[])[0]), learning);

    let weak = id_of(&run(
        user,
        r#"believe "The staging server runs on port 8080" --confidence 0.3"#,
        &[],
    ));
    let rival = id_of(&run(user, r#"believe "The staging server runs on port 9090""#, &[]));
    let late = id_of(&run(
        user,
        r#"predict "No performance issues with SQLite in production" --based-on {} --deadline 2026-06-01"#,
        &[&rival],
    ));
    assert_text(
        &(user.ok(&["next"]) + &user.chat().start("startup")),
        &["1 overdue prediction", "SQLite in production (open, due 2026-06-01) (overdue"],
        &[],
    );
    run(user, "dream", &[]);
    for (line, expected) in [
        ("beliefs", vec![&types, &rival, &payfast, &weak]),
        ("beliefs --weak", vec![&weak]),
        ("beliefs --strong", vec![&types]),
        ("beliefs --conflicts", vec![&rival, &weak]),
        ("predictions --confirmed", vec![&rewrite]),
        ("predictions --refuted", vec![&approval]),
        ("predictions --expired", vec![&late]),
        ("predictions --open", vec![]),
    ] {
        assert_eq!(ids(run(user, line, &[])).iter().collect::<Vec<_>>(), expected, "{line}");
    }
    assert_eq!(
        run(user, "calibration", &[]),
        json!([{"believed_percent": 80, "resolved": 2, "came_true": 1}])
    );
    assert_eq!(
        run(user, "stats", &[])["by_state"],
        json!({"prediction confirmed": 1, "prediction expired": 1, "prediction refuted": 1})
    );
}

#[test]
fn the_graph_and_its_narrative() {
    let world = World::new();
    let user = &world.at(&world.root);
    let named = user.add("learning", "Redis evicts keys when it is full");
    user.add("learning", "We redistribute the load at night");
    for line in [
        r#"graph add project WhatsAuction "Real-time auction platform""#,
        r#"graph add tool Redis "In-memory cache""#,
        r#"graph rel WhatsAuction uses Redis "For session storage""#,
        r#"graph rel WhatsAuction REQUIRES Redis "Cache must be up before app starts""#,
        r#"graph rel Redis PREVENTS "race conditions""#,
        r#"graph rel "race conditions" LEADS_TO WhatsAuction"#,
        r#"graph fact Redis version "7.0""#,
    ] {
        run(user, line, &[]);
    }
    let between = jiff::Timestamp::now().to_string();
    run(user, r#"graph fact Redis version "7.2.4""#, &[]);
    assert_eq!(run(user, "graph auto-link", &[])["added"], 0);

    assert_text(
        &user.ok(&["graph", "get", "redis"]),
        &["7.2.4", "was 7.0 until", "WhatsAuction requires Redis: Cache must be up", &named],
        &["redistribute"],
    );
    assert_eq!(run(user, "graph get Redis --as-of {}", &[&between])["facts"][0]["value"], "7.0");
    assert_eq!(run(user, "graph get Redis --as-of 2020-01-01", &[])["facts"], json!([]));
    let spread = run(user, "graph spread WhatsAuction --depth 2", &[]);
    let activations: Vec<_> = spread["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|node| node["activation"].as_f64().unwrap())
        .collect();
    assert_eq!(activations, [1.0, 0.5, 0.5, 0.25, 0.25]);
    assert_eq!(run(user, "graph spread WhatsAuction 1", &[])["nodes"].as_array().unwrap().len(), 3);
    assert_eq!(run(user, "graph list concept", &[])[0]["text"], "race conditions (concept)");

    let story: Vec<String> = user
        .list(&["narrative", "WhatsAuction"])
        .iter()
        .map(|one| one["text"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(
        story.join("|"),
        "learning: Redis evicts keys when it is full|entity: WhatsAuction (project): Real-time auction platform|entity: Redis (tool): In-memory cache|\
         WhatsAuction uses Redis: For session storage|WhatsAuction requires Redis: Cache must be up before app starts|Redis prevents race conditions|race conditions leads to WhatsAuction|Redis version became 7.0|Redis version became 7.2.4"
    );
}

#[test]
fn identity_comes_from_the_users_own_decisions() {
    let world = World::without_model();
    let user = &world.at(&world.root);
    let docker =
        id_of(&run(user, r#"add decision "Deploy with Docker" --project WhatsAuction"#, &[]));
    run(
        user,
        r#"add decision "Use SQLite instead of PostgreSQL for Overwatch feature" --project FlashVault --priority 8"#,
        &[],
    );
    run(
        user,
        r#"believe "SQLite performs well enough for <10K users" --confidence 0.7 --project FlashVault"#,
        &[],
    );
    user.add("preference", "I prefer Gleam over Elixir");
    user.add("decision", "Ship it as an MVP");
    user.add("architecture", "Add a plugin system and an abstraction for each backend");
    world.as_agent().add("decision", "Use Fortran");
    assert_text(
        &user.ok(&["identity", "--discover"]),
        &[
            "prefers_docker (0.75): 1 for, 0 against",
            "prefers_sqlite (0.75)",
            "prefers_gleam (0.75)",
            "prefers_elixir (0.25)",
            "[CONFLICT with over_engineers]",
            &docker,
        ],
        &["fortran"],
    );

    let never = user.add("requirement", "Never use Docker");
    run(user, r#"identity --snapshot "After WhatsAuction rewrite""#, &[]);
    let evolution = run(user, "identity --evolution prefers_docker", &[]);
    assert_eq!([0, 1].map(|at| evolution[at]["traits"][0]["confidence"].clone()), [0.75, 0.5]);
    assert_eq!(evolution[1]["description"], "After WhatsAuction rewrite");
    assert_text(&world.as_agent().ok(&["identity", "--evolution"]), &[], &["docker"]);
    user.ok(&["purge", &docker, &never]);
    assert!(world.files_holding("docker").is_empty());
}

#[test]
fn runs_are_tracked_and_recalled() {
    let world = World::new();
    let user = &world.at(&world.root);
    let first = id_of(&run(
        user,
        r#"run start "Fix authentication bug" --agent claude --project MyApp"#,
        &[],
    ));
    run(user, r#"run step {} "Identified issue in JWT validation""#, &[&first]);
    run(user, r#"run complete {} "Fixed, all tests passing""#, &[&first]);
    let second = id_of(&run(
        user,
        r#"run start "Fix Redis connection timeout" --agent claude --project shop"#,
        &[],
    ));
    run(user, r#"run step {} "Checked Redis logs: no errors""#, &[&second]);
    run(user, r#"run step {} "Found network_mode mismatch in docker-compose.yml""#, &[&second]);
    assert_eq!(ids(run(user, "run list --status running", &[])), [second.as_str()]);
    run(user, r#"run complete {} "Fixed network_mode, Redis connects successfully""#, &[&second]);
    assert_eq!(ids(run(user, "run list --status completed", &[])), [second, first.clone()]);
    assert_text(
        &user.ok(&["run", "show", &first]),
        &["claude", "duration", "Identified issue in JWT", "all tests passing"],
        &[],
    );
    assert_text(
        &world.ask("The Redis connection times out again"),
        &["network_mode mismatch"],
        &[],
    );
    for (verb, status) in [("fail", "failed"), ("cancel", "cancelled")] {
        let id = id_of(&run(user, "run start Try", &[]));
        run(user, r#"run {} {} "No luck""#, &[verb, &id]);
        assert_eq!(ids(run(user, "run list --status {}", &[status])), [id]);
    }
}

#[test]
fn the_core_operations_and_maintenance() {
    let world = World::new();
    let user = &world.at(&world.root);
    let todo = id_of(&run(
        user,
        r#"add pending "Rotate the keys" --project FlashVault --tags ops,keys --priority 7 --expires 2099-01-01 --key rotate"#,
        &[],
    ));
    run(user, r#"update {} "Rotate the courier keys""#, &[&todo]);
    for line in [
        "pending",
        "list --project FlashVault",
        "list --category pending",
        "list --tag ops",
        "search courier --full",
        "search courier --keyword",
        "search credentials --semantic",
    ] {
        assert_eq!(ids(run(user, line, &[])), [todo.as_str()], "{line}");
    }
    let search = run(user, "search courier", &[])[0]["search_id"].as_str().unwrap().to_owned();
    run(user, "feedback {} {}", &[&search, &todo]);
    assert_eq!(ids(run(user, "hot", &[])), [todo.as_str()]);
    assert_eq!(
        (
            &run(user, "search-quality", &[])["with_feedback"],
            &run(user, "tune-weights", &[])["rated_recalls"]
        ),
        (&json!(1), &json!(1))
    );

    let [a, b, c] = [
        "The nightly build takes forty minutes",
        "A nightly build lasts about forty minutes",
        "Builds are quick now",
    ]
    .map(|text| user.add("learning", text));
    let old = id_of(&run(user, r#"add pending "Take the banner down" --expires 2020-01-01"#, &[]));
    assert_eq!(run(user, "decay", &[])["counts"]["expired"], 1);
    assert_eq!(
        (
            ids(run(user, "list --expired", &[])),
            run(user, "list --stale", &[]),
            run(user, "stale", &[])
        ),
        (vec![old], json!([]), json!([]))
    );
    run(user, "dream", &[]);
    assert_eq!(id_of(&run(user, "conflicts", &[])[0]["later"]), b);
    assert_eq!(id_of(&run(user, "merge {} {}", &[&a, &b])), b);
    run(user, "supersede {} {}", &[&b, &c]);
    assert_eq!(run(user, "get {}", &[&c])["links"][0]["relation"], "supersedes");
    assert_eq!(
        run(user, r#"snapshot "Keys half rotated" --project FlashVault"#, &[])["kind"],
        "snapshot"
    );
    write(&world.cwd.join("new.py"), "x = 1");
    assert_text(&run(&world, "auto-snapshot", &[]).to_string(), &["new.py"], &[]);

    let backup = run(user, "backup", &[])["backups"][0]["path"].as_str().unwrap().to_owned();
    let later = user.add("factual", "Added after the backup");
    run(user, "restore {}", &[&backup]);
    user.fails(&["get", &later]);
    run(user, "delete {}", &[&todo]);
    assert_eq!(
        (&run(user, "gc", &[])["memories_erased"], &run(user, "gc 0", &[])["memories_erased"]),
        (&json!(0), &json!(2))
    );
    run(user, "reindex", &[]);
    assert_eq!(id_of(&run(user, r#"search "fast compilation" --semantic"#, &[])[0]), c);
}

#[test]
fn bad_input_gets_a_clear_error_and_changes_nothing() {
    let world = World::without_model();
    let belief = id_of(&world.json(&["believe", "It will rain"]));
    let (prediction, finished) = (
        id_of(&world.json(&["predict", "Wet by noon", "--based-on", &belief])),
        id_of(&world.json(&["run", "start", "Wait"])),
    );
    world.ok(&["resolve", &prediction, "--confirmed"]);
    world.ok(&["run", "cancel", &finished]);
    let before = world.ok(&["export", "--all"]);
    for (line, error) in [
        ("believe x --confidence 1.5", "from 0 to 1"),
        ("believe x --confidence -0.1", "from 0 to 1"),
        ("believe x --confidence NaN", "from 0 to 1"),
        ("predict x --based-on 0000000", "no memory has the id"),
        ("predict x --deadline 2027-02-30", "not a date"),
        ("predict x --deadline 03/04/2027", "could be"),
        (&format!("resolve {prediction} --refuted no"), "confirmed already"),
        (&format!("resolve {belief} --refuted no"), "no prediction"),
        (&format!("resolve {prediction}"), "--confirmed"),
        (&format!("run step {finished} more"), "is cancelled"),
        (&format!("run complete {belief}"), "no run"),
        (&format!("update {finished} other"), "aelf run"),
        ("graph get Nobody", "no entity"),
        ("graph fact Nobody age 3", "no entity"),
        ("narrative Nobody", "no entity"),
        ("graph add animal Cat", "person"),
        ("graph rel A likes B", "depends_on"),
        ("graph rel A uses a", "the same"),
        ("identity --evolution prefers_tea", "no trait"),
        ("add belief x", "aelf believe"),
    ] {
        assert_text(&world.fails(&line.split(' ').collect::<Vec<_>>()), &[error], &[]);
    }
    assert_eq!(world.ok(&["export", "--all"]), before);
}
