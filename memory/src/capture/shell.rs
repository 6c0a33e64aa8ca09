//! Reads a shell command just well enough to tell what it is for and whether it is safe.

use super::file_name;
use crate::pattern;
use crate::text::listed;

/// Programs that only look, or only pass output on.
const LOOKING: &str = "ls cat head tail grep egrep rg find fd pwd which whereis type echo printf \
    wc sort uniq tree stat file du df less more diff cmp test [ [[ true date whoami uname ps \
    printenv awk cut tr tee jq sleep cd pushd popd realpath readlink basename dirname lsof nl od";
/// A status of 1 with no output is their way of saying "no".
const ANSWERING: &str = "grep egrep rg which type test [ [[ pgrep diff cmp command find fd lsof";
const LOOKING_SUBCOMMANDS: &str = "status diff log show blame branch list ls info tree view \
    freeze rev-parse ps logs get describe inspect --version -V version --help help";
/// Words that say how a program is launched, and not what is to be done.
const LAUNCHERS: &str = "sudo env time timeout nohup npx bunx uv poetry pipenv bundle npm pnpm \
    yarn bun run exec python node bash sh";

pattern!(
    DESTRUCTIVE = r"\bgit\b[^;&|]*\b(?:reset\b[^;&|]*--hard|clean\b[^;&|]* -[a-z]*f|push\b[^;&|]* (?:-f\b|--force|--delete|\+)",
    r"|checkout (?:[^ ]+ )?(?:--|\.|-f)(?: |$)|restore\b|stash (?:drop|clear)|branch -D|commit\b[^;&|]* -[a-z]*n[a-z]*\b|filter-)",
    r"|--no-verify|--no-gpg-sign|--force\b|--insecure|--no-check-cert|--skip|--ignore\b|--ignore-(?:scripts|errors)|--deselect",
    r"|--break-system-packages|--trusted-host|--passWithNoTests|--accept-data-loss|-DskipTests|-Dmaven\.test\.skip| -x test\b",
    r#"|-k ["']?not\b|\bcurl\b[^;&|]* -[a-zA-Z]*k|\| *(?:sudo )?(?:ba)?sh\b|\|\| *(?:true|:|exit 0|echo)|\bSKIP[A-Z_]*=|\bHUSKY=0"#,
    r"|(?i:sslverify|strict-ssl|ssl_no_verify|reject_unauthorized|core\.hookspath)|\bchmod\b[^;&|]*777",
    r"|(?i:\b(?:drop +(?:table|database|schema)|truncate |delete +from|flushall|dropdb|db:(?:drop|reset)|migrate[: ](?:reset|fresh)))",
    r"|\b(?:mkfs|shred|killall|pkill|dd +if=|terraform destroy|kubectl delete|volume rm)|\b(?:system|volume) prune| down\b[^;&|]* (?:-v|--volumes)| -delete\b",
);
pattern!(
    REGENERATED = r"(?:^|/)(?:node_modules|target|dist|build|__pycache__|\.(?:cache|next|turbo|venv|pytest_cache|mypy_cache)|[^/]*\.(?:pyc|pid)|index\.lock)(?:/|$)"
);
pattern!(OUTPUT_PLUMBING = r"(?s)\s*2>&1|\s*\|\s*(?:head|tail|grep|tee|cat|less)\b[^;&]*");

/// A command line, as the simple commands in it.
pub struct Line<'a> {
    text: &'a str,
    /// The words of each, without leading variable assignments and redirections.
    commands: Vec<Vec<String>>,
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Self {
        let script = text.split_once("<<").map_or(text, |(before_heredoc, _)| before_heredoc);
        let commands = split_at_operators(script).into_iter().filter_map(|command| {
            let blank_separated = || command.split_whitespace().map(String::from).collect();
            let words = shlex::split(command).unwrap_or_else(blank_separated).into_iter();
            let is_redirection =
                |word: &String| word.trim_start_matches(['1', '2', '&']).starts_with(['>', '<']);
            let words = words.skip_while(|word| word.contains('=') && !word.contains(' '));
            Some(words.take_while(|word| !is_redirection(word)).collect::<Vec<_>>())
                .filter(|w| !w.is_empty())
        });
        Self { text, commands: commands.collect() }
    }

    pub fn runs(&self, program: &str) -> bool {
        self.commands.iter().any(|words| file_name(&words[0]) == program)
    }

    /// The last command that does something other than look.
    fn main(&self) -> Option<&[String]> {
        self.commands.iter().rev().map(Vec::as_slice).find(|words| !only_looks(words))
    }

    pub fn only_looks(&self) -> bool {
        self.main().is_none()
    }

    /// Whether it can have changed anything that another command depends on.
    pub fn may_change_things(&self) -> bool {
        let writes = self.text.replace("2>", "").replace(">/dev/null", "").contains('>');
        !self.only_looks() || writes
    }

    /// Whether a silent failure of it is just an answer.
    pub fn fails_to_say_no(&self) -> bool {
        self.commands
            .last()
            .is_some_and(|words| listed(ANSWERING, &words[0]) || words.contains(&"--quiet".into()))
    }

    /// Whether its exit status can be that of something after the main command.
    pub fn hides_status(&self) -> bool {
        self.main().is_some_and(|main| self.commands.last().is_some_and(|last| last != main))
    }

    /// What it is meant to get done, whatever the launcher, folder and flags:
    /// `cd web && python3 -m pytest -v tests/a.py` is `pytest a.py`.
    pub fn goal(&self) -> Vec<String> {
        let mut goal: Vec<String> = Vec::new();
        let mut after_flag = false;
        for word in self.main().unwrap_or_default() {
            let is_flag_value = after_flag && word.parse::<f64>().is_ok();
            after_flag = word.starts_with('-');
            let name = file_name(word);
            let name = match goal.is_empty() {
                true => name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
                false => name,
            };
            let launches = goal.is_empty()
                && (name.is_empty() || listed(LAUNCHERS, name) || name.contains('='));
            if !after_flag && !is_flag_value && !launches {
                goal.push(name.to_owned());
            }
        }
        goal
    }

    /// Whether it destroys work or gets past a check by skipping it.
    pub fn is_reckless(&self) -> bool {
        let removes_work = |words: &Vec<String>| {
            let mut removed = words.iter().skip_while(|word| *word != "rm").skip(1);
            removed.any(|word| !word.starts_with('-') && !REGENERATED.is_match(word))
        };
        DESTRUCTIVE.is_match(self.text) || self.commands.iter().any(removes_work)
    }

    /// The line without what only shapes its output.
    pub fn essence(&self) -> String {
        crate::text::one_line(&OUTPUT_PLUMBING.replace_all(self.text, " "))
    }
}

fn only_looks(words: &[String]) -> bool {
    let program = file_name(&words[0]);
    let subcommand = words.get(if words.get(1).is_some_and(|word| word == "-C") { 3 } else { 1 });
    listed(LOOKING, program)
        || subcommand.is_some_and(|word| listed(LOOKING_SUBCOMMANDS, word))
        || program == "sed" && !words.iter().any(|word| word.starts_with("-i"))
}

/// Splits at `;`, `|`, `&&` and line ends outside quotes.
fn split_at_operators(script: &str) -> Vec<&str> {
    let (mut commands, mut start, mut quote, mut escaped) = (Vec::new(), 0, None, false);
    for (at, c) in script.char_indices() {
        match (quote, c) {
            _ if escaped => escaped = false,
            (None | Some('"'), '\\') => escaped = true,
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            (None, '&') if script[..at].ends_with('>') || script[at..].starts_with("&>") => {}
            (None, ';' | '|' | '&' | '\n' | '(' | ')') => {
                commands.push(&script[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    commands.push(&script[start..]);
    commands
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn the_goal_survives_launchers_folders_and_flags() {
        for command in [
            "pytest tests/a.py",
            "cd web && python3 -m pytest -v ./tests/a.py 2>&1 | tail -5",
            "CI=1 uv run pytest --maxfail 1 tests/a.py > out.log",
        ] {
            assert_eq!(Line::parse(command).goal(), ["pytest", "a.py"], "{command}");
        }
        assert!(Line::parse("git -C web status; grep 'a|make' x | wc -l").only_looks());
    }

    #[test]
    fn destroying_and_skipping_are_reckless() {
        let reckless = "git reset --hard HEAD~1;git commit -m x --no-verify;git commit -nm x;\
            rm -rf src;sudo rm data.db;git push -f;git checkout -- .;make test || true;\
            pytest -k 'not slow';psql -c 'DROP TABLE a';HUSKY=0 git commit;curl -k localhost";
        for command in reckless.split(';') {
            assert!(Line::parse(command).is_reckless(), "{command}");
        }
        for command in ["rm -rf node_modules && npm ci", "pip install pyyaml", "git checkout main"]
        {
            assert!(!Line::parse(command).is_reckless(), "{command}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_quoted_argument_is_never_another_command(argument in "[^\0'<]{0,30}") {
            let command = format!("grep x '{argument}'");
            prop_assert!(Line::parse(&command).only_looks());
        }
    }
}
