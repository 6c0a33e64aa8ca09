//! The whole life of a hook process.
//!
//! Whatever happens, it exits with 0, within its budget, having printed a complete answer or
//! nothing.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, panic, process, thread};

use crate::wire::{self, Hello, Tag, write_frame};
use crate::{Home, connect, platform};

const BUDGET: Duration = Duration::from_millis(150);
/// SessionStart is the cold start, and nobody is typing yet.
const SESSION_START_BUDGET: Duration = Duration::from_secs(2);
/// Kept back from the budget for starting and ending the process.
const EXIT_MARGIN: Duration = Duration::from_millis(10);
/// Ten times the largest payload seen from an agent, an edit of a large file.
pub const MAX_PAYLOAD_BYTES: u64 = 32 << 20;
/// The miss file stops growing here if no sidecar ever comes to read it.
const MAX_MISSES: u64 = 1 << 16;

/// The input with which `aelf setup` sees that a hook gets through.
pub const PING: &[u8] = br#"{"hook_event_name":"AelfPing"}"#;

/// In the miss file: a SessionStart, whose briefing is still owed.
pub const MISSED_SESSION_START: u8 = b'S';
const MISSED_OTHER: u8 = b'.';

static IS_SESSION_START: OnceLock<bool> = OnceLock::new();

/// What to do with the sidecar's answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Print,
    Discard,
}

/// Forwards standard input to the sidecar, with those of the `variables` that are set.
pub fn forward(answer: Answer, variables: &[&[&str]]) {
    let started = Instant::now();
    panic::set_hook(Box::new(|_| process::exit(0)));
    let [dir, cache] = ["--home", "--cache"].map(|flag| argument(flag).map(PathBuf::from));
    let Ok(home) = Home::from_env_or(dir, cache) else { return };
    let watched = home.clone();
    // One watchdog covers every call that can block: stdin, connect, write and read.
    thread::spawn(move || {
        while let Some(left) = deadline(started).checked_duration_since(Instant::now()) {
            thread::sleep(left);
        }
        let _never_mid_print = io::stdout().lock();
        count_miss(&watched);
        process::exit(0);
    });
    if relay(&home, &hello(variables), answer, started).is_err() {
        let _never_twice = io::stdout().lock();
        count_miss(&home);
        process::exit(0);
    }
}

fn hello(variables: &[&[&str]]) -> Hello {
    let mut hello = Hello::of_this_process(variables).with(wire::CLIENT_PID, platform::parent_id());
    for (flag, name) in [("--agent", wire::AGENT), ("--event", wire::EVENT)] {
        if let Some(value) = argument(flag) {
            hello = hello.with(name, value.display());
        }
    }
    hello
}

fn relay(home: &Home, hello: &Hello, answer: Answer, started: Instant) -> io::Result<()> {
    let mut payload = Vec::with_capacity(1 << 16);
    io::stdin().take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut payload)?;
    if payload.len() as u64 > MAX_PAYLOAD_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    if payload.is_empty() {
        return Ok(());
    }
    IS_SESSION_START.get_or_init(|| is_session_start(hello, &payload));
    let reply = connect::request(home, hello, Tag::Hook, &payload, deadline(started))?;
    if reply.tag != Tag::Done {
        return Err(io::ErrorKind::InvalidData.into());
    }
    // An agent may pass anything but a JSON object to the model as it is.
    if answer == Answer::Print && reply.body.starts_with(b"{\"") && reply.body.ends_with(b"}\n") {
        let mut stdout = io::stdout().lock();
        stdout.write_all(&reply.body)?;
        stdout.flush()?;
        let _ = write_frame(&reply.stream, Tag::Printed, b"");
        process::exit(0);
    }
    Ok(())
}

/// Needs no parser: inside a JSON string, these quotes would be escaped.
fn is_session_start(hello: &Hello, payload: &[u8]) -> bool {
    const NAME: &[u8] = b"\"SessionStart\"";
    hello.variable(wire::EVENT).is_some_and(|event| event.eq_ignore_ascii_case("SessionStart"))
        || payload.len() < 8192 && payload.windows(NAME.len()).any(|bytes| bytes == NAME)
}

fn deadline(started: Instant) -> Instant {
    let chosen = env::var("AELF_HOOK_BUDGET_MS").ok().and_then(|ms| ms.parse::<u32>().ok());
    let mut budget = chosen.map_or(BUDGET, |ms| Duration::from_millis(ms.into()));
    if IS_SESSION_START.get() == Some(&true) {
        budget = budget.max(SESSION_START_BUDGET);
    }
    started + budget.saturating_sub(EXIT_MARGIN)
}

fn count_miss(home: &Home) {
    let session_start = IS_SESSION_START.get() == Some(&true);
    if let Ok(mut file) = platform::open_private(&home.misses())
        && file.metadata().is_ok_and(|file| file.len() < MAX_MISSES)
    {
        let _ = file.write_all(&[if session_start { MISSED_SESSION_START } else { MISSED_OTHER }]);
    }
}

/// The value after `flag`. Setup passes its folders on, as the agent may not have the variables.
fn argument(flag: &str) -> Option<OsString> {
    env::args_os().skip_while(|argument| argument != flag).nth(1)
}
