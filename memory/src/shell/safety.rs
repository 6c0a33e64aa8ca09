//! Which commands may be recommended: those known to destroy nothing and to skip no check.

use super::{Command, Word};
use crate::pattern;
use crate::text::listed;

const PACKAGE_MANAGERS: &str = "npm pnpm yarn bun deno pip pipx uv poetry pipenv pdm conda mamba \
    cargo rustup go gem bundle composer mix dotnet pod swift flutter dart brew apt apt-get dnf yum \
    apk mise asdf nvm fnm pyenv rbenv corepack playwright";
/// Their subcommands that add, fetch or select what they are given.
const ADDING: &str = "install i ci add get require sync restore fetch download tidy deps.get \
    activate use enable venv reshim rebuild";
/// Programs that do what their subcommand says. A task runner's are named by the project.
const TASK_RUNNERS: &str = "make just task mise npm pnpm yarn bun deno cargo go gradle gradlew mvn \
    mvnw dotnet swift rake rails mix artisan manage.py prisma alembic terraform tofu helm \
    pre-commit buf sqlc cmake xcodegen direnv flutter dart bazel";
/// A task is safe if its name has one of these,
const SAFE_VERBS: &str = "build compile generate gen codegen install init configure fmt format lint \
    check vet clippy typecheck test migrate makemigrations collectstatic precompile upgrade validate";
/// and otherwise only these.
const NEUTRAL_WORDS: &str = "run all deps dependencies types client proto protos assets db schema \
    api docs fix unit ci head";
/// Whole commands that only bring something up or in.
const SAFE_COMMANDS: [&str; 14] = [
    "git fetch",
    "git pull",
    "git submodule init",
    "git submodule update",
    "git submodule sync",
    "git lfs pull",
    "git lfs install",
    "docker pull",
    "docker build",
    "docker start",
    "docker compose up",
    "docker compose build",
    "docker compose pull",
    "docker compose start",
];
const SAFE_PROGRAMS: &str = "mkdir touch venv virtualenv unset tsc gofmt goimports rustfmt \
    prettier black isort ruff eslint pytest jest vitest";
/// An option or a variable with one of these in its name overrides a refusal or destroys something.
const BYPASS_WORDS: [&str; 30] = [
    "force",
    "skip",
    "ignore",
    "verify",
    "insecure",
    "unsafe",
    "disable",
    "destroy",
    "delete",
    "reset",
    "drop",
    "purge",
    "prune",
    "hard",
    "overwrite",
    "approve",
    "allow",
    "accept",
    "break",
    "trusted",
    "danger",
    "deselect",
    "exclude",
    "fake",
    "unauthorized",
    "strict",
    "hook",
    "husky",
    "gpgsign",
    "passwithno",
];

pattern!(
    REGENERATED = r"(?:^|/)(?:node_modules|target|dist|build|__pycache__|\.(?:cache|next|turbo|venv|pytest_cache|mypy_cache)|[^/]*\.(?:pyc|pid)|index\.lock)(?:/|$)"
);
pattern!(TEMPLATE = r"[.-](?:example|sample|template|dist)\b");

/// Whether an option, or a `NAME=value`, gets past a check or does away with something.
pub fn is_bypass(setting: &str) -> bool {
    let name = setting.split('=').next().unwrap_or_default().to_lowercase();
    let turns_off = name.starts_with("--no-")
        && !listed("--no-cache --no-pager --no-edit --no-cache-dir", &name);
    let name = name.replace(['-', '_'], "");
    turns_off || BYPASS_WORDS.iter().any(|word| name.contains(word))
}

impl Command {
    pub fn is_as_root(&self) -> bool {
        self.programs
            .iter()
            .any(|&at| listed("sudo doas", super::program_name(&self.words[at].text)))
    }

    fn has_bypass(&self) -> bool {
        let is_setting = |word: &&Word| word.is_option() || super::parser::is_assignment(word);
        let settings = self.words.iter().filter(is_setting).map(|word| &word.text);
        settings.chain(&self.variables).any(|setting| is_bypass(setting))
    }

    pub fn is_known_safe(&self) -> bool {
        let is_computed = self.words.iter().any(|word| {
            word.written.contains("$(")
                || word.written.contains(['`', '<']) && !word.written.starts_with(['"', '\''])
        });
        if !self.outputs.is_empty() || self.only_looks() {
            return self.outputs.is_empty()
                && self.files().iter().all(|(access, _)| *access == super::Access::Read);
        }
        let needs_root = listed("apt apt-get dnf yum apk systemctl service docker", self.program());
        if self.has_bypass() || is_computed || self.is_as_root() && !needs_root {
            return false;
        }
        let operands: Vec<&str> = self.operands().iter().map(|word| word.text.as_str()).collect();
        let (program, name) = (self.program(), self.name());
        let is_regenerated = |path: &&str| {
            REGENERATED.is_match(path)
                && !path.contains("..")
                && !path.starts_with(['~', '$'])
                && (!path.starts_with('/') || path.ends_with("index.lock"))
        };
        match program {
            "rm" => !operands.is_empty() && operands.iter().all(is_regenerated),
            "chmod" => self
                .arguments()
                .first()
                .is_some_and(|mode| listed("+x u+x a+x 755 600", &mode.text)),
            "cp" => operands.len() == 2 && TEMPLATE.is_match(operands[0]),
            "source" | "." => operands.iter().all(|path| {
                path.ends_with("/activate") || path.ends_with("/env") || path.ends_with("nvm.sh")
            }),
            "export" => true,
            "systemctl" | "service" => operands.contains(&"start"),
            "docker-compose" => self.subcommands() == ["up"] && !self.has_option("-V"),
            _ if SAFE_COMMANDS.contains(&name.as_str()) => {
                !(program == "git" && self.has_option("-f")
                    || self.has_option("-V --renew-anon-volumes"))
            }
            _ => {
                listed(SAFE_PROGRAMS, program)
                    || adds_packages(program, &operands)
                    || self.is_safe_task(&operands)
            }
        }
    }

    fn is_safe_task(&self, operands: &[&str]) -> bool {
        let subcommands = self.subcommands();
        // A migration's operand is where to go, which may be backwards. Make's is another task.
        let has_more =
            subcommands.iter().any(|name| name.contains("migrate") || *name == "upgrade")
                || listed("make just gradle gradlew mvn mvnw rake rails", self.program());
        let named = if has_more { operands } else { &subcommands[..] };
        let parts: Vec<&str> = named.iter().flat_map(|name| name.split([':', '-', '_'])).collect();
        listed(TASK_RUNNERS, self.program())
            && parts.iter().any(|part| listed(SAFE_VERBS, part))
            && parts.iter().all(|part| listed(SAFE_VERBS, part) || listed(NEUTRAL_WORDS, part))
            && (!parts.contains(&"upgrade") || self.program() == "alembic")
    }
}

fn adds_packages(program: &str, operands: &[&str]) -> bool {
    let mut verbs = operands
        .iter()
        .skip_while(|word| listed("pip mod tool target component toolchain pub package", word));
    listed(PACKAGE_MANAGERS, program)
        && match verbs.next() {
            Some(&"services") => verbs.next() == Some(&"start"),
            Some(&"update") => program.starts_with("apt"),
            Some(verb) => listed(ADDING, verb),
            None => listed("yarn bundle", program),
        }
}
