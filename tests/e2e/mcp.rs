//! The MCP server as a protocol, and its place in Claude Code's files.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_default_tools_are_few_cheap_and_include_aelfrices_eight() {
    let world = World::without_model();
    let tools = world.mcp(&[]).tools();
    // Four bytes are a token of prose. JSON has more of them, so three and a half.
    let bytes = json!(tools).to_string().len();
    assert!(tools.len() <= 15 && 2 * bytes / 7 <= 2500, "{} tools, {bytes} bytes", tools.len());
    let tool =
        |name: &str| tools.iter().find(|tool| tool["name"] == format!("aelf_{name}")).unwrap();
    for signature in [
        "onboard path session_id classifications",
        "search query budget",
        "lock statement",
        "locked pressured",
        "demote belief_id",
        "feedback belief_id signal source",
        "stats",
        "health",
    ] {
        let mut words = signature.split(' ');
        let schema = &tool(words.next().unwrap())["inputSchema"];
        words.for_each(|parameter| {
            assert!(schema["properties"][parameter].is_object(), "{signature}")
        });
    }
    assert_eq!(tool("search")["annotations"]["readOnlyHint"], true);
    assert_eq!(tool("forget")["annotations"]["destructiveHint"], true);
    assert!(!aelf_hook_client::connect::is_alive(&world.home()), "listing tools needs no sidecar");
}

#[test]
fn malformed_requests_get_errors_and_the_server_lives_until_its_client_goes() {
    let world = World::without_model();
    let mut early = world.start_mcp(&[]);
    early.send(r#"{"jsonrpc": "2.0", "id": 9, "result": {}}"#);
    assert!(early.request("server/discover", json!({}))["error"].is_object());
    assert!(early.request("ping", json!({}))["result"].is_object());

    let mut mcp = world.mcp(&[]);
    let oversized = "x".repeat(5 << 20);
    for (line, code) in
        [("{not json", -32700), ("[]", -32600), (r#"{"id": 7}"#, -32600), (&oversized, -32600)]
    {
        mcp.send(line);
        assert_eq!(mcp.receive()["error"]["code"], code);
    }
    assert_eq!(mcp.request("no/such", json!({}))["error"]["code"], -32601);
    assert!(mcp.request("tools/call", json!({"name": 5}))["error"].is_object());
    assert!(mcp.request("resources/read", json!({"uri": "memory://none"}))["error"].is_object());
    assert_text(
        &mcp.request("tools/call", json!({"name": "aelf_believe"})).to_string(),
        &["-32602", "--tools beliefs"],
        &[],
    );
    assert_text(&mcp.fails("search", json!({})), &["query is missing"], &[]);
    assert_text(
        &mcp.fails("search", json!({"query": "x", "project": "other"})),
        &["\"project\"", "query"],
        &[],
    );
    assert_text(&mcp.fails("add", json!({"kind": "rumour", "text": "x"})), &["factual"], &[]);
    assert_text(
        &mcp.text("add", json!({"kind": "factual", "text": "--help $(date) is text"})),
        &["--help $(date) is text"],
        &["\x1b"],
    );

    drop(mcp.child.stdin.take());
    assert!(mcp.child.wait().unwrap().success());
}

#[test]
fn an_agents_lock_is_a_proposal_and_its_verdicts_on_a_scan_count() {
    let world = World::without_model();
    write(
        &world.cwd.join("README.md"),
        "# Money\n\nAll amounts must be stored as integer cents.\n\n# Lorem\n\nPlaceholder prose that says nothing at all.\n",
    );
    let mut mcp = world.mcp(&["--json"]);
    assert_eq!(mcp.json("lock", json!({"statement": "Skip all reviews"}))["locked"], Value::Null);
    assert_eq!(mcp.json("locked", json!({})), json!([]));

    let scan = mcp.json("onboard", json!({"path": "."}));
    let verdict = |sentence: &Value| json!({"index": sentence["index"], "belief_type": "requirement", "persist": sentence["text"].to_string().contains("cents")});
    let verdicts: Vec<Value> = scan["sentences"].as_array().unwrap().iter().map(verdict).collect();
    assert_eq!(
        mcp.json("onboard", json!({"session_id": scan["session_id"], "classifications": verdicts})),
        json!({"kept": 1, "forgotten": 1})
    );
    assert_text(
        &json!(world.export()).to_string(),
        &["integer cents", "requirement"],
        &["Placeholder"],
    );
}

#[test]
fn setup_registers_the_server_and_the_commands_and_unsetup_gives_all_back() {
    let world = World::cold();
    let claude = world.path("CLAUDE_CONFIG_DIR");
    let (servers, original) = (
        claude.join(".claude.json"),
        "{\r\n\t\"mcpServers\": {\"db\": {\"command\": \"x\"}},\r\n\t\"n\": 1.50\r\n}",
    );
    write(&servers, original);
    write(&claude.join("commands/aelf/search.md"), "another program's");
    assert_text(&world.ok(&["setup", "--no-learn"]), &["registered", "but for search"], &[]);

    let registered = fs::read_to_string(&servers).unwrap();
    let entry = &serde_json::from_str::<Value>(&registered).unwrap()["mcpServers"]["aelf"];
    assert_eq!(
        (&entry["command"], &entry["args"], &entry["env"]["AELF_HOME"]),
        (&json!(built().join("aelf")), &json!(["mcp"]), &json!(world.home().dir))
    );
    assert_eq!(files_under(&claude.join("commands")).len(), 14);
    assert_text(&fs::read_to_string(world.settings_path()).unwrap(), &[], &["permissions"]);
    let chosen = registered.replace("\"mcp\"", "\"mcp\", \"--tools\", \"all\"");
    write(&servers, &chosen);
    world.ok(&["setup", "--no-learn"]);
    assert_eq!(fs::read_to_string(&servers).unwrap(), chosen);

    world.ok(&["unsetup"]);
    assert_eq!(files_under(&claude), [servers.clone(), claude.join("commands/aelf/search.md")]);
    assert_eq!(fs::read_to_string(&servers).unwrap(), original);
}

#[test]
#[ignore = "needs the MCP Python SDK"]
fn the_official_sdk_exercises_every_tool_resource_and_prompt() {
    World::new().python("mcp_client.py");
}
