//! The command line. Most commands are the sidecar's operations; those here run in the client.

use std::path::PathBuf;

use aelf_hookd::bench::Lane;
use aelf_hookd::ops::{Place, Request};
use clap::{CommandFactory, Parser};

use crate::daemon::Daemon;
use crate::mcp::Mcp;
use crate::proxy::Proxy;
use crate::setup::Setup;
use crate::unsetup::Unsetup;

const HELP_WIDTH: usize = 100;
const EXAMPLES: &str = "\
Run `aelf setup` once. After that aelf learns and recalls by itself, and you can look in:

  aelf ui                           see and correct it all, in your browser
  aelf log                          what it has learned here, and why
  aelf why                          what the last prompt got, and why
  aelf lock \"Never push to main\"    pin a rule for this project; --global for all
  aelf forget k3x9a2m               correct it, by the id in any listing or injected line";

/// The headings of the list of commands, each with the command that it starts at.
const HEADINGS: [(&str, &str); 13] = [
    ("setup", "Setting up"),
    ("add", "Memories"),
    ("context", "Recall and feedback"),
    ("log", "Looking in"),
    ("next", "Review"),
    ("onboard", "Projects"),
    ("lesson", "The agent and its user"),
    ("believe", "Reasoning"),
    ("pause", "What is learned"),
    ("dream", "Upkeep"),
    ("import", "Moving and sharing"),
    ("projects", "Status"),
    ("mcp", "Other ways in"),
];

/// Exits on a mistake, or a request for help. Only then is the help laid out.
pub fn parse() -> Cli {
    Cli::try_parse()
        .unwrap_or_else(|error| with_headings().try_get_matches().err().unwrap_or(error).exit())
}

fn with_headings() -> clap::Command {
    let heading = |command: &clap::Command| {
        HEADINGS.iter().find(|(first, _)| *first == command.get_name()).map(|(_, text)| *text)
    };
    let commands: Vec<_> = Cli::command().get_subcommands().cloned().collect();
    let mut template = "{about}\n\n{usage-heading} {usage}\n\n".to_owned();
    for group in commands.chunk_by(|_, next| heading(next).is_none()) {
        let list = clap::Command::new("").subcommands(group).disable_help_subcommand(true);
        let list = list.max_term_width(HELP_WIDTH).help_template("{subcommands}").render_help();
        template += &format!("{}:\n{}\n", heading(&group[0]).unwrap_or_default(), list.ansi());
    }
    Cli::command().help_template(template + "Options:\n{options}{after-help}")
}

/// Long-term memory for Claude Code: local, quiet and fast
#[derive(clap::Parser)]
#[command(name = "aelf", version, after_help = EXAMPLES, max_term_width = HELP_WIDTH)]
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
