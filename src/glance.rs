//! The client's part of the two ways to look in: the status line and the web page.

use std::io::{self, IsTerminal, Read, Write};
use std::process::{Command, Stdio};

use aelf_hook_client::platform::{BROWSER_OPENER, open_private};
use aelf_hook_client::wire;
use aelf_hookd::ops::{Invocation, Request};
use anyhow::Result;
use serde_json::Value;

use crate::client::{Client, Output};

/// It never fails: a status bar has no room for an error, and `aelf health` has.
pub fn status_line(mut client: Client, invocation: Invocation) -> Result<Output> {
    let mut input = Vec::new();
    if !io::stdin().is_terminal() {
        io::stdin().take(1 << 20).read_to_end(&mut input)?;
    }
    let session: Value = serde_json::from_slice(&input).unwrap_or_default();
    for (name, field) in [
        (wire::CONVERSATION, "/session_id"),
        ("PWD", "/cwd"),
        (wire::LAUNCH_DIR, "/workspace/project_dir"),
    ] {
        if let Some(value) = session.pointer(field).and_then(Value::as_str) {
            client.hello = client.hello.with(name, value);
        }
    }
    let json = invocation.json;
    let instead = |state: &str| {
        Output::text(if json {
            format!("{}\n", serde_json::json!({"warning": state}))
        } else {
            format!("aelf · {state}\n")
        })
    };
    Ok(match client.invoke_if_running(invocation) {
        Ok(output) => output.unwrap_or_else(|| instead("asleep")),
        Err(_) => instead("see aelf health"),
    })
}

pub fn open_page(client: &Client, invocation: Invocation) -> Result<Output> {
    let is_wanted = matches!(&invocation.request, Request::Ui(ui) if !ui.no_open)
        && !invocation.json
        && io::stdout().is_terminal();
    let output = client.invoke(invocation)?;
    if let Some(address) =
        Some(output.plain()).filter(|address| is_wanted && address.starts_with("http"))
    {
        // By way of a private file, because other users can read a command's arguments.
        let path = client.home.dir.join("ui.html");
        let mut file = open_private(&path)?;
        file.set_len(0)?;
        write!(
            file,
            "<!doctype html><meta http-equiv=\"refresh\" content=\"0;url={}\">",
            address.trim()
        )?;
        // With no browser to open, the printed address does.
        let _ = Command::new(BROWSER_OPENER)
            .arg(path)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
    }
    Ok(output)
}
