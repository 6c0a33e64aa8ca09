//! Guidance that comes with a call, one step before it is needed.

use serde_json::json;

use crate::support::*;

#[test]
fn what_is_known_of_a_file_comes_when_it_is_read() {
    let world = World::without_model();
    world.add("factual", "src/tax/rates.py is loaded by the invoice job too.");
    world.add("factual", "In billing.yml the amounts are in cents.");
    world.add("requirement", "Never edit anything under gen/.");
    let chat = world.chat();
    for other in ["src/fx/rates.py", "billing.py", "src/main.py"] {
        assert_eq!(chat.read(other), "");
    }
    assert_text(&chat.read("src/tax/rates.py"), &["invoice job"], &["cents"]);
    assert_eq!(chat.read("src/tax/rates.py"), "");
    assert_text(&chat.pass("cat conf/billing.yml"), &["cents"], &[]);
    assert_text(&chat.read("gen/api.ts"), &["Never edit"], &[]);

    chat.start("compact");
    assert_text(&chat.read("src/tax/rates.py"), &["invoice job"], &[]);
}

#[test]
fn commit_conventions_come_before_the_commit_unless_the_briefing_had_them() {
    let world = World::without_model();
    world.add("preference", "Write commit messages in French.");
    world.add("preference", "Indent with tabs.");
    let chat = world.chat();
    assert_eq!(chat.pass("git log"), "");
    assert_text(&chat.pass("git status --short"), &["in French"], &["tabs"]);
    assert_eq!(chat.pass("git add a.py"), "");

    let briefed = world.chat();
    assert_text(&briefed.start("startup"), &["in French"], &[]);
    assert_eq!(briefed.pass("git add a.py"), "");
}

#[test]
fn each_subagent_gets_what_bears_on_its_task() {
    let world = World::new();
    world.add("factual", "Customers are refunded within five business days.");
    world.add("factual", "The staging database listens on port 6543.");
    let chat = world.chat();
    for (kind, task) in [
        ("Explore", "How long until customers are refunded?"),
        ("Plan", "Which port does the staging database listen on?"),
    ] {
        chat.attempt("Agent", json!({"subagent_type": kind, "prompt": task}));
    }
    let start = |id: &str, kind: &str| {
        chat.send("SubagentStart", json!({"agent_id": id, "agent_type": kind}))
    };
    assert_text(&start("a1", "Plan"), &["6543"], &["refunded"]);
    assert_text(&start("a2", "Explore"), &["five business days"], &["6543"]);
    assert_eq!(start("a3", "Explore"), "");
}
