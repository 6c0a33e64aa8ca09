//! The `aelf` command: parses, calls and prints.

mod cli;
mod client;
mod daemon;
mod reference;
mod setup;
mod wiring;

use std::io::{self, Write};
use std::process::ExitCode;

use aelf_hook_client::Home;
use aelf_hookd::bench::DataSet;
use aelf_hookd::ops::{Invocation, Request};
use anstyle::AnsiColor;
use anyhow::Result;
use clap::Parser;
use cli::{Bench, Cli, Command};

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(code) => code,
        // The reader of the output has had enough, as `head` does.
        Err(cause)
            if cause
                .downcast_ref::<io::Error>()
                .is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(cause) => {
            let style = AnsiColor::Red.on_default().bold();
            let _ = writeln!(anstream::stderr(), "{style}error:{style:#} {cause:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(Cli { command, place, json }: Cli) -> Result<ExitCode> {
    let home = Home::from_env()?;
    let reply = match command {
        Command::Setup(setup) => setup.run(&home, json)?,
        Command::Unsetup(unsetup) => unsetup.run(&home, json)?,
        Command::Daemon(daemon) => daemon.run(&home, json)?,
        Command::Bench(options) => bench(&options, &home)?,
        Command::Reference => client::Output::text(reference::markdown()),
        Command::Operation(mut request) => {
            if let Some((path, content)) = request.attachment() {
                *content = client::read_attachment(path)?;
            }
            if let Request::Health(health) = &mut request {
                health.wiring = wiring::check(&wiring::candidates()?);
            }
            client::invoke(&home, &Invocation { request, place, json })?
        }
    };
    reply.print()
}

fn bench(options: &Bench, home: &Home) -> Result<client::Output> {
    let data = options.data.as_deref().map_or_else(|| Ok(DataSet::built_in()), DataSet::read)?;
    let report = data.measure(&aelf_hookd::model_files(home), &options.lanes, options.top_k)?;
    Ok(client::Output::text(format!("{}\n", serde_json::to_string_pretty(&report)?)))
}
