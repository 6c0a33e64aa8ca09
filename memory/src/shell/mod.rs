//! Shell scripts, read as the commands that they run.

mod effects;
mod launchers;
mod parser;
mod safety;

pub use effects::{Access, is_looking_subcommand, is_standard_tool, join};
pub use launchers::is_launcher;
pub use safety::{is_bypass, is_safe_setting};

use crate::text::{clip, file_name, listed, one_line};

/// Programs whose subcommands have subcommands, and subcommands that lead to a name.
const TWO_LEVELS: &str = "gh glab aws az gcloud supabase prisma";
const LEADS_ON: &str = "run run-script compose mod tool pip stash submodule worktree lfs";
/// Options that take a value and may stand before a subcommand.
const LEADING_OPTIONS: &str = "-C -c -f -n -p -R -w --file --filter --cwd --dir --prefix \
    --workspace --namespace --context --profile --region --project --repo --env-file --config \
    --git-dir --work-tree --directory --kubeconfig --manifest-path";
/// A longer argument is a message or a program, which a summary leaves out.
const ARGUMENT_BYTES: usize = 70;
const SUMMARY_BYTES: usize = 160;

/// Every command of a script in order, those in substitutions and in `sh -c` included.
#[derive(Default)]
pub struct Script {
    pub commands: Vec<Command>,
}

#[derive(Clone, Debug, Default)]
pub struct Command {
    /// `NAME=value`, before the program.
    pub variables: Vec<String>,
    /// Never empty.
    pub words: Vec<Word>,
    /// Where each program starts in `words`: `sudo npx tsc` has three.
    pub programs: Vec<usize>,
    /// The files that it is redirected to, and from.
    pub outputs: Vec<String>,
    pub inputs: Vec<String>,
    /// A here-document, or what `echo` pipes to it.
    pub input_text: String,
    /// The program whose output it reads.
    pub piped_from: Option<String>,
    /// Where the script's `cd` has led. Empty if nowhere.
    pub folder: String,
    /// It is in a substitution, and only serves another command.
    pub is_nested: bool,
    /// If the script succeeds, so did this.
    pub decides_status: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    /// As the program gets it, but with variables and substitutions as written.
    pub text: String,
    pub written: String,
    /// It has a wildcard or a bracket outside quotes.
    pub is_pattern: bool,
}

impl Word {
    pub fn is_option(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('-') && self.text != "--"
    }

    /// Whether it is a message, a query or a program, and no name.
    pub fn is_prose(&self) -> bool {
        self.text.contains(char::is_whitespace)
    }

    /// `--tags=a` is the option `--tags`.
    pub fn name(&self) -> &str {
        self.text.split('=').next().unwrap_or_default()
    }
}

impl Script {
    /// What cannot be parsed is left out.
    pub fn parse(text: &str) -> Self {
        Self { commands: parser::commands_in(text) }
    }

    pub fn runs(&self, program: &str) -> bool {
        self.commands.iter().any(|command| command.program() == program)
    }

    /// The commands that stand by themselves.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Command> {
        self.commands.iter().filter(|command| !command.is_nested)
    }

    /// Whether something that it does can fail, and it succeed all the same.
    pub fn hides_status(&self) -> bool {
        self.steps().any(|command| !command.decides_status && !command.only_looks())
    }
}

impl Command {
    fn start(&self) -> usize {
        self.programs.last().copied().unwrap_or_default()
    }

    /// The program that does the work, behind any launchers.
    pub fn program(&self) -> &str {
        program_name(&self.words[self.start()].text)
    }

    pub fn arguments(&self) -> &[Word] {
        &self.words[self.start() + 1..]
    }

    pub fn options(&self) -> impl Iterator<Item = &Word> {
        self.arguments().iter().take_while(|word| word.text != "--").filter(|word| word.is_option())
    }

    /// Whether it has one of these options. A letter may stand among others: `-rf` has `-f`.
    pub fn has_option(&self, names: &str) -> bool {
        self.options().filter(|word| !word.text.ends_with("=false")).map(Word::name).any(|given| {
            let letters = given.strip_prefix('-').filter(|rest| is_letter_group(rest));
            listed(names, given)
                || letters.is_some_and(|all| all.chars().any(|c| listed(names, &format!("-{c}"))))
        })
    }

    /// The arguments that are no options, without the values of options before the first.
    pub fn operands(&self) -> Vec<&Word> {
        let (mut operands, mut is_value) = (Vec::new(), false);
        for word in self.arguments() {
            if !word.is_option() && !is_value && word.text != "--" && !word.text.starts_with('+')
                || word.text.starts_with('+') && !operands.is_empty()
            {
                operands.push(word);
            }
            let is_leading = operands.iter().all(|word| word.text == "compose");
            is_value = is_leading && !self.takes_files() && listed(LEADING_OPTIONS, &word.text);
        }
        operands
    }

    /// `push` of `git -C web push origin`, and `pr view` of `gh pr view 7`.
    pub fn subcommands(&self) -> Vec<&str> {
        let is_name = |word: &&str| {
            word.starts_with(|c: char| c.is_ascii_lowercase())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-:_".contains(c))
        };
        let operands = self.operands();
        let mut names: Vec<&str> =
            operands.iter().map(|word| word.text.as_str()).take_while(is_name).take(2).collect();
        let has_two = listed(TWO_LEVELS, self.program()) && names.first() != Some(&"api")
            || names.first().is_some_and(|first| listed(LEADS_ON, first));
        names.truncate(if self.takes_files() { 0 } else { 1 + usize::from(has_two) });
        names
    }

    /// The program and its subcommands, whatever the launcher: `git add`, `npm run lint`.
    pub fn name(&self) -> String {
        [vec![self.program()], self.subcommands()].concat().join(" ")
    }

    /// The launchers that choose what runs, such as `uv run`, and then the program as written.
    pub fn launch(&self) -> Vec<&str> {
        let is_wrapper = |&&at: &&usize| launchers::is_wrapper(&self.words[at].text);
        let first = self.programs.iter().find(|at| !is_wrapper(at)).map_or(self.start(), |at| *at);
        self.words[first..=self.start()].iter().map(|word| word.text.as_str()).collect()
    }

    /// How it is called, without arguments: `uv run alembic upgrade`.
    pub fn title(&self) -> String {
        [self.launch(), self.subcommands()].concat().join(" ")
    }

    /// The command as written, without its long arguments.
    pub fn summary(&self) -> String {
        let shorten = |word: &Word| match word.written.len() > ARGUMENT_BYTES {
            true if word.is_option() && word.text.contains('=') => format!("{}=…", word.name()),
            true => "…".to_owned(),
            false => word.written.clone(),
        };
        let mut words: Vec<String> =
            self.variables.iter().cloned().chain(self.words.iter().map(shorten)).collect();
        words.dedup_by(|a, b| a == "…" && b == "…");
        clip(&one_line(&words.join(" ")), SUMMARY_BYTES)
    }
}

/// Whether it can be several one-letter options, as `rf` in `-rf`.
pub fn is_letter_group(letters: &str) -> bool {
    letters.len() <= 4 && letters.chars().all(|c| c.is_ascii_alphabetic())
}

/// `/usr/bin/python3.12` is `python`.
pub fn program_name(word: &str) -> &str {
    let name = file_name(word);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if listed("python pip ruby php", unversioned) { unversioned } else { name }
}

#[cfg(test)]
mod tests;
