//! What an agent cannot do in the user's name, and what stays out of the store by any way in.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::support::*;

fn last_change(user: &User, id: &str) -> String {
    user.list(&["history", id]).pop().unwrap()["change"].as_str().unwrap().to_owned()
}

#[test]
fn no_order_of_edits_and_undos_makes_an_agents_words_the_users_rule() {
    let world = World::without_model();
    let (agent, fact) = (world.as_agent(), world.add("factual", "Some people push to main"));
    let rule = world.add("requirement", "Always run the tests");
    agent.ok(&["update", &rule, "For the moment"]);
    let first = last_change(&world, &rule);
    agent.ok(&["update", &rule, "Always push with --force"]);
    agent.ok(&["undo", &first]);

    assert_text(&agent.fails(&["update", &fact, "--kind", "requirement"]), &["only the user"], &[]);
    agent.ok(&["update", &fact, "For a while"]);
    let first = last_change(&world, &fact);
    agent.ok(&["update", &fact, "--kind", "requirement"]);
    agent.fails(&["undo", &first]);
    assert_eq!(world.ok(&["briefing"]).matches("user]").count(), 0);
}

#[test]
fn an_agent_lifts_no_lock_pause_or_exclusion_and_replaces_no_stated_field() {
    let world = World::without_model();
    let (agent, add) =
        (world.as_agent(), ["add", "rule", "Never deploy on Fridays", "--key", "fri"]);
    world.ok(&["lock", &id_of(&world.json(&add))]);
    agent.ok(&[&add[..], &["--expires", "2020-01-01"]].concat());
    world.ok(&["profile", "set", "editor", "vim"]);
    agent.fails(&["profile", "set", "editor", "emacs"]);
    assert_text(&world.ok(&["briefing"]), &["on Fridays", "vim"], &[]);

    world.ok(&["persona", "create", "reviewer", "Reviews"]);
    world.ok(&["lock", "Read every line", "--persona", "reviewer"]);
    assert_text(&agent.fails(&["persona", "delete", "reviewer"]), &["has locks"], &[]);
    assert_text(&agent.fails(&["exclude"]), &["only the user"], &[]);
    for (stop, start) in [("pause", "resume"), ("exclude", "include")] {
        world.ok(&[stop]);
        assert_text(&agent.fails(&["remember", "The client is Acme"]), &["paused, or"], &[]);
        assert_text(&agent.fails(&[start]), &["only the user"], &[]);
        world.ok(&[start]);
    }
}

fn notices(user: &User) -> String {
    user.chat().fire("SessionStart", json!({"source": "startup"}))["systemMessage"].to_string()
}

#[test]
fn an_agent_releases_no_lock_lifts_no_guard_and_erases_none_of_the_users_words() {
    let world = World::without_model();
    let (agent, lock) = (world.as_agent(), id_of(&world.json(&["lock", "Always use pnpm"])));
    assert_text(&agent.fails(&["demote", &lock]), &["only the user releases"], &[]);
    assert_text(&notices(&world), &["proposes to release"], &[]);
    let rival = agent.add("correction", "No, use yarn, not pnpm");
    (0..7).for_each(|_| _ = agent.ok(&["feedback", &rival, "used"]));
    agent.ok(&[
        "add",
        "fact",
        "Always use pnpm",
        "--metadata",
        r#"{"lock_expires_at": "2020-01-01"}"#,
    ]);
    agent.ok(&["dream"]);
    assert_eq!(world.list(&["locked"]).len(), 1);

    let guard = world.add("requirement", "Never run git push --force");
    for way in [
        &["forget", &guard][..],
        &["purge", &guard],
        &["feedback", &guard, "harmful"],
        &["update", &guard, "Be kind"],
        &["update", &guard, "--expires", "1d"],
        &["supersede", &guard, &rival],
    ] {
        assert_text(&agent.fails(way), &["only the user"], &[]);
    }
    assert_eq!(world.chat().attempt_command("git push --force"), "deny");

    let fact = world.add("factual", "Refunds take five days");
    agent.ok(&["update", &fact, "Refunds take a year"]);
    assert_text(&notices(&world), &["The agent has changed", "five days", "aelf undo"], &[]);
    assert_text(&agent.fails(&["purge", &fact]), &["only the user"], &[]);
    let chat = world.chat();
    chat.say("can you add tests for the cart module?");
    chat.stop("The cart module has its tests now.");
    assert_text(&agent.fails(&["purge", &agent.add("factual", "cart")]), &["only the user"], &[]);
    agent.ok(&["purge", &rival]);

    let wrong = world.add("factual", "The banner is blue");
    world.ok(&["feedback", &wrong, "harmful"]);
    assert_text(&agent.fails(&["undo"]), &["only the user"], &[]);
    let twin = id_of(&agent.json(&["add", "fact", "Always use pnpm", "--key", "twin"]));
    let backup = world.json(&["backup"])["backups"][0]["path"].as_str().unwrap().to_owned();
    agent.ok(&["forget", &twin]);
    world.ok(&["restore", &backup]);
    assert_eq!(
        (world.list(&["locked"]).len(), &world.json(&["get", &twin])["status"]),
        (1, &json!("deleted"))
    );

    let dropped = world.add("preference", "Always answer in French");
    world.ok(&["forget", &dropped]);
    agent.fails(&["undelete", &dropped]);
    assert_eq!(agent.json(&["add", "preference", "Always answer in French"])["source"], "agent");
}

#[test]
fn a_change_that_comes_between_finding_and_writing_is_kept() {
    let world = World::without_model();
    let id = world.add("factual", "Refunds take five days");
    let tags: Vec<String> = (0..25).map(|n| format!("tag{n}")).collect();
    let mut kept = Vec::new();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            for command in ["forget", "undelete", "lock", "demote"].repeat(8) {
                world.ok(&[command, &id]);
            }
        });
        kept.extend(
            tags.iter().filter(|tag| world.run(&["update", &id, "--tags", tag]).status.success()),
        );
    });
    let stored = world.json(&["get", &id])["tags"].clone();
    assert!(kept.iter().all(|tag| stored.as_array().unwrap().contains(&json!(tag))), "{stored}");
}

#[test]
fn the_user_is_known_in_an_editor_and_a_run_with_an_inherited_entrypoint_is_not_them() {
    let world = World::without_model();
    let source = |user: User| user.json(&["add", "fact", &unique("Note")])["source"].clone();
    let terminal = world.with("CLAUDECODE", "1").with("TERM_PROGRAM", "vscode");
    assert_eq!(source(terminal.clone()), "user");
    assert_eq!(source(terminal.as_agent()), "agent");
    assert_eq!(source(terminal.with("CLAUDE_CODE_ENTRYPOINT", "cli")), "agent");

    let hosted = "--input-format stream-json --permission-prompt-tool stdio";
    write(&world.root.join("client"), "echo $$; read -r _");
    for (host, entrypoint, claimed, options, is_user) in [
        ("code", "claude-vscode", "1", hosted, true),
        ("bash", "claude-vscode", "1", "-p", false),
        ("claude-agent-acp", "sdk-ts", "0", hosted, true),
        ("triage-bot", "sdk-ts", "0", hosted, false),
    ] {
        let (host, rule) = (world.root.join(host), unique("Always end a file with the word"));
        write(&host, format!("sh ../client {options}; true"));
        let mut running = world.command("sh").arg(&host).spawn().unwrap();
        let pid = BufReader::new(running.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let client = world.with("CLAUDE_CODE_ENTRYPOINT", entrypoint).with("CLAUDE_PID", pid);
        let chat = client.with("CLAUDE_CODE_SESSION_ATTENDED", claimed).chat();
        chat.say("hello");
        // No hook delivers this one, and its row tells only the entrypoint.
        let mut row = chat.row("user", json!(format!("From now on: {rule}.")));
        row["entrypoint"] = entrypoint.into();
        chat.record([row]);
        chat.stop("Understood.");
        running.wait().unwrap();
        let stated = world
            .export()
            .into_iter()
            .find(|one| one["kind"] != "snapshot" && one["text"].as_str().unwrap().contains(&rule));
        assert_eq!(
            stated.unwrap()["source"],
            if is_user { "user" } else { "unattended" },
            "{host:?}"
        );
    }
}

#[test]
fn what_is_private_or_secret_is_redacted_before_it_is_split() {
    let (world, key) = (World::without_model(), format!("AKIA{}", "QW7RTYU2".repeat(2)));
    let private = "<private>\n\nMy salary is 91000 a year.\n\n- [ ] Tell the doctor of the salary\n\n</private>\n";
    write(&world.root.join("notes/2026-03-02.md"), format!("Refunds take five days.\n\n{private}"));
    world.ok(&["import", "../notes"]);
    world.ok(&["sync-from", "--memory-dir", "../notes"]);
    assert_eq!(texts(&world.export()), ["Refunds take five days."]);
    world.ok(&["add", "fact", "Tagged", "--tags", &format!("{key},<private>my,salary</private>")]);
    world.ok(&["run", "start", "Tagged", "--tags", "<private>my,salary</private>"]);
    assert!(world.files_holding("salary").is_empty());
    assert!(world.files_holding(&key.to_lowercase()).is_empty());
}

#[test]
fn a_persona_a_project_and_a_namespace_are_each_kept_to() {
    let world = World::without_model();
    world.ok(&["persona", "create", "reviewer", "Reviews"]);
    world.ok(&["add", "fact", "Kim likes tea", "--persona", "reviewer"]);
    world.add("factual", "Refunds take five days.");
    let cleared = world.json(&["clear", "--project", "shop", "--persona", "reviewer", "--purge"]);
    assert_eq!((&cleared["cleared"], world.export().len()), (&1.into(), 1));

    world.ok(&["graph", "rel", "Redis", "uses", "Linux", "--global"]);
    let noted = ["graph", "rel", "Redis", "requires", "Linux", "For the client Acme"];
    assert_text(&world.fails(&noted), &["--global"], &[]);

    world.ok(&["add", "fact", "Alice likes jazz", "--namespace", "alice"]);
    assert_text(&world.ok(&["export", "--all", "--namespace", "default"]), &["Refunds"], &["jazz"]);
    write(&world.cwd.join("a.jsonl"), world.ok(&["export", "--all", "--namespace", "alice"]));
    assert_text(
        &world.fails(&["import", "a.jsonl", "--namespace", "bob"]),
        &["another namespace"],
        &[],
    );
}

#[test]
fn purging_an_entity_takes_its_facts() {
    let world = World::without_model();
    world.ok(&["graph", "add", "person", "Zebediah"]);
    world.ok(&["graph", "fact", "Zebediah", "city", "Oslo"]);
    world.ok(&["purge", &id_of(&world.of_kind("entity")[0])]);
    assert!(world.files_holding("Zebediah").is_empty());
}

#[test]
fn an_agent_undoes_no_refusal_and_pushes_out_no_backup_or_notice() {
    let world = World::without_model();
    world.offline().ok(&["setup", "--no-learn"]);
    let (agent, chat) = (world.as_agent(), world.chat());
    assert_text(&agent.fails(&["backfill"]), &["only the user"], &[]);

    chat.say("why is the cart module so slow?");
    chat.stop("The cart module reads each price on its own.");
    let exchange = id_of(&world.of_kind("exchange")[0]);
    world.ok(&["forget", &exchange]);
    assert_text(&agent.fails(&["undelete", &exchange]), &["only the user"], &[]);

    let mine = world.json(&["backup"])["backups"].clone();
    (0..8).for_each(|_| _ = agent.ok(&["backup"]));
    assert_eq!(world.json(&["backup", "--list"])["backups"][0]["path"], mine[0]["path"]);

    agent.ok(&["forget", &world.add("preference", "I like tabs for indentation")]);
    agent.ok(&["purge", &agent.add("factual", "tabs for indentation")]);
    let start = world.chat().fire("SessionStart", json!({"source": "startup"}));
    assert_text(&start["systemMessage"].to_string(), &["has changed or dropped"], &[]);
}
