//! Writes docs/reference.md from the definitions that the command line is parsed with.

use clap::{Arg, Command, CommandFactory};

use crate::cli::Cli;

pub fn markdown() -> String {
    let root = Cli::command();
    let mut page =
        "# Command reference\n\nWritten by `aelf reference`. Every command takes these options:\n"
            .to_owned();
    page += &options(&root);
    for command in root.get_subcommands().filter(|command| !command.is_hide_set()) {
        page += &section(command, "aelf");
    }
    page
}

fn section(command: &Command, parent: &str) -> String {
    let name = format!("{parent} {}", command.get_name());
    let about = command
        .get_long_about()
        .or(command.get_about())
        .map(ToString::to_string)
        .unwrap_or_default();
    let (summary, more) = about.split_once('\n').unwrap_or((&about, ""));
    let aliases: String =
        command.get_visible_aliases().map(|alias| format!(" Also `{parent} {alias}`.")).collect();
    let arguments: String =
        command.get_positionals().map(|argument| format!(" {}", label(argument))).collect();
    let text = format!("{summary}.{aliases}\n{more}");
    let subcommands: String =
        command.get_subcommands().map(|subcommand| section(subcommand, &name)).collect();
    format!("\n## `{name}{arguments}`\n\n{}\n{}{subcommands}", text.trim_end(), options(command))
}

fn options(command: &Command) -> String {
    let row = |argument: &Arg| {
        let mut help = argument.get_help().map(ToString::to_string).unwrap_or_default();
        if let Some(default) = argument.get_default_values().first() {
            help += &format!(" [default: {}]", default.to_string_lossy());
        }
        format!("| `{}` | {} |\n", label(argument).replace('|', "\\|"), help.replace('|', "\\|"))
    };
    let rows: String = command.get_arguments().map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| | |\n|---|---|\n{rows}") }
}

fn label(argument: &Arg) -> String {
    let value = argument
        .get_value_names()
        .and_then(|names| names.first())
        .map(ToString::to_string)
        .unwrap_or_default();
    match argument.get_long() {
        Some(long) if argument.get_action().takes_values() => format!("--{long} {value}"),
        Some(long) => format!("--{long}"),
        None if argument.is_required_set() => value,
        None => format!("[{value}]"),
    }
}
