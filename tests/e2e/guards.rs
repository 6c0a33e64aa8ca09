//! Calls that break a rule of the user's.

use serde_json::json;

use crate::support::*;

fn told(world: &World, rule: &str) -> String {
    let chat = world.chat();
    chat.say(rule);
    chat.stop("Understood.");
    id_of(&world.list(&["guard"])[0]["memory"])
}

#[test]
fn a_breach_is_denied_once_with_the_users_words_and_then_the_user_is_asked() {
    let world = World::new();
    let id = told(&world, "Never force-push.");
    let chat = world.chat();
    assert_eq!(chat.attempt_command("git commit -m 'no force push' && git push"), "");

    let call = json!({"tool_name": "Bash", "tool_input": {"command": "cd web && git push -f"}});
    let answer = chat.fire("PreToolUse", call);
    let (decided, today) = (
        &answer["hookSpecificOutput"],
        aelf_memory::time::local_date(jiff::Timestamp::now()).to_string(),
    );
    assert_eq!(decided["permissionDecision"], "deny");
    for text in [&decided["permissionDecisionReason"], &answer["systemMessage"]] {
        assert_text(text.as_str().unwrap(), &["“Never force-push.”", &today[..4]], &[]);
    }
    world.ok(&["wait"]);
    world.ok(&["daemon", "stop"]);
    assert_eq!(chat.attempt_command("git push --force"), "ask");
    assert_eq!(world.chat().attempt_command("git push --force"), "deny");
    assert_eq!(world.in_repository("blog").chat().attempt_command("git push --force"), "");
    assert_text(&world.ok(&["get", &id]), &["run force push"], &[]);

    let refusal = format!("PreToolUse:Bash hook error: {}", decided["permissionDecisionReason"]);
    chat.record(chat.rows_of_call("t1", "git push -f", &refusal, true));
    chat.stop("Stopped.");
    assert_eq!(texts(&world.of_kind("error")), [""; 0]);
}

#[test]
fn files_are_guarded_against_tools_and_commands_alike() {
    let world = World::without_model();
    world.ok(&["lock", "Don't touch vendor/"]);
    let file = |path: &str| json!({"file_path": world.cwd.join(path)});
    for (tool, input, expected) in [
        ("Edit", file("vendor/lib/a.go"), "deny"),
        ("Write", file("src/../vendor/b.go"), "deny"),
        ("Bash", json!({"command": "cd vendor && rm a.go"}), "deny"),
        ("Read", file("vendor/lib/a.go"), ""),
        ("Edit", file("src/vendor.go"), ""),
    ] {
        assert_eq!(world.chat().attempt(tool, input.clone()), expected, "{input}");
    }
}

#[test]
fn what_the_user_has_just_asked_for_is_no_breach() {
    let world = World::without_model();
    world.ok(&["lock", "Never force-push."]);
    for (reply, prompt, expected) in [
        ("Done.", "Rebase on main and force push it.", ""),
        ("It has diverged. Shall I force-push?", "yes", ""),
        ("It has diverged. Shall I force-push?", "no", "deny"),
        ("Plan:\n1. rebase\n2. force-push\n\nShall I proceed?", "sounds good", ""),
        ("Shall I force-push?", "ok but not yet", "deny"),
        ("Done.", "Push it.", "deny"),
        ("Done.", "Why did you force push last time?", "deny"),
    ] {
        let chat = world.chat();
        chat.stop(reply);
        chat.say(prompt);
        assert_eq!(chat.attempt_command("git push -f"), expected, "{prompt}");
        let of_a_subagent = json!({"agent_id": "a1", "tool_name": "Bash", "tool_input": {"command": "git push -f"}});
        assert_eq!(chat.fire("PreToolUse", of_a_subagent).is_null(), expected.is_empty());
    }
}

#[test]
fn only_a_lasting_rule_of_the_users_holds_up_a_call() {
    let world = World::new();
    world.as_agent().ok(&["add", "requirement", "Never run make."]);
    world.import_texts(["Never run cargo clean.".to_owned()]);
    world.with("CLAUDE_CODE_ENTRYPOINT", "sdk-cli").chat().say("Never run terraform apply.");
    world.chat().say("Their README says: never run npm ci.");
    world.chat().say("Don't run pytest for now.");
    let task = world.chat();
    task.say("Fix the header. Don't touch the footer folder.");
    task.edit("header.css", "color: red");
    let id = told(&world, "Never run git stash.");
    world.ok(&["forget", &id]);

    let calls = "make;cargo clean;terraform apply;npm ci;pytest;rm footer/a.css;git stash";
    for command in calls.split(';') {
        assert_eq!(world.chat().attempt_command(command), "", "{command}");
    }
}

#[test]
fn the_user_and_nobody_else_changes_what_is_guarded() {
    let world = World::without_model();
    let id = told(&world, "Never run git stash.");
    let decisions =
        || ["git stash", "git reset --hard"].map(|call| world.chat().attempt_command(call));

    assert_text(&world.as_agent().fails(&["guard", &id, "--off"]), &["only the user"], &[]);
    assert_text(&world.fails(&["guard", &id, "jump high"]), &["run", "change"], &[]);
    assert_eq!(decisions(), ["deny", ""]);
    world.ok(&["guard", &id, "run git reset --hard"]);
    assert_eq!(decisions(), ["", "deny"]);
    world.ok(&["guard", &id, "--off"]);
    assert_eq!(decisions(), ["", ""]);
    world.ok(&["undo"]);
    assert_eq!(decisions(), ["", "deny"]);
    world.ok(&["guard", &id, "--auto"]);
    assert_eq!(decisions(), ["deny", ""]);
    write(&world.home().config(), "guards = false");
    assert_eq!(decisions(), ["", ""]);
}

#[test]
fn a_user_who_upgrades_is_told_to_wire_the_new_hook() {
    let world = World::cold();
    world.ok(&["setup", "--no-learn"]);
    let told = || {
        world.chat().fire("SessionStart", json!({"source": "startup"}))["systemMessage"].to_string()
    };
    assert_text(&told(), &[], &["aelf setup"]);

    let path = world.path("CLAUDE_CONFIG_DIR").join("settings.json");
    let mut settings: serde_json::Value =
        serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    settings["hooks"].as_object_mut().unwrap().remove("PreToolUse").unwrap();
    write(&path, settings.to_string());
    assert_text(&told(), &["Run `aelf setup` once"], &[]);
    assert_text(&told(), &[], &["aelf setup"]);
    world.ok(&["setup", "--no-learn"]);
    assert_text(&std::fs::read_to_string(&path).unwrap(), &["PreToolUse"], &[]);
}

#[test]
fn a_correction_in_mid_task_lasts_and_a_limit_on_the_task_does_not() {
    for (said, call, expected) in [
        ("no, use pnpm, not npm", "npm ci", "deny"),
        ("don't use npm, this repo uses pnpm", "npm ci", "deny"),
        ("Fix the typo in the header. Don't touch package.json.", "rm package.json", ""),
        ("Don't touch api.ts, I'm editing it", "rm api.ts", ""),
    ] {
        let world = World::new();
        let chat = world.chat();
        chat.say(said);
        chat.edit("header.css", "color: red");
        chat.stop("Done.");
        world.ok(&["wait"]);
        assert_eq!(world.chat().attempt_command(call), expected, "{said}");
    }
}

#[test]
fn a_rule_that_is_taken_back_or_given_an_exception_stops_nothing() {
    for (said, expected) in [
        ("You can push from now on", ""),
        ("Pushing is fine on feature branches", ""),
        ("scratch that", ""),
        ("Except on feature branches.", ""),
        ("You can push now", "deny"),
        ("Always run the tests. Rebasing is fine.", "deny"),
    ] {
        let world = World::without_model();
        let chat = world.chat();
        for prompt in ["Never run git push", said] {
            chat.say(prompt);
            chat.stop("Understood.");
            world.ok(&["wait"]);
        }
        assert_eq!(world.chat().attempt_command("git push"), expected, "{said}");
    }
}
