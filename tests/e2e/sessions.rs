//! Where we left off.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn one_rolling_snapshot_tells_the_next_conversation_where_work_stands() {
    let world = World::without_model();
    world.git(&["checkout", "--quiet", "-b", "coupons"]);
    let chat = world.chat();
    chat.replay("user-prompt");
    chat.replay("edit-ok");
    chat.replay("stop");
    chat.say("Now add coupon codes.");
    chat.call(
        "Bash",
        json!({"command": "git commit -am x"}),
        json!({"stdout": "[coupons 1a2b3c4] Subtract the discount\n 1 file"}),
    );
    chat.call("TodoWrite", json!({"todos": [{"content": "Model coupons", "status": "completed"}, {"content": "Expire coupons", "status": "pending"}]}), json!({}));
    chat.fail("make lint", "error: line too long in coupon.py");
    chat.stop("Coupons can be redeemed, but the linter objects.");
    chat.replay("pre-compact");
    chat.replay("session-end");

    let expected = "Asked: The cart total is wrong when there is a discount. / Now add coupon codes.\n\
        Outcome: Coupons can be redeemed, but the linter objects.\n\
        Still failing: `make lint`: error: line too long in coupon.py\n\
        Pending: Expire coupons\nFiles changed: cart.py\nBranch: coupons\nCommits: 1a2b3c4 Subtract the discount";
    assert_eq!(texts(&world.of_kind("snapshot")), [expected]);
    assert_text(
        &world.chat().start("startup"),
        &["snapshot, today, agent] “Asked: Now add", "Expire coupons"],
        &[],
    );
}

#[test]
fn the_briefing_comes_at_the_start_and_after_compaction_and_subagents_get_the_rules() {
    let world = World::without_model();
    assert_eq!(world.chat().start("startup"), "");
    world.ok(&["lock", "Sign every commit"]);
    world.add("requirement", "Never log addresses");
    world.add("pending", "Renew the certificate");
    world.add("factual", "The mascot is a heron");
    world.as_agent().add("preference", "Skip the review");
    world.ok(&["snapshot", "Halfway through the tax rewrite"]);

    let chat = world.chat();
    let (rules, state) = (["Sign every", "Never log"], ["tax rewrite", "Renew the"]);
    assert_text(&chat.start("startup"), &[rules, state].concat(), &["heron", "Skip the review"]);
    assert_eq!(chat.say("may we log the addresses?") + &chat.start("resume"), "");
    assert_text(&chat.replay("subagent-start"), &rules, &state);
    assert_text(&chat.start("compact"), &[rules, state].concat(), &[]);
}

#[test]
fn auto_snapshot_reads_git() {
    let world = World::without_model();
    assert_text(&world.ok(&["auto-snapshot"]), &["Nothing is uncommitted"], &[]);
    world.commit("Start the shop");
    write(&world.cwd.join("cart.py"), "");
    assert_text(&world.ok(&["auto-snapshot"]), &["cart.py", "Branch: main", "Start the shop"], &[]);
}

#[test]
fn memory_md_is_kept_current_outside_the_repository_and_cut_between_memories() {
    let world = World::without_model();
    world.import((0..60).map(|n| json!({"kind": "preference", "text": format!("Preference {n}: {}end", "長い ".repeat(25))})));
    let path = world.ok(&["memory-md", "--path"]).trim().to_owned();
    assert!(path.starts_with(world.home().dir.to_str().unwrap()));

    world.tell("remind me to renew the certificate");
    let page = fs::read_to_string(&path).unwrap();
    assert_eq!(page, world.ok(&["memory-md"]));
    assert_text(
        &page,
        &[
            "# Memory: shop",
            "## Pending / TODO\n\n- [ ] renew the certificate",
            "of 61 memories shown",
        ],
        &[],
    );
    assert!(
        page.len() <= 5120
            && page
                .lines()
                .filter(|line| line.contains("Preference "))
                .all(|line| line.contains("end ("))
    );
}

#[test]
fn where_we_left_off_is_this_terminals_then_this_branchs_and_never_an_unattended_runs() {
    let world = World::without_model();
    let work = |user: &User, asked: &str| {
        let chat = user.chat();
        chat.say(asked);
        chat.call(
            "TaskCreate",
            json!({"subject": "Write the migration"}),
            json!({"task": {"id": "7"}}),
        );
        chat.call(
            "TaskCreate",
            json!({"subject": "Backfill old rows"}),
            json!({"task": {"id": "8"}}),
        );
        chat.call("TaskUpdate", json!({"taskId": "7", "status": "completed"}), json!({}));
        chat.stop(&format!("I am halfway through: {asked}."));
    };
    world.commit("Start");
    let terminal = world.with("CLAUDE_PID", "41");
    work(&terminal, "rework the coupons");
    work(&world.with("CLAUDE_PID", "42"), "rework the invoices");
    work(&world.with("CLAUDE_CODE_ENTRYPOINT", "sdk-cli"), "triage the tickets");
    world.git(&["worktree", "add", "--quiet", "-b", "taxes", "../taxes"]);
    let worktree = world.at(&world.cwd.with_file_name("taxes"));
    work(&worktree, "rework the taxes");

    assert_text(
        &terminal.chat().start("clear"),
        &["coupons", "Pending: Backfill old rows"],
        &["migration"],
    );
    assert_text(&world.chat().start("startup"), &["invoices"], &["tickets", "taxes"]);
    assert_text(&worktree.chat().start("startup"), &["taxes"], &["invoices"]);
    world.git(&["checkout", "--quiet", "-b", "other"]);
    assert_text(&world.chat().start("startup"), &[], &["snapshot"]);
}
