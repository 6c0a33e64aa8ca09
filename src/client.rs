//! Has the sidecar run an operation, and prints what comes back.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use aelf_agents::{VARIABLES, actor_of};
use aelf_hook_client::Home;
use aelf_hook_client::connect::{self, Reply};
use aelf_hook_client::wire::{FROM_A_PROGRAM, Hello, ON_A_TERMINAL, Tag, read_frame};
use aelf_hookd::ops::{Invocation, Place, Request, Share, SkillOps};
use aelf_memory::policy::Right;
use aelf_memory::text::decode;
use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;

use crate::{skills, target};

const START_TIMEOUT: Duration = Duration::from_secs(30);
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

    /// Without colours.
    pub fn plain(&self) -> String {
        anstream::adapter::strip_str(&self.text).to_string()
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

/// A caller of one home's sidecar.
#[derive(Clone)]
pub struct Client {
    pub home: Home,
    pub hello: Hello,
}

impl Client {
    pub fn new(home: Home) -> Self {
        let is_on_a_terminal =
            io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
        let hello = Hello::of_this_process(VARIABLES);
        Self { home, hello: if is_on_a_terminal { hello.with(ON_A_TERMINAL, 1) } else { hello } }
    }

    /// The same, but never in the user's name.
    pub fn for_a_program(self) -> Self {
        Self { hello: self.hello.with(FROM_A_PROGRAM, 1), ..self }
    }

    /// Runs an operation, and starts the sidecar for it if need be.
    pub fn invoke(&self, mut invocation: Invocation) -> Result<Output> {
        self.prepare(&mut invocation.request)?;
        let (body, deadline) = (serde_json::to_vec(&invocation)?, Instant::now() + START_TIMEOUT);
        follow(
            &self.home,
            connect::request(&self.home, &self.hello, Tag::Operation, &body, deadline),
        )
    }

    /// Shows a person at a terminal what `aelf share` would send, and asks.
    pub fn confirm_sharing(&self, Invocation { request, place, json }: &Invocation) -> Result<()> {
        if matches!(request, Request::Share(share) if !share.dry_run && !share.yes)
            && !json
            && io::stdin().is_terminal()
        {
            let request = Request::Share(Share::preview());
            self.invoke(Invocation { request, place: place.clone(), json: false })?.print()?;
            ensure!(says_yes()?, "nothing was shared");
        }
        Ok(())
    }

    /// Runs an operation if a sidecar is there to run it.
    pub fn invoke_if_running(&self, invocation: Invocation) -> Result<Option<Output>> {
        if !connect::is_alive(&self.home) {
            return Ok(None);
        }
        let Ok(stream) = connect::running(&self.home) else {
            return self.invoke(invocation).map(Some);
        };
        match connect::exchange(
            stream,
            &self.hello,
            Tag::Operation,
            &serde_json::to_vec(&invocation)?,
        ) {
            Ok(Reply { tag: Tag::Leaving, .. }) => Ok(None),
            reply => follow(&self.home, reply).map(Some),
        }
    }

    /// The part of an operation that needs the caller's own streams or environment.
    fn prepare(&self, request: &mut Request) -> Result<()> {
        match request {
            Request::Import(import) if import.is_json() => {
                import.lines = Some(read_attachment(&import.file)?)
            }
            Request::Health(health) => health.wiring = target::check_wired(&self.hello)?,
            Request::Skill(SkillOps::Sync(sync)) => {
                if sync.repository.is_some() {
                    actor_of(&self.hello).may(Right::FetchSkills)?;
                }
                skills::sync(&self.home, sync.repository.as_deref(), sync.remove)?;
            }
            _ => {}
        }
        Ok(())
    }
}

pub fn says_yes() -> Result<bool> {
    eprint!("Type yes to go on: ");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(answer.trim().eq_ignore_ascii_case("yes"))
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
fn read_attachment(path: &Path) -> Result<String> {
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
    Ok(decode(&bytes).with_context(|| path.display().to_string())?.into_owned())
}
