//! The sidecar's life: one for each home, started on demand, replaced by a newer one.

use std::collections::HashSet;
use std::fs::{self, File};
use std::thread;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::*;

fn starts(user: &User) -> usize {
    fs::read_to_string(user.home().log()).unwrap().matches(" started, pid").count()
}

#[test]
fn fifty_hooks_at_once_start_one_sidecar_and_lose_nothing() {
    let world = World::without_model();
    thread::scope(|threads| {
        for n in 0..50 {
            let chat = world.chat();
            threads.spawn(move || chat.fail("make", &format!("error: target t{n} is unknown")));
        }
    });
    assert_eq!((world.export().len(), starts(&world)), (50, 1));
}

#[test]
fn after_a_kill_the_next_client_starts_another_and_what_was_acknowledged_is_there() {
    let (world, neighbour) = (World::without_model(), World::without_model());
    neighbour.add("factual", "The neighbour's mascot is a crow");
    let mut pids = HashSet::from([neighbour.pid()]);
    for round in 0..3 {
        world.add("factual", &format!("Round {round} happened"));
        pids.insert(world.pid());
        world.kill_sidecar();
        assert!(world.home().socket().unwrap().exists());
    }
    assert_text(&world.fails(&["daemon", "status"]), &["not running"], &[]);
    assert_eq!((world.export().len(), neighbour.export().len(), pids.len()), (3, 1, 4));
}

#[test]
fn it_leaves_when_its_home_is_deleted() {
    let world = World::without_model();
    world.ok(&["wait"]);
    let lock = File::open(world.home().life_lock()).unwrap();
    until("the home was deleted", || fs::remove_dir_all(world.home().dir).is_ok());
    until("the sidecar left", || lock.try_lock().is_ok());
    assert!(!world.home().dir.exists());
}

#[test]
fn a_newer_client_replaces_it_once_and_an_older_one_never() {
    let world = World::without_model();
    let (old, new) = (world.installed_in("old"), world.installed_in("new"));
    File::open(old.executables.join("aelf"))
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_secs(3600))
        .unwrap();
    for n in 0..100 {
        [&old, &new][n % 2].chat().fail("make", &format!("error: target t{n} is unknown"));
    }
    assert_eq!((old.export().len(), starts(&world)), (100, 2));
}

#[test]
fn a_home_too_long_for_a_socket_works_under_any_spelling() {
    let world = World::laid_out(&"a long folder/".repeat(12), "no-model".as_ref());
    world.add("factual", "The mascot is a heron");
    std::os::unix::fs::symlink(world.home().dir, world.root.join("short")).unwrap();
    assert_eq!(world.with("AELF_HOME", world.root.join("short")).pid(), world.pid());
}

#[test]
fn a_store_of_each_earlier_format_opens_whole_even_after_a_failed_upgrade() {
    let world = World::without_model();
    write(&world.home().store(), fs::read(fixture("stores/format-1.db")).unwrap());
    let store = rusqlite::Connection::open(world.home().store()).unwrap();
    // In the way of one of the upgrade's last steps.
    store.execute_batch("CREATE TABLE memory_weighty (x)").unwrap();
    world.fails(&["list"]);
    store.execute_batch("DROP TABLE memory_weighty").unwrap();

    let records = |lines: &str| {
        let lines = lines.lines().filter(|line| !line.contains(r#""record":"setting""#));
        lines.map(|line| line.parse().unwrap()).collect::<Vec<serde_json::Value>>()
    };
    until("the sidecar started", || world.run(&["wait"]).status.success());
    let exported = fs::read_to_string(fixture("stores/format-1.jsonl")).unwrap();
    assert_eq!(records(&world.ok(&["export", "--all"])), records(&exported));
    assert_text(&world.ok(&["list", "--tag", "billing"]), &["original card"], &["five days"]);
    assert_text(&world.ask("Which port has staging?"), &["Sign every", "6543"], &["is 5432"]);
}

#[test]
fn a_store_from_the_future_is_left_untouched() {
    let world = World::without_model();
    world.ok(&["lock", "Sign every commit"]);
    world.ok(&["daemon", "stop"]);
    rusqlite::Connection::open(world.home().store())
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    let before = fs::read(world.home().store()).unwrap();

    assert_eq!(world.chat().fire("UserPromptSubmit", json!({"prompt": "hello"})), json!(null));
    assert_text(&world.fails(&["health"]), &["written by a newer aelf", "upgrade aelf"], &[]);
    assert!(fs::read(world.home().store()).unwrap() == before);
}

#[cfg(target_os = "linux")]
mod linux {
    use std::time::Instant;

    use aelf_hook_client::connect;
    use aelf_hook_client::wire::Tag;

    use super::*;

    #[test]
    fn it_inherits_no_secret_and_no_folder() {
        let world = World::without_model();
        world.with("ANTHROPIC_API_KEY", "not-for-the-sidecar").ask("hello");
        let process = format!("/proc/{}", world.pid());
        assert_text(
            &fs::read_to_string(format!("{process}/environ")).unwrap(),
            &["AELF_HOME"],
            &["not-for-the-sidecar"],
        );
        assert_eq!(fs::read_link(format!("{process}/cwd")).unwrap().to_str(), Some("/"));
    }

    #[test]
    fn memory_and_open_files_level_off_over_many_conversations() {
        let world = World::without_model();
        world.add("factual", "The staging database listens on port 6543.");
        let process = format!("/proc/{}", world.pid());
        // Straight to the socket, as 20,000 processes would only test the system.
        let play = |conversations: usize| {
            for _ in 0..conversations {
                let chat = world.chat();
                for n in 0..40 {
                    let payload = match n % 8 {
                        0 => chat.payload("UserPromptSubmit", json!({"prompt": "which port has the staging database?"})),
                        _ => chat.payload("PostToolUse", json!({"tool_name": "Read", "tool_input": {"file_path": unique("file")}})),
                    };
                    assert_eq!(
                        connect::request(
                            &world.home(),
                            &Default::default(),
                            Tag::Hook,
                            &payload,
                            Instant::now()
                        )
                        .unwrap()
                        .tag,
                        Tag::Done
                    );
                }
            }
            world.ok(&["wait"]);
            let resident_pages: usize = fs::read_to_string(format!("{process}/statm"))
                .unwrap()
                .split(' ')
                .nth(1)
                .unwrap()
                .parse()
                .unwrap();
            (resident_pages, fs::read_dir(format!("{process}/fd")).unwrap().count())
        };
        let ((pages, files), (later_pages, later_files)) = (play(250), play(250));
        assert!(
            later_pages < pages + pages / 4 && later_files <= files + 8,
            "{pages} → {later_pages}, {files} → {later_files}"
        );
    }
}
