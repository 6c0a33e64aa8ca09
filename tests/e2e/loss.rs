//! Nothing is lost to a typo, an emptied file, a full disk or time.

use std::fs;

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::support::*;

fn backups(world: &World) -> Vec<std::path::PathBuf> {
    files_under(&world.home().dir.join("backups"))
}

#[test]
fn a_broken_config_takes_no_plain_backup_deletes_none_and_keeps_no_more_than_was_asked() {
    let world = World::without_model();
    write(&world.root.join("phrase"), "a long passphrase");
    let sound =
        format!("backups_kept = 30\nbackup_passphrase_file = {:?}\n", world.root.join("phrase"));
    write(&world.home().config(), &sound);
    world.add("factual", "Refunds take five days");
    world.ok(&["backup"]);
    let taken = backups(&world);
    write(&world.home().config(), sound + "exchange_dys = 0\nbudget_tokens = 70");
    world.ok(&["daemon", "stop"]);

    assert_text(&world.fails(&["backup"]), &["config.toml", "exchange_dys"], &[]);
    let chat = world.chat();
    chat.say("add tests for the cart module");
    chat.stop("The cart module has its tests.");
    assert_eq!(world.json(&["dream"])["backup"], serde_json::Value::Null);
    assert_eq!((backups(&world), world.of_kind("exchange").len()), (taken, 0));
    assert_eq!(world.check("config")["ok"], false);
}

#[test]
fn an_emptied_or_deleted_store_comes_back_from_its_backup_which_is_not_rotated_out() {
    for (is_deleted, is_running) in [(false, false), (true, false), (true, true)] {
        let world = World::without_model();
        write(&world.home().config(), "backups_kept = 1");
        world.add("factual", "Refunds take five days");
        world.ok(&["backup"]);
        let good = backups(&world);
        if !is_running {
            world.ok(&["daemon", "stop"]);
        }
        let store = world.home().store();
        if is_deleted { fs::remove_file(store) } else { fs::write(store, "") }.unwrap();
        until("the backup was restored", || {
            world.run(&["health"]).stdout.windows(12).any(|words| words == b"was restored")
        });
        assert_eq!(world.check("store")["ok"], false);
        assert_eq!(texts(&world.export()), ["Refunds take five days"]);
        world.ok(&["backup"]);
        assert!(good[0].exists());
    }
}

#[test]
fn a_restore_says_what_came_back_and_is_refused_if_that_is_nothing() {
    let world = World::without_model();
    let take = || world.json(&["backup"])["backups"][0]["path"].as_str().unwrap().to_owned();
    let (empty, id) = (take(), world.add("factual", "Refunds take five days"));
    let full = take();
    assert_text(
        &world.fails(&["restore", &empty]),
        &["nothing was restored", "has no memory"],
        &[],
    );
    assert_text(&world.ok(&["restore", &full]), &["Nothing came back"], &["Restored"]);
    world.ok(&["update", &id, "Refunds take a year"]);
    assert_text(&world.ok(&["restore", &full]), &["Restored 1 memory"], &[]);
}

#[test]
fn a_start_removes_only_its_own_working_copies() {
    let world = World::without_model();
    let [own, users] = [".tmpAb12Cd/memory.db", "notes/plan.md"]
        .map(|file| world.home().dir.join("work").join(file));
    [&own, &users].into_iter().for_each(|file| write(file, "x"));
    world.ok(&["wait"]);
    assert_eq!([own.exists(), users.exists()], [false, true]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_pause_that_could_not_be_written_is_not_in_force() {
    let world = World::without_model();
    let ignoring = ["-c", "trap '' XFSZ; exec \"$0\" daemon run"];
    let mut sidecar = world.command("sh").args(ignoring).arg(built().join("aelf")).spawn().unwrap();
    until("it came up", || world.home().socket().is_ok_and(|socket| socket.exists()));
    world.ok(&["wait"]);
    let limit = |bytes| {
        prlimit(
            Pid::from_raw(world.pid()),
            Resource::Fsize,
            Rlimit { current: bytes, maximum: None },
        )
        .unwrap()
    };
    limit(Some(1));
    for command in ["pause", "exclude"] {
        world.fails(&[command]);
    }
    limit(None);
    assert_text(&world.check("capture").to_string(), &[], &["PAUSED", "excluded"]);
    assert_eq!(world.json(&["pause"])["changed"], true);
    world.ok(&["daemon", "stop"]);
    sidecar.wait().unwrap();
}

#[test]
fn keep_both_and_an_undone_dream_hold_for_good() {
    let world = World::without_model();
    let pair = |thing: &str| {
        ["The ", ""]
            .map(|start| world.add("factual", &format!("{start}{thing} is cleared on Mondays")))
    };
    let [one, other] = pair("cache");
    world.ok(&["keep-both", &one, &other]);
    pair("queue");
    let dreamt = world.json(&["dream"]);
    assert_eq!(dreamt["counts"]["merged"], 1);
    world.ok(&["undo", dreamt["change"].as_str().unwrap()]);
    world.ok(&["daemon", "stop"]);
    let store = rusqlite::Connection::open(world.home().store()).unwrap();
    store.execute("UPDATE mark SET at = at - 400 * 86400000", []).unwrap();
    drop(store);
    world.ok(&["gc"]);
    world.ok(&["dream", "--all"]);
    assert_eq!(world.export().len(), 4);
}

#[test]
fn indexes_are_read_in_any_order_beside_a_writer_and_the_idlest_are_dropped() {
    let world = World::without_model();
    world.add("factual", "Refunds take five days");
    let everywhere = world.at(&world.root);
    std::thread::scope(|threads| {
        for user in [&*world, &everywhere] {
            threads.spawn(|| (0..40).for_each(|_| _ = user.ok(&["search", "refunds"])));
            threads.spawn(|| {
                (0..20).for_each(|_| _ = user.ok(&["add", "fact", &unique("Refund"), "--global"]))
            });
        }
    });
    (0..210).for_each(|user| {
        _ = world.ok(&["search", "refunds", "--namespace", &format!("user{user}")])
    });
    until("some were dropped", || {
        world.json(&["daemon", "status"])["indexes_loaded"].as_u64().unwrap() <= 200
    });
    assert_text(&world.ok(&["search", "refunds five days"]), &["five days"], &[]);
}

#[test]
fn an_exclusion_outlives_the_store_whose_loss_is_told_even_with_no_backup() {
    let world = World::without_model();
    world.ok(&["exclude"]);
    world.ok(&["daemon", "stop"]);
    fs::remove_file(world.home().store()).unwrap();
    assert_text(&world.check("store").to_string(), &["empty or gone", "There was no backup"], &[]);
    assert_text(&world.check("capture").to_string(), &["shop is excluded"], &[]);
}
