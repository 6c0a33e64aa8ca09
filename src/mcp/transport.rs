//! Messages on standard input and output. The SDK's own transport says nothing to a line that is
//! not JSON, and a stray response before the handshake ends its server.

use std::io::{self, BufRead, Read, Write};

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::{Value, json};
use tokio::sync::mpsc;

const MAX_LINE_BYTES: u64 = 4 << 20;

pub struct Stdio(mpsc::Receiver<ClientJsonRpcMessage>);

impl Stdio {
    pub fn start() -> Self {
        let (sender, messages) = mpsc::channel(16);
        std::thread::spawn(move || -> io::Result<()> {
            let (mut input, mut line) = (io::stdin().lock(), Vec::new());
            while input.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line)? > 0 {
                let read = if line.len() as u64 > MAX_LINE_BYTES {
                    if !line.ends_with(b"\n") {
                        input.skip_until(b'\n')?;
                    }
                    Err((Value::Null, -32600, "the message is over 4 MiB".to_owned()))
                } else {
                    message(line.trim_ascii())
                };
                match read {
                    Ok(message) => message.map_or(Ok(()), |message| {
                        sender.blocking_send(message).map_err(io::Error::other)
                    })?,
                    Err((id, code, problem)) => write(
                        &json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": problem}}),
                    )?,
                }
                line.clear();
            }
            Ok(())
        });
        Self(messages)
    }
}

/// A request or a notification, nothing to act on, or the id, code and text of an error.
fn message(line: &[u8]) -> Result<Option<ClientJsonRpcMessage>, (Value, i32, String)> {
    if line.is_empty() {
        return Ok(None);
    }
    let value: Value = serde_json::from_slice(line)
        .map_err(|cause| (Value::Null, -32700, format!("not JSON: {cause}")))?;
    let (id, has_method) = (value.get("id").cloned(), value["method"].is_string());
    let is_answer = !has_method && (value.get("result").is_some() || value.get("error").is_some());
    match (serde_json::from_value(value), id) {
        (Ok(request @ ClientJsonRpcMessage::Request(_)), _) => Ok(Some(request)),
        (Ok(notification @ ClientJsonRpcMessage::Notification(_)), None) => Ok(Some(notification)),
        (_, id) if is_answer || has_method && id.is_none() => Ok(None),
        (_, id) => Err((
            id.filter(|id| id.is_string() || id.is_number()).unwrap_or_default(),
            -32600,
            "not a JSON-RPC 2.0 request".to_owned(),
        )),
    }
}

fn write(message: &impl serde::Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    io::stdout().write_all(&line)
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(write(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.0.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
