//! The `aelf` command: parses, calls and prints.

mod cli;
mod client;
mod daemon;
mod glance;
mod mcp;
mod proxy;
mod reference;
mod seeds;
mod setup;
mod skills;
mod target;
mod unsetup;

use std::io::{self, Write};
use std::process::ExitCode;

use aelf_hook_client::Home;
use aelf_hookd::bench::DataSet;
use aelf_hookd::ops::{Invocation, Request};
use anstyle::AnsiColor;
use anyhow::Result;
use clap::CommandFactory;
use cli::{Bench, Cli, Command};
use client::{Client, Output};

fn main() -> ExitCode {
    match run(cli::parse()) {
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
    let client = Client::new(Home::from_env()?);
    let reply = match command {
        Command::Setup(setup) => setup.run(&client, json)?,
        Command::Unsetup(unsetup) => unsetup.run(&client, json)?,
        Command::Daemon(daemon) => daemon.run(&client, json)?,
        Command::Mcp(mcp) => return mcp.serve(client, place, json),
        Command::Proxy(proxy) => return proxy.serve(client, place, json),
        Command::Bench(options) => bench(&options, &client.home)?,
        Command::Reference { mcp } => {
            Output::text(if mcp { mcp::reference()? } else { reference::markdown() })
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "aelf", &mut script);
            Output::text(String::from_utf8(script)?)
        }
        Command::Man { folder } => clap_mangen::generate_to(Cli::command(), folder)
            .map(|()| Output::text(String::new()))?,
        Command::Operation(request) => match (Invocation { request: *request, place, json }) {
            invocation @ Invocation { request: Request::Statusline(_), .. } => {
                glance::status_line(client, invocation)?
            }
            invocation @ Invocation { request: Request::Ui(_), .. } => {
                glance::open_page(&client, invocation)?
            }
            invocation => {
                client.confirm_sharing(&invocation)?;
                client.invoke(invocation)?
            }
        },
    };
    reply.print()
}

fn bench(options: &Bench, home: &Home) -> Result<Output> {
    let data = options.data.as_deref().map_or_else(|| Ok(DataSet::built_in()), DataSet::read)?;
    let report = data.measure(&aelf_hookd::model_files(home), &options.lanes, options.top_k)?;
    Ok(Output::text(format!("{}\n", serde_json::to_string_pretty(&report)?)))
}
