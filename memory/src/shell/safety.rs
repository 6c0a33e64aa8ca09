//! Which commands may be recommended: those known to destroy nothing and to skip no check.

use super::parser::is_assignment;
use super::{Access, Command, is_letter_group, program_name};
use crate::pattern;
use crate::text::listed;

const PACKAGE_MANAGERS: &str = "npm pnpm yarn bun deno pip pipx uv poetry pipenv pdm conda mamba \
    cargo rustup go gem bundle composer mix dotnet pod swift flutter dart brew apt apt-get dnf yum \
    apk mise asdf nvm fnm pyenv rbenv corepack playwright";
/// Their subcommands that add, fetch or select what they are given.
const ADDING: &str = "install i ci add get require sync restore fetch download tidy deps.get \
    activate use enable venv reshim rebuild dump-autoload";
/// Programs that do what their subcommand says. A task runner's are named by the project.
const TASK_RUNNERS: &str = "make just task mise npm pnpm yarn bun deno cargo go gradle gradlew mvn \
    mvnw dotnet swift rake rails mix artisan manage.py prisma alembic terraform tofu pre-commit buf \
    sqlc cmake xcodegen flutter dart bazel";
/// A task is safe if its name has one of these,
const SAFE_VERBS: &str = "build compile generate gen codegen proto install init configure fmt format \
    lint check vet clippy typecheck test migrate makemigrations collectstatic precompile upgrade \
    validate prepare";
/// and otherwise only these.
const NEUTRAL_WORDS: &str = "run runner all deps dependencies types client protos assets db schema api docs fix unit ci head";
/// How commands start that only bring something up or in.
const SAFE_COMMANDS: &str = "git fetch;git pull;git submodule init;git submodule update;\
    git submodule sync;git lfs pull;git lfs install;docker pull;docker build;docker start;\
    docker compose up;docker compose build;docker compose pull;docker compose start;\
    docker-compose up;colima start;minikube start;supabase start;orb start;brew services start;\
    systemctl start;helm dependency;helm repo add;helm repo update;prisma migrate deploy;\
    svelte-kit sync;cargo clean;direnv allow;apt update;apt-get update";
const SAFE_PROGRAMS: &str = "mkdir venv virtualenv unset createdb tsc gofmt goimports rustfmt \
    prettier black isort ruff eslint pytest jest vitest";
const NEED_ROOT: &str = "apt apt-get dnf yum apk systemctl service docker";
/// Options that only say what to work on, where, or how to print.
const SAFE_OPTIONS: &str = "--tags -tags --build-tags --features --all-features --all-targets --config \
    --project --package --workspace --filter --manifest-path --target --platform --region --repo \
    --port --format --output --json --jq --module --env-file --file --cwd --prefix --dir --init \
    --recursive --rebase --unshallow --depth --all --paginate --limit --timeout --encoding --release \
    --dev --save-dev --save --editable --requirement --upgrade --user --global --group --extra \
    --all-extras --with --with-deps --frozen-lockfile --frozen --locked --immutable --yes --quiet \
    --silent --verbose --detach --build --wait --write --fix --parents --name-only --no-cache \
    --no-cache-dir --no-pager --no-edit --noEmit --legacy-peer-deps --set-upstream --python";
const SAFE_LETTERS: &str = "cCdDegGjmopqrRsSUvwy";

pattern!(
    SAFE_VARIABLE = r"^(?:\w*PATH|\w+_(?:HOME|DIR|ROOT|REGION|VERSION|MODULE)|(?:C|CPP|CXX|LD)FLAGS|NODE_OPTIONS|CGO_ENABLED|GOOS|GOARCH",
    r"|GOTOOLCHAIN|CC|CXX|LANG|LC_\w+|TZ|CI|PORT|TERM|TMPDIR|DISPLAY|PYTHONUTF8|(?:GIT_)?(?:EDITOR|PAGER)|DOCKER_(?:BUILDKIT|DEFAULT_PLATFORM))$",
);
// What an error may well suggest, and what gets past it all the same.
pattern!(
    BYPASS = r"(?i)force|skip|ignore|verify|insecure|unsafe|disable|destroy|delete|remove|reset|drop|purge|prune|hard|overwrite|replace|approve",
    r"|allow|accept|break|trust|danger|cascade|exclude|fake|update|strict|hook|admin|prod|^--no-|=(?:false|off|no|none|0)$",
);
pattern!(
    REGENERATED = r"^(?:(?:\./)?(?:target|dist|build)|(?:[\w.-]+/)*(?:node_modules|__pycache__|\.(?:cache|next|turbo|venv|pytest_cache|mypy_cache)))(?:/|$)|\.(?:pyc|pid)$|\.git/index\.lock$"
);
pattern!(TEMPLATE = r"[.-](?:example|sample|template|dist)\b");
pattern!(ENVIRONMENT_SCRIPT = r"/(?:activate|env|nvm\.sh)$");

/// Whether an option, or a `NAME=value`, is known to do no harm to any command.
pub fn is_safe_setting(setting: &str) -> bool {
    let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
    let is_known = listed(SAFE_OPTIONS, name)
        || name.starts_with("--experimental-")
        || SAFE_VARIABLE.is_match(name);
    is_known && !is_bypass(value)
}

pub fn is_bypass(words: &str) -> bool {
    BYPASS.is_match(words)
}

impl Command {
    pub fn is_as_root(&self) -> bool {
        self.programs.iter().any(|&at| listed("sudo doas", program_name(&self.words[at].text)))
    }

    fn has_only_safe_settings(&self) -> bool {
        let has_files = listed("rm docker docker-compose", self.program());
        let is_safe_letter = |c: char| SAFE_LETTERS.contains(c) || c == 'f' && has_files;
        let is_safe = |setting: &String| {
            let letters =
                setting.strip_prefix('-').map(|rest| rest.trim_end_matches(char::is_numeric));
            is_safe_setting(setting)
                || letters
                    .is_some_and(|all| is_letter_group(all) && all.chars().all(is_safe_letter))
        };
        let own = self
            .arguments()
            .iter()
            .filter(|word| word.is_option() || is_assignment(word) && !word.text.contains("=="));
        own.map(|word| &word.text).chain(&self.variables).all(is_safe)
    }

    pub fn is_known_safe(&self) -> bool {
        if !self.outputs.is_empty() || self.only_looks() {
            return self.files().iter().all(|(access, _)| *access == Access::Read);
        }
        let is_computed = self.words.iter().any(|word| {
            word.written.contains("$(")
                || word.written.contains('`')
                || word.written.starts_with("<(")
        });
        let program = self.program();
        if is_computed
            || !self.has_only_safe_settings()
            || self.is_as_root() && !listed(NEED_ROOT, program)
        {
            return false;
        }
        let operands: Vec<&str> = self.operands().iter().map(|word| word.text.as_str()).collect();
        let line = format!("{program} {} ", operands.join(" "));
        let is_listed =
            |start: &str| line.strip_prefix(start).is_some_and(|rest| rest.starts_with(' '));
        match (program, operands.as_slice()) {
            ("rm", [_, ..]) => {
                operands.iter().all(|path| REGENERATED.is_match(path) && !path.contains(".."))
            }
            ("chmod", _) => self
                .arguments()
                .first()
                .is_some_and(|mode| listed("+x u+x a+x 755 600", &mode.text)),
            ("touch", _) => !is_bypass(&line),
            ("cp", [template, _]) => TEMPLATE.is_match(template),
            ("source" | ".", [script]) => ENVIRONMENT_SCRIPT.is_match(script),
            ("export", _) | ("service" | "pg_ctl", [.., "start"]) => true,
            // A refspec writes to a branch.
            ("git", _) if line.contains([':', '+']) => false,
            _ if SAFE_COMMANDS.split(';').any(is_listed) => true,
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
    let is_a_group =
        |word: &&&str| listed("pip mod tool target component toolchain pub package", word);
    let verb = operands.iter().find(|word| !is_a_group(word));
    listed(PACKAGE_MANAGERS, program)
        && verb.map_or(listed("yarn bundle", program), |verb| listed(ADDING, verb))
}
