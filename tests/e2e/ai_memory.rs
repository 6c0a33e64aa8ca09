//! The equivalent of each example in ai-memory's description, over MCP.

use serde_json::{Value, json};

use crate::support::*;

fn all_tools(world: &World) -> Mcp {
    world.mcp(&["--tools", "all"])
}

#[test]
fn personas_are_created_listed_switched_and_deleted() {
    let world = World::new();
    let mut mcp = all_tools(&world);
    assert_text(
        &mcp.request("prompts/get", json!({"name": "persona-startup"})).to_string(),
        &["* default", "aelf_persona_create"],
        &[],
    );
    let skills = ["debugging-and-error-recovery", "code-review"];
    mcp.text("persona_create", json!({"name": "assistant", "identity": "General-purpose coding assistant", "tone": "direct", "description": "Helps with software", "greeting": "Akeno", "skills": skills}));
    mcp.text("persona_create", json!({"name": "writer", "identity": "Writes documentation"}));
    assert_text(
        &mcp.fails(
            "persona_create",
            json!({"name": "third", "identity": "x", "greeting": "akeno"}),
        ),
        &["greeting of assistant"],
        &[],
    );
    assert_text(
        &world.ask("hello Akeno"),
        &["General-purpose coding assistant", "Tone: direct", "code-review"],
        &[],
    );

    mcp.text("persona_switch", json!({"name": "writer"}));
    assert_text(&mcp.text("persona_list", json!({})), &["* writer", "  assistant"], &[]);
    mcp.text(
        "lesson_add",
        json!({"experience": "Long pages go unread", "lesson": "Keep pages short"}),
    );
    mcp.text("lesson_add", json!({"experience": "Tabs broke the build", "lesson": "Indent with spaces", "shared": true}));
    mcp.text("persona_switch", json!({"name": "assistant"}));
    assert_text(
        &mcp.text("lesson_review", json!({})),
        &["Indent with spaces"],
        &["Keep pages short"],
    );
    assert_text(&all_tools(&world).read("persona://active"), &["* default"], &[]);

    mcp.text("persona_delete", json!({"name": "writer"}));
    assert_text(&mcp.fails("persona_switch", json!({"name": "writer"})), &["no persona"], &[]);
    mcp.text("project_describe", json!({"name": "Shop", "type": "service", "lang": "Python"}));
    mcp.text("project_map", json!({"name": "assistant"}));
    assert_text(
        &(mcp.read("project://active") + &mcp.read("context://project")),
        &["service, Python, persona assistant", "called        Shop"],
        &[],
    );
}

#[test]
fn a_profile_field_is_unique_gains_confidence_and_reaches_every_briefing() {
    let world = World::without_model();
    let mut mcp = world.mcp(&["--tools", "profile", "--json"]);
    let sure = |field: &Value| {
        field["confidence"]["alpha"].as_f64().unwrap()
            / field["confidence"]["beta"].as_f64().unwrap()
    };
    mcp.json(
        "profile_set",
        json!({"field": "name", "value": "Sam", "source": "stated", "confidence": 1.0}),
    );
    let first =
        mcp.json("profile_set", json!({"field": "editor", "value": "vim", "source": "inferred"}));
    assert!(
        sure(&mcp.json("profile_set", json!({"field": "Editor", "value": "vim"}))) > sure(&first)
    );
    mcp.json("profile_set", json!({"field": "editor", "value": "Helix"}));
    assert_text(
        &mcp.fails("profile_set", json!({"field": "name", "value": "Max", "source": "inferred"})),
        &["ask them"],
        &[],
    );
    assert_eq!(
        mcp.json("profile_get", json!({"field": "name"}))["details"]["profile"],
        json!({"field": "name", "value": "Sam", "origin": "stated"})
    );
    assert_eq!(mcp.json("profile_list", json!({})).as_array().unwrap().len(), 2);
    assert_text(
        &world.in_repository("blog").chat().start("startup"),
        &["name: Sam", "editor: Helix"],
        &["vim"],
    );

    mcp.json("profile_unset", json!({"field": "editor"}));
    mcp.fails("profile_get", json!({"field": "editor"}));
    mcp.json("profile_set", json!({"field": "wifi password", "value": "hunter22x"}));
    world.ok(&["graph", "add", "tool", "Redis"]);
    world.ok(&["graph", "fact", "Redis", "password", "hunter22x"]);
    assert_eq!(world.files_holding("hunter22x"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_lesson_is_stored_reviewed_applied_or_dismissed_and_found_by_meaning() {
    let world = World::new();
    let mut mcp = all_tools(&world);
    let experience = "ORT session.Run panics with 'wrong thread' if called from a different OS thread than the one that created the session";
    let stored = mcp.text("lesson_add", json!({"experience": experience, "lesson": "Pin ONNX Runtime sessions to their OS thread", "tags": ["ort", "threading", "crash"]}));
    let (id, other) = (
        &stored[..7],
        mcp.text("lesson_add", json!({"experience": "A lunch ran late", "lesson": "Eat earlier"})),
    );
    assert_text(&mcp.text("lesson_review", json!({})), &[id, "under review", "Eat earlier"], &[]);
    assert_text(&mcp.text("lesson_apply", json!({"id": id})), &["(applied)"], &[]);
    mcp.text("lesson_dismiss", json!({"id": &other[..7]}));
    assert_text(&mcp.text("lesson_review", json!({})), &["No lesson"], &[]);
    assert_text(
        &mcp.text("search", json!({"query": "how to fix ORT crash", "limit": 3})),
        &[id],
        &["Eat earlier"],
    );
    assert_text(
        &world.ask("The ORT session panics with wrong thread"),
        &["Pin ONNX Runtime sessions"],
        &[],
    );
    assert_eq!(world.json(&["stats"])["by_state"], json!({"lesson applied": 1}));
}

#[test]
fn skills_are_synced_only_from_where_the_user_says_and_searched_both_ways() {
    let world = World::new();
    let (mut mcp, source) = (all_tools(&world), world.in_repository("ai-skills"));
    let publish = |name: &str, description: &str| {
        write(
            &source.cwd.join(format!("skills/{name}/SKILL.md")),
            format!("---\nname: {name}\ndescription: {description}\n---\nSteps.\n"),
        );
        source.commit(name);
    };
    publish("debugging-and-error-recovery", "Find the root cause of crashes and failing tests");
    assert_text(&mcp.fails("skill_sync", json!({})), &["aelf skill sync URL"], &[]);
    assert_text(
        &world.as_agent().fails(&["skill", "sync", "../ai-skills"]),
        &["only the user"],
        &[],
    );
    world.ok(&["skill", "sync", "../ai-skills"]);
    publish("playwright", "Drive Chrome to click through web pages");
    assert_text(&mcp.text("skill_sync", json!({})), &["2 skills: 1 new"], &[]);
    assert_text(&mcp.text("skill_index", json!({})), &["2 skills: 0 new"], &[]);

    world.add("factual", "We automate a browser in the nightly job.");
    assert_text(
        &mcp.text("skill_search", json!({"query": "debugging", "keyword": true})),
        &["debugging-and"],
        &["playwright"],
    );
    assert_text(
        &mcp.text("search", json!({"query": "automate a browser", "kind": ["skill"], "limit": 1})),
        &["playwright"],
        &["nightly"],
    );
    assert_text(&mcp.read("skills://playwright"), &["Steps."], &[]);
    mcp.text("skill_used", json!({"skill": "debugging-and-error-recovery", "context": "Fixed ORT crash", "with_skills": "anti-phantom-symbols, self-validate", "outcome": "effective"}));
    assert_text(
        &mcp.read("skills://usage"),
        &["debugging-and-error-recovery + self-validate: went well 1 of 1"],
        &[],
    );
    assert_eq!(world.json(&["skill", "sync", "../ai-skills", "--remove"])["skills"], 0);
}

#[test]
fn the_tenth_interaction_evolves_tone_skills_gaps_lessons_and_rules() {
    let world = World::new();
    world.ok(&["persona", "create", "coder", "Writes code", "--tone", "formal"]);
    world.ok(&["persona", "switch", "coder"]);
    let mut mcp = all_tools(&world);
    mcp.text(
        "tool_gap",
        json!({"need": "Take a screenshot of a web page", "context": "checking a layout"}),
    );
    mcp.text("tool_gap", json!({"need": "Send a fax", "context": "a supplier insists"}));
    mcp.text("tool_note", json!({"tool_name": "browser_screenshot", "how_to_use": "Takes a screenshot of the current web page"}));
    for experience in ["the cache was stale", "cache was stale"] {
        mcp.text(
            "lesson_add",
            json!({"experience": experience, "lesson": "Clear the cache first"}),
        );
    }
    for n in 1..=10 {
        let (score, tone) = if n % 3 == 0 { (1, "formal") } else { (5, "direct") };
        let logged = mcp.text("evolution_log", json!({"outcome_score": score, "summary": "Fixed the crash", "tone_used": tone, "skills_used": if score == 5 { vec!["debug", "verify"] } else { vec![] }}));
        assert_eq!(logged.contains("Evolved"), n == 10, "{logged}");
    }
    assert_text(
        &mcp.text("evolution_rules", json!({})),
        &["best here: direct", "badly here: formal", "debug, verify"],
        &[],
    );
    assert_text(&mcp.text("persona_show", json!({})), &["best tone     direct"], &[]);
    assert_text(&mcp.text("skill_list", json!({})), &["debug+verify"], &[]);
    assert_text(&mcp.text("tool_gaps", json!({})), &["fax"], &["screenshot"]);
    assert_eq!(world.list(&["lesson", "review"]).len(), 1);
    assert_text(
        &mcp.text("evolution_history", json!({})),
        &["evolved rule", "made into a skill", "closed", "adapted"],
        &[],
    );
    assert_text(
        &mcp.text("evolution_stats", json!({})),
        &["10, with a mean of 3.8", "direct: 5.0 in 7"],
        &[],
    );
    assert_text(
        &world.chat().start("startup"),
        &["inferred] “The tone that has scored best here: direct.”"],
        &[],
    );
    assert_text(&mcp.text("evolve", json!({})), &["nothing to change"], &[]);
    mcp.fails("evolution_log", json!({"outcome_score": 6, "summary": "Too good"}));

    world.ok(&["undo"]);
    world.ok(&["dream"]);
    assert_text(&mcp.text("evolution_rules", json!({})), &["No rule"], &[]);
}

#[test]
fn what_is_known_of_a_tool_is_shown_when_it_fails() {
    let world = World::new();
    write(
        &world.path("CLAUDE_CONFIG_DIR").join(".claude.json"),
        json!({"mcpServers": {"billing": {"env": {"KEY": "opaque-value-9"}}}}).to_string(),
    );
    let mut mcp = all_tools(&world);
    mcp.text("tool_note", json!({"tool_name": "computer_use_click", "how_to_use": "Click at screen coordinates x,y.", "what_works": "Verify the target first.", "what_fails": "Blind clicks.", "params": "x, y", "examples": "click(x: 100, y: 200)"}));
    let recipe = mcp.text("tool_recipe", json!({"tool_name": "computer_use_click", "recipe_name": "Login sequence", "steps": "1. Click username field\n2. Type username", "use_case": "Automated login"}));
    assert_text(
        &mcp.text("tool_outcome", json!({"recipe_id": &recipe[..7], "success": true})),
        &["worked 1 of 1"],
        &[],
    );
    let repository = "https://github.com/microsoft/playwright-mcp";
    mcp.text("server_add", json!({"name": "playwright", "creator": "microsoft", "repo_url": repository, "tool_count": 25, "has_report": true, "has_screenshot": true}));
    let servers = mcp.text("server_list", json!({}));
    assert_eq!(servers.lines().count(), 15);
    assert_text(
        &(servers + &mcp.text("server_show", json!({"name": "playwright"}))),
        &["* billing", "Drives a browser", "report, screenshot"],
        &["opaque"],
    );
    let reported = mcp.text("tool_error", json!({"tool_name": "computer_use_click", "error_msg": "off screen", "context": "a second monitor", "mcp_server": "playwright"}));
    assert_text(&reported, &["report_issue"], &[]);

    let failure = json!({"tool_name": "mcp__playwright__computer_use_click", "tool_input": {"x": 1}, "error": "Error: nothing there", "tool_use_id": "1"});
    assert_text(
        &world.chat().send("PostToolUseFailure", failure),
        &["Blind clicks", "Login sequence", "off screen", repository],
        &[],
    );
    assert_text(
        &mcp.text("tool_errors", json!({"tool_name": "computer_use_click"})),
        &["nothing there", "off screen"],
        &[],
    );
    mcp.text("tool_resolve", json!({"id": &reported[..7]}));
    assert_text(&mcp.text("tool_errors", json!({})), &["nothing there"], &["off screen"]);
    assert_eq!(world.chat().fail("make", "error: no rule"), "");
    assert!(world.files_holding("opaque-value-9").is_empty());
}
