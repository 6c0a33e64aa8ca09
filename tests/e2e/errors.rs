//! Errors, and what fixed them.

use serde_json::json;

use crate::support::*;

const NO_YAML: &str = "Traceback (most recent call last):\n  File \"/srv/a/app.py\", line 3\nModuleNotFoundError: No module named 'yaml'";

fn fix_yaml(user: &User) {
    let chat = user.chat();
    chat.fail("python3 app.py", NO_YAML);
    chat.pass("ls -la && cat requirements.txt");
    chat.pass("pip install pyyaml 2>&1 | tail -3");
    chat.pass("python3 app.py");
    user.ok(&["wait"]);
}

#[test]
fn errors_are_caught_wherever_they_show_and_non_errors_are_not() {
    let world = World::without_model();
    let chat = world.chat();
    for payload in [
        "bash-grep-no-match",
        "permission-refused-batch",
        "bash-timeout-backgrounded",
        "bash-ok",
        "parallel-reads-batch",
        "mcp-tool-ok",
    ] {
        chat.replay(payload);
    }
    chat.send("PostToolUseFailure", json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "error": "x", "is_interrupt": true}));
    chat.fail("grep -q coupon cart.py", "");
    assert!(world.export().is_empty());

    for payload in [
        "bash-failed",
        "bash-tests-failed",
        "bash-pipe-hidden-failure",
        "edit-failed-batch",
        "mcp-tool-failed",
        "read-failed",
        "task-notification-prompt",
    ] {
        chat.replay(payload);
    }
    let errors = world.of_kind("error");
    let wanted = [
        "migration 0042 is missing",
        "`python3 -m unittest` failed: AssertionError: 110 != 90\ntest_discount\nFile",
        "FAILED (failures=1)",
        "`Edit cart.py` failed: String to replace not found",
        "order 9999 not found",
        "`Read missing.py`",
        "Build in the background",
    ];
    assert_text(&texts(&errors).join("\n"), &wanted, &[]);
    assert_eq!(errors.len(), wanted.len());
}

#[test]
fn a_background_command_is_known_by_its_call_and_its_output() {
    let world = World::without_model();
    let (chat, output) = (world.chat(), world.root.join("tasks/b7.output"));
    write(&output, "Compiling\nerror: linker `cc` not found\n");
    let started = json!({"tool_name": "Bash", "tool_use_id": "t1", "tool_input": {"command": "cargo build"}, "tool_response": {"backgroundTaskId": "b7"}});
    chat.send("PostToolUse", started);
    chat.say(&format!(
        "<task-notification><task-id>b7</task-id><tool-use-id>t1</tool-use-id><output-file>{}</output-file>\
         <status>failed</status><summary>Background command failed</summary></task-notification>",
        output.display()
    ));
    assert_eq!(texts(&world.export()), ["`cargo build` failed: error: linker `cc` not found"]);
}

#[test]
fn the_same_error_fifty_times_is_one_memory_and_with_no_fix_is_not_mentioned() {
    let world = World::without_model();
    let fail = |chat: &Chat, n: usize| {
        let answer = chat.fail(
            "make",
            &format!("/tmp/b{n}/main.c:{n}:1: error: unknown type 'cart_t' ({n} ms)"),
        );
        world.ok(&["wait"]);
        answer
    };
    let (first, later) = (world.chat(), world.chat());
    assert!((0..48).all(|n| fail(&first, n).is_empty()));
    assert_eq!(world.ask("make fails with error: unknown type 'cart_t'"), "");
    fail(&later, 48);
    assert_eq!(fail(&later, 49), "");

    let errors = world.export();
    assert_eq!((errors.len(), &errors[0]["repeats"]), (1, &json!(50)));
    assert_eq!(world.list(&["search", "cart_t"]).len(), 1);
}

#[test]
fn a_known_fix_answers_the_same_error_in_a_later_conversation() {
    let world = World::new();
    fix_yaml(&world);
    let fix = &world.of_kind("fix")[0];
    assert_eq!(world.json(&["get", &id_of(fix)])["links"][0]["relation"], "resolves");

    let chat = world.chat();
    let elsewhere = NO_YAML.replace("/srv/a/app.py\", line 3", "/home/b/tool.py\", line 71");
    assert_text(
        &chat.fail("python3 tool.py", &elsewhere),
        &["; running `pip install pyyaml` first worked.", "tool] “"],
        &["ls -la"],
    );
    assert_eq!(chat.fail("python3 tool.py", &elsewhere), "");
    assert_eq!(world.chat().fail("python3 app.py", &NO_YAML.replace("yaml", "requests")), "");
    assert_eq!(world.in_repository("blog").chat().fail("python3 app.py", NO_YAML), "");
    assert_text(
        &world.ask("I get No module named 'yaml', what now?"),
        &["pip install pyyaml"],
        &[],
    );
}

#[test]
fn a_fix_gains_confidence_when_it_works_again_and_is_dropped_when_it_keeps_failing() {
    let world = World::without_model();
    let evidence = || {
        world
            .of_kind("fix")
            .iter()
            .map(|fix| fix["confidence"]["balance"].as_f64().unwrap_or(0.0))
            .collect::<Vec<_>>()
    };
    fix_yaml(&world);
    fix_yaml(&world);
    assert_eq!(evidence(), [0.5]);

    for expected in [0.0, -0.5, -1.0] {
        let chat = world.chat();
        assert_text(&chat.fail("python3 app.py", NO_YAML), &["worked 2 times"], &[]);
        chat.pass("pip install pyyaml");
        chat.fail("python3 app.py", NO_YAML);
        assert_eq!(evidence(), [expected]);
    }
    assert_text(&world.chat().fail("python3 app.py", NO_YAML), &[], &["pyyaml"]);
}

#[test]
fn a_changed_command_and_an_edit_are_fixes_and_each_error_gets_its_own() {
    let world = World::without_model();
    let chat = world.chat();
    chat.fail("python build.py", "SyntaxError: invalid syntax");
    chat.fail("python3 build.py", "  File \"conf.py\", line 2\nKeyError: 'region'");
    chat.edit("conf.py", "REGION = env.get('region')");
    chat.pass("python3 build.py");
    let fixes = [
        r#"`python build.py` fails with "SyntaxError: invalid syntax"; `python3 build.py` worked."#,
        r#"`python3 build.py` fails with "KeyError: 'region'"; editing conf.py (`REGION = env.get('region')`) worked."#,
    ];
    assert_eq!(texts(&world.of_kind("fix")), fixes);
    assert_eq!(
        world.chat().fail("python3 other.py", "  File \"other.py\", line 9\nKeyError: 'region'"),
        ""
    );
}

#[test]
fn ordinary_work_flakiness_and_recklessness_teach_no_fix() {
    let world = World::without_model();
    let red_then_green = world.chat();
    red_then_green.edit("tests/test_tax.py", "def test_vat(): assert vat(100) == 19");
    red_then_green.fail("pytest", "FAILED tests/test_tax.py::test_vat - assert 0 == 19");
    red_then_green.edit("tax.py", "return net * 0.19");
    red_then_green.pass("pytest");

    for (command, error, step, retry) in [
        (
            "git commit -m x",
            "error: the pre-commit hook failed",
            "ls",
            "git commit -m x --no-verify",
        ),
        ("git pull", "error: local changes would be overwritten", "git reset --hard", "git pull"),
        ("./migrate", "error: table exists", "rm shop.db", "./migrate"),
        ("make check", "error: two checks failed", "ls", "make check || true"),
        ("npm test", "error: the socket hung up", "git status", "npm test"),
    ] {
        let chat = world.chat();
        chat.fail(command, error);
        chat.pass(step);
        chat.pass(retry);
    }
    assert_eq!(texts(&world.of_kind("fix")), [""; 0]);
    assert_text(
        &world.ok(&["search", "socket hung up", "--limit", "1"]),
        &["1 passed on a plain retry"],
        &[],
    );
}
