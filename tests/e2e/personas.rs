//! A persona's memories are its own, and the active persona is a conversation's.

use serde_json::json;

use crate::support::*;

const SECRET: &str = "The manuscript's villain is the lighthouse keeper.";
const QUESTION: &str = "Who is the villain of the manuscript?";

fn with_two_personas() -> World {
    let world = World::new();
    world.ok(&[
        "persona",
        "create",
        "Writer",
        "A patient editor",
        "--tone",
        "warm",
        "--greeting",
        "Akeno",
    ]);
    world.ok(&["persona", "create", "debugger", "A crash analyst"]);
    world
}

#[test]
fn a_greeting_switches_one_conversation_and_what_it_learns_is_private() {
    let world = with_two_personas();
    let (one, other) = (world.chat(), world.chat());
    assert_eq!((one.start("startup"), other.start("startup")), (String::new(), String::new()));
    assert_eq!(one.say("Please tell me who this Akeno is"), "");
    assert_text(&one.say("hello Akeno!"), &["A patient editor; Tone: warm", "active persona"], &[]);
    one.say("Remember that the manuscript's villain is the lighthouse keeper.");
    world.ok(&["wait"]);
    assert_text(&one.agent().ok(&["persona", "list"]), &["* writer"], &[]);
    assert_text(&other.agent().ok(&["persona", "list"]), &["* default"], &[]);
    assert_eq!(other.say(QUESTION), "");

    world.kill_sidecar();
    assert_text(&one.agent().ok(&["search", "villain"]), &["lighthouse", "private to writer"], &[]);
    assert_text(&world.ask(&format!("Akeno, {QUESTION}")), &["lighthouse"], &[]);
    assert_eq!(
        world.with("CLAUDE_CODE_ENTRYPOINT", "sdk-cli").ask(&format!("Akeno, {QUESTION}")),
        ""
    );
}

#[test]
fn what_only_the_transcript_tells_goes_to_the_persona_of_its_time() {
    let world = with_two_personas();
    let chat = world.chat();
    chat.say("Akeno");
    chat.record([
        chat.row("user", json!("Remember that the manuscript's villain is the lighthouse keeper."))
    ]);
    chat.stop("Noted.");
    assert_text(&json!(world.export()).to_string(), &[], &["lighthouse"]);
    assert_text(&world.ok(&["--persona", "writer", "list"]), &["lighthouse"], &[]);
}

#[test]
fn a_private_memory_appears_nowhere_for_another_persona() {
    let world = with_two_personas();
    let shared = world.add("factual", "The manuscript is due in March.");
    world.ok(&["graph", "add", "concept", "manuscript"]);
    let as_writer = |args: &[&str]| world.json(&[&["--persona", "writer"], args].concat());
    let private = id_of(&as_writer(&["add", "decision", SECRET, "--related", &shared]));
    for command in [
        &["lock", "Never reveal the lighthouse"][..],
        &["add", "pending", "Redraft the lighthouse chapter"],
        &["add", "preference", "Use Lighthouse for drafts"],
        &["lesson", "add", "The lighthouse scene dragged", "Cut it"],
        &["believe", "The lighthouse twist works"],
        &["run", "start", "Revise the lighthouse"],
        &["tool", "note", "grep", "Look for lighthouse"],
        &["skill", "used", "editing", "the lighthouse chapter"],
        &["graph", "rel", "manuscript", "uses", "Lighthouse", "the lighthouse setting"],
        &["graph", "fact", "manuscript", "setting", "a lighthouse"],
        &["snapshot", "Stopped at the lighthouse"],
        &["search", "lighthouse keeper"],
        &["identity", "--discover"],
    ] {
        as_writer(command);
    }
    world.ask(&format!("Akeno, is the lighthouse right? {QUESTION}"));
    world.ok(&["dream"]);

    for persona in ["debugger", "default"] {
        world.ok(&["persona", "switch", persona]);
        let chat = world.chat();
        let mut seen = chat.start("startup")
            + &chat.say(QUESTION)
            + &chat.fail("grep -r x .", "grep: error: it broke");
        let views = "search villain|list|export|locked|log|activity|why|memory-md|briefing|next|pending|hot|stale|conflicts|last-dream|lesson review|beliefs|run list|\
            tool list|skill usage|graph list|graph get manuscript|graph spread manuscript|graph export|narrative|narrative manuscript|identity|identity --evolution|profile show|dream --all --dry-run";
        for user in [(*world).clone(), chat.agent(), world.at(&world.root)] {
            for view in
                views.split('|').chain([&*format!("get {shared}"), &*format!("get {private}")])
            {
                let done =
                    user.run(&[&["--json"], &view.split(' ').collect::<Vec<_>>()[..]].concat());
                assert!(
                    done.status.success() != view.ends_with(&private) || view == "narrative",
                    "{view}: {done:?}"
                );
                seen += &String::from_utf8_lossy(&done.stdout);
            }
        }
        let mut mcp = world.mcp(&[]);
        for resource in
            mcp.request("resources/list", json!({}))["result"]["resources"].as_array().unwrap()
        {
            seen += &mcp.read(resource["uri"].as_str().unwrap());
        }
        assert_text(&seen.to_lowercase(), &["due in march"], &["lighthouse"]);
        assert_text(
            &chat.agent().fails(&["--persona", "writer", "list"]),
            &["active persona only"],
            &[],
        );
    }
}

#[test]
fn a_project_starts_with_its_persona_and_a_deleted_one_comes_back_whole() {
    let world = with_two_personas();
    let (open, blog) = (world.chat(), world.in_repository("blog"));
    open.start("startup");
    world.ok(&["project", "map", "writer"]);
    world.add("factual", SECRET);
    assert_text(&world.chat().start("startup"), &["A patient editor"], &[]);
    assert_eq!((open.say(QUESTION), blog.chat().start("startup")), (String::new(), String::new()));

    world.ok(&["persona", "delete", "writer"]);
    assert_eq!(world.ask(&format!("Akeno, {QUESTION}")), "");
    world.ok(&["persona", "restore", "writer"]);
    assert_text(&world.ask(QUESTION), &["lighthouse"], &[]);
    world.ok(&["project", "unmap"]);
    assert_eq!(world.ask(QUESTION), "");
}

#[test]
fn an_mcp_server_follows_its_client_into_a_new_conversation() {
    let world = with_two_personas();
    let client = world.with("CLAUDE_PID", std::process::id().to_string());
    let mut mcp = client.chat().agent().mcp(&["--tools", "personas"]);
    let after_clear = client.chat();
    after_clear.start("clear");
    mcp.text("persona_switch", json!({"name": "debugger"}));
    assert_text(&after_clear.say("Why does it crash?"), &["A crash analyst"], &[]);
}
