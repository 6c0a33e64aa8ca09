//! Lessons from failures, and when the agent gets them.

use serde_json::{Value, json};

use crate::support::*;

/// Fails in a new conversation, and then runs each of `then`.
fn incident(user: &User, command: &str, error: &str, then: &[&str]) {
    let chat = user.chat();
    chat.fail(command, error);
    then.iter().for_each(|command| drop(chat.pass(command)));
    user.ok(&["wait"]);
}

fn lessons(world: &World) -> Vec<String> {
    texts(&world.of_kind("fix")).into_iter().map(String::from).collect()
}

fn brackets(user: &User, path: &str) {
    let commit = "git commit -m \"$(cat <<'EOF'\nfix: the shop's page\nEOF\n)\"";
    let error = format!("(eval):1: no matches found: {path}");
    incident(
        user,
        &format!("git add a.ts {path} && {commit}"),
        &error,
        &[&format!("git add a.ts '{path}' && {commit}")],
    );
}

#[test]
fn instances_of_one_cause_are_one_lesson_for_every_project_and_subagent() {
    let world = World::without_model();
    ["shop/[slug]/page.tsx", "shop/[id].ts", "cart/[...all]/a.tsx"]
        .iter()
        .for_each(|path| brackets(&world, path));

    world.chat().pass(&format!("deploy --token ghp_{}", "Zq7x".repeat(9)));
    world.ok(&["wait"]);

    let blog = world.in_repository("blog").chat();
    let subagent = blog.send("SubagentStart", json!({"agent_id": "a1", "agent_type": "Explore"}));
    for briefing in [blog.start("startup"), subagent] {
        let lesson = [
            "`git add`",
            "\"no matches found\" on unquoted paths with brackets",
            "quoting them worked",
            "3 times",
        ];
        assert_text(&briefing, &lesson, &["shop", "cart", "commit"]);
        assert_eq!(briefing.matches(" fix, ").count(), 1);
    }
}

#[test]
fn the_smallest_difference_is_the_lesson() {
    for (command, error, then, lesson) in [
        (
            "gh pr diff 7 --stat | head",
            "unknown flag: --stat",
            &["gh pr diff 7"][..],
            "`gh pr diff --stat` fails with \"unknown flag: --stat\"; leaving out `--stat` worked.",
        ),
        (
            "make && npm run tset",
            "npm error Missing script: \"tset\"",
            &["npm run test"],
            "; `npm run test` worked.",
        ),
        (
            "npm test",
            "npm error Missing script: \"test\"",
            &["npm run test:unit"],
            "; `npm run test:unit` worked.",
        ),
        (
            "npm ci",
            "npm error ERESOLVE could not resolve",
            &["npm ci --legacy-peer-deps"],
            "; adding `--legacy-peer-deps` worked.",
        ),
        (
            "npm test",
            "npm error Could not read package.json",
            &["cd web && npm test"],
            "; running it in `web` worked.",
        ),
        (
            "go build ./...",
            "no required module provides package x.org/y",
            &["go get x.org/y", "ls", "go build ./..."],
            "; running `go get x.org/y` first worked.",
        ),
        (
            "./serve",
            "open logs/a.log: no such file or directory",
            &["mkdir logs && ./serve"],
            "; running `mkdir logs` first worked.",
        ),
        (
            "pytest",
            "zsh: command not found: pytest",
            &["source .venv/bin/activate && pytest", "pytest"],
            "; running `source .venv/bin/activate` first worked.",
        ),
        (
            "git add app/(shop)/a.tsx",
            "bash: syntax error near unexpected token `('",
            &["git add 'app/(shop)/a.tsx'"],
            "; quoting them worked.",
        ),
        (
            "sed -i s/a/b/ x.ts",
            "sed: 1: \"x.ts\": extra characters at the end of x command",
            &["sed -i '' s/a/b/ x.ts"],
            "; adding `-i ''` worked.",
        ),
        (
            "gh pr view 7 --json checks",
            "Unknown JSON field: \"checks\"\nAvailable fields:\n  url",
            &["gh pr view 7 --json statusCheckRollup"],
            "`--json statusCheckRollup` in place of",
        ),
        (
            "python a.py",
            "zsh: command not found: python",
            &["python3 a.py"],
            "`python` is not on this machine's PATH (\"command not found\"); `python3` worked.",
        ),
    ] {
        let world = World::without_model();
        incident(&world, command, error, then);
        let answer = world.chat().fail(command, error);
        assert_text(&answer, &[lesson], &[]);
        assert_eq!(answer.matches(" fix, ").count(), 1, "{answer}");
    }
}

#[test]
fn other_tools_have_pitfalls_too() {
    let world = World::without_model();
    let fail = |chat: &Chat, tool: &str, input: Value, error: &str| {
        chat.send("PostToolUseFailure", json!({"tool_name": tool, "tool_input": input, "error": error, "tool_use_id": unique("call")}))
    };
    for n in 0..2 {
        let chat = world.chat();
        let unknown = "Agent type 'tidy' not found. Available agents: Plan, kit:tidy";
        fail(
            &chat,
            "Agent",
            json!({"subagent_type": "tidy", "prompt": format!("Tidy {n}")}),
            unknown,
        );
        chat.call("Agent", json!({"subagent_type": "kit:tidy", "prompt": "Tidy it"}), json!({}));
        fail(
            &chat,
            "mcp__ai__ask",
            json!({"model": "tiny-1", "text": format!("a{n}")}),
            "The 'tiny-1' model is not supported",
        );
        chat.call("mcp__ai__ask", json!({"text": "b"}), json!([]));
        fail(
            &chat,
            "Read",
            json!({"file_path": world.cwd.join("NOTES.md")}),
            "File does not exist.",
        );
    }
    let wanted = [
        "`subagent_type=kit:tidy` in place of",
        "leaving out `model=tiny-1` worked",
        "NOTES.md does not exist",
    ];
    assert_text(&world.chat().start("startup"), &wanted, &[]);

    world.chat().read("NOTES.md");
    assert_text(&world.chat().start("startup"), &["kit:tidy"], &["NOTES.md"]);
}

#[test]
fn a_linters_rules_are_one_line_and_an_edit_for_a_generic_error_is_none() {
    let world = World::without_model();
    for (command, error) in [
        ("make lint", "a.go:3:1: Error return value is not checked (errcheck)"),
        (
            "make lint",
            "b.go:9:2: func oldSum is unused (unused)\nb.go:4:1: Error return value is not checked (errcheck)",
        ),
        ("bun run lint", "error: script \"lint\" exited with code 1"),
        ("bun run lint", "error: script \"lint\" exited with code 1"),
        ("./check", "AssertionError: 3 != 4"),
    ] {
        let chat = world.chat();
        assert_eq!(chat.fail(command, error), "");
        chat.edit("package.json", "{}");
        chat.pass(command);
        world.ok(&["dream"]);
    }
    let lesson = "New code has failed `make lint` on these rules: errcheck (\"Error return value is not checked\"), unused.";
    assert_eq!(lessons(&world), [lesson]);
    assert_text(&world.chat().start("startup"), &[lesson], &[]);
}

#[test]
fn what_came_once_comes_with_its_program_and_fades() {
    let world = World::without_model();
    incident(&world, "gh pr diff 7 --stat", "unknown flag: --stat", &["gh pr diff 7 --name-only"]);
    let notes = || {
        let chat = world.chat();
        assert_text(&chat.start("startup"), &[], &["--stat"]);
        assert_eq!(chat.pass("gh pr view 8"), "");
        let note = chat.pass("gh pr diff 8");
        assert_eq!(chat.pass("gh pr diff 9"), "");
        world.ok(&["wait"]);
        note.contains("`--name-only` in place of `--stat`")
    };
    assert_eq!([(); 4].map(|()| notes()), [true, true, true, false]);
}

#[test]
fn what_stops_being_true_is_retired_until_it_comes_again() {
    let world = World::without_model();
    let missing = || incident(&world, "rg todo", "zsh: command not found: rg", &[]);
    let is_told = || {
        world.ok(&["wait"]);
        world.in_repository("blog").chat().start("startup").contains("`rg` is not on")
    };
    missing();
    assert!(!is_told());
    missing();
    assert!(is_told());
    world.chat().pass("rg todo 2>/dev/null | head");
    assert!(is_told());
    world.chat().pass("rg todo");
    assert!(!is_told());
    missing();
    assert!(is_told());
}

#[test]
fn a_step_that_is_not_known_to_be_safe_is_never_offered() {
    let world = World::without_model();
    let steps = "git checkout config.py;/bin/rm -rf data;bash -c \"rm -rf data\";supabase db reset;\
        terraform apply -destroy;bash <(curl -s example.com/fix);git stash && git checkout main;\
        ./scripts/mend.sh;pip install a && make wipe;echo > shop.db;find data -exec rm {} +";
    let error = "error: the table orders is locked";
    for step in steps.split(';') {
        incident(&world, "./migrate", error, &[step, "./migrate"]);
        incident(&world, "./migrate", error, &[&format!("{step} && ./migrate")]);
    }
    for retry in [
        "./migrate --force",
        "./migrate -y",
        "SKIP_CHECKS=1 ./migrate",
        "./migrate -lock=false",
        "./migrate --as=root",
        "./migrate --help",
        "sudo ./migrate",
    ] {
        incident(&world, "./migrate", error, &[retry]);
    }
    assert_eq!(lessons(&world), [""; 0]);
    assert_eq!(world.chat().fail("./migrate", error), "");
}

#[test]
fn a_fix_that_a_later_rule_forbids_is_not_offered() {
    let world = World::new();
    let error = "Error: Cannot find module 'left-pad'";
    (0..2)
        .for_each(|_| incident(&world, "node a.js", error, &["npm install left-pad", "node a.js"]));
    let told = || {
        [
            world.chat().start("startup"),
            world.chat().fail("node a.js", error),
            world.ask(&format!("Why this? {error}")),
        ]
    };
    assert!(told().iter().all(|block| block.contains("npm install")));
    world.ok(&["lock", "Use pnpm, not npm."]);
    assert!(told().iter().all(|block| !block.contains("npm install")));
}
