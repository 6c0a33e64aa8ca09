//! Starting, stopping and being the sidecar.

use std::thread;
use std::time::{Duration, Instant};

use aelf_hook_client::wire::{Hello, Tag};
use aelf_hook_client::{Home, connect};
use aelf_hookd::ops::{Request, Status, Stop};
use anyhow::{Result, ensure};

use crate::client::{self, Client, Output};

const STOP_TIMEOUT: Duration = Duration::from_secs(15);

/// Look after the sidecar, which otherwise starts by itself when it is needed
#[derive(clap::Subcommand)]
pub enum Daemon {
    /// Say whether it is running; exits with 1 if not
    Status,
    /// Start it, if it is not running
    Start,
    /// Stop it, once it has stored what it was told
    Stop,
    /// Be the sidecar, in the foreground
    Run {
        /// Leave it running in the background
        #[arg(long)]
        detach: bool,
    },
}

impl Daemon {
    pub fn run(self, client: &Client, json: bool) -> Result<Output> {
        let home = &client.home;
        let status = client::here(Request::Status(Status {}), json);
        let not_running = if json {
            "{\"running\":false,\"pid\":null}\n"
        } else {
            "The sidecar is not running.\n"
        };
        match self {
            Self::Status => {
                let running = client.invoke_if_running(status)?;
                return Ok(running.unwrap_or(Output { text: not_running.into(), is_well: false }));
            }
            Self::Start => return client.invoke(status),
            Self::Stop => {
                let stopped = if json { not_running } else { "The sidecar is stopped.\n" };
                return stop(home).map(|()| Output::text(stopped.into()));
            }
            // Nobody waits for it: this process exits at once, and the system adopts it.
            Self::Run { detach: true } => drop(connect::sidecar_command(home)?.spawn()?),
            Self::Run { detach: false } => aelf_hookd::run(home.clone())?,
        }
        Ok(Output::text(String::new()))
    }
}

/// Returns once the sidecar has gone.
pub fn stop(home: &Home) -> Result<()> {
    let started = Instant::now();
    while connect::is_alive(home) {
        ensure!(
            started.elapsed() < STOP_TIMEOUT,
            "the sidecar does not stop. End the `aelf daemon run` process"
        );
        // It may be too early in its life to listen, or on its way out already.
        if let Ok(stream) = connect::running(home) {
            let stop = serde_json::to_vec(&client::here(Request::Stop(Stop {}), false))?;
            let _ = connect::exchange(stream, &Hello::default(), Tag::Operation, &stop);
        }
        thread::sleep(Duration::from_millis(3));
    }
    Ok(())
}
