//! Setup touches only its own entries, and unsetup gives the file back.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::*;

const FOREIGN: &str = "\u{feff}{\r\n\t\"zeta\": 1.50,\r\n\t\"hooks\": {\"Stop\": [{\"hooks\": [{\"type\": \"command\", \
    \"command\": \"say done\"}]}], \"PreCompact\": []},\r\n\t\"alpha\": {\"unknown\": true}\r\n}";

fn settings(user: &User) -> String {
    fs::read_to_string(user.settings_path()).unwrap()
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap()
}

#[test]
fn setup_twice_is_setup_once_and_unsetup_gives_back_every_byte() {
    let world = World::cold();
    let target = world.root.join("dotfiles/settings.json");
    write(&target, FOREIGN);
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(world.path("CLAUDE_CONFIG_DIR")).unwrap();
    symlink(&target, world.settings_path()).unwrap();

    assert_text(
        &world.ok(&["setup", "--no-learn"]),
        &["the sidecar answered", "by keyword and by meaning"],
        &["FAIL"],
    );
    let wired = settings(&world);
    assert!(
        wired.starts_with("\u{feff}{\r\n\t\"zeta\": 1.50,\r\n")
            && wired.ends_with("\t\"alpha\": {\"unknown\": true}\r\n}")
    );
    assert_eq!(parsed(&wired)["hooks"]["Stop"][0]["hooks"][0]["command"], "say done");
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(world.settings_path().is_symlink());
    assert_eq!(world.health()["ok"], true);

    assert_text(&world.ok(&["setup", "--no-learn"]), &["already wired"], &[]);
    assert_eq!(settings(&world), wired);

    world.ok(&["unsetup"]);
    assert_eq!(settings(&world), FOREIGN);
    assert!(world.settings_path().is_symlink());
    assert_text(&world.fails(&["daemon", "status"]), &["not running"], &[]);
}

#[test]
fn unsetup_keeps_what_was_changed_since_and_removes_a_file_that_setup_made() {
    let world = World::cold();
    world.ok(&["setup", "--no-learn"]);
    world.ok(&["unsetup"]);
    assert!(!world.settings_path().exists());

    world.ok(&["setup", "--no-learn"]);
    let mut changed = parsed(&settings(&world));
    let own_hook = json!({"type": "command", "command": "aelf-hook"});
    changed["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(own_hook.clone());
    changed["theme"] = json!("dark");
    write(&world.settings_path(), changed.to_string());
    world.ok(&["unsetup"]);
    assert_eq!(
        parsed(&settings(&world)),
        json!({"theme": "dark", "hooks": {"Stop": [{"hooks": [own_hook]}]}})
    );
}

#[test]
fn settings_that_claude_code_would_reject_are_refused_untouched() {
    let world = World::cold();
    for (broken, cause) in [
        ("{\n  \"a\": 1,\n}\n", "line 3"),
        ("// mine\n{}", "line 1"),
        ("[]", "no JSON object"),
        ("{\"hooks\": []}", "not an object"),
        ("{\"hooks\": {\"Stop\": \"x\"}}", "not a list"),
        ("{\"hooks\": {}, \"hooks\": {}}", "twice"),
    ] {
        write(&world.settings_path(), broken);
        assert_text(&world.fails(&["setup"]), &[cause], &[]);
        assert_eq!(settings(&world), broken);
    }
    assert!(!world.home().dir.exists());
}

#[test]
fn a_dry_run_shows_the_settings_and_changes_nothing() {
    let world = World::cold();
    let shown = parsed(&world.ok(&[
        "setup",
        "--dry-run",
        "--timeout",
        "9",
        "--status-message",
        "Recalling",
    ]));
    let handler = &shown["hooks"]["UserPromptSubmit"][0]["hooks"][0];
    assert_eq!((&handler["timeout"], &handler["statusMessage"]), (&json!(9), &json!("Recalling")));
    assert!(!world.settings_path().exists() && !world.home().dir.exists());
}

#[test]
fn the_written_commands_run_from_an_odd_path_and_health_notices_when_they_move() {
    let world = World::laid_out("Zoë's $state", &CACHE);
    let user = world.installed_in("Zoë's bin $PATH");
    user.ok(&["setup", "--no-learn", "--scope", "project"]);
    user.add("factual", "The staging database listens on port 6543.");

    let wired = parsed(&fs::read_to_string(world.cwd.join(".claude/settings.local.json")).unwrap());
    let handler = &wired["hooks"]["UserPromptSubmit"][0]["hooks"][0];
    let args: Vec<String> = serde_json::from_value(handler["args"].clone()).unwrap();
    let mut hook = user
        .command(handler["command"].as_str().unwrap())
        .args(args)
        .env_remove("AELF_HOME")
        .spawn()
        .unwrap();
    let payload = user
        .chat()
        .payload("UserPromptSubmit", json!({"prompt": "which port has the staging database?"}));
    hook.stdin.take().unwrap().write_all(&payload).unwrap();
    assert_text(
        &String::from_utf8(hook.wait_with_output().unwrap().stdout).unwrap(),
        &["6543"],
        &[],
    );

    fs::rename(&user.executables, world.root.join("moved")).unwrap();
    assert_text(
        &world.fails(&["health"]),
        &["is wired, but is not there", "Run `aelf setup`"],
        &[],
    );
}

#[test]
fn when_the_download_fails_setup_says_so_and_keyword_recall_works() {
    let world = World::laid_out("state", "cache".as_ref());
    let mirror = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let user = world.with("HF_ENDPOINT", format!("http://{}", mirror.local_addr().unwrap()));
    let serving = std::thread::spawn(move || {
        let (mut stream, _) = mirror.accept().unwrap();
        let _ = std::io::Read::read(&mut stream, &mut [0; 4096]);
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwrong").unwrap();
    });
    assert_text(
        &user.ok(&["setup", "--no-learn"]),
        &["by keyword only", "checksum is wrong", "Run `aelf setup` again"],
        &[],
    );
    serving.join().unwrap();
    assert!(!world.home().model().exists());

    world.add("factual", "The staging database listens on port 6543.");
    assert_text(&world.ask("which port has the staging database?"), &["6543"], &[]);
    assert_eq!(world.check("model")["ok"], false);

    symlink(&*CACHE, world.home().cache).unwrap();
    assert_text(&world.ok(&["setup", "--no-learn"]), &["by keyword and by meaning"], &[]);
    world.ok(&["wait"]);
    assert_eq!(world.json(&["stats"])["awaiting_vectors"], 0);
}

#[test]
fn a_client_that_is_too_old_is_refused_and_health_sees_a_projects_switch() {
    let world = World::without_model();
    let with_client = |version: &str| {
        let folder = world.root.join(version);
        write(&folder.join("text"), format!("#!/bin/sh\necho '{version} (Claude Code)'"));
        let installed = world.at(&folder).command("install").args(["text", "claude"]).status();
        assert!(installed.unwrap().success());
        world.offline().with("PATH", format!("{}:/usr/bin:/bin", folder.display()))
    };
    let old = with_client("2.1.90");
    assert_text(
        &old.fails(&["setup"]),
        &["2.1.90", "2.1.139", "claude update", "Nothing was changed"],
        &[],
    );
    assert!(!world.settings_path().exists());
    assert_text(&with_client("2.1.139").ok(&["setup"]), &["Claude Code 2.1.139"], &[]);
    assert_eq!([&old.check("client")["ok"], &old.check("wiring")["ok"]], [false, true]);

    write(&world.cwd.join(".claude/settings.json"), r#"{"disableAllHooks": true}"#);
    assert_text(
        &world.check("wiring").to_string(),
        &["shop/.claude/settings.json turns all hooks off"],
        &[],
    );
}

#[test]
fn wiring_one_project_leaves_nothing_to_commit() {
    let world = World::without_model();
    let (user, shared) = (world.offline(), world.cwd.join(".claude/settings.json"));
    write(&shared, "{\"model\": \"opus\"}\n");
    world.commit("Start");
    // As an earlier version wired it.
    user.ok(&["setup", "--no-learn", "--settings-path", shared.to_str().unwrap()]);
    user.ok(&["setup", "--no-learn", "--scope", "project"]);
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert_eq!(world.check("wiring")["ok"], true);
    let servers = world.path("CLAUDE_CONFIG_DIR").join(".claude.json");
    let registered = parsed(&fs::read_to_string(&servers).unwrap());
    assert_eq!(
        registered["projects"][world.cwd.to_str().unwrap()]["mcpServers"]["aelf"]["args"][0],
        "mcp"
    );

    user.ok(&["unsetup", "--scope", "project"]);
    assert_eq!((files_under(&world.cwd.join(".claude")), servers.exists()), (vec![shared], false));
}
