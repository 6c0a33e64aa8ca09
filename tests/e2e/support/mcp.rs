//! Plays an MCP client's part.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};

use serde_json::{Value, json};

use super::User;

pub struct Mcp {
    pub child: Child,
    output: BufReader<ChildStdout>,
}

impl User {
    /// Before the handshake.
    pub fn start_mcp(&self, args: &[&str]) -> Mcp {
        let mut child = self.spawn("aelf", &[&["mcp"], args].concat());
        Mcp { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub fn mcp(&self, args: &[&str]) -> Mcp {
        let mut mcp = self.start_mcp(args);
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(mcp.request("initialize", hello)["result"]["serverInfo"]["name"], "aelf");
        mcp.send(r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#);
        mcp
    }
}

impl Mcp {
    pub fn send(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(&json!({"jsonrpc": "2.0", "id": super::unique("request"), "method": method, "params": params}).to_string());
        self.receive()
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }

    #[track_caller]
    fn outcome(&mut self, tool: &str, arguments: Value, is_error: bool) -> String {
        let answer = self
            .request("tools/call", json!({"name": format!("aelf_{tool}"), "arguments": arguments}));
        assert_eq!(answer["result"]["isError"], is_error, "{tool}: {answer}");
        answer["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn text(&mut self, tool: &str, arguments: Value) -> String {
        self.outcome(tool, arguments, false)
    }

    /// For a server that was started with `--json`.
    #[track_caller]
    pub fn json(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.text(tool, arguments)).unwrap()
    }

    #[track_caller]
    pub fn fails(&mut self, tool: &str, arguments: Value) -> String {
        self.outcome(tool, arguments, true)
    }

    #[track_caller]
    pub fn read(&mut self, uri: &str) -> String {
        let answer = self.request("resources/read", json!({"uri": uri}));
        answer["result"]["contents"][0]["text"]
            .as_str()
            .unwrap_or_else(|| panic!("{uri}: {answer}"))
            .to_owned()
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
