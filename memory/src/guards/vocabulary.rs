//! How people name what commands do. Rules and calls are both put into these terms.

use crate::shell::{is_standard_tool, program_name};
use crate::text::listed;
use crate::text::terms::stem;

const PROGRAMS: &str = "git gh glab hg svn npm npx pnpm yarn bun bunx deno node nvm tsc tsx ts-node \
    eslint prettier biome jest vitest mocha playwright cypress webpack vite next turbo nx lerna \
    expo eas react-native python pip pipx uv poetry pipenv conda mamba pytest unittest tox black \
    ruff flake8 pylint isort mypy twine jupyter alembic manage.py django-admin dbt dvc airflow \
    cargo rustup rustfmt go gofmt golangci-lint ruby gem bundle rails rake rspec rubocop php \
    composer artisan phpunit java mvn mvnw gradle gradlew sbt dotnet nuget msbuild mix swift pod \
    xcodebuild xcrun fastlane flutter dart adb make cmake ninja meson bazel gcc g++ clang clang-format \
    docker docker-compose podman kubectl helm kustomize terraform tofu terragrunt pulumi cdk ansible \
    ansible-playbook vagrant aws gcloud gsutil bq az vercel netlify heroku fly flyctl wrangler \
    firebase supabase serverless psql mysql sqlite3 mongo mongosh redis-cli prisma drizzle-kit \
    knex sequelize typeorm flyway liquibase dropdb pg_restore brew apt apt-get dnf yum pacman nix \
    sudo su ssh scp systemctl crontab dd pre-commit protoc bash pm2";
/// Programs that are also keywords or everyday words, so that a rule has to show that it means them.
const ALSO_WORDS: &str = "type test set read echo printf export source which sort head tail date \
    file open env time true false next more less tree wait id column strings command eval exec \
    touch cut link let sleep stat man zip trash diff print watch";
/// What commands do. A rule that names neither one of these nor a program is not about a command.
const ACTIONS: &str = "push commit amend rebase merge squash stash cherry-pick checkout switch tag \
    reset revert force skip install uninstall add update upgrade downgrade bump publish release \
    deploy apply destroy delete drop truncate flush prune clean migrate seed rollback restart \
    reboot kill start connect build test format lint upload post send create approve close pipe \
    flash erase rewrite change query sync scale disable \
    submit decrypt touch";
/// Of those, the ones that need no object to mean one thing.
const WHOLE_ACTIONS: &str = "push commit amend rebase merge squash stash cherry-pick tag install \
    publish release deploy destroy migrate seed reboot truncate flushall flushdb flash";
const GIT_ACTIONS: &str = "push commit amend rebase stash cherry-pick tag";
/// Where a command acts. These count as part of any name: `db-prod`, `inventories/production`.
pub const ENVIRONMENTS: &str = "prod stage";
/// Each line's other words become its first.
const SYNONYMS: [&str; 14] = [
    "prod production prd",
    "delete remove erase wipe nuke deletion",
    "db database",
    "k8s kubernetes",
    "dependency dependencies dep deps package packages library libraries lib libs",
    "skip bypass",
    "start launch",
    "pr prs",
    "dev development",
    "postgres postgresql",
    "mongo mongodb",
    "env environment",
    "e2e end-to-end",
    "hook pre-commit precommit husky",
];

/// What a command does without saying so: the commands, what one of them must have, and the terms
/// that it then has too.
pub const IMPLIED: [(&str, &str, &str); 63] = [
    ("git push", "-f --force +", "-f --force force rewrite history"),
    ("git push", "--force-with-lease --force-if-includes", "force"),
    ("git push", "-d --delete :", "--delete delete remote branch"),
    ("git push", "--follow-tags", "tag"),
    ("git push|git commit|git merge|git rebase|git checkout|git switch", "", "branch"),
    ("git commit", "-n --no-verify", "-n --no-verify skip hook"),
    ("git push|git merge", "--no-verify", "skip hook"),
    ("git commit|git push", "HUSKY SKIP", "skip hook"),
    ("git commit", "-a --all", "-a --all all"),
    ("git commit", "--amend", "rewrite history"),
    ("git rebase|git filter-branch|git filter-repo", "", "rewrite history commit-history"),
    ("git rebase", "-i --interactive", "-i --interactive interactive"),
    ("git add", "", "stage"),
    ("git add", "-A --all", "-A --all"),
    ("git add", "-A --all .", "all"),
    ("git add|git clean|git checkout|git branch|rm", "-f --force", "-f --force force"),
    ("git branch", "-d -D --delete", "--delete delete local"),
    ("git branch", "-D", "force"),
    ("git checkout|git switch", "-b -B -c --create", "create"),
    ("git checkout|git switch", "", "switch"),
    ("git tag", "", "create"),
    ("git config|npm config|gcloud config", "", "change touch modify edit"),
    ("gh pr merge", "-s", "--squash squash"),
    ("rm", "", "delete"),
    ("rm|chmod|chown", "-r -R --recursive", "-r -R --recursive recursive"),
    ("sed", "--in-place", "-i"),
    ("kill|pkill|killall|taskkill", "", "kill process"),
    ("sudo", "", "root"),
    ("npm i|npm add|npm ci|pnpm i|bun i", "", "install"),
    ("npm|pnpm|yarn|bun", "-g --global global", "-g --global global"),
    ("pip install", "--break-system-packages", "global system"),
    ("apt|apt-get|brew|dnf|yum", "", "system"),
    ("apt-get", "", "apt"),
    (
        "npm publish|cargo publish|twine upload|poetry publish|uv publish|gem push",
        "",
        "publish dependency",
    ),
    ("twine upload|poetry publish|uv publish", "", "pypi"),
    ("cargo publish", "", "crate crates.io"),
    (
        "jest|vitest|playwright test|npm test|yarn test|pnpm test",
        "-u --updateSnapshot",
        "-u update snapshot",
    ),
    ("pytest|jest|vitest|mocha|rspec|phpunit|unittest|tox|cypress|ctest", "", "test"),
    ("playwright test|cypress", "", "e2e"),
    ("prettier|black|gofmt|rustfmt|clang-format|cargo fmt|go fmt", "", "format"),
    ("mvn|mvnw|gradle|gradlew", "-DskipTests -Dmaven.test.skip", "-DskipTests skip test"),
    ("mvn|mvnw", "", "maven build"),
    ("npm|pnpm|yarn|bun|next|vite|manage.py", "dev runserver", "start dev server"),
    ("alembic upgrade|alembic downgrade", "", "migrate db"),
    ("manage.py", "", "django"),
    ("docker|podman", "", "container"),
    ("docker|podman", "push build pull rmi", "image"),
    ("docker compose down", "-v --volumes", "-v --volumes delete volume"),
    ("docker volume|docker image|docker system", "rm prune", "delete"),
    ("docker rm|docker rmi|aws s3|gsutil", "rm rb rmi", "delete"),
    ("aws s3|gsutil", "rb", "bucket"),
    ("kubectl|helm", "", "k8s cluster"),
    ("kubectl", "ns", "namespace"),
    ("helm", "", "release"),
    ("az", "", "azure"),
    ("gh", "", "github"),
    ("az group", "", "resource"),
    ("flyctl", "", "fly"),
    ("vercel|netlify", "--prod", "deploy"),
    ("psql|pg_restore|pg_dump|dropdb", "", "postgres db connect query"),
    ("mysql|sqlite3|mongosh|mongo|redis-cli|sqlcmd|duckdb", "", "db connect query"),
    ("dropdb", "", "drop"),
    ("ssh|scp|curl|wget", "", "connect"),
];

/// The one form of a word that rules and calls are compared in.
pub fn term(word: &str) -> String {
    if word.starts_with('-') {
        return word.to_owned();
    }
    let word = word.to_lowercase();
    if !word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        || listed(PROGRAMS, &word) && word != "pre-commit"
    {
        return word;
    }
    let stemmed = stem(&word);
    let is_form = |other: &str| {
        other == word
            || other.starts_with(stemmed.get(..2).unwrap_or("?")) && stem(other) == stemmed
    };
    let synonyms = SYNONYMS.iter().find(|line| {
        line.split(' ').any(is_form) && !word.starts_with("product") || listed(line, &word)
    });
    match synonyms.and_then(|line| line.split(' ').next()) {
        Some(first) => stem(first).into_owned(),
        None => stemmed.into_owned(),
    }
}

fn has_term(list: &str, word: &str) -> bool {
    let wanted = term(word);
    let opening = wanted.get(..2).unwrap_or("?");
    list.split_ascii_whitespace().any(|one| one.starts_with(opening) && term(one) == wanted)
}

pub fn is_program(word: &str) -> bool {
    let word = word.to_lowercase();
    let name = program_name(&word);
    // As `ansible-vault` and `aws-vault` are.
    let is_of_a_family = name
        .split_once('-')
        .is_some_and(|(family, _)| listed("ansible aws docker git cargo clang", family));
    (is_of_a_family || listed(PROGRAMS, name) || is_standard_tool(name))
        && !is_also_a_word(name)
        && name.len() > 1
}

pub fn is_also_a_word(word: &str) -> bool {
    listed(ALSO_WORDS, word)
}

pub fn is_action(word: &str) -> bool {
    has_term(ACTIONS, word) || is_whole_action(word)
}

pub fn is_whole_action(word: &str) -> bool {
    has_term(WHOLE_ACTIONS, word)
}

pub fn is_git_action(word: &str) -> bool {
    has_term(GIT_ACTIONS, word)
}
