//! Has the sidecar run an operation, and prints what comes back.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use aelf_hook_client::Home;
use aelf_hook_client::connect::{self, Reply};
use aelf_hook_client::wire::{Tag, read_frame};
use aelf_hookd::ops::{Invocation, Place, Request};
use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;

const START_PATIENCE: Duration = Duration::from_secs(30);
/// Half a million memories with their history.
const MAX_ATTACHMENT_BYTES: u64 = 512 << 20;

pub struct Output {
    pub text: String,
    pub is_well: bool,
}

impl Output {
    pub fn text(text: String) -> Self {
        Self { text, is_well: true }
    }

    pub fn print(self) -> Result<ExitCode> {
        // anstream takes the colours out where they are not wanted. Text without any goes past
        // it, byte for byte.
        match self.text.contains('\x1b') {
            true => anstream::stdout().write_all(self.text.as_bytes())?,
            false => io::stdout().write_all(self.text.as_bytes())?,
        }
        Ok(if self.is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// An invocation with no `--project` or `--global`.
pub fn here(request: Request, json: bool) -> Invocation {
    Invocation { request, place: Place::default(), json }
}

/// Runs an operation, and starts the sidecar for it if need be.
pub fn invoke(home: &Home, invocation: &Invocation) -> Result<Output> {
    let body = serde_json::to_vec(invocation)?;
    follow(home, connect::request(home, Tag::Operation, &body, Instant::now() + START_PATIENCE))
}

/// Runs an operation if a sidecar is there to run it.
pub fn invoke_if_running(home: &Home, invocation: &Invocation) -> Result<Option<Output>> {
    if !connect::is_alive(home) {
        return Ok(None);
    }
    let Ok(stream) = connect::running(home) else { return invoke(home, invocation).map(Some) };
    match connect::exchange(stream, Tag::Operation, &serde_json::to_vec(invocation)?) {
        Ok(Reply { tag: Tag::Leaving, .. }) => Ok(None),
        reply => follow(home, reply).map(Some),
    }
}

fn follow(home: &Home, reply: io::Result<Reply>) -> Result<Output> {
    let explain = |cause: io::Error| match cause.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            anyhow!(
                "the sidecar does not answer. End the `aelf daemon run` process; {} has its pid",
                home.log().display()
            )
        }
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
            anyhow!(
                "the sidecar stopped before it answered. A change is made whole or not at all; check, and try again"
            )
        }
        _ => anyhow!("cannot start the sidecar in {}: {cause}", home.dir.display()),
    };
    let Reply { mut tag, mut body, stream } = reply.map_err(explain)?;
    let mut spinner = None;
    while tag == Tag::Progress {
        let spinner = spinner.get_or_insert_with(|| {
            ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear)
        });
        if !body.is_empty() {
            spinner.set_message(String::from_utf8_lossy(&body).into_owned());
        }
        spinner.tick();
        (tag, body) = read_frame(&stream).map_err(explain)?;
    }
    let text = String::from_utf8(body)?;
    match tag {
        Tag::Done | Tag::Unwell => Ok(Output { text, is_well: tag == Tag::Done }),
        _ => bail!("{text}"),
    }
}

/// A file's text, or that of standard input for `-`.
pub fn read_attachment(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let mut read = || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        source.take(MAX_ATTACHMENT_BYTES + 1).read_to_end(&mut bytes)
    };
    let length = read().with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        length as u64 <= MAX_ATTACHMENT_BYTES,
        "{} is over {} MiB; split it up",
        path.display(),
        MAX_ATTACHMENT_BYTES >> 20
    );
    String::from_utf8(bytes).map_err(|cause| {
        let valid = &cause.as_bytes()[..cause.utf8_error().valid_up_to()];
        anyhow!(
            "{}, line {}: this is not UTF-8; save the file as that",
            path.display(),
            valid.split(|&byte| byte == b'\n').count()
        )
    })
}
