//! Reads a failed call's output: the lines that matter, and a signature by which the same
//! error is known when it comes again.

use super::shell::Line;
use super::{Call, Target, file_name};
use crate::pattern;
use crate::recall::strip_blocks;
use crate::redact::redact;
use crate::text::{clip, hex_hash, one_line};

const LINE_BYTES: usize = 240;
const COMMAND_BYTES: usize = 200;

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
pattern!(
    MISSING_FILE = r"(?i)no such file|does not exist|can't open|cannot (?:find|open|access|stat)|not found|ENOENT|permission denied"
);
pattern!(PATH = r#"(?:[A-Za-z0-9_.~@+-]*/)+[A-Za-z0-9_.@+-]+/?"#);
pattern!(
    SOURCE_FILE =
        r"[A-Za-z0-9_-]+\.(?:py|rs|[cm]?[jt]sx?|go|java|kt|rb|php|c|cc|cpp|h|cs|swift|sh)\b"
);
pattern!(
    VOLATILE = r"(?i)[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.,]+Z?)?|\b[0-9]{1,2}:[0-9]{2}:[0-9]{2}[.0-9]*|\b0x[0-9a-f]+",
    r"|\b[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]*(?:[0-9][a-f]|[a-f][0-9])[0-9a-f]{6,}\b|\b(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?::[0-9]+)?",
    r"|\b[0-9]+(?:\.[0-9]+)? ?(?:[nµmu]?s|secs?|seconds?|min|[kmg]i?b|bytes)\b|\b(?:line|col|column|char|position|pid|process|attempt|found)[ =][0-9]+",
    r"|(?::[0-9]+)+\b|\([0-9]+(?:, ?[0-9]+)?\)|\b[0-9]+ (?:failed|passed|errors?|tests?|previous)|\b[0-9]{6,}\b|\btmp[a-z0-9_.]{6,}",
);
pattern!(SHELL_PREFIX = r"^(?:\(eval\)|[^ :]*sh):(?: line [0-9]+:| ?[0-9]+:)? ?|^E {2,}");
pattern!(NUMBER = r"[0-9]+");
pattern!(
    FAILED_RUN = r"(?m)^(?:FAILED \((?:failures|errors)=|=+ .*\b[1-9][0-9]* (?:failed|errors?)\b|[1-9][0-9]* failed\b|FAILED [^ ]+::|test result: FAILED",
    r"|error(?:\[E[0-9]+\]:|: could not compile)|Tests?(?: Suites| Files)?:? +[1-9][0-9]* failed|--- FAIL:|FAIL\s|npm (?:ERR!|error) ",
    r"|make(?:\[[0-9]\])?: \*\*\*|.*BUILD FAIL|.*: error TS[0-9]+|.*: command not found|Found [1-9][0-9]* errors?",
    r"|(?:ModuleNotFound|Import|Syntax)Error: | +[1-9][0-9]* failing|# fail [1-9])",
);

/// Whether a command that exited with 0 failed all the same, behind a pipe. `hinted` is the
/// client's own suspicion.
pub fn shows_failure(command: &str, output: &str, hinted: bool) -> bool {
    let may_hide = command.contains(['|', ';']) && Line::parse(command).hides_status();
    may_hide
        && (FAILED_RUN.is_match(&ESCAPES.replace_all(output, ""))
            || hinted && COMPLAINT.is_match(output))
}

pub struct Failure {
    /// What was called, short enough to show.
    pub attempt: String,
    pub headline: String,
    /// The failing test and the place, where the output names them.
    pub context: Vec<String>,
    pub is_test: bool,
    /// The key of the error's memory.
    pub key: String,
}

impl Failure {
    /// `None` if the call just answered "no".
    pub fn read(call: &Call, output: &str) -> Option<Self> {
        let output = ESCAPES.replace_all(output, "");
        let output = redact(&strip_blocks(&output)).into_owned();
        let lines: Vec<&str> =
            output.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        let command = call.target.command().map(Line::parse);
        // A tool says what is wrong first; a program may say it anywhere.
        let found =
            if command.is_some() { headline(&lines) } else { (!lines.is_empty()).then_some(0) };
        let has_no_complaint = found
            .is_none_or(|at| !COMPLAINT.is_match(lines[at]) && !DIAGNOSTIC.is_match(lines[at]));
        if has_no_complaint && command.as_ref().is_some_and(Line::fails_to_say_no) {
            return None;
        }
        let goal = command.as_ref().map(Line::goal).unwrap_or_default();
        let test = lines.iter().find_map(|line| {
            let found = FAILED_TEST.captures(line)?;
            Some(found.name("a").or(found.name("b"))?.as_str())
        });
        let headline = found.map_or("no output".to_owned(), |at| match lines.get(at + 1) {
            Some(message) if lines[at].ends_with(':') => format!("{} {message}", lines[at]),
            _ => lines[at].to_owned(),
        });
        let headline = one_line(&SHELL_PREFIX.replace(&headline, ""));
        let is_test = test.is_some() || ASSERTION.is_match(&headline);
        let mut signature = signature(&headline);
        if let Some(test) = test.filter(|_| ASSERTION.is_match(&headline) || has_no_complaint) {
            // The values of an assertion change as the code is worked on; the test stays.
            signature = format!("{} {}", file_name(test), NUMBER.replace_all(&signature, "#"));
        } else if has_no_complaint && found.is_none_or(|at| !EXCEPTION.is_match(lines[at])) {
            signature = format!("{} {signature}", goal.join(" "));
        }
        let tool = if command.is_some() { "" } else { &call.tool };
        let (before, after) = lines.split_at(found.unwrap_or(0));
        let place = after
            .iter()
            .skip(1)
            .take(2)
            .chain(before.iter().rev().take(6))
            .find(|l| LOCATION.is_match(l));
        let context =
            test.filter(|test| !headline.contains(test)).into_iter().chain(place.copied());
        Some(Self {
            attempt: call.describe(),
            context: context.map(|line| clip(&one_line(line), LINE_BYTES)).collect(),
            headline: clip(&headline, LINE_BYTES),
            is_test,
            key: format!("error:{}", &hex_hash(&[tool, &signature])[..16]),
        })
    }

    pub fn text(&self) -> String {
        let opening = format!("`{}` failed: {}", self.attempt, self.headline);
        std::iter::once(&opening).chain(&self.context).cloned().collect::<Vec<_>>().join("\n")
    }

    /// Whether the command never got as far as doing its work.
    pub fn did_not_start(&self) -> bool {
        MISSING_FILE.is_match(&self.headline)
    }

    pub fn mentions(&self, path: &str) -> bool {
        self.text().contains(file_name(path))
    }
}

fn headline(lines: &[&str]) -> Option<usize> {
    let telling = || (0..lines.len()).filter(|&at| !SUMMARY.is_match(lines[at]));
    telling()
        .rfind(|&at| EXCEPTION.is_match(lines[at]))
        .or_else(|| telling().find(|&at| DIAGNOSTIC.is_match(lines[at])))
        .or_else(|| {
            telling().rfind(|&at| COMPLAINT.is_match(lines[at]) && !lines[at].starts_with(' '))
        })
        .or_else(|| telling().find(|&at| COMPLAINT.is_match(lines[at])))
        .or(lines.len().checked_sub(1))
}

/// The headline without what changes from one run, checkout or machine to the next.
fn signature(headline: &str) -> String {
    // Of a file that is missing, the name is the point. Elsewhere it is just the place.
    let names_count = MISSING_FILE.is_match(headline);
    let is_place = |path: regex::Match| {
        !names_count || headline[path.end()..].starts_with(['(', ':']) && path.start() == 0
    };
    let steady =
        PATH.replace_all(headline, |path: &regex::Captures| match is_place(path.get_match()) {
            true => "<path>".to_owned(),
            false => file_name(&path[0]).to_owned(),
        });
    let steady = SOURCE_FILE.replace_all(&steady, |file: &regex::Captures| {
        match names_count && file.get_match().start() > 0 {
            true => file[0].to_owned(),
            false => "<path>".to_owned(),
        }
    });
    VOLATILE.replace_all(crate::text::head(&steady, 2 * LINE_BYTES), "#").into_owned()
}

impl Target {
    pub(super) fn command(&self) -> Option<&str> {
        if let Self::Command(command) = self { Some(command) } else { None }
    }
}

impl Call {
    /// The call in one redacted line.
    pub(super) fn describe(&self) -> String {
        let described = match &self.target {
            Target::Command(command) => Line::parse(&redact(command)).essence(),
            Target::Edit { path, .. } | Target::Look(path) => format!("{} {path}", self.tool),
            Target::Service(arguments) => {
                let arguments = arguments.iter().map(|(name, value)| format!(" {name}={value:?}"));
                format!("{}{}", self.tool, arguments.collect::<String>())
            }
        };
        clip(&one_line(&redact(&described)), COMMAND_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn read(command: &str, output: &str) -> Option<Failure> {
        Failure::read(
            &Call { tool: "Bash".into(), agent: None, target: Target::Command(command.into()) },
            output,
        )
    }

    fn key(output: &str) -> String {
        read("make", output).unwrap().key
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
                "FAIL: test_a (t.T)\nAssertionError: 1 != 2",
                "FAIL: test_b (t.T)\nAssertionError: 1 != 2",
            ),
        ] {
            assert_ne!(key(a), key(b), "{a}");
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
