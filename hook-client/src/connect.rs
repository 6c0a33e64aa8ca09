//! Reaches the sidecar, and starts it when there is none.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use interprocess::local_socket::{GenericFilePath, Stream, prelude::*};

use crate::home::{Home, beside_this_executable};
use crate::platform::{create_private_dir, open_private};
use crate::wire::{Hello, Tag, read_frame, write_frame};

const RETRY_PAUSE: Duration = Duration::from_millis(1);
/// How long a sidecar that was launched gets to take its lock before another is launched.
const RELAUNCH_AFTER: Duration = Duration::from_secs(2);
/// A working sidecar sends something every second, so one that is silent this long is stuck.
const SILENCE_LIMIT: Duration = Duration::from_secs(15);
/// All that the sidecar inherits. A hook's environment also holds API keys.
const INHERITED: [&str; 8] =
    ["HOME", "LANG", "ORT_DYLIB_PATH", "PATH", "SSL_CERT_DIR", "SSL_CERT_FILE", "TZ", "TZDIR"];

/// The first frame of an answer, and the stream on which any others follow.
pub struct Reply {
    pub tag: Tag,
    pub body: Vec<u8>,
    pub stream: Stream,
}

/// Sends one request. `deadline` bounds the wait for a sidecar, not for its answer.
pub fn request(
    home: &Home,
    hello: &Hello,
    tag: Tag,
    body: &[u8],
    deadline: Instant,
) -> io::Result<Reply> {
    loop {
        let stream = running(home).or_else(|_| start(home, deadline))?;
        let reply = exchange(stream, hello, tag, body)?;
        if reply.tag != Tag::Leaving {
            return Ok(reply);
        }
        pause_before(deadline)?;
    }
}

/// Sends one request on an open stream.
pub fn exchange(stream: Stream, hello: &Hello, tag: Tag, body: &[u8]) -> io::Result<Reply> {
    stream.set_recv_timeout(Some(SILENCE_LIMIT))?;
    stream.set_send_timeout(Some(SILENCE_LIMIT))?;
    let mut out = BufWriter::new(&stream);
    write_frame(&mut out, Tag::Hello, &hello.encode())?;
    write_frame(&mut out, tag, body)?;
    out.flush()?;
    drop(out);
    let (tag, body) = read_frame(&stream)?;
    Ok(Reply { tag, body, stream })
}

/// Connects to a sidecar that is already running.
pub fn running(home: &Home) -> io::Result<Stream> {
    Stream::connect(home.socket()?.to_fs_name::<GenericFilePath>()?)
}

/// Whether a sidecar holds this home, even one that is starting, frozen or on its way out.
pub fn is_alive(home: &Home) -> bool {
    fs::File::open(home.life_lock()).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

fn start(home: &Home, deadline: Instant) -> io::Result<Stream> {
    create_private_dir(&home.dir)?;
    let turn = open_private(&home.start_lock())?;
    let mut launched: Option<Instant> = None;
    loop {
        if let Ok(stream) = running(home) {
            return Ok(stream);
        }
        if launched.is_some()
            && let Ok(reason) = fs::read_to_string(home.start_failure())
        {
            return Err(io::Error::other(reason));
        }
        let due = launched.is_none_or(|at| at.elapsed() > RELAUNCH_AFTER);
        if due && turn.try_lock().is_ok() && !is_alive(home) {
            let _ = fs::remove_file(home.start_failure());
            // The child starts the sidecar and exits. An agent may kill the descendants of
            // a hook that times out, and only an orphan escapes that.
            sidecar_command(home)?.arg("--detach").status()?;
            launched = Some(Instant::now());
        }
        pause_before(deadline)?;
    }
}

/// The command that runs the sidecar, cut off from this process's streams and secrets.
pub fn sidecar_command(home: &Home) -> io::Result<Command> {
    let mut command = Command::new(beside_this_executable("aelf")?);
    command
        .args(["daemon", "run"])
        .env_clear()
        .envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))))
        .env("AELF_HOME", &home.dir)
        .env("AELF_CACHE", &home.cache)
        .env("ORT_DISABLE_TELEMETRY", "1")
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Ok(command)
}

fn pause_before(deadline: Instant) -> io::Result<()> {
    if Instant::now() >= deadline {
        return Err(io::Error::new(ErrorKind::TimedOut, "the sidecar did not come up in time"));
    }
    thread::sleep(RETRY_PAUSE);
    Ok(())
}
