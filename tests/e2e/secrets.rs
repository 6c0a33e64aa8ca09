//! Secrets stop at the door, and what is purged is gone.

use serde_json::json;

use crate::support::*;

/// The part that must not be found anywhere, in any letter case that the index might use.
const CORE: &str = "q7zp2lm9xw4rt8vb1nc6hd3j";

fn assert_nowhere(user: &User, text: &str) {
    user.ok(&["wait"]);
    assert_text(&user.ok(&["export", "--all"]), &[], &[text]);
    assert_eq!(user.files_holding(text), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn no_way_in_stores_a_secret() {
    let world = World::new();
    let (token, url) = (format!("ghp_{CORE}{CORE}"), format!("postgres://app:{CORE}@db/shop"));
    write(&world.settings_path(), json!({"env": {"GITHUB_TOKEN": token}}).to_string());
    world.ok(&["setup"]);

    let id = id_of(&world.json(&[
        "add",
        "factual",
        &format!("Log in with {token}"),
        "--key",
        &token,
        "--tags",
        &token,
    ]));
    world.ok(&["update", &id, &format!("Connect to {url}")]);
    world.ok(&["lock", &format!("The password is {CORE}")]);
    world.ok(&["snapshot", &format!("Set API_KEY={CORE}")]);
    world.ok(&["search", &token]);
    world.ok(&["feedback", &id, "used", "--source", &token]);
    world.import([
        json!({"text": format!("Use {url}"), "metadata": {"api_key": CORE, "note": token}}),
    ]);

    let chat = world.chat();
    chat.say(&format!("Remember that the deploy token is {token}. Now call {url} please."));
    chat.say(&format!("{} {token}", "padding ".repeat(24)));
    chat.pass(&format!("export DB_PASSWORD={CORE} && ./login"));
    chat.fail(&format!("psql {url}"), &format!("error: {url} refused {token}"));
    chat.pass(&format!("npm install {url}"));
    chat.edit(".env", &format!("WEIRD={CORE}"));
    chat.edit("config.toml", &format!("secret = '{CORE}'"));
    chat.pass(&format!("psql {url}"));
    chat.call(
        "Bash",
        json!({"command": format!("serve --token {CORE}")}),
        json!({"backgroundTaskId": "b1"}),
    );
    chat.call(
        "Bash",
        json!({"command": "git commit"}),
        json!({"stdout": format!("[main abc1234] Add {token}")}),
    );
    chat.call(
        "TodoWrite",
        json!({"todos": [{"content": format!("Rotate {token}"), "status": "pending"}]}),
        json!({}),
    );
    chat.send(
        "PostToolUseFailure",
        json!({"tool_name": "mcp__db__open", "tool_input": {"password": CORE}, "error": "refused"}),
    );
    chat.stop(&format!("I signed in with {token} and exported the table."));
    write(
        &world.cwd.join("README.md"),
        format!("# Deploying\nSign in to the registry with {token}, then connect to {url}."),
    );
    write(
        &world.cwd.join("db.py"),
        format!("def connect():\n    \"\"\"Opens {url} for the reports.\"\"\""),
    );
    world.commit(&format!("Use {token} because the old token has expired"));
    assert_eq!(world.json(&["onboard"])["findings_added"], 3);
    world.ok(&["dream"]);
    assert_eq!((world.of_kind("fix").len(), world.of_kind("snapshot").len()), (1, 2));
    assert_nowhere(&world, CORE);

    world.ok(&["daemon", "stop"]);
    let missed = world.chat();
    missed.record([missed.row("user", json!(format!("Remember that the other token is {token}")))]);
    missed.record(missed.rows_of_call(
        "missed",
        &format!("curl -u me:{CORE} x"),
        &format!("fatal: {token} expired"),
        true,
    ));
    assert_text(
        &texts(&world.export()).join("\n"),
        &["the other token is [redacted]", "[redacted] expired"],
        &[],
    );
    world.ok(&["daemon", "stop"]);
    assert_eq!(world.files_holding(CORE).len(), 0);
}

#[test]
fn private_text_and_the_work_on_it_are_never_kept() {
    let world = World::without_model();
    let chat = world.chat();
    chat.say("Look up <private>zanzibarian</private> for me. Remember that the mascot is a heron.");
    chat.fail("lookup zanzibarian", "error: zanzibarian is unknown");
    chat.stop("There is nobody called zanzibarian in the customer table.");
    world.add("contact", "Call <private>zanzibarian</private> on Monday");
    assert_eq!(texts(&world.export()), ["the mascot is a heron.", "Call [redacted] on Monday"]);
    assert_nowhere(&world, "zanzibar");
}

#[test]
fn purge_leaves_no_byte_and_the_source_does_not_bring_it_back() {
    let world = World::new();
    world.ok(&["setup", "--no-learn"]);
    let chat = world.chat();
    let prompt = "Remember that the merger partner is zanzibarian. Draft the zanzibarian memo.";
    chat.record([chat.row("user", json!(prompt))]);
    chat.say(prompt);
    chat.stop("Drafted a memo about zanzibarian in the docs folder.");
    let id = id_of(&world.of_kind("factual")[0]);
    world.ok(&["update", &id, "The merger partner is now zanzibarian holdings"]);
    world.ask("who is zanzibarian, the merger partner?");
    world.ok(&["backup"]);
    let kept = world.add("factual", "The mascot is a heron");
    world.ok(&["wait"]);
    assert!(!world.files_holding("zanzibar").is_empty());

    world.ok(&["purge", &id]);
    assert_nowhere(&world, "zanzibar");

    let copy = world.chat();
    copy.record(
        std::fs::read_to_string(chat.transcript()).unwrap().replace("prompt-", "again-").lines(),
    );
    assert_eq!(world.export().iter().map(id_of).collect::<Vec<_>>(), [kept]);
}

/// Each has `§` where its secret goes.
const PLACES: [&str; 30] = [
    "AZURE_OPENAI_KEY=§",
    "DB_PASSWORD_PROD=§",
    "DBPASS=§",
    "DEVOPS_PAT=§",
    "echo § | sudo -S apt update",
    "mongosh -u app -p § shop",
    "sqlcmd -S db -U sa -P §",
    "curl -su a:§ localhost",
    "CREATE USER app IDENTIFIED BY '§';",
    "git clone https://§@example.org/a.git",
    "Server=db;Uid=app;Pwd=§;Encrypt=yes",
    "app:§@tcp(db)/shop",
    "https://example.org/a?sv=1&sig=§&se=2",
    "Authorization: Bot §",
    "the admin password is § for now",
    "**Password:** §",
    "Das Passwort lautet §",
    "la contraseña es §",
    "Пароль от базы: §",
    "数据库密码是§，别泄露",
    "パスワードは§です",
    "db.example.org:5432:shop:app:§",
    "users:\n- name: ci\n  user:\n    token: §",
    "kind: Secret\ndata:\n  url: §",
    "{\"auths\": {\"example.org\": {\"auth\": \"§\"}}}",
    "password: |\n  §",
    "Access key ID,Secret access key\nkim,§",
    "{\"log\": \"sent\\nghp_§\"}",
    "?next=a%3Dghp_§ \\u001b[0mghp_§",
    "KEY_ghp_§",
];

#[test]
fn a_secret_is_known_by_its_name_its_place_or_its_shape() {
    let world = World::without_model();
    let chosen = ["correct.horse.battery", "Horse&Battery", "Tiger!Lily#"];
    let worded = chosen.iter().flat_map(|secret| {
        ["DB_PASSWORD=§", "password: §", "the password is §"]
            .map(|place| place.replace('§', secret))
    });
    for text in PLACES.iter().map(|place| place.replace('§', CORE)).chain(worded) {
        let chat = world.chat();
        chat.say(&text);
        chat.fail(&text, "error: connection refused");
        chat.stop(&format!("I have tried this, and the server refused it:\n{text}"));
    }
    let metadata = json!({"passwords": ["sesame street"], "db": {"password": 73519046}});
    world.ok(&["add", "fact", "Accounts", "--metadata", &metadata.to_string()]);
    world.ok(&["backup"]);
    for secret in [CORE, "horse.battery", "Battery", "Lily", "sesame", "73519046"] {
        assert_nowhere(&world, secret);
    }
}

#[test]
fn a_secret_that_was_seen_once_is_one_wherever_the_conversation_repeats_it() {
    let world = World::without_model();
    let chat = world.chat();
    chat.say("the database password is quokka4711");
    chat.call(
        "Read",
        json!({"file_path": ".env"}),
        json!({"file": {"content": "A=1\nDBPASS=wombat-tuba-lamp"}}),
    );
    chat.stop("I have the settings for the database now.");
    world.ok(&["wait"]);
    world.ok(&["daemon", "stop"]);
    chat.say("try quokka4711 again please");
    chat.fail("./open quokka4711", "error: wombat-tuba-lamp was rejected");
    chat.agent().ok(&["remember", "Staging accepts wombat-tuba-lamp"]);
    chat.stop("Neither quokka4711 nor wombat-tuba-lamp opens the staging database.");
    assert_text(
        &texts(&world.of_kind("exchange")).concat(),
        &["Neither [redacted] nor [redacted] opens"],
        &[],
    );
    ["quokka", "wombat"].iter().for_each(|secret| assert_nowhere(&world, secret));
}

#[test]
fn a_secret_is_known_from_the_question_that_it_answers_or_the_field_that_it_came_in() {
    let world = World::without_model();
    let chat = world.chat();
    chat.say("migrate the staging database");
    chat.stop("The server refused me. What is the password of its admin user?");
    chat.say("quokka4711");
    chat.call("mcp__vault__read", json!({}), json!({"db": {"password": "wombat-tuba-lamp"}}));
    let coloured =
        "\u{1b}[1;31mDBPASS\u{1b}[0m=\u{1b}[32mnumbat9oboe\u{1b}[0m\nPGPASSWORD=elasticsearch";
    chat.call("Bash", json!({"command": "env"}), json!({"stdout": coloured}));
    chat.agent().ok(&["remember", "Staging refuses numbat9oboe"]);
    chat.stop("Neither quokka4711, wombat-tuba-lamp nor numbat9oboe opens elasticsearch.");
    assert_text(&texts(&world.of_kind("exchange")).concat(), &["opens elasticsearch"], &[]);
    ["quokka", "wombat", "numbat"].iter().for_each(|secret| assert_nowhere(&world, secret));
}

#[test]
fn what_only_speaks_of_secrets_is_kept_as_it_is_and_so_is_a_key() {
    let world = World::without_model();
    for text in [
        "first_pass: tokenise",
        "Never pass --password on the command line",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp/sa.json",
        "Text in a <private> tag is never kept, so use it for salaries",
        "The parser drops `<private>` and all after it",
    ] {
        assert_eq!(world.json(&["add", "fact", text])["text"], text);
    }
    let add = |key: &str, text| world.json(&["add", "fact", text, "--key", key])["effect"].clone();
    let [one, other] = ["a", "b"].map(|end| format!("ghp_{CORE}{end}"));
    assert_eq!(
        [add(&one, "One"), add(&one, "Two"), add(&other, "Three")],
        ["added", "updated", "added"]
    );
    assert_nowhere(&world, CORE);
}
