//! A store that survives anything.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::support::*;

fn back_up(user: &User) -> String {
    user.json(&["backup"])["backups"][0]["path"].as_str().unwrap().to_owned()
}

fn overwrite(user: &User, offset: u64, bytes: usize) {
    user.ok(&["daemon", "stop"]);
    let store = rusqlite::Connection::open(user.home().store()).unwrap();
    store.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    drop(store);
    fs::OpenOptions::new()
        .write(true)
        .open(user.home().store())
        .unwrap()
        .write_all_at(&vec![0xa5; bytes], offset)
        .unwrap();
}

/// Health finds damage, and the sidecar after that one mends it.
fn until_mended(user: &User) {
    until("the store was mended", || {
        String::from_utf8_lossy(&user.run(&["health"]).stdout).contains("were salvaged")
    });
}

#[test]
fn restore_goes_back_saves_the_present_and_revives_nothing_forgotten_or_purged() {
    let world = World::without_model();
    let [_, forgotten, purged] =
        ["The mascot is a heron", "The mascot was a crow", "The partner is zanzibarian"]
            .map(|text| world.add("factual", text));
    let elsewhere = world.root.join("copy.db");
    fs::copy(back_up(&world), &elsewhere).unwrap();
    world.add("factual", "Herons eat fish");
    world.ok(&["forget", &forgotten]);
    world.ok(&["purge", &purged]);
    world.ok(&["gc", "0"]);

    let present = world.json(&["restore", elsewhere.to_str().unwrap()]);
    assert_eq!(texts(&world.export()), ["The mascot is a heron"]);
    assert_eq!(world.list(&["search", "mascot herons"]).len(), 1);
    assert_eq!(world.files_holding("zanzibar"), [""; 0].map(PathBuf::from));

    world.ok(&["restore", present.as_str().unwrap()]);
    assert_eq!(world.export().len(), 2);
}

#[test]
fn a_file_that_is_no_good_backup_is_refused_and_nothing_changes() {
    let world = World::without_model();
    world.import_texts(filler(200));
    let (backup, before) = (fs::read(back_up(&world)).unwrap(), world.export());
    rusqlite::Connection::open(world.cwd.join("other.db"))
        .unwrap()
        .execute("CREATE TABLE a (b)", [])
        .unwrap();
    write(&world.cwd.join("cut.db"), &backup[..backup.len() / 2]);
    write(&world.cwd.join("text.db"), "not a database ".repeat(100));
    write(&world.cwd.join("empty.db"), "");
    for file in ["other.db", "cut.db", "text.db", "empty.db", "missing.db"] {
        assert_text(&world.fails(&["restore", file]), &["nothing was restored", file], &[]);
    }
    assert_eq!(world.export(), before);
}

#[test]
fn backups_go_where_the_user_says_rotate_and_can_be_encrypted() {
    let world = World::without_model();
    fs::create_dir(world.root.join("Dropbox")).unwrap();
    world.add("factual", "The mascot is a heron");
    assert_text(&world.ok(&["backup"]), &["state/backups", "Dropbox/aelf"], &[]);
    assert!(files_under(&world.root.join("Dropbox")).is_empty());

    write(&world.root.join("phrase"), "correct horse\r\n");
    write(
        &world.home().config(),
        "backup_dir = '~/Dropbox/aelf'\nbackups_kept = 2\nbackup_passphrase_file = '~/phrase'",
    );
    let (_, sealed) = (back_up(&world), back_up(&world));
    assert_eq!(
        (
            files_under(&world.root.join("Dropbox")).len(),
            files_under(&world.home().dir.join("backups")).len()
        ),
        (2, 0)
    );
    let bytes = fs::read(&sealed).unwrap();
    assert!(
        bytes.starts_with(b"age-encryption.org/v1")
            && memchr::memmem::find(&bytes, b"heron").is_none()
    );

    world.add("factual", "Herons eat fish");
    write(&world.root.join("phrase"), "wrong horse");
    assert_text(&world.fails(&["restore", &sealed]), &["the passphrase does not open it"], &[]);
    write(&world.root.join("phrase"), "correct horse");
    world.ok(&["restore", &sealed]);
    assert_eq!(texts(&world.export()), ["The mascot is a heron"]);
}

#[test]
fn a_page_of_junk_is_named_and_mended_from_the_backup_and_what_is_newer() {
    let world = World::without_model();
    let notes = filler(400);
    world.import_texts(notes[..200].to_vec());
    back_up(&world);
    world.import_texts(notes[200..].to_vec());
    let before: HashSet<String> = world.export().iter().map(|memory| memory.to_string()).collect();
    let store = rusqlite::Connection::open(world.home().store()).unwrap();
    let sql = "SELECT max(pgoffset) FROM dbstat WHERE name = 'memory' AND pagetype = 'leaf'";
    let page: u32 = store.query_one(sql, [], |row| row.get(0)).unwrap();
    drop(store);

    overwrite(&world, page.into(), 4096);
    let chat = world.chat();
    let first_prompt =
        world.pipe("aelf-hook", &[], &chat.payload("UserPromptSubmit", json!({"prompt": "lexer"})));
    assert!(first_prompt.status.success());
    until_mended(&world);

    assert_text(
        &world.check("store").to_string(),
        &["was damaged", "page", "The backup of", "false"],
        &[],
    );
    assert_eq!(
        world.export().iter().map(|memory| memory.to_string()).collect::<HashSet<_>>(),
        before
    );
    let told =
        format!("{first_prompt:?}{}", chat.fire("UserPromptSubmit", json!({"prompt": "hello"})));
    assert_text(&told, &["store was damaged"], &[]);
}

#[test]
fn a_store_that_cannot_be_read_at_all_goes_back_to_the_backup_without_what_was_forgotten() {
    let world = World::without_model();
    let [_, forgotten] =
        ["The mascot is a heron", "The mascot was a crow"].map(|text| world.add("factual", text));
    back_up(&world);
    world.ok(&["forget", &forgotten]);
    overwrite(&world, 0, 8192);
    until_mended(&world);
    assert_eq!(texts(&world.export()), ["The mascot is a heron"]);

    fs::remove_dir_all(world.home().dir.join("damaged")).unwrap();
    assert_eq!(world.check("store")["ok"], true);
}

#[test]
fn with_the_disk_full_hooks_go_on_health_tells_and_the_store_stays_sound() {
    let world = World::without_model();
    world.add("factual", "The staging database listens on port 6543.");
    world.ok(&["daemon", "stop"]);
    // A limit on the size of files fails writes as a full disk does.
    let limited = format!(
        "trap '' XFSZ; ulimit -f 2000; exec '{}' daemon run",
        built().join("aelf").display()
    );
    let mut sidecar = world.command("sh").args(["-c", &limited]).spawn().unwrap();
    until("it listened", || world.run(&["daemon", "status"]).status.success());

    let acknowledged = (0..)
        .take_while(|n| {
            world
                .run(&["add", "learning", &format!("Note {n}: {}", "long ".repeat(4000))])
                .status
                .success()
        })
        .count();
    let chat = world.chat();
    until("health told of it", || {
        assert_text(&world.ask("which port has the staging database?"), &["6543"], &[]);
        chat.fail("make", &unique("error: no target"));
        world.run(&["health"]).stdout.windows(5).any(|word| word == b"jobs ")
    });

    world.ok(&["daemon", "stop"]);
    sidecar.wait().unwrap();
    assert_eq!(
        (world.of_kind("learning").len(), &world.check("store")["ok"]),
        (acknowledged, &json!(true))
    );
}

/// `AELF_TEST_KILLS` makes it longer.
#[test]
fn no_acknowledged_write_is_lost_when_the_sidecar_is_killed_under_sixteen_writers_and_a_dream() {
    let kills: u64 = std::env::var("AELF_TEST_KILLS").map_or(20, |kills| kills.parse().unwrap());
    let (world, done) = (World::without_model(), AtomicBool::new(false));
    let has_written = AtomicBool::new(false);
    let going = || !done.load(Ordering::Relaxed);
    let acknowledged: Vec<String> = thread::scope(|threads| {
        let write = || {
            let texts =
                std::iter::repeat_with(|| format!("{} was written yesterday", unique("entry")))
                    .take_while(|_| going());
            texts
                .filter(|text| world.run(&["add", "learning", text]).status.success())
                .inspect(|_| has_written.store(true, Ordering::Relaxed))
                .collect::<Vec<_>>()
        };
        let writers: Vec<_> = (0..16).map(|_| threads.spawn(write)).collect();
        threads.spawn(|| {
            std::iter::repeat_with(|| world.run(&["dream"])).take_while(|_| going()).count()
        });
        for kill in 0..kills {
            until("a write was acknowledged", || has_written.swap(false, Ordering::Relaxed));
            // The pauses are uneven, and the same in every run.
            thread::sleep(Duration::from_millis(40 + kill * 7919 % 160));
            let pid = || {
                serde_json::from_slice::<serde_json::Value>(
                    &world.run(&["daemon", "start", "--json"]).stdout,
                )
                .ok()?["pid"]
                    .as_i64()
            };
            let pid = std::iter::repeat_with(pid).take(50).flatten().next();
            pid.inspect(|&pid| signal(pid as i32, rustix::process::Signal::KILL));
        }
        done.store(true, Ordering::Relaxed);
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    let kept = world.export();
    let kept: HashSet<&str> = texts(&kept).into_iter().collect();
    println!("{} writes were acknowledged over {kills} kills", acknowledged.len());
    assert!(
        acknowledged.len() >= 16 && acknowledged.iter().all(|text| kept.contains(text.as_str()))
    );
    let store = rusqlite::Connection::open(world.home().store()).unwrap();
    assert_eq!(
        store.query_one("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(),
        "ok"
    );
    assert!(
        fs::read_to_string(world.home().log()).unwrap().matches(" started, pid").count() as u64
            > kills / 2
    );
}
