//! The command line. Most commands are the sidecar's operations; those here run in the client.

use std::path::PathBuf;

use aelf_hookd::bench::Lane;
use aelf_hookd::ops::{Place, Request};

use crate::daemon::Daemon;
use crate::mcp::Mcp;
use crate::proxy::Proxy;
use crate::setup::Setup;
use crate::unsetup::Unsetup;

const EXAMPLES: &str = "\
Run `aelf setup` once. After that aelf learns and recalls by itself, and you can look in:

  aelf ui                           see and correct it all, in your browser
  aelf log                          what it has learned here, and why
  aelf why                          what the last prompt got, and why
  aelf lock \"Never push to main\"    pin a rule for every conversation
  aelf forget k3x9a2m               correct it, by the id in any listing or injected line";

/// Long-term memory for Claude Code: local, quiet and fast
#[derive(clap::Parser)]
#[command(name = "aelf", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub place: Place,
    /// Print JSON
    #[arg(long, global = true, help_heading = "Options of every command")]
    pub json: bool,
}

#[derive(clap::Subcommand)]
pub enum Command {
    Setup(Setup),
    Unsetup(Unsetup),
    #[command(flatten)]
    Operation(Box<Request>),
    Mcp(Mcp),
    Proxy(Proxy),
    Bench(Bench),
    #[command(subcommand)]
    Daemon(Daemon),
    /// Print a shell's completion script
    Completions {
        /// bash, zsh, fish, elvish or powershell
        shell: clap_complete::Shell,
    },
    /// Write the manual pages into a folder
    #[command(hide = true)]
    Man {
        folder: PathBuf,
    },
    /// Print the reference of the commands, or of the MCP server, as Markdown
    #[command(hide = true)]
    Reference {
        #[arg(long)]
        mcp: bool,
    },
}

/// Measure recall on a labelled set, in a throw-away store, and print JSON
#[derive(clap::Args)]
pub struct Bench {
    /// A folder with memories.jsonl and queries.jsonl [default: a small built-in set]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// The k of hit_at_k
    #[arg(long, default_value_t = 5, value_name = "K")]
    pub top_k: usize,
    /// The lanes to rank with
    #[arg(long, value_delimiter = ',', default_value = "keyword,semantic,graph")]
    pub lanes: Vec<Lane>,
}
