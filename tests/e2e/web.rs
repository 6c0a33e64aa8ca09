//! The web page's guards, the page in a browser, the status line, and leaving for good.

use std::fs;
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn only_the_page_itself_gets_an_answer_and_only_while_it_is_wanted() {
    let world = World::without_model();
    world.add("factual", "Refunds take five days.");
    assert_text(&world.as_agent().fails(&["ui"]), &["only the user"], &[]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_text(
        &world.fails(&["ui", "--port", &taken.local_addr().unwrap().port().to_string()]),
        &["cannot listen"],
        &[],
    );
    assert_text(&world.ask("How long do refunds take?"), &["five days"], &[]);

    let page = world.ok(&["ui"]).trim().to_owned();
    let (origin, list) =
        (page.trim_end_matches('/').rsplit_once('/').unwrap().0, format!("{page}api/list"));
    assert_text(
        &http("GET", &page, &[], ""),
        &["200 OK", "default-src 'none'", "<title>aelf"],
        &["unsafe-"],
    );
    assert_text(&http("POST", &list, &[&format!("Origin: {origin}")], "{}"), &["five days"], &[]);
    for (url, header) in [
        (format!("{origin}/"), "A: b"),
        (format!("{origin}/api/list"), "A: b"),
        (format!("{origin}/{}/api/list", "0".repeat(32)), "A: b"),
        (list.clone(), "Host: rebound.example"),
        (list.clone(), "Origin: http://other.example"),
        (list.clone(), "Origin: http://127.0.0.1:1"),
        (list.clone(), "Origin: null"),
    ] {
        assert_text(&http("POST", &url, &[header], "{}"), &["403 Forbidden"], &["five days"]);
    }
    assert_text(
        &(http("POST", &format!("{page}api/import"), &[], "{}") + &http("GET", &list, &[], "")),
        &["404"],
        &["200"],
    );

    world.ok(&["ui", "--stop"]);
    until("the port was closed", || {
        TcpStream::connect(origin.trim_start_matches("http://")).is_err()
    });
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn a_person_can_see_and_correct_it_all_in_a_browser() {
    World::new().python("browser.py");
}

#[test]
fn the_status_line_is_wired_only_where_the_user_has_none() {
    let world = World::cold();
    let user = world.installed_in("my tools");
    assert_eq!(world.ok(&["statusline"]), "aelf · asleep\n");
    user.ok(&["setup", "--no-learn", "--statusline"]);
    world.add("factual", "Customers are refunded within five business days.");
    let chat = world.chat();
    chat.say("When are customers refunded?");
    let settings: Value =
        serde_json::from_slice(&fs::read(world.settings_path()).unwrap()).unwrap();
    let script =
        format!("printf %s \"$1\" | {}", settings["statusLine"]["command"].as_str().unwrap());
    let input = json!({"session_id": chat.id, "cwd": world.cwd}).to_string();
    let line = || {
        world
            .at(&world.root)
            .command("sh")
            .args(["-c", &script, "sh", &input])
            .output()
            .unwrap()
            .stdout
    };
    until("the line counted the recall", || line() == "aelf · 1 memory · 1 recalled\n".as_bytes());
    user.ok(&["unsetup"]);
    assert!(!world.settings_path().exists());

    let own = r#"{"statusLine": {"type": "command", "command": "aelf statusline | mine"}}"#;
    write(&world.settings_path(), own);
    assert_text(&user.ok(&["setup", "--no-learn", "--statusline"]), &["yours stays"], &[]);
    user.ok(&["unsetup"]);
    assert_eq!(fs::read_to_string(world.settings_path()).unwrap(), own);
}

#[test]
fn purging_asks_and_then_removes_all_of_aelfs_and_nothing_else() {
    let world = World::without_model();
    write(&world.home().config(), "backup_dir = \"~/Dropbox\"");
    write(&world.home().model(), "a download");
    let foreign = ["Dropbox/holiday.jpg", "state/projects/thesis.txt", "state/workout.txt"]
        .map(|name| world.root.join(name));
    foreign.iter().for_each(|file| write(file, "the user's"));
    world.add("factual", "Refunds take five days.");
    ["memory-md", "backup"].iter().for_each(|command| _ = world.ok(&[command]));
    assert_text(&world.fails(&["unsetup", "--purge"]), &["--yes", "Nothing was changed"], &[]);
    assert_text(&world.as_agent().fails(&["unsetup", "--purge", "--yes"]), &["only the user"], &[]);
    world.ok(&["unsetup", "--purge", "--yes"]);
    assert_eq!(
        files_under(&world.root)
            .into_iter()
            .filter(|file| !file.starts_with(&world.cwd))
            .collect::<Vec<_>>(),
        foreign
    );
}
