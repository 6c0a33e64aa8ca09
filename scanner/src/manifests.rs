//! The stack, and the commands that really build, test and lint: from manifests, task
//! runners and CI files.

use serde_json::Value;

use crate::{Finding, Sort, pattern};

pattern!(
    MANIFEST = r"(?:^|/)(?:Cargo\.toml|package\.json|pyproject\.toml|go\.mod|(?i:(?:gnu)?makefile|justfile)|tox\.ini|Dockerfile|\.gitlab-ci\.yml)$|^\.(?:github/workflows|circleci)/[^/]+\.ya?ml$"
);
pattern!(
    TARGET = r"(?m)^(?:# *(?P<note>.+?)\r?\n)?@?(?P<name>[A-Za-z][\w.-]*)(?: [^:=\n]*)?:(?:[^=\n][^\n]*)?\r?\n(?P<recipe>(?:[ \t]+\S.*(?:\n|$))+)"
);
pattern!(
    STEP = r"^(?P<indent>\s*(?:- )?)(?:(?:run|script|command):|commands *=|RUN |CMD )\s*(?:[|>]-?)?\s*(?P<command>.*)$"
);
pattern!(TESTS = r"(?i)test|spec|jest|mocha|\btox\b|cover");
pattern!(
    LINTS = r"(?i)lint|clippy|fmt|format|ruff|flake8|mypy|pyright|prettier|\bvet\b|pre-commit|typecheck|\bblack\b"
);
pattern!(BUILDS = r"(?i)build|compile|\btsc\b|bundle|package");

pub fn is_manifest(path: &str) -> bool {
    MANIFEST.is_match(path)
}

pub fn findings(path: &str, text: &str) -> Vec<Finding> {
    let toml = || {
        text.parse::<toml::Table>()
            .ok()
            .and_then(|table| serde_json::to_value(table).ok())
            .unwrap_or_default()
    };
    let mut found = Found { text, findings: Vec::new() };
    match path.rsplit('/').next().unwrap_or(path).to_lowercase().as_str() {
        "cargo.toml" => found.cargo(&toml()),
        "pyproject.toml" => found.python(&toml()),
        "package.json" => found.node(&serde_json::from_str(text).unwrap_or_default()),
        "go.mod" => found.go(),
        "makefile" | "gnumakefile" => found.targets("make"),
        "justfile" => found.targets("just"),
        "tox.ini" => found.steps("tox"),
        "dockerfile" => found.steps("The Docker image"),
        _ => found.steps("CI"),
    }
    found.findings
}

struct Found<'a> {
    text: &'a str,
    findings: Vec<Finding>,
}

impl Found<'_> {
    /// Adds `label: content`, at the line where `near` first stands.
    fn add(&mut self, label: &str, content: &str, near: &str) {
        if !content.trim().is_empty() {
            let line = self.text.lines().position(|line| line.contains(near)).unwrap_or(0) + 1;
            self.findings.push(Finding::new(Sort::Manifest, &format!("{label}: {content}"), line));
        }
    }

    fn command(&mut self, how: &str, near: &str) {
        let purposes = [
            (&TESTS, "Run the tests"),
            (&LINTS, "Lint, format and type-check the code"),
            (&BUILDS, "Build the project"),
        ];
        let first = purposes
            .iter()
            .filter_map(|(words, purpose)| Some((words.find(how)?.start(), *purpose)))
            .min();
        self.add(first.map_or("Command", |(_, purpose)| purpose), how, near);
    }

    fn about(&mut self, language: &str, package: &Value) {
        let [name, description, licence] =
            ["name", "description", "license"].map(|field| &package[field]);
        let what = name
            .as_str()
            .map(|name| format!("the {language} package {name}. {}", listed(description)));
        self.add("What this project is", &what.unwrap_or_default(), "name");
        self.add("License", &listed(licence.get("text").unwrap_or(licence)), "license");
    }

    fn cargo(&mut self, manifest: &Value) {
        let (package, workspace) = (&manifest["package"], &manifest["workspace"]);
        self.about("Rust", package);
        let version =
            package["rust-version"].as_str().or(workspace["package"]["rust-version"].as_str());
        self.add("Minimum supported Rust version", version.unwrap_or_default(), "rust-version");
        self.add("Dependencies (Rust crates)", &listed(&manifest["dependencies"]), "dependencies");
        self.add("Crates of the Cargo workspace", &listed(&workspace["members"]), "members");
        self.add("Cargo features", &listed(&manifest["features"]), "[features]");
        self.add(
            "Cargo features enabled by default",
            &listed(&manifest["features"]["default"]),
            "default =",
        );
        if package.is_object() || workspace.is_object() {
            self.command(
                "`cargo test`; build with `cargo build`, lint with `cargo clippy`",
                "[package]",
            );
        }
    }

    fn python(&mut self, manifest: &Value) {
        let project = manifest.get("project").unwrap_or(&manifest["tool"]["poetry"]);
        self.about("Python", project);
        self.add(
            "Supported Python versions",
            &listed(&project["requires-python"]),
            "requires-python",
        );
        self.add(
            "Dependencies (Python packages)",
            &listed(&project["dependencies"]),
            "dependencies",
        );
        self.add(
            "Optional dependencies (extras)",
            &listed(&project["optional-dependencies"]),
            "optional-dependencies",
        );
        self.add(
            "Build backend",
            &listed(&manifest["build-system"]["build-backend"]),
            "build-backend",
        );
        self.add("Command-line entry points", &listed(&project["scripts"]), "scripts");
        for tool in ["pytest", "tox", "ruff", "mypy", "pyright", "black"]
            .into_iter()
            .filter(|tool| !manifest["tool"][tool].is_null())
        {
            self.command(&format!("`{tool}` is configured here"), &format!("tool.{tool}"));
        }
    }

    fn node(&mut self, package: &Value) {
        self.about("JavaScript", package);
        self.add("Supported Node.js versions", &listed(&package["engines"]["node"]), "\"engines\"");
        self.add("Package manager", &listed(&package["packageManager"]), "\"packageManager\"");
        self.add(
            "Dependencies (npm packages)",
            &listed(&package["dependencies"]),
            "\"dependencies\"",
        );
        self.add(
            "Development dependencies",
            &listed(&package["devDependencies"]),
            "\"devDependencies\"",
        );
        for (name, script) in package["scripts"].as_object().into_iter().flatten() {
            self.command(
                &format!("the script `{name}` runs `{}`", listed(script)),
                &format!("\"{name}\":"),
            );
        }
    }

    fn go(&mut self) {
        let text = self.text;
        let after =
            |word: &str| text.lines().find_map(|line| line.strip_prefix(word)).unwrap_or_default();
        self.add("What this project is", &format!("the Go module {}", after("module ")), "module ");
        self.add("Minimum Go version", after("go "), "go ");
        let required =
            text.lines().filter(|line| line.contains(" v") && !line.contains("// indirect"));
        let modules: Vec<&str> = required
            .filter_map(|line| line.trim_start_matches("require").split_whitespace().next())
            .collect();
        self.add("Dependencies (Go modules)", &modules.join(", "), "require");
        self.command("`go test ./...`; build with `go build ./...`", "module ");
    }

    fn targets(&mut self, runner: &str) {
        for target in TARGET.captures_iter(self.text) {
            let recipe: Vec<&str> =
                target["recipe"].lines().map(|line| line.trim().trim_start_matches('@')).collect();
            let (name, note) =
                (&target["name"], target.name("note").map_or("", |note| note.as_str()));
            self.command(
                &format!("`{runner} {name}` runs `{}`. {note}", recipe.join("; ")),
                &format!("{name}:"),
            );
        }
    }

    /// Only the steps that build, test or lint. The rest is set-up.
    fn steps(&mut self, runner: &str) {
        let lines: Vec<&str> = self.text.lines().collect();
        for (at, step) in
            lines.iter().enumerate().filter_map(|(at, line)| Some((at, STEP.captures(line)?)))
        {
            let is_inside =
                |line: &&&str| line.len() - line.trim_start().len() > step["indent"].len();
            let block = lines[at + 1..]
                .iter()
                .take_while(is_inside)
                .map(|line| line.trim().trim_start_matches("- "));
            for command in std::iter::once(step["command"].trim()).chain(block) {
                if [&TESTS, &LINTS, &BUILDS].iter().any(|words| words.is_match(command))
                    && !command.contains("install")
                {
                    self.command(&format!("{runner} runs `{command}`"), command);
                }
            }
        }
    }
}

/// A text as it is, the items of a list, or the names in a table.
fn listed(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")
        }
        Value::Object(fields) if !fields.contains_key("workspace") => {
            fields.keys().cloned().collect::<Vec<_>>().join(", ")
        }
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_real_commands_are_found_with_their_lines() {
        for (path, text, expected, line) in [
            (
                "package.json",
                "{\n\"scripts\": {\n\"test\": \"vitest run\"}}",
                "Run the tests: the script `test` runs `vitest run`",
                3,
            ),
            (
                "Makefile",
                "A := 1\nlint: deps\n\t@ruff check .\n",
                "Lint, format and type-check the code: `make lint` runs `ruff check .`.",
                2,
            ),
            (
                ".github/workflows/a.yml",
                "steps:\n  - run: |\n      npm install\n      npm run build\n  - uses: test",
                "Build the project: CI runs `npm run build`",
                4,
            ),
            (
                "pyproject.toml",
                "[project]\nrequires-python = '>=3.12'",
                "Supported Python versions: >=3.12",
                2,
            ),
        ] {
            let found: Vec<_> = findings(path, text)
                .into_iter()
                .map(|finding| (finding.text, finding.line))
                .collect();
            assert!(is_manifest(path));
            assert_eq!(found, [(expected.to_owned(), line)]);
        }
        assert!(findings("Cargo.toml", "[not toml").is_empty());
    }
}
