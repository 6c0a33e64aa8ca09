//! The proxy, between a client and an upstream that are both the test's own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "opaque-provider-key-4417";
const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n";

struct Proxy {
    child: Child,
    /// Up to and including the token.
    base: String,
    /// Each request that reaches the upstream, and the stream to answer it on.
    arrivals: Receiver<(String, TcpStream)>,
}

impl Proxy {
    fn start(world: &World, args: &[&str]) -> Self {
        let (upstream, (sender, arrivals)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
        let address = upstream.local_addr().unwrap();
        write(
            &world.home().config(),
            format!(
                "openai_upstream = \"http://{address}/v1\"\nanthropic_upstream = \"http://{address}\""
            ),
        );
        std::thread::spawn(move || {
            upstream
                .incoming()
                .flatten()
                .try_for_each(|stream| sender.send((read_request(&stream), stream)))
        });
        let (mut child, mut line) =
            (world.spawn("aelf", &[&["proxy", "--json"], args].concat()), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let base = serde_json::from_str::<Value>(&line).unwrap()["OPENAI_BASE_URL"]
            .as_str()
            .unwrap()
            .replace("/openai", "");
        Self { child, base, arrivals }
    }

    /// The client's stream, what the upstream got, and the upstream's stream.
    fn open(&self, method: &str, path: &str, body: &str) -> (TcpStream, String, TcpStream) {
        let client = send(
            method,
            &format!("{}/{path}", self.base),
            &[&format!("Authorization: Bearer {KEY}"), "X-Custom: kept"],
            body,
        );
        let (request, upstream) = self.arrivals.recv_timeout(Duration::from_secs(60)).unwrap();
        (client, request, upstream)
    }

    /// What the upstream got, and what the client got.
    fn call(
        &self,
        method: &str,
        path: &str,
        body: &str,
        status: &str,
        reply: &str,
    ) -> (String, String) {
        let ((mut client, request, mut upstream), mut response) =
            (self.open(method, path, body), String::new());
        write!(upstream, "HTTP/1.1 {status}\r\nx-request-id: 7\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{reply}", reply.len()).unwrap();
        client.read_to_string(&mut response).unwrap();
        (request, response)
    }

    fn chat(&self, prefix: &str, said: &str, answer: &str) -> String {
        let reply = json!({"choices": [{"message": {"content": answer}}]}).to_string();
        self.call(
            "POST",
            &format!("{prefix}openai/chat/completions"),
            &asking(said),
            "200 OK",
            &reply,
        )
        .0
    }

    fn api(&self, path: &str, body: Value) -> Value {
        body_of(&http("POST", &format!("{}/{path}", self.base), &[], &body.to_string()))
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn asking(said: &str) -> String {
    json!({"model": "m", "messages": [{"role": "user", "content": said}]}).to_string()
}

fn read_until(stream: &mut TcpStream, wanted: &str) {
    let (mut seen, mut buffer) = (String::new(), [0; 4096]);
    while !seen.contains(wanted) {
        let length = stream.read(&mut buffer).unwrap();
        assert!(length > 0, "it ended without {wanted}: {seen}");
        seen += &String::from_utf8_lossy(&buffer[..length]);
    }
}

#[test]
fn a_chat_is_remembered_in_its_own_namespace_without_keys_secrets_or_the_block() {
    let world = World::new();
    world.ok(&["lock", "--global", "The coding rule about FastAPI authentication"]);
    let proxy = Proxy::start(&world, &[]);
    assert_text(
        &proxy.chat("", "I'm building a FastAPI project. The password is hunter22x", "Nice."),
        &[KEY, "x-custom: kept", "POST /v1/chat/completions"],
        &["aelfrice"],
    );
    let second = proxy.chat(
        "",
        "How do I add authentication?",
        "Use OAuth2. <aelfrice-memory>echoed</aelfrice-memory>",
    );
    assert_text(
        body_of(&second)["messages"][0]["content"].as_str().unwrap(),
        &["How do I add authentication?\n\n<aelfrice-memory>", "building a FastAPI project"],
        &["coding rule"],
    );
    proxy.chat("", "My diagnosis is <private>rare</private>", "Your rare diagnosis is noted.");
    // A call waits until the one before it is stored.
    proxy.chat("", "thanks", "You're welcome!");
    assert_text(
        &proxy.chat("ns/user%20b/", "How do I add authentication?", "So."),
        &[],
        &["aelfrice"],
    );

    let stored = world.ok(&["--namespace", "proxy", "export"]);
    assert_text(
        &stored,
        &["User: How do I add authentication?\\nAssistant: Use OAuth2."],
        &["aelfrice", "echoed", "welcome", "diagnosis"],
    );
    assert_text(&world.ask("What FastAPI project am I building?"), &[], &["I'm building"]);
    assert!(world.files_holding(KEY).is_empty() && world.files_holding("hunter22x").is_empty());
}

#[test]
fn all_else_passes_unchanged_and_a_call_goes_through_when_recall_cannot() {
    let world = World::without_model();
    let proxy = Proxy::start(&world, &[]);
    proxy.chat("", "I live in Lisbon", "Lovely.");
    let odd = r#"{ "z": 1.10, "seed": 123456789012345678901234567890, "messages": [{"role": "user", "content": [{"type": "image", "source": {}}, {"type": "text", "text": "Weather?", "cache_control": {}} ]},
        {"role": "user", "content": [{"type": "image"}]}], "a": "\u00e9" }"#;
    let (request, response) = proxy.call(
        "POST",
        "anthropic/v1/messages?beta=true",
        odd,
        "429 Too Many Requests",
        "slow down",
    );
    let (before, after) = odd.split_once(" ]},").unwrap();
    assert_text(
        &request,
        &[
            "POST /v1/messages?beta=true",
            &format!("{before} ,{{\"text\":\"<aelfrice-memory>"),
            "Lisbon",
            &format!("\"type\":\"text\"}}]}},{after}"),
        ],
        &[],
    );
    assert_text(&response, &["429 Too Many Requests", "x-request-id: 7", "slow down"], &[]);
    for (method, path, body) in [
        ("GET", "openai/models", ""),
        ("POST", "openai/embeddings", r#"{"input": "I live where?"}"#),
        ("POST", "openai/responses", "not JSON"),
    ] {
        let (request, response) =
            proxy.call(method, path, body, "302 Found\r\nlocation: /elsewhere", "");
        assert!(
            request.ends_with(&format!("\r\n\r\n{body}"))
                && response.contains("location: /elsewhere"),
            "{request}{response}"
        );
    }
    assert_text(&world.ok(&["--namespace", "proxy", "export"]), &[], &["Weather"]);

    let (host, _) = proxy.base.rsplit_once('/').unwrap();
    for (url, status) in [
        (format!("{host}/openai/models"), "403"),
        (format!("{host}/{}/memory/search", "0".repeat(32)), "403"),
        (format!("{}/ns/default/memory/search", proxy.base), "400"),
    ] {
        assert!(http("POST", &url, &[], "{}").starts_with(&format!("HTTP/1.1 {status}")), "{url}");
    }
    let sidecar = world.pid();
    signal(sidecar, rustix::process::Signal::STOP);
    let request = proxy.chat("", "Where do I live?", "No idea.");
    signal(sidecar, rustix::process::Signal::CONT);
    assert!(request.ends_with(&asking("Where do I live?")));
}

#[test]
fn a_hundred_streams_pass_as_they_arrive_and_a_hang_up_or_stall_leaves_nothing_open() {
    let world = World::without_model();
    let proxy = Proxy::start(&world, &["--timeout", "20"]);
    let event =
        |text: &str| format!("data: {}\n\n", json!({"choices": [{"delta": {"content": text}}]}));
    let mut streams: Vec<_> = (0..100)
        .map(|n| {
            proxy.open("POST", "openai/chat/completions", &asking(&format!("Describe planet {n}")))
        })
        .collect();
    for (client, _, upstream) in &mut streams {
        write!(upstream, "{STREAM_HEAD}{}", event("It is ")).unwrap();
        read_until(client, "It is ");
    }
    for (n, (mut client, _, mut upstream)) in streams.into_iter().enumerate() {
        match n % 4 {
            0 => {
                drop(client);
                upstream.set_read_timeout(Some(Duration::from_secs(15))).unwrap();
                assert_eq!(
                    upstream.read(&mut [0]).unwrap(),
                    0,
                    "the upstream is told that its client has gone"
                );
            }
            1 => drop(upstream),
            _ => {
                write!(upstream, "{}data: [DONE]\n\n", event("round.")).unwrap();
                read_until(&mut client, "[DONE]");
            }
        }
    }
    until("the finished exchanges were stored", || world.json(&["namespaces"])["proxy"] == 50);
    assert!(
        texts(&world.list(&["--namespace", "proxy", "list"]))
            .iter()
            .all(|text| text.ends_with("It is round."))
    );

    let impatient = Proxy::start(&world, &["--timeout", "1"]);
    let (mut client, _, mut stalled) =
        impatient.open("POST", "openai/chat/completions", &asking("Anyone there?"));
    read_until(&mut client, "504");
    assert_eq!(stalled.read(&mut [0]).unwrap(), 0);
}

#[test]
fn the_json_api_adds_searches_gives_context_and_clears() {
    let world = World::new();
    let proxy = Proxy::start(&world, &[]);
    let added = proxy.api("ns/user_123/memory/add", json!({"text": "User prefers dark mode", "tags": ["preference", "ui"], "metadata": {"priority": "high"}}));
    let found = proxy.api("ns/user_123/memory/search", json!({"query": "dark mode?", "limit": 5}));
    assert_eq!(
        (&found[0]["id"], &found[0]["metadata"]),
        (&added["id"], &json!({"priority": "high"}))
    );
    assert_text(
        &proxy
            .api("ns/user_123/memory/context", json!({"prompt": "user interface preferences"}))
            .to_string(),
        &["dark mode"],
        &[],
    );
    assert_eq!(proxy.api("memory/search", json!({"query": "dark mode"})), json!([]));
    assert_text(
        &proxy.api("memory/search", json!({"query": "x", "namespace": "default"})).to_string(),
        &["takes only"],
        &[],
    );
    assert_eq!(proxy.api("ns/user_123/memory/clear", json!({}))["cleared"], 1);
    assert_eq!(world.json(&["namespaces"]), json!({}));
    assert_eq!(
        world
            .run(&["proxy", "--", "sh", "-c", "test -n \"$ANTHROPIC_BASE_URL\" && exit 7"])
            .status
            .code(),
        Some(7)
    );
}

#[test]
#[ignore = "needs the OpenAI and Anthropic Python SDKs"]
fn the_official_sdks_gain_memory_with_no_change() {
    World::new().python("provider_sdks.py");
}

#[test]
fn calls_are_taken_up_to_their_size_and_purging_a_statement_takes_its_exchange() {
    let world = World::without_model();
    let proxy = Proxy::start(&world, &[]);
    let padded = |size: usize| "{}".to_owned() + &" ".repeat(size - 2);
    let post = |path, size| http("POST", &format!("{}/{path}", proxy.base), &[], &padded(size));
    assert_text(&post("memory/clear", 1 << 20), &["200 OK"], &[]);
    assert_text(&post("memory/clear", (1 << 20) + 1), &["over 1 MiB"], &[]);
    assert_text(&post("anthropic/v1/messages", (128 << 20) + 1), &["413"], &[]);
    let (sent, _) = proxy.call("POST", "anthropic/v1/messages", &padded(128 << 20), "200 OK", "{}");
    assert!(sent.len() > 128 << 20);

    let user = world.with("AELF_NAMESPACE", "proxy");
    for (kind, street) in [("factual", "Wibble"), ("exchange", "Wobble")] {
        proxy.chat("", &format!("I live at 14 {street} Lane. Which bakeries are near?"), "Two.");
        until("the exchange was stored", || user.export().len() == 2);
        user.ok(&["purge", &id_of(&user.of_kind(kind)[0])]);
        assert!(world.files_holding(street).is_empty(), "{kind}");
    }
}

fn sent(proxy: &Proxy, path: &str, request: &Value, reply: Value) -> Value {
    body_of(&proxy.call("POST", path, &request.to_string(), "200 OK", &reply.to_string()).0)
}

#[test]
fn each_end_user_has_a_memory_of_their_own() {
    let world = World::without_model();
    let proxy = Proxy::start(&world, &[]);
    let ask = |path: &str, mut request: Value, said: &str| {
        request["messages"] = json!([{"role": "user", "content": said}]);
        sent(&proxy, path, &request, json!({"content": [{"text": "Noted."}]})).to_string()
    };
    let (openai, anthropic) = ("openai/chat/completions", "anthropic/v1/messages");
    ask(openai, json!({"user": "u1"}), "I am allergic to peanuts.");
    for (path, request, is_theirs) in [
        (openai, json!({"user": "u2"}), false),
        (openai, json!({}), false),
        (openai, json!({"user": "u1", "safety_identifier": "u4"}), false),
        (anthropic, json!({"metadata": {"user_id": "u3\n"}}), false),
        (anthropic, json!({"metadata": {"user_id": "u1"}}), true),
        (openai, json!({"safety_identifier": "u1"}), true),
    ] {
        assert_eq!(ask(path, request, "What should I cook?").contains("peanuts"), is_theirs);
    }
    sent(&proxy, "openai/responses", &json!({"user": "u1", "input": "Hello"}), json!({"id": "r1"}));
    let unnamed = json!({"previous_response_id": "r1", "input": "I am allergic to celery."});
    sent(&proxy, "openai/responses", &unnamed, json!({"id": "r2"}));
    assert_text(&ask(openai, json!({}), "What should I cook?"), &[], &["celery"]);
    assert_text(&world.ok(&["namespaces"]), &["proxy/u1"], &[]);
}

#[test]
fn history_reaches_the_provider_as_it_did_before_in_a_tool_loop_and_after_a_restart() {
    let world = World::without_model();
    let add = |text: &str| world.ok(&["add", "fact", text, "--namespace", "proxy"]);
    add("Refunds take five days.");
    let (mut proxy, path) = (Proxy::start(&world, &[]), "anthropic/v1/messages");
    let mut messages = vec![json!({"role": "user", "content": "How many days do refunds take?"})];
    let opening = json!({"messages": messages});
    let calling = json!([{"type": "thinking", "thinking": "hm"}, {"type": "tool_use", "id": "toolu_1", "name": "look", "input": {}}]);
    let first = sent(&proxy, path, &opening, json!({"content": calling}))["messages"][0].clone();
    assert_text(&first.to_string(), &["five days"], &[]);

    add("Refunds by card take nine days.");
    assert_text(
        &sent(&proxy, path, &opening, json!({"content": [{"text": "Nine."}]})).to_string(),
        &["nine days"],
        &[],
    );
    messages.push(json!({"role": "assistant", "content": calling}));
    messages.push(json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "5"}]}));
    let looped =
        sent(&proxy, path, &json!({"messages": messages}), json!({"content": [{"text": "Five."}]}));
    assert_eq!(looped["messages"], json!([first, messages[1], messages[2]]));

    proxy.api("memory/search", json!({"query": "x"}));
    world.ok(&["daemon", "stop"]);
    proxy = Proxy::start(&world, &[]);
    messages.push(json!({"role": "assistant", "content": "Five."}));
    messages.push(json!({"role": "user", "content": "And how many days do card refunds take?"}));
    let later = sent(&proxy, path, &json!({"messages": messages}), json!({}));
    assert_eq!(later["messages"][0], first);
    assert_text(&later["messages"][4].to_string(), &["nine days"], &["five days"]);
}

#[test]
fn what_the_provider_holds_of_a_conversation_is_not_sent_again() {
    let world = World::without_model();
    world.ok(&["add", "fact", "Refunds take five days.", "--namespace", "proxy"]);
    let proxy = Proxy::start(&world, &[]);
    let ask = |previous: Value, id: &str| {
        let request =
            json!({"input": "How many days do refunds take?", "previous_response_id": previous});
        sent(&proxy, "openai/responses", &request, json!({"id": id}))
            .to_string()
            .contains("five days")
    };
    let asked = [
        ask(Value::Null, "r1"),
        ask(json!("r1"), "r2"),
        ask(json!("r2"), "r3"),
        ask(Value::Null, "r4"),
    ];
    assert_eq!(asked, [true, false, false, true]);
}

#[test]
fn a_question_that_is_asked_twice_keeps_each_of_its_blocks() {
    let world = World::without_model();
    world.ok(&["add", "fact", "Refunds take five days.", "--namespace", "proxy"]);
    let (proxy, mut messages, mut last) = (Proxy::start(&world, &[]), Vec::new(), Vec::new());
    for _ in 0..3 {
        messages.push(json!({"role": "user", "content": "How many days do refunds take?"}));
        let reply = json!({"content": [{"text": "Five."}]});
        let now = sent(&proxy, "anthropic/v1/messages", &json!({"messages": messages}), reply);
        assert!(now["messages"].as_array().unwrap().starts_with(&last), "{now}");
        last.clone_from(now["messages"].as_array().unwrap());
        messages.push(json!({"role": "assistant", "content": "Five."}));
    }
    assert_text(&last[0].to_string(), &["five days"], &[]);
}
