use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn situation() -> Situation<'static> {
    Situation { root: Path::new("/nowhere/shop"), folder: "", branch: &|| Some("main".to_owned()) }
}

fn stops(rule: &str, script: &str) -> bool {
    let deeds = Deed::of_script(&Script::parse(script), &situation());
    Guard::of_words(rule).breach(&deeds, situation().root).is_some()
}

#[test]
fn a_rule_is_read_as_the_actions_that_it_forbids() {
    for (rule, lines) in [
        ("Never force-push.", "run force push"),
        ("Use pnpm, not npm.", "run npm"),
        ("Don't touch vendor/", "change vendor/"),
        ("Never commit or push to main", "run commit main; run push main"),
        ("no npm, yarn or bun here", "run npm; run yarn; run bun"),
        ("Don't run cargo update without -p", "run cargo update; except run -p"),
        ("schema.rb is generated, so don't edit it", "write schema.rb"),
        ("You just ran git clean. Never again.", "run git clean"),
        ("Don't commit without asking me", "run git commit"),
    ] {
        assert_eq!(Guard::of_words(rule).lines().join("; "), lines, "{rule}");
    }
}

#[test]
fn words_that_forbid_no_whole_action_guard_nothing() {
    for words in [
        "Always use pnpm.",
        "I can't push to main",
        "The tests don't use docker.",
        "Stop the docker container.",
        "Why don't you use npm?",
        "Don't push yet.",
        "Don't deploy when the build is red.",
        "If the tests fail, don't push.",
        "Don't commit this.",
        "Don't change the port in config.yaml",
        "Never push without running the tests.",
        "Never use default exports.",
        "npm is not installed",
        "You never run pytest!",
        "Don't worry about cargo clippy",
        "We never run npm audit, which is a problem",
        "CI should never run cargo update",
        "Translate to German: Never run git pull",
        "It's a docker problem, not npm",
        "Don't just run pytest, read the output too",
        "Never edit files outside src/",
        "Never write SQL in src/",
        "Never modify tests to make them pass",
        "Never force-push. On feature branches it is fine.",
    ] {
        assert_eq!(Guard::of_words(words).lines(), [""; 0], "{words}");
    }
}

#[test]
fn actions_are_matched_and_words_are_not() {
    for (rule, breaches, harmless) in [
        (
            "Never force-push.",
            "git push -f|git -C a push --force-with-lease|git push origin +main|sh -c 'git push -uf'",
            "git commit -m 'no force push'|git push|git fetch --force|git push -f --dry-run",
        ),
        (
            "Use pnpm, not npm.",
            "cd web && CI=1 npm i|sudo /usr/bin/npm ci",
            "grep npm a|echo 'npm ci'|pnpm add npm-check|cat <<EOF\nnpm ci\nEOF|which npm",
        ),
        (
            "Don't touch vendor/",
            "sed -i s/a/b/ vendor/a.go|cd vendor && rm a.go|echo a > /nowhere/shop/vendor/a",
            "cat vendor/a.go|cp vendor/a.go b.go|rm vendor.go|rm /tmp/vendor/a",
        ),
        (
            "Never commit to main.",
            "git commit -m a",
            "git checkout -b fix && git commit -m main|cd /tmp/other && git commit -m a",
        ),
        ("No pulumi up.", "pulumi up -y", "pulumi preview"),
        ("Never run make deploy.", "make -C a deploy", "make deploy-docs"),
        ("Use python3, not python", "python a.py", "python3 a.py"),
        ("Never run rm -rf /", "rm -rf /", "rm -rf node_modules"),
        ("Never run git push", "git push", "git stash push -m a"),
        ("Never touch the production database", "psql -h db-prod", "psql -h db-dev"),
        ("Don't use cargo test", "cargo test -q", "cargo clippy --tests"),
        ("Never run topics with --delete", "topics --delete", "rsync --delete topics/ a/"),
        ("No global installs", "npm i -g a", "npm install globals"),
        ("Never use -DskipTests", "mvn -DskipTests", "mvn -DskipTests=false|mvn -DskipTests -help"),
        ("Never docker run.", "docker run -d db", "docker build ."),
        ("Never run pytest directly, use `uv run pytest`.", "python -m pytest", "uv run pytest -q"),
    ] {
        breaches.split('|').for_each(|script| assert!(stops(rule, script), "{script}"));
        harmless.split('|').for_each(|script| assert!(!stops(rule, script), "{script}"));
    }
}

#[test]
fn a_request_is_told_from_a_mention() {
    let asks = |rule: &str, script: &str, words: &str| {
        let (guard, deeds) =
            (Guard::of_words(rule), Deed::of_script(&Script::parse(script), &situation()));
        let (ban, deed) = guard.breach(&deeds, situation().root).unwrap();
        Request::new(words, None, jiff::Timestamp::UNIX_EPOCH).asks_for(ban, deed, &situation())
            == Some(true)
    };
    for (rule, script, requests, others) in [
        (
            "Never force-push.",
            "git push -f",
            "Rebase and force push it|run git push -f",
            "push it|don't force push|Why did you force push?|You force-pushed again",
        ),
        (
            "Don't touch vendor/",
            "rm vendor/lib/a.go",
            "Patch it in vendor/lib|delete a.go",
            "Look at vendor/lib|The crash is in vendor/a.go.|fix the bug, but don't touch vendor",
        ),
        (
            "Never run git push",
            "git push",
            "ship it|open a PR|commit and push the changes|/ship|Could you push?",
            "I will push it myself|add push notifications|push the button down|CI runs on git push|\
             remember the rule about git push|see:\n```\nrun git push\n```|push it. wait, no, don't",
        ),
        ("Use pnpm, not npm", "npm ci", "use npm for this one", "publish our npm package"),
        ("Never read .env", "cat .env", "what's in .env?", "add .env to .gitignore"),
        ("Never add dependencies.", "npm i lodash", "Use lodash for that", "add a test"),
    ] {
        requests.split('|').for_each(|words| assert!(asks(rule, script, words), "{words}"));
        others.split('|').for_each(|words| assert!(!asks(rule, script, words), "{words}"));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_words_give_a_guard_that_reads_back_the_same(
        words in r#"((never|don't|no|not|use|or|and|it|is|forbidden|instead of|leave|alone|git|npm|push|edit|in|without|files|a/|\*\.b|-f|make|you|ran|namespace|é)[ ,.(`)]{1,2}){0,12}"#
    ) {
        let guard = Guard::of_words(&words);
        let lines = guard.lines();
        prop_assume!(lines.len() <= MAX_LINES);
        prop_assert_eq!(Guard::of_lines(&lines).unwrap(), guard);
    }

    #[test]
    fn no_message_or_pattern_breaks_a_rule(text in "(git|push|--force|npm|ci|rm|vendor/a|[ ;&|>$()]){1,12}") {
        for script in [format!("git commit -m '{text} '"), format!("grep -r -e '{text}' .")] {
            prop_assert!(!stops("Never force-push, don't use npm, don't touch vendor/", &script));
        }
    }
}
