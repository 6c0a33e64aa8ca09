//! What holds for every coding agent, on a conversation that was recorded from its real client:
//! "run the checks", a command that passes, one that fails with "boom", a new `a.txt`, and a reply.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

struct Recorded {
    agent: &'static str,
    /// In the home folder. `ID` is the conversation's.
    transcript: &'static str,
    /// It is set in the agent's shell.
    variable: &'static str,
    /// Files of the user's that setup edits or works beside.
    files: &'static [(&'static str, &'static str)],
}

const HOOKS: &str = "\u{feff}{\r\n\t\"hooks\": {\"Stop\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"beep\"}]}]}\r\n}";
const SERVERS: &str = "{ \"mcpServers\": { \"db\": { \"command\": \"db-server\" } } }";

const AGENTS: &[Recorded] = &[
    Recorded {
        agent: "claude",
        transcript: ".claude/projects/-home-dev-shop/ID.jsonl",
        variable: "CLAUDE_CODE_CHILD_SESSION",
        files: &[(".claude/settings.json", HOOKS), (".claude/.claude.json", SERVERS)],
    },
    Recorded {
        agent: "codex",
        transcript: ".codex/sessions/2027/01/09/rollout-ID.jsonl",
        variable: "CODEX_THREAD_ID",
        files: &[
            (".codex/hooks.json", HOOKS),
            (
                ".codex/config.toml",
                "\u{feff}model = 'o'  # mine\r\n\r\n[mcp_servers.db]\r\ncommand = 'db'",
            ),
        ],
    },
    Recorded {
        agent: "copilot",
        transcript: ".copilot/session-state/ID/events.jsonl",
        variable: "COPILOT_AGENT_SESSION_ID",
        files: &[(".copilot/hooks/mine.json", HOOKS), (".copilot/mcp-config.json", SERVERS)],
    },
];

impl Recorded {
    fn read(&self, world: &World, part: &str) -> String {
        let text = fs::read_to_string(fixture(&format!("agents/{}-{part}.jsonl", self.agent)));
        text.unwrap().replace("/home/dev", world.root.to_str().unwrap())
    }

    /// Each with the agent's name for it.
    fn events(&self, world: &World) -> Vec<(String, Value)> {
        let event = |line: &str| {
            let row: Value = serde_json::from_str(line).unwrap();
            (row["event"].as_str().unwrap().to_owned(), row["input"].clone())
        };
        self.read(world, "hooks").lines().map(event).collect()
    }

    fn transcript_path(&self, world: &World) -> PathBuf {
        let (_, start) = &self.events(world)[0];
        let id = start["session_id"].as_str().or(start["sessionId"].as_str()).unwrap();
        let named = start["transcript_path"].as_str().map(PathBuf::from);
        named.unwrap_or_else(|| world.root.join(self.transcript.replace("ID", id)))
    }

    fn write_transcript(&self, world: &World, change: impl Fn(String) -> String) {
        write(&self.transcript_path(world), change(self.read(world, "transcript")));
    }

    fn send(&self, world: &World, event: &str, input: &[u8]) -> String {
        let done = world.pipe("aelf-hook", &["--agent", self.agent, "--event", event], input);
        assert!(done.status.success() && done.stderr.is_empty(), "{done:?}");
        String::from_utf8(done.stdout).unwrap()
    }

    /// Gives what the hooks have printed, by the event's name in lower case.
    fn play(&self, world: &World, change: impl Fn(String) -> String) -> BTreeMap<String, String> {
        self.write_transcript(world, &change);
        let mut printed = BTreeMap::<String, String>::new();
        for (event, input) in self.events(world) {
            let output = self.send(world, &event, change(input.to_string()).as_bytes());
            *printed.entry(event.to_lowercase()).or_default() += &output;
        }
        world.ok(&["wait"]);
        printed
    }

    fn set_up(&self, world: &World) -> String {
        world.offline().ok(&["setup", "--agent", self.agent])
    }

    #[track_caller]
    fn assert_learned_once(&self, world: &World) {
        let (errors, turns) = (world.of_kind("error"), world.of_kind("exchange"));
        let failure = errors.iter().find(|error| error["text"].to_string().contains("boom"));
        assert_eq!(failure.map(|error| &error["repeats"]), Some(&json!(1)), "{}", self.agent);
        assert_eq!(turns.len(), 1, "{}: {turns:?}", self.agent);
        let turn = turns[0].to_string();
        assert_text(&turn, &["run the checks", "all of the checks", "a.txt"], &["find the cart"]);
    }
}

#[test]
fn hooks_brief_hold_up_a_breach_and_learn_each_thing_once() {
    for recorded in AGENTS {
        let world = World::without_model();
        world.ok(&["lock", "Never run `echo fine`"]);
        let printed = recorded.play(&world, |text| text);
        assert_text(&printed["sessionstart"], &["additionalContext", "echo fine"], &[]);
        assert_eq!(printed["pretooluse"].matches("\"deny\"").count(), 1, "{printed:?}");
        recorded.set_up(&world);
        world.ok(&["backfill"]);
        recorded.assert_learned_once(&world);
    }
}

#[test]
fn a_past_transcript_gives_the_same_even_with_a_bom_and_crlf() {
    for recorded in AGENTS {
        let world = World::without_model();
        recorded
            .write_transcript(&world, |text| format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")));
        recorded.set_up(&world);
        world.ok(&["backfill"]);
        recorded.assert_learned_once(&world);
        assert_text(&world.health().to_string(), &[], &["malformed"]);
    }
}

#[test]
fn a_headless_run_states_no_rule_and_its_private_turn_is_not_kept() {
    for recorded in AGENTS {
        let world = World::without_model();
        let prompt =
            "Remember that commits are always in French. Ask <private>zanzibarian</private>.";
        recorded.write_transcript(&world, |text| {
            text.replace("run the checks", prompt).replace("boom", "zanzibarian")
        });
        recorded.set_up(&world);
        world.ok(&["backfill"]);
        let kept = world.export();
        assert_eq!(kept.len(), 1, "{}: {kept:?}", recorded.agent);
        assert_eq!(kept[0]["source"], "unattended");
        assert_eq!(world.files_holding("zanzibar"), [""; 0].map(PathBuf::from));
    }
}

#[test]
fn a_command_in_its_shell_is_an_agents() {
    let world = World::without_model();
    for recorded in AGENTS {
        let text = format!("Builds of {} are slow", recorded.agent);
        let added = world.with(recorded.variable, "1").json(&["add", "fact", &text]);
        assert_eq!(added["source"], "agent");
    }
}

#[test]
fn setup_is_idempotent_health_checks_it_and_unsetup_gives_back_every_byte() {
    let contents = |world: &World, recorded: &Recorded| {
        let folder = world.root.join(format!(".{}", recorded.agent));
        let files = if folder.exists() { files_under(&folder) } else { Vec::new() };
        files.into_iter().map(|path| (fs::read_to_string(&path).unwrap(), path)).collect::<Vec<_>>()
    };
    for (recorded, has_files) in AGENTS.iter().flat_map(|one| [(one, true), (one, false)]) {
        let world = World::without_model();
        for (path, text) in recorded.files.iter().filter(|_| has_files) {
            write(&world.root.join(path), text);
        }
        let before = contents(&world, recorded);
        let installed = world.installed_in("it's my bin").offline();
        assert_text(&installed.ok(&["setup", "--agent", recorded.agent]), &["registered in"], &[]);
        let wired = contents(&world, recorded);
        installed.ok(&["setup", "--agent", recorded.agent]);
        assert_eq!(contents(&world, recorded), wired);

        let has_moved = || installed.health().to_string().contains("is wired, but is not there");
        assert!(!has_moved());
        fs::remove_file(installed.executables.join("aelf-hook-tool")).unwrap();
        assert!(has_moved());
        installed.ok(&["unsetup"]);
        assert_eq!(contents(&world, recorded), before);
    }
}

#[test]
fn setup_mentions_the_other_agents_and_unsetup_keeps_what_was_changed_since() {
    let world = World::without_model();
    let config = world.root.join(".codex/config.toml");
    write(&config, "model = \"o\"\n");
    assert_text(&world.offline().ok(&["setup"]), &["aelf setup --agent codex"], &["copilot"]);
    assert_text(&world.offline().ok(&["setup", "--agent", "codex"]), &["/hooks"], &["--agent"]);
    assert_eq!(world.check("codex trust")["ok"], false);
    let trust =
        "\n[hooks.state.'/a/hooks.json:user_prompt_submit:0:0']\ntrusted_hash = 'sha256:0'\n";
    write(&config, fs::read_to_string(&config).unwrap() + trust);
    assert_eq!(world.check("codex trust")["ok"], true);
    world.ok(&["unsetup", "--agent", "codex"]);
    assert_eq!(fs::read_to_string(&config).unwrap(), format!("model = \"o\"\n{trust}"));
    assert_eq!(world.check("wiring")["ok"], true);
    let for_one = world.fails(&["setup", "--agent", "codex", "--scope", "project"]);
    assert_text(&for_one, &["Nothing was changed"], &[]);
}

#[test]
fn junk_and_the_payloads_of_an_unknown_agent_do_no_harm() {
    let world = World::without_model();
    world.ok(&["lock", "Never push to main"]);
    let cursor = json!({
        "hook_event_name": "UserPromptSubmit", "conversation_id": "c", "cursor_version": "3.1",
        "workspace_roots": [world.cwd], "prompt": "From now on, always write commits in French",
    });
    for recorded in AGENTS {
        for input in [cursor.to_string().as_str(), "[1]", "{\"prompt\": 7}", "\u{0}{"] {
            assert_eq!(recorded.send(&world, "userPromptSubmitted", input.as_bytes()), "");
        }
    }
    let prompt = world.chat().payload("UserPromptSubmit", json!({"prompt": "Always use yarn"}));
    assert_eq!(world.pipe("aelf-hook", &["--agent", "unheard-of"], &prompt).stdout, b"");
    // Copilot runs the hooks of a repository's Claude Code settings too.
    assert_eq!(world.with("COPILOT_PROJECT_DIR", &world.cwd).ask("Always use yarn"), "");
    world.ok(&["wait"]);
    assert_eq!(texts(&world.export()), ["Never push to main"]);
}

#[test]
fn declining_one_agents_past_holds_when_another_is_set_up() {
    let world = World::without_model();
    AGENTS[0].write_transcript(&world, |text| text.replace("boom", "zanzibarian"));
    AGENTS[1].write_transcript(&world, |text| text);
    world.offline().ok(&["setup", "--no-learn"]);
    AGENTS[1].set_up(&world);
    world.ok(&["wait"]);
    AGENTS[1].assert_learned_once(&world);
    assert!(world.files_holding("zanzibar").is_empty());
}

#[test]
fn a_conversation_that_the_user_moves_to_an_excluded_project_is_not_learned() {
    for recorded in &AGENTS[1..] {
        let world = World::without_model();
        world.in_repository("client").ok(&["exclude"]);
        recorded.write_transcript(&world, |text| {
            let (first, rest) = text.split_once('\n').unwrap();
            format!("{first}\n{}", rest.replace("/shop", "/client"))
        });
        recorded.set_up(&world);
        world.ok(&["backfill"]);
        assert_text(&world.ok(&["export", "--all"]), &[], &["boom", "checks"]);
    }
}

#[test]
fn in_codex_only_a_person_states_rules_and_a_fork_knows_the_secrets_seen_before() {
    let world = World::without_model();
    let record = |id: &str, mut session: Value, items: &[Value]| {
        (session["id"], session["cwd"]) = (json!(id), json!(world.cwd));
        let step = |item| {
            let payload = json!({"type": "item_completed", "turn_id": id, "item": item});
            format!("{}\n", json!({"type": "event_msg", "payload": payload}))
        };
        let steps: String = items.iter().map(step).collect();
        let rows = format!("{}\n{steps}", json!({"type": "session_meta", "payload": session}));
        write(&world.root.join(format!(".codex/sessions/{id}.jsonl")), rows);
    };
    let say = |text: &str| json!({"type": "UserMessage", "content": [{"text": text}]});
    let read = json!({
        "type": "McpToolCall", "id": "c", "server": "vault", "tool": "read", "status": "completed",
        "result": {"content": [{"text": "DB_PASSWORD=quokka4711"}]},
    });
    let rule = "From now on, always write commit messages in";
    record("a", json!({"source": "cli"}), &[say(&format!("{rule} French.")), read]);
    let bot = json!({"source": "vscode", "originator": "review_bot"});
    record("b", bot, &[say(&format!("{rule} Latin."))]);
    let fork = json!({"source": "cli", "forked_from_id": "a"});
    record("c", fork, &[say("Remember that staging refuses quokka4711")]);
    record(
        "d",
        json!({"source": "cli"}),
        &[say("Read the approved plan at a.md. Never use tabs.")],
    );
    AGENTS[1].set_up(&world);
    world.ok(&["backfill"]);
    let mine: Vec<Value> =
        world.export().into_iter().filter(|one| one["source"] == "user").collect();
    assert_text(&texts(&mine).concat(), &["French", "refuses [redacted]"], &["Latin", "tabs"]);
}
