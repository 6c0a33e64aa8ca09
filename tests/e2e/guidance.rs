//! What the briefing holds of all that the user has said, and what retires it.

use serde_json::json;

use crate::support::*;

/// Says each of `prompts` in a conversation of its own, in a new project, and gives the next briefing.
fn briefed(world: &World, prompts: &[&str]) -> (User, String) {
    let user = world.in_repository(&unique("project"));
    prompts.iter().for_each(|prompt| user.tell(prompt));
    let briefing = user.chat().start("startup");
    (user, briefing)
}

#[test]
fn an_order_for_now_and_a_supposition_retire_nothing_and_are_not_briefed() {
    let world = World::new();
    for order in [
        "Just for today, use npm instead of pnpm.",
        "Use npm for this one install, not pnpm.",
        "Use npm instead of pnpm. Just for today.",
    ] {
        assert_text(
            &briefed(&world, &["Always use pnpm.", order]).1,
            &["Always use pnpm."],
            &[" npm"],
        );
    }
    let (_, briefing) = briefed(&world, &["Do not modify any files.", "no worries, carry on"]);
    assert_text(&briefing, &[], &["user]"]);
    let (user, _) = briefed(
        &world,
        &["We use PostgreSQL", "Suppose we use MongoDB instead of PostgreSQL. What would break?"],
    );
    assert_eq!(texts(&user.export()), ["We use PostgreSQL"]);
}

#[test]
fn an_exception_and_a_second_value_leave_the_first_standing() {
    let world = World::new();
    let rules = [
        "Always run migrations before deploying.",
        "Never run migrations before deploying on Fridays.",
    ];
    let (_, briefing) = briefed(&world, &rules);
    assert_text(&briefing, &[rules[0], rules[1], "may conflict with the older"], &[]);
    for both in [
        ["The build requires Node", "The build requires Python"],
        ["Always use Terraform for infrastructure", "Always use AWS for infrastructure"],
    ] {
        let (user, _) = briefed(&world, &both);
        user.ok(&["dream"]);
        assert_eq!(texts(&user.export()), both);
    }
}

#[test]
fn what_holds_on_a_branch_or_in_a_folder_stands_with_its_place() {
    let world = World::new();
    world.tell("Always squash commits.");
    world.git(&["checkout", "--quiet", "-b", "port"]);
    world.tell("Never squash commits on this branch.");
    for (folder, port) in [("api", 8080), ("web", 3000)] {
        write(&world.cwd.join(folder).join("x"), "");
        world.at(&world.cwd.join(folder)).tell(&format!("The dev server runs on port {port}."));
    }
    world.ok(&["dream"]);
    let chat = world.chat();
    let told = chat.start("startup") + &chat.say("Which port does the dev server run on?");
    assert_text(
        &told,
        &["Always squash", "(on the branch port)", "8080. (said in api/)", "3000. (said in web/)"],
        &[],
    );
}

#[test]
fn a_correction_in_other_words_replaces_the_fact_and_the_user_can_take_that_back() {
    let world = World::new();
    for correction in [
        "That's wrong, the database is PostgreSQL.",
        "We migrated from MariaDB to PostgreSQL last week.",
    ] {
        let user = world.in_repository(&unique("project"));
        user.tell("The database is MariaDB");
        user.tell(correction);
        assert_eq!(texts(&user.list(&["list", "--superseded"])), ["The database is MariaDB"]);

        let notice =
            user.chat().fire("SessionStart", json!({"source": "startup"}))["systemMessage"]
                .to_string();
        user.ok(&["undo", &notice.split_once("`aelf undo ").unwrap().1[..7]]);
        assert_eq!(texts(&user.export()), ["The database is MariaDB"]);
    }
}

#[test]
fn a_correction_now_beats_a_transcript_dated_next_year() {
    let world = World::cold();
    let past = world.chat();
    let mut row = past.row("user", json!("Always use yarn."));
    row["timestamp"] = json!(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * 365));
    past.record([row]);
    world.ok(&["setup"]);
    world.ok(&["wait"]);
    world.tell("Always use pnpm.");
    assert_eq!(texts(&world.export()), ["Always use pnpm."]);
}

#[test]
fn a_rule_is_kept_whole_and_announced_once() {
    let world = World::new();
    for rule in [
        "This is important: never push to main.",
        "Every user-facing change needs a line in CHANGES.rst.",
        "dont run go test ./... just the package you touched",
    ] {
        world.tell(rule);
        let start = || world.chat().fire("SessionStart", json!({"source": "startup"}));
        let (first, second) = (start(), start());
        assert_text(&first["systemMessage"].to_string(), &[rule, "aelf forget"], &[]);
        assert_text(&second.to_string(), &[&format!("user] {rule}")], &["systemMessage"]);
    }
}

#[test]
fn a_habit_is_one_line_once_it_recurs_and_goes_with_all_its_wordings() {
    let world = World::new();
    world.tell("why is the cart page so slow?");
    for wording in [
        "does this need tests?",
        "can you add some tests for this?",
        "do we need to add tests?",
        "please add tests for it",
    ] {
        world.tell(wording);
        world.tell("ok, go ahead");
    }
    let briefing = world.chat().start("startup");
    let lines: Vec<&str> = briefing.lines().filter(|line| line.contains("user]")).collect();
    assert!(
        matches!(lines[..], [line] if ["remark, ", "×", "tests"].iter().all(|part| line.contains(part))),
        "{briefing}"
    );

    world.ok(&["forget", &lines[0][1..8]]);
    assert_text(&world.chat().start("startup"), &[], &["tests"]);
}

#[test]
fn explicit_rules_are_not_pushed_out_and_the_briefing_says_when_some_do_not_fit() {
    let world = World::new();
    world.tell("Never push to main.");
    for step in
        ["the changelog", "the docs", "the translations", "the version", "the schema"].repeat(3)
    {
        world.tell(&format!("did you update {step}?"));
    }
    write(&world.home().config(), "briefing_tokens = 50");
    assert_text(&world.chat().start("startup"), &["Never push to main."], &["did not fit"]);

    (0..20).for_each(|n| _ = world.add("requirement", &format!("Never touch the table t{n}")));
    assert_text(&world.chat().start("startup"), &["more did not fit"], &["did you update"]);
    write(&world.home().config(), "");
    assert_eq!(world.chat().start("startup").matches("Never").count(), 21);
}

#[test]
fn a_fact_that_always_matters_is_briefed_and_what_claude_code_loads_is_not() {
    let world = World::new();
    let said = [
        "Our base branch is develop.",
        "The mascot is a heron.",
        "Always use pnpm.",
        "Never edit generated files.",
        "Never squash commits.",
    ];
    said.iter().for_each(|prompt| world.tell(prompt));
    write(
        &world.cwd.join("CLAUDE.md"),
        "\u{feff}# Rules\r\n- Use pnpm for packages.\r\n- Squash commits.\r\n@docs/more.md\r\n",
    );
    write(&world.cwd.join("docs/more.md"), "Don't edit generated files by hand.");
    assert_text(
        &world.chat().start("startup"),
        &["develop", "Never squash"],
        &["heron", "pnpm", "generated"],
    );
}

#[test]
fn the_agents_closing_line_raises_a_remark_and_stays_quoted_unless_it_is_turned_off() {
    let world = World::new();
    let chat = world.chat();
    let briefing = |chat: &Chat| chat.send("SessionStart", json!({"source": "startup"}));
    assert_text(&briefing(&chat), &["`Remember: …`"], &[]);
    chat.say("hmm, the amounts there are floats, I wanted cents");
    chat.stop("Changed.\n\n**Remember:** Amounts are stored as integer cents, never as floats.");
    world.ok(&["wait"]);
    let wanted = [
        "user] the amounts there are floats",
        "agent] “Amounts are stored as integer cents, never as floats.”",
    ];
    assert_text(&world.chat().start("startup"), &wanted, &[]);

    write(&world.home().config(), "remember_line = false");
    chat.say("and the dates?");
    chat.stop("Remember: Dates are in UTC.");
    assert_text(&briefing(&world.chat()), &[], &["Remember"]);
    assert_eq!(world.of_kind("learning").len(), 1);
}

#[test]
fn why_tells_what_becomes_of_each_sentence() {
    let world = World::new();
    world.tell("Never push to main. Just for today, use npm instead of pnpm.");
    assert_text(
        &world.ok(&["why"]),
        &["kept (requirement)", "an explicit rule", "not kept, as it reads like an order for now"],
        &[],
    );
}

#[test]
fn a_question_in_common_words_or_in_none_of_the_same_finds_its_answer() {
    let world = World::new();
    world.add("workflow", "Run the tests with make check-fast");
    world.add("factual", "Invoices are generated by a nightly cron job.");
    assert_text(&world.ask("How do I run the tests?"), &["make check-fast"], &["Invoices"]);
    assert_text(&world.ask("When do customers get billed?"), &["Invoices"], &["check-fast"]);
}

#[test]
fn one_harmful_outweighs_all_that_was_inferred_and_an_open_conversation_is_told() {
    let world = World::new();
    let id = world.add("factual", "The staging database listens on port 6543.");
    let (chat, question) = (world.chat(), "Which port does the staging database use?");
    chat.say(question);
    chat.pass("psql -p 6543");
    world.ok(&["feedback", &id, "harmful"]);
    world.as_agent().ok(&["feedback", &id, "used"]);
    assert_eq!(world.ask(question), "");
    assert_text(&chat.say("go on"), &["marked harmful"], &["6543"]);
    assert_eq!(chat.say("go on"), "");

    world.ok(&["feedback", &id, "used"]);
    assert_text(&world.ask(question), &["6543"], &[]);
}
