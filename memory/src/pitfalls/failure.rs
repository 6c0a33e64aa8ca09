//! Reads a failed call: the part of it that failed, the lines that matter, and a key by which
//! the same error is known when it comes again.

use serde::{Deserialize, Serialize};

use super::attempt::Attempt;
use super::cause::{Cause, Diagnosis, LintRule, as_brackets, lint_rules};
use super::signature::{is_about_a_missing_file, signature, telling_words};
use crate::capture::{Call, Target};
use crate::pattern;
use crate::recall::strip_blocks;
use crate::redact::redact;
use crate::shell::{Command, Script};
use crate::text::{clip, file_name, hex_hash, one_line};

const LINE_BYTES: usize = 240;
const MESSAGE_BYTES: usize = 150;
const MAX_HINTS: usize = 12;

pattern!(
    ESCAPES =
        r"\x1b(?:\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b]*\x07?)|</?tool_use_error>|^Exit code [0-9]+"
);
// Tracebacks end with their cause, so the last of these counts.
pattern!(
    EXCEPTION = r"^(?:E {2,}|Caused by: |Uncaught )?(?:[A-Za-z_][A-Za-z0-9_]*\.)*(?:[A-Z][A-Za-z]*)(?:Error|Exception|Configured|Exist|Denied|Violation)\b|^E {2,}assert\b"
);
// Compilers and shells lead with the cause, so the first of these counts.
pattern!(
    DIAGNOSTIC = r"(?i)^(?:error|fatal|panic)(?:\[[a-z0-9]+\])?:|[:)] (?:fatal )?error\b[ a-z0-9]*:| panicked at ",
    r"|command not found|no such file|no module named|permission denied|not found$|cannot find|connection refused|already in use",
);
pattern!(
    COMPLAINT = r"(?i)\b(?:err(?:or)?|fail(?:ed|ure)?|cannot|can't|could not|unable|invalid|missing|denied|refused|unknown|undefined|timed out)\b"
);
pattern!(
    SUMMARY = r"(?i)^[=\-\s]*(?:[0-9]+ (?:failed|errors?|passed)|FAILED \(|test result:|make(?:\[[0-9]\])?: \*\*\*|npm (?:ERR!|error) (?:code|errno|A complete log)|error: (?:could not compile|test failed|aborting)|note:)"
);
pattern!(
    FAILED_TEST = r"^(?:FAIL(?:ED)?:?|ERROR:|--- FAIL:|\s*●|\s*✕|\s*not ok [0-9]+ -?) +(?P<a>[A-Za-z_./][^ ]*(?:::|_|[A-Z]|\.)[^ ]*|.+ › .+)(?: \(| - |$)|^test (?P<b>[^ ]+) \.\.\. FAILED"
);
pattern!(ASSERTION = r"(?i)assert|expect\(|panicked at");
pattern!(
    LOCATION = r#"^\s*(?:File "[^"<]+", line [0-9]+|--> [^ ]+|at .*[^ ]+:[0-9]+|[^ :]+\.[a-z]{1,4}:[0-9]+:)"#
);
pattern!(PLACE = r"^\S+\.[a-z]{1,5}(?::[0-9]+:[0-9]+|:[0-9]+|\([0-9,]+\)):? ");
pattern!(SETTING = r"(?:^|[ `'\x22(])(--[a-z][a-z0-9-]+|[A-Z][A-Z0-9]+_[A-Z0-9_]+)");
pattern!(SHELL_PREFIX = r"^(?:\(eval\)|[^ :]*sh):(?: line [0-9]+:| ?[0-9]+:)? ?|^E {2,}|^\}\b");
pattern!(
    TRANSIENT = r"(?i)\bEOF$|timed? ?out|connection (?:reset|closed)|ECONNRESET|socket hang|temporar|try again|rate limit|\b(?:429|50[234])\b"
);
pattern!(NUMBER = r"[0-9]+");
pattern!(
    FAILED_RUN = r"(?m)^(?:FAILED \((?:failures|errors)=|=+ .*\b[1-9][0-9]* (?:failed|errors?)\b|[1-9][0-9]* failed\b|FAILED [^ ]+::|test result: FAILED",
    r"|error(?:\[E[0-9]+\]:|: could not compile)|Tests?(?: Suites| Files)?:? +[1-9][0-9]* failed|--- FAIL:|FAIL\s|npm (?:ERR!|error) ",
    r"|make(?:\[[0-9]\])?: \*\*\*|.*BUILD FAIL|.*: error TS[0-9]+|.*: command not found|Found [1-9][0-9]* errors?",
    r"|(?:ModuleNotFound|Import|Syntax)Error: | +[1-9][0-9]* failing|# fail [1-9]",
    r"|\(eval\):(?:cd:)?[0-9]+: |(?:Error: |error: )?unknown (?:flag|command|option)|fatal: )",
);

/// Whether a command that exited with 0 failed all the same, behind a pipe. `hinted` is the
/// client's own suspicion.
pub fn shows_failure(command: &str, output: &str, hinted: bool) -> bool {
    let may_hide = || command.contains(['|', ';']) && Script::parse(command).hides_status();
    (FAILED_RUN.is_match(&ESCAPES.replace_all(output, "")) || hinted && COMPLAINT.is_match(output))
        && may_hide()
}

/// Whether a command whose status is not known has printed no sign of a failure.
pub fn is_clean(output: &str) -> bool {
    let complains = |line: &str| DIAGNOSTIC.is_match(line) || EXCEPTION.is_match(line);
    !output.lines().any(|line| complains(line) || line.to_lowercase().starts_with("usage:"))
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    /// The part of the call that failed.
    pub attempt: Attempt,
    pub headline: String,
    /// The failing test and the place, where the output names them.
    pub context: Vec<String>,
    pub is_test: bool,
    /// A look that found nothing, or an edit that missed.
    pub is_slip: bool,
    pub cause: Cause,
    /// What a lesson quotes.
    pub message: String,
    pub culprit: Option<String>,
    pub rules: Vec<LintRule>,
    /// The options and variables that the output mentions.
    pub hints: Vec<String>,
    /// Stands for the error.
    pub hash: String,
}

impl Failure {
    /// `None` if the call just answered "no".
    pub fn read(call: &Call, output: &str) -> Option<Self> {
        let output = ESCAPES.replace_all(output, "");
        let output = redact(&strip_blocks(&output)).into_owned();
        let lines: Vec<&str> =
            output.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        let (mut failure, diagnosis) = match &call.target {
            Target::Command(command) => {
                let was_unreadable =
                    output.contains("unexpected token") || output.contains("no matches found");
                let command = if was_unreadable { as_brackets(command) } else { command.into() };
                Self::of_script(&Script::parse(&redact(&command)), &lines)?
            }
            _ => Self::of_tool(call, &lines),
        };
        let hints = SETTING.captures_iter(&output).map(|found| found[1].to_owned());
        failure.hints = hints.take(MAX_HINTS).collect();
        failure.message = PLACE.replace(&failure.headline, "").into_owned();
        if let Some(Diagnosis { cause, name, message, culprit }) =
            lines.first().and_then(|line| Diagnosis::of_hook(line)).or(diagnosis)
        {
            let is_of_a_tool = matches!(cause, Cause::Advice | Cause::MissingFile);
            let tool = if is_of_a_tool { call.tool.as_str() } else { "" };
            let hash = hex_hash(&[&format!("{cause:?}"), tool, &name]);
            let message = SHELL_PREFIX.replace(&message, "").into_owned();
            failure = Self { cause, message, culprit, hash, is_test: false, ..failure };
        }
        if failure.cause == Cause::Lint {
            failure.rules = lint_rules(&lines);
        }
        failure.hash.truncate(16);
        failure.message = clip(&failure.message, MESSAGE_BYTES);
        failure.headline = clip(&failure.headline, LINE_BYTES);
        Some(failure)
    }

    /// A tool says what is wrong first.
    fn of_tool(call: &Call, lines: &[&str]) -> (Self, Option<Diagnosis>) {
        let headline = headline_at(lines, (!lines.is_empty()).then_some(0));
        let (attempt, file) = match &call.target {
            Target::Service(arguments) => (Attempt::of_service(&call.tool, arguments), None),
            Target::Look(path) => (Attempt::of_tool(&call.tool, &redact(path)), Some(redact(path))),
            Target::Edit { path, .. } | Target::Command(path) => {
                (Attempt::of_tool(&call.tool, &redact(path)), None)
            }
        };
        let is_edit = matches!(call.target, Target::Edit { .. });
        let diagnosis = Diagnosis::of_tool(&headline, file.as_deref()).filter(|_| !is_edit);
        let is_named = |argument: &&String| {
            argument
                .split_once('=')
                .is_some_and(|(_, value)| headline.contains(&format!("'{value}'")))
        };
        let culprit = attempt.arguments.iter().find(is_named).cloned();
        let diagnosis =
            diagnosis.map(|found| Diagnosis { culprit: found.culprit.or(culprit), ..found });
        let hash = hex_hash(&[&call.tool, &signature(&headline)]);
        let is_slip = is_edit || file.is_some();
        (Self { attempt, headline, hash, is_slip, ..Self::default() }, diagnosis)
    }

    /// A program may say it anywhere.
    fn of_script(script: &Script, lines: &[&str]) -> Option<(Self, Option<Diagnosis>)> {
        let (diagnosis, blamed) = Diagnosis::of_script(script, lines).unzip();
        let telling = diagnosis.as_ref().filter(|diagnosis| diagnosis.cause != Cause::Folder);
        let found = telling.and_then(|diagnosis| {
            let opening = crate::text::head(diagnosis.message.split(" (").next()?, 30);
            lines.iter().position(|line| line.contains(opening))
        });
        let found = found.or_else(|| headline(script, lines));
        let has_no_complaint = diagnosis.is_none()
            && found
                .is_none_or(|at| !COMPLAINT.is_match(lines[at]) && !DIAGNOSTIC.is_match(lines[at]));
        if has_no_complaint && script.steps().last().is_some_and(Command::fails_to_say_no) {
            return None;
        }
        let headline = headline_at(lines, found);
        let part = blamed.flatten().or_else(|| failing_part(script, &headline, lines));
        let attempt = part.map_or_else(|| Attempt::of_tool("sh", ""), Attempt::of_command);
        let test = lines.iter().find_map(|line| {
            let found = FAILED_TEST.captures(line)?;
            Some(found.name("a").or(found.name("b"))?.as_str())
        });
        let mut signature = signature(&headline);
        if let Some(test) = test.filter(|_| ASSERTION.is_match(&headline) || has_no_complaint) {
            // The values of an assertion change as the code is worked on; the test stays.
            signature = format!("{} {}", file_name(test), NUMBER.replace_all(&signature, "#"));
        } else if has_no_complaint && found.is_none_or(|at| !EXCEPTION.is_match(lines[at])) {
            signature = format!("{} {signature}", attempt.name);
        }
        let (before, after) = lines.split_at(found.unwrap_or(0));
        let mut nearby = after.iter().skip(1).take(2).chain(before.iter().rev().take(6));
        let place = nearby.find(|line| LOCATION.is_match(line));
        let context =
            test.filter(|test| !headline.contains(test)).into_iter().chain(place.copied());
        let failure = Self {
            attempt,
            context: context.map(|line| clip(&one_line(line), LINE_BYTES)).collect(),
            is_test: ASSERTION.is_match(&headline)
                || test.is_some() && !is_about_a_missing_file(&headline),
            is_slip: part.is_none_or(|part| part.only_looks() && part.takes_files()),
            headline,
            hash: hex_hash(&["", &signature]),
            ..Self::default()
        };
        Some((failure, diagnosis))
    }

    /// The key of the error's memory.
    pub fn key(&self) -> String {
        format!("error:{}", self.hash)
    }

    pub fn text(&self) -> String {
        let opening = format!("`{}` failed: {}", self.attempt.summary, self.headline);
        std::iter::once(&opening).chain(&self.context).cloned().collect::<Vec<_>>().join("\n")
    }

    pub fn is_about_something_missing(&self) -> bool {
        is_about_a_missing_file(&self.headline)
    }

    /// Whether it is of the sort that mends itself.
    pub fn is_transient(&self) -> bool {
        TRANSIENT.is_match(&self.headline)
    }

    /// Whether it says more than that something failed.
    pub fn is_telling(&self) -> bool {
        self.cause != Cause::Unknown
            || !telling_words(&self.attempt.name, &self.headline).is_empty()
    }

    /// Whether it comes from code that is being worked on: a test's, a linter's or a compiler's.
    pub fn is_of_the_code(&self) -> bool {
        let runs_tests = self.attempt.name.split([' ', ':']).any(|word| word.ends_with("test"));
        self.is_test || runs_tests || self.cause == Cause::Lint || PLACE.is_match(&self.headline)
    }

    pub fn mentions(&self, path: &str) -> bool {
        self.text().contains(file_name(path))
    }
}

/// The command that the error names, or that the output last speaks of, or else the last that
/// does something.
fn failing_part<'a>(script: &'a Script, headline: &str, lines: &[&str]) -> Option<&'a Command> {
    let speaks = |command: &&Command| headline.starts_with(&format!("{}:", command.program()));
    let is_named = |command: &&Command| {
        let mut words = command.words.iter().map(|word| word.text.as_str());
        command.program() != "cd"
            && words
                .any(|word| word.len() > 3 && word.contains(['/', '.']) && headline.contains(word))
    };
    let doers: Vec<&Command> = script.steps().filter(|command| !command.only_looks()).collect();
    let last_spoken_of = lines.iter().rev().find_map(|line| {
        let words: Vec<&str> =
            line.split(|c: char| !c.is_alphanumeric() && !"-:_".contains(c)).collect();
        let is_in_line = |command: &&&Command| {
            command.name().rsplit(' ').next().is_some_and(|name| words.contains(&name))
        };
        doers.iter().rfind(is_in_line).copied()
    });
    let is_main = |command: &&Command| {
        !command.takes_files() || command.piped_from.is_none() && command.program() != "echo"
    };
    let named = script.steps().find(speaks).or_else(|| script.steps().find(is_named));
    named.or(last_spoken_of).or(doers.last().copied()).or_else(|| script.steps().rfind(is_main))
}

fn headline_at(lines: &[&str], found: Option<usize>) -> String {
    let headline = found.map_or("no output".to_owned(), |at| match lines.get(at + 1) {
        Some(message) if lines[at].ends_with(':') => format!("{} {message}", lines[at]),
        _ => lines[at].to_owned(),
    });
    one_line(&SHELL_PREFIX.replace(&headline, ""))
}

fn headline(script: &Script, lines: &[&str]) -> Option<usize> {
    let speakers: Vec<String> =
        script.steps().map(|command| format!("{}: ", command.program())).collect();
    let is_signed =
        |line: &str| speakers.iter().any(|name| line.trim_start_matches('}').starts_with(name));
    let telling = || (0..lines.len()).filter(|&at| !SUMMARY.is_match(lines[at]));
    telling()
        .rfind(|&at| EXCEPTION.is_match(lines[at]))
        .or_else(|| telling().find(|&at| DIAGNOSTIC.is_match(lines[at])))
        .or_else(|| {
            telling().rfind(|&at| COMPLAINT.is_match(lines[at]) && !lines[at].starts_with(' '))
        })
        .or_else(|| telling().find(|&at| COMPLAINT.is_match(lines[at])))
        .or_else(|| telling().rfind(|&at| is_signed(lines[at])))
        .or(lines.len().checked_sub(1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn read(command: &str, output: &str) -> Option<Failure> {
        Failure::read(&Call::new("Bash", Target::Command(command.into())), output)
    }

    fn key(output: &str) -> String {
        read("make", output).unwrap().key()
    }

    #[test]
    fn the_headline_is_the_cause() {
        for (output, expected) in [
            (
                "Exit code 1\nTraceback:\n  File \"a.py\", line 1\nKeyError: 'id'\nFAILED (errors=1)",
                "KeyError: 'id'",
            ),
            (
                "\x1b[31merror[E0425]\x1b[0m: no `x`\n --> a.rs:1:1\nerror: could not compile `a`",
                "error[E0425]: no `x`",
            ),
            (
                "Exit code 127\n/bin/bash: line 1: pnpm: command not found",
                "pnpm: command not found",
            ),
            (
                "> build\nnpm error code ELIFECYCLE\nnpm error Missing script: \"x\"",
                "npm error Missing script: \"x\"",
            ),
            ("Exit code 3\nmigration 0042 is missing", "migration 0042 is missing"),
        ] {
            assert_eq!(read("make", output).unwrap().headline, expected);
        }
    }

    #[test]
    fn what_identifies_an_error_stays_in_its_signature() {
        for (a, b) in [
            (
                "ModuleNotFoundError: No module named 'yaml'",
                "ModuleNotFoundError: No module named 'requests'",
            ),
            ("error[E0425]: bad", "error[E0308]: bad"),
            (
                "cat: conf/a.txt: No such file or directory",
                "cat: conf/b.txt: No such file or directory",
            ),
            ("Error: Cannot find module './cart.js'", "Error: Cannot find module './tax.js'"),
            ("error: HTTP 404", "error: HTTP 500"),
            (
                "Error: connect ECONNREFUSED 127.0.0.1:5432",
                "Error: connect ECONNREFUSED 127.0.0.1:6379",
            ),
            (
                "error: no module provides package a.org/b/uuid",
                "error: no module provides package a.org/c/pq",
            ),
            (
                "FAIL: test_a (t.T)\nAssertionError: 1 != 2",
                "FAIL: test_b (t.T)\nAssertionError: 1 != 2",
            ),
        ] {
            assert_ne!(key(a), key(b), "{a}");
        }
    }

    #[test]
    fn fresh_ids_and_other_versions_are_the_same_error() {
        for (error, a, b) in [
            ("error: overloaded (request_id: req_{})", "011CUxKbQnTzLmwhAv", "9hGfDsWqpLkJ"),
            (
                "error: job {} has no queue",
                "01J8ZK3V5W6X7Y8Z9A0BCDEFGH",
                "01HQXWVTSRPNMKJHGFEDCBAZYX",
            ),
            ("error: pod api-{} is not running", "7d9f8b6c5d-x2k4p", "5c66b8fdb4-qzrwm"),
            (
                "error: failed to run custom build command for `openssl-sys {}`",
                "v0.9.71",
                "v0.9.68",
            ),
            (
                "error: a.org/b@{}: missing go.sum entry",
                "v0.0.0-20230101120000-abcdef123456",
                "v1.4.2",
            ),
            ("error: deployment dpl_{} failed", "9fKq2LmZx8Yt3RvB", "AhGtRewQzxPlmNbv"),
            ("(eval):1: no matches found: {}", "app/[slug]/a.tsx", "b/[id].ts"),
        ] {
            let key = |part| read("git add app/[x]", &error.replace("{}", part)).unwrap().key();
            assert_eq!(key(a), key(b), "{error}");
        }
    }

    #[test]
    fn the_part_that_failed_is_found() {
        for (script, output, part) in [
            ("git add a/[b].ts && git commit -m x", "zsh: no matches found: a/[b].ts", "git add"),
            ("make fmt && make lint && make test", "[fmt] ok\n[lint] error: too long", "make lint"),
            ("sed -n 1p a | cat -A", "cat: illegal option -- A", "cat"),
            ("cd web && npm ci && jest a.js | tail", "sh: 1: jest: not found", "jest"),
            ("git add a.txt && git commit", "fatal: pathspec 'a.txt' did not match", "git add"),
        ] {
            assert_eq!(read(script, output).unwrap().attempt.name, part);
        }
    }

    #[test]
    fn a_search_with_no_match_is_no_error() {
        assert!(read("cat a | grep -q b", "Exit code 1").is_none());
        assert!(read("diff a b", "Exit code 1\n1c1\n< a\n---\n> b").is_none());
        assert!(read("grep b a", "Exit code 2\ngrep: a: No such file or directory").is_some());
    }

    #[test]
    fn a_pipe_does_not_hide_a_failure_and_a_log_is_not_one() {
        assert!(shows_failure("pytest | tail -3", "==== 2 failed, 5 passed in 1s ====", false));
        assert!(!shows_failure("pytest | tail -3", "==== 5 passed in 1s ====", true));
        assert!(!shows_failure(
            "cat ci.log | tail -3",
            "==== 2 failed, 5 passed in 1s ====",
            false
        ));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_signature_survives_places_addresses_and_timings(
            dir in "(/[a-z]{1,8}){1,3}", file in "[a-z]{1,8}", line in 1..9999u32, address: u32, ms in 0..99_999u32
        ) {
            let errors = |dir: &str, file: &str, line: u32, address: u32, ms: u32| [
                format!("{dir}/{file}.c:{line}:3: error: expected ';'"),
                format!("{dir}/{file}.ts({line},3): error TS2304: Cannot find name 'cart'."),
                format!("TimeoutError: <Job at {address:#x}> in {dir} line {line} after {ms}ms"),
                format!("FAILED {dir}/a.py::test_sum - x\nE   assert {line} == {ms}"),
            ].map(|output| key(&output));
            prop_assert_eq!(errors(&dir, &file, line, address, ms), errors("/srv", "a", 1, 2, 3));
        }

        #[test]
        fn any_output_gives_a_short_text(output in "(\\PC{0,300}\n){0,5}") {
            prop_assert!(read("make", &output).unwrap().text().len() < 1000);
        }
    }
}
