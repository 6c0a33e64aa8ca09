//! A hook never hurts: it exits with 0, on time, and prints a whole answer or nothing.

use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::{fs, thread};

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

const EVENTS: [&str; 4] = ["UserPromptSubmit", "PreToolUse", "PostToolUseFailure", "Stop"];

#[track_caller]
fn assert_harmless(user: &User, input: impl Fn(&str) -> Vec<u8>) {
    for event in EVENTS {
        let done =
            user.with_real_budget().pipe(executable_for(event), &["--unknown-flag"], &input(event));
        assert!(
            done.status.code() == Some(0) && done.stdout.is_empty() && done.stderr.is_empty(),
            "{event}: {done:?}"
        );
    }
}

fn assert_ordinary_events_harmless(user: &User) {
    assert_harmless(user, |event| user.chat().payload(event, json!({"prompt": "hello"})));
}

#[test]
fn bad_input_is_harmless() {
    let world = World::without_model();
    world.ok(&["wait"]);
    let huge = world.chat().payload("UserPromptSubmit", json!({"prompt": "é ".repeat(3_400_000)}));
    let inputs: [&[u8]; 8] = [
        b"",
        b"{\"hook_event_name\": \"UserPro",
        b"\xff\x00\xfe\x01",
        b"[1, 2]",
        b"{\"hook_event_name\": \"FromTheFuture\"}",
        b"{\"hook_event_name\": \"UserPromptSubmit\", \"prompt\": 7}",
        &huge,
        &vec![b'['; 33 << 20],
    ];
    for input in inputs {
        assert_harmless(&world, |_| input.to_vec());
    }
    world.add("factual", "The sidecar lives on");
}

#[test]
fn stdin_that_never_closes_is_harmless() {
    let world = World::without_model();
    for event in EVENTS {
        let mut hook = world.with_real_budget().spawn(executable_for(event), &[]);
        let _held_open = hook.stdin.take();
        let done = hook.wait_with_output().unwrap();
        assert!(done.status.success() && done.stdout.is_empty());
    }
}

#[test]
fn a_sidecar_that_is_absent_or_cannot_start_is_harmless() {
    let world = World::without_model();
    assert_ordinary_events_harmless(&world);
    world.ok(&["wait"]);

    let alone = world.installed_in("hooks-only").with("AELF_HOME", world.root.join("other"));
    fs::remove_file(alone.executables.join("aelf")).unwrap();
    assert_ordinary_events_harmless(&alone);

    // Permissions would not stop root, which may be running this.
    write(&world.root.join("file"), "");
    let unwritable = world.with("AELF_HOME", world.root.join("file/state"));
    assert_ordinary_events_harmless(&unwritable);
    assert_text(&unwritable.fails(&["stats"]), &["cannot start the sidecar"], &[]);
}

#[test]
fn a_frozen_sidecar_costs_the_budget_and_the_briefing_comes_with_the_next_prompt() {
    let world = World::without_model();
    world.add("preference", "Always write the changelog in French.");
    let (pid, chat) = (world.pid(), world.with_real_budget().chat());

    signal(pid, Signal::STOP);
    assert_ordinary_events_harmless(&world);
    assert_eq!(chat.start("startup"), "");
    signal(pid, Signal::CONT);

    let chat = Chat { user: world.clone(), ..chat };
    assert_text(&chat.say("hello"), &["in French"], &[]);
    assert_eq!(chat.say("hello again"), "");
    assert_text(&world.check("hooks").to_string(), &["5 unanswered in time"], &[]);
}

#[test]
fn a_sidecar_that_answers_junk_is_harmless() {
    let world = World::without_model();
    fs::create_dir(world.home().dir).unwrap();
    let listener = UnixListener::bind(world.home().socket().unwrap()).unwrap();
    let answers: [&[u8]; 5] = [
        b"",
        b"junk junk junk\n",
        b"aelfD\xff\x00\x00\x00{\"cut",
        b"aelfD\x05\x00\x00\x00plain",
        b"aelfD\xff\xff\xff\xff",
    ];
    let impostor = thread::spawn(move || {
        for answer in answers.iter().flat_map(|answer| [answer; EVENTS.len()]) {
            let (mut stream, _) = listener.accept().unwrap();
            let _ = stream.read(&mut [0; 4096]).and_then(|_| stream.write_all(answer));
        }
    });
    for _ in answers {
        for event in EVENTS {
            let done = world.pipe(executable_for(event), &[], b"{}");
            assert!(done.status.success() && done.stdout.is_empty(), "{done:?}");
        }
    }
    impostor.join().unwrap();
}

#[test]
fn a_prompt_is_answered_while_the_writer_is_blocked_and_health_says_that_capture_stalls() {
    let world = World::new();
    world.add("factual", "The staging database listens on port 6543.");
    world.ok(&["wait"]);
    let other_program = rusqlite::Connection::open(world.home().store()).unwrap();
    other_program.execute_batch("BEGIN IMMEDIATE").unwrap();

    assert_text(&world.ask("Which port does the staging database use?"), &["6543"], &[]);
    assert_eq!(world.in_repository("new").ask("Remember that the mascot is a heron"), "");
    until("health noticed", || world.check("capture")["ok"] == false);
    assert!(!world.run(&["health"]).status.success());

    drop(other_program);
    until("capture went on", || world.check("capture")["ok"] == true);
}

#[test]
fn every_recorded_payload_is_understood() {
    let world = World::without_model();
    let chat = world.chat();
    for payload in files_under(&fixture("payloads")) {
        chat.replay(payload.file_stem().unwrap().to_str().unwrap());
    }
    world.ok(&["wait"]);
    let counted: Vec<_> = world.health()["counters"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(counted, ["events handled"]);
}

#[test]
fn the_hooks_link_no_store_model_or_runtime() {
    let holds = |name: &str, word: &str| {
        memchr::memmem::find(&fs::read(built().join(name)).unwrap(), word.as_bytes()).is_some()
    };
    for library in ["sqlite3", "OrtGetApiBase", "Tokio 1.x runtime", "serde_json"] {
        assert!(
            holds("aelf", library) && !EXECUTABLES[1..].iter().any(|hook| holds(hook, library)),
            "{library}"
        );
    }
}
