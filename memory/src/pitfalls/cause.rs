//! Causes of failure that an output spells out, so that all their instances are known as one.

use serde::{Deserialize, Serialize};

use crate::pattern;
use crate::shell::{Command, Script, Word};
use crate::text::{clip, file_name, one_line};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Only what made the call work can tell.
    #[default]
    Unknown,
    /// The shell refuses an unquoted pattern that matches no file.
    Pattern,
    MissingProgram,
    /// The program has no such option or subcommand.
    Usage,
    /// A relative path, after the working directory has changed.
    Folder,
    /// A linter's rule.
    Lint,
    /// Another program's hook refused the call.
    Hook,
    MissingFile,
    /// A tool's error says what to do.
    Advice,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LintRule {
    pub name: String,
    /// What the linter says, if that is short and holds for any place.
    pub message: Option<String>,
    pub times: u32,
}

pub struct Diagnosis {
    pub cause: Cause,
    /// What tells it from other causes of its sort.
    pub name: String,
    /// What the output says of it.
    pub message: String,
    /// The word of the command that is at fault.
    pub culprit: Option<String>,
}

pattern!(
    PATTERN =
        r"^(?:\(eval\)|\S*sh)(?::[0-9]+)?: (?P<message>no matches found|bad pattern): (?P<word>.*)"
);
pattern!(
    NO_PROGRAM =
        r"command not found: (?P<a>[\w.+-]+)$|(?:^|: )(?P<b>[\w.+-]+): (?:command )?not found$"
);
pattern!(
    USAGE = r"(?i)\b(?:unknown|unrecogni[sz]ed|invalid|illegal|unexpected|no such) (?:shorthand )?(?:flag|option|argument|(?:sub)?command|switch|choice)",
    r#"|flag provided but not defined|is not an? [\w ]+ command|missing script|script not found|no rule to make target|command "[^"]+" not found"#,
);
pattern!(
    NO_FOLDER = r"\bcd:(?:[0-9]+:)? (?:no such file or directory: (?P<a>[^/~$\s]\S*)|(?P<b>[^/~$\s]\S*): No such file)"
);
pattern!(NESTED_PATH = r"(?:[\w.-]+/){3,}[\w.-]+");
pattern!(HOOK = r"^PreToolUse:\S+ hook [a-z ]*error:? (?:\[.*?\]: )?(?P<message>.+)");
pattern!(
    ADVICE = r"[.;:] (?:Please )?(?i:use|try|specify|provide|pass) \w|\b(?:Available|Valid|Allowed) \w+:|Did you mean"
);
pattern!(OF_ONE_PLACE = r"[0-9]{2}|[`'/_]|[a-z][A-Z]");
pattern!(PARENTHESIS = r"syntax error near unexpected token `\('");
pattern!(FOLDER_IN_PARENTHESES = r"/\(([\w.-]+)\)");
pattern!(QUOTED = r#"'[^']*'|"[^"]*"|`[^`]*`"#);
pattern!(COUNT = r" ?\([0-9.,]+ ?[A-Za-z]*\)");
// As golangci-lint and pylint, ESLint, Ruff and flake8, RuboCop, Biome and Clippy name a rule.
pattern!(
    LINT = r"^\S+:[0-9]+(?::[0-9]+)?: (?P<message1>.+) \((?P<rule1>[a-z][a-z0-9_/-]+)\)$",
    r"|^ +[0-9]+:[0-9]+ +error +(?P<message2>.+?)  +(?P<rule2>[@a-z][a-z0-9/-]+)$",
    r"|^(?:\S+:[0-9]+:[0-9]+: )?(?P<rule3>[A-Z]{1,4}[0-9]{3}) (?:\[\*\] )?(?P<message3>.+)",
    r"|^\S+:[0-9]+:[0-9]+: [A-Z]: (?:\[Correctable\] )?(?P<rule4>\w+/\w+): (?P<message4>.+)",
    r"|^\S+:[0-9]+:[0-9]+ (?P<rule5>lint/\S+)|`-D (?P<rule6>clippy::[a-z_-]+)`",
);

impl Diagnosis {
    fn new(cause: Cause, name: &str, message: &str) -> Self {
        Self { cause, name: name.to_owned(), message: one_line(message), culprit: None }
    }

    fn blaming(self, word: &str) -> Self {
        Self { culprit: Some(word.to_owned()), ..self }
    }

    pub fn of_hook(first_line: &str) -> Option<Self> {
        let message = HOOK.captures(first_line)?.name("message")?.as_str();
        let reason = super::signature::signature(&QUOTED.replace_all(message, ""));
        Some(Self::new(Cause::Hook, &reason, message))
    }

    /// For a tool other than the shell. `file` is what it was to read.
    pub fn of_tool(headline: &str, file: Option<&str>) -> Option<Self> {
        if let Some(file) = file.filter(|_| headline.contains("does not exist")) {
            return Some(Self::new(Cause::MissingFile, file, "does not exist").blaming(file));
        }
        let message = COUNT.replace_all(headline, "");
        let complaint = &message[..ADVICE.find(&message)?.start()];
        Some(Self::new(Cause::Advice, &super::signature::signature(complaint), &message))
    }

    /// With the command that is at fault, if the output shows that.
    pub fn of_script<'a>(
        script: &'a Script,
        lines: &[&str],
    ) -> Option<(Self, Option<&'a Command>)> {
        let blamed = lines.iter().find_map(|line| blame(script, line));
        let others = || {
            let lint =
                lines.iter().find_map(|line| Some(Self::new(Cause::Lint, &lint(line)?.name, line)));
            let is_judged = script.steps().any(|command| !command.only_looks());
            lint.filter(|_| is_judged).or_else(|| lines.iter().find_map(|line| doubled_path(line)))
        };
        match blamed {
            Some((diagnosis, command)) => Some((diagnosis, Some(command))),
            None => others().map(|diagnosis| (diagnosis, None)),
        }
    }
}

fn blame<'a>(script: &'a Script, line: &str) -> Option<(Diagnosis, &'a Command)> {
    let either =
        |found: regex::Captures| Some(found.name("a").or(found.name("b"))?.as_str().to_owned());
    if let Some(found) = PATTERN.captures(line) {
        let has_pattern = |command: &&Command| command.words.iter().any(|word| word.is_pattern);
        let has_it =
            |command: &&Command| command.words.iter().any(|word| word.text == found["word"]);
        let command = script.steps().find(has_it).or(script.steps().find(has_pattern))?;
        return Some((Diagnosis::new(Cause::Pattern, "", &found["message"]), command));
    }
    if let Some(complaint) = PARENTHESIS.find(line) {
        let command =
            script.steps().find(|command| command.words.iter().any(|word| word.is_pattern))?;
        return Some((Diagnosis::new(Cause::Pattern, "", complaint.as_str()), command));
    }
    if let Some(program) = NO_PROGRAM.captures(line).and_then(either) {
        let command = script
            .steps()
            .find(|one| one.launch()[0] == program || one.words[0].text == program)?;
        let diagnosis = Diagnosis::new(Cause::MissingProgram, &program, "command not found");
        return Some((diagnosis.blaming(&program), command));
    }
    if let Some(folder) = NO_FOLDER.captures(line).and_then(either) {
        let goes_there = |one: &&Command| one.operands().iter().any(|word| word.text == folder);
        return Some((in_another_folder(), script.steps().find(goes_there)?));
    }
    // The complaint names the word after itself, or in quotes before.
    let complaint = USAGE.find(line)?;
    let named =
        line[complaint.start()..].split(|c: char| c.is_whitespace() || "'\"`‘’,".contains(c));
    let named = named.chain(line[..complaint.end()].split(['\'', '"']).skip(1).take(1));
    let speaker = line.split_once(':').map(|(speaker, _)| file_name(speaker));
    let speaks = |command: &Command| Some(command.program()) == speaker;
    let is_known_who = script.steps().any(speaks);
    named.filter(|name| !name.is_empty()).find_map(|name| {
        let name = name.trim_end_matches(['.', ':']).split('=').next()?;
        let is_it = |word: &&Word| {
            word.name() == name || word.is_option() && word.name().trim_start_matches('-') == name
        };
        let mut suspects = script.steps().filter(|command| !is_known_who || speaks(command));
        suspects.find_map(|command| {
            let culprit = command.arguments().iter().find(is_it)?.name();
            let name = format!("{} {culprit}", command.name());
            Some((Diagnosis::new(Cause::Usage, &name, line).blaming(culprit), command))
        })
    })
}

/// With `app/(shop)` as `app/[shop]`, which fails unquoted just as well, and can be parsed.
pub fn as_brackets(text: &str) -> std::borrow::Cow<'_, str> {
    FOLDER_IN_PARENTHESES.replace_all(text, "/[$1]")
}

fn in_another_folder() -> Diagnosis {
    Diagnosis::new(Cause::Folder, "", "no such file or directory")
}

/// `a/b/a/b` is what a path from the top becomes in `a/b`.
fn doubled_path(line: &str) -> Option<Diagnosis> {
    let is_doubled = |path: regex::Match| {
        let parts: Vec<&str> = path.as_str().split('/').collect();
        let pairs: Vec<&[&str]> = parts.windows(2).collect();
        pairs
            .iter()
            .enumerate()
            .any(|(at, pair)| pairs.iter().skip(at + 2).any(|later| later == pair))
    };
    let is_missing = super::signature::is_about_a_missing_file(line);
    (is_missing && NESTED_PATH.find_iter(line).any(is_doubled)).then(in_another_folder)
}

fn lint(line: &str) -> Option<LintRule> {
    const MESSAGE_BYTES: usize = 70;
    let found = LINT.captures(line)?;
    let group = |name: &str| (1..=6).find_map(|n| found.name(&format!("{name}{n}")));
    let is_general = |text: &&str| text.len() <= MESSAGE_BYTES && !OF_ONE_PLACE.is_match(text);
    let message =
        group("message").map(|message| message.as_str()).filter(is_general).map(String::from);
    let name = clip(group("rule")?.as_str(), MESSAGE_BYTES);
    // Code that does not compile breaks no rule of the project's.
    (name != "typecheck").then_some(LintRule { name, message, times: 1 })
}

/// Each rule that a linter's output names.
pub fn lint_rules(lines: &[&str]) -> Vec<LintRule> {
    let mut rules: Vec<LintRule> = lines.iter().filter_map(|line| lint(line)).collect();
    rules.sort_by(|a, b| a.name.cmp(&b.name).then(b.message.cmp(&a.message)));
    rules.dedup_by(|a, b| a.name == b.name);
    rules
}
