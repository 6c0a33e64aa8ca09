//! Programs that run another program, or a script.

use super::parser::is_assignment;
use super::{Command, Word, program_name};
use crate::text::listed;

/// They run the rest of the line, and do not choose which program that is.
const WRAPPERS: &str =
    "sudo doas env time timeout nohup nice command exec xargs watch caffeinate noglob";
/// They find a program, or give it its surroundings.
const RUNNERS: &str = "npx bunx pnpx uvx sail";
const RUNNER_SUBCOMMANDS: [(&str, &str); 4] = [
    ("uv poetry pipenv pdm hatch rye pipx conda pixi", "run"),
    ("bundle rbenv pyenv asdf mise npm pnpm yarn", "exec"),
    ("pnpm yarn", "dlx"),
    ("bun", "x"),
];
const INTERPRETERS: &str = "python node ruby php perl tsx ts-node bash sh zsh";
pub(super) const SHELLS: &str = "bash sh zsh dash";
/// Each program's options that take a value.
const VALUED: [(&str, &str); 5] = [
    ("sudo doas", "-u -g"),
    ("xargs nice watch timeout", "-I -n -P -L -d -s -k"),
    ("env", "-u -C"),
    ("uv uvx npx conda", "--with --python --project --directory --group --extra --from -p -n"),
    ("python node", "-W -X -r"),
];

pub fn is_wrapper(word: &str) -> bool {
    listed(WRAPPERS, program_name(word))
}

/// Whether it is a way to run another program: `uv`, `npx`.
pub fn is_launcher(word: &str) -> bool {
    listed(RUNNERS, word) || RUNNER_SUBCOMMANDS.iter().any(|(programs, _)| listed(programs, word))
}

/// Where each program starts: the launchers, and last the one that they launch.
pub fn programs_in(words: &[Word]) -> Vec<usize> {
    let next = |&at: &usize| launched_by(&words[at..]).map(|offset| at + offset);
    std::iter::successors(Some(0), next).collect()
}

fn launched_by(words: &[Word]) -> Option<usize> {
    let (program, second) = (program_name(&words[0].text), &words.get(1)?.text);
    let has_subcommand = RUNNER_SUBCOMMANDS
        .iter()
        .any(|(programs, name)| listed(programs, program) && second == name);
    let is_interpreter = listed(INTERPRETERS, program);
    let only_finds = program == "command" && second.starts_with('-');
    if only_finds
        || !(has_subcommand || is_interpreter || is_wrapper(program) || listed(RUNNERS, program))
    {
        return None;
    }
    let valued = VALUED.iter().find(|(programs, _)| listed(programs, program));
    let mut at = 1 + usize::from(has_subcommand);
    loop {
        let word = words.get(at)?;
        let is_inline = listed("-e -p -r - --eval", &word.text) || is_script_option(word);
        if is_interpreter && is_inline {
            return None;
        }
        let is_duration = word.text.starts_with(|c: char| c.is_ascii_digit()) && !is_interpreter;
        if !word.text.starts_with('-') && !is_assignment(word) && !is_duration {
            return (!word.is_prose() && !word.text.starts_with("<(")).then_some(at);
        }
        at += 1 + usize::from(valued.is_some_and(|(_, options)| listed(options, &word.text)));
    }
}

/// `-c`, alone or as in `-lc`.
fn is_script_option(word: &Word) -> bool {
    word.is_option() && !word.text.starts_with("--") && word.text.ends_with('c')
}

/// What it hands to a shell, or runs for each file or in a container.
pub fn script_in(command: &Command) -> Option<String> {
    let arguments = command.arguments();
    let line = |words: &[Word]| {
        let words = words.iter().take_while(|word| !listed("; + \\;", &word.text));
        words.map(|word| word.written.as_str()).collect::<Vec<_>>().join(" ")
    };
    let after = |names: &str| arguments.iter().position(|word| listed(names, &word.text));
    match command.program() {
        "eval" => {
            Some(arguments.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" "))
        }
        "find" => Some(line(&arguments[after("-exec -execdir")? + 1..])),
        "kubectl" => Some(line(&arguments[after("--")? + 1..])),
        "docker" | "podman" | "docker-compose" => {
            let mut rest = &arguments[after("exec")? + 1..];
            while let Some(option) = rest.first().filter(|word| word.is_option()) {
                rest =
                    rest.get(1 + usize::from(listed("-e -u -w --env --user", &option.text))..)?;
            }
            Some(line(rest.get(1..)?))
        }
        shell if listed(SHELLS, shell) => {
            Some(arguments.get(arguments.iter().position(is_script_option)? + 1)?.text.clone())
        }
        _ => None,
    }
}
