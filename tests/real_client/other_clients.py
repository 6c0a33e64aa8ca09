"""Plays one conversation in Codex CLI or Copilot CLI, against a scripted model.

The job comes as JSON on standard input: `agent`, `client`, `home`, `cwd`, `env`, `prompt` and
`calls`, which are the model's tool calls in order. What the model was sent goes out as JSON.
"""

from __future__ import annotations

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from real_client import Json, _loopback_only, _namespace_command, _require_scratch

REPLY = "The work is done, and all of the checks have been run."


def responses_events(call: Json | None) -> list[Json]:
    """OpenAI's Responses API, which Codex speaks."""
    text = [{"type": "output_text", "text": REPLY}]
    item: Json = {"type": "message", "role": "assistant", "content": text}
    if call:
        item = {"type": "function_call", "call_id": f"call_{uuid.uuid4().hex}", **call}
        if "arguments" in call:
            item["arguments"] = json.dumps(call["arguments"])
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    ]


def chat_events(call: Json | None) -> list[Json]:
    """OpenAI's Chat Completions API, which Copilot speaks."""
    delta: Json = {"role": "assistant", "content": REPLY}
    if call:
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        made = {"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function"}
        delta = {"role": "assistant", "tool_calls": [{**made, "function": function}]}
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if call else "stop"}
    return [{"id": "r", "object": "chat.completion.chunk", "model": "mock", "choices": [choice]}]


class Model(ThreadingHTTPServer):
    def __init__(self, calls: list[Json]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls = calls
        self.requests: list[Json] = []


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        call = self.server.calls.pop(0) if self.server.calls and request.get("tools") else None
        is_chat = self.path.endswith("/chat/completions")
        events = chat_events(call) if is_chat else responses_events(call)
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        body += "data: [DONE]\n\n" if is_chat else ""
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def invocation(job: Json, url: str) -> tuple[list[str], dict[str, str]]:
    """The client's arguments and variables."""
    if job["agent"] == "codex":
        provider = f'model_providers.mock={{name="mock",base_url="{url}",wire_api="responses"}}'
        options = ["-m", "mock", "-c", "model_provider=mock", "-c", provider]
        trust = ["--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"]
        approval = ["-c", "mcp_servers.aelf.default_tools_approval_mode=approve"]
        return ["exec", *options, *trust, *approval, job["prompt"]], {}
    env = {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": url, "COPILOT_MODEL": "mock"}
    return ["--allow-all-tools", "--allow-all-paths", "-p", job["prompt"]], env


def main() -> None:
    if not _loopback_only() and (isolate := _namespace_command()):
        os.execvp(isolate[0], [*isolate, sys.executable, "-B", __file__, "isolated"])
    if sys.argv[1:] == ["isolated"]:
        with socket.socket() as probe:  # "ip link set lo up"
            fcntl.ioctl(probe, 0x8914, struct.pack("16sH22x", b"lo", 1))
    job = json.load(sys.stdin)
    _require_scratch(Path(job["home"]).resolve())
    model = Model(job["calls"])
    threading.Thread(target=model.serve_forever, daemon=True).start()
    args, env = invocation(job, f"http://127.0.0.1:{model.server_port}/v1")
    env |= {"PATH": "/usr/bin:/bin", "SHELL": "/bin/bash", **job["env"], "HOME": job["home"]}
    done = subprocess.run(
        [job["client"], *args],
        cwd=job["cwd"],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=180,
    )
    ending = {"exit_code": done.returncode, "stdout": done.stdout, "stderr": done.stderr}
    json.dump({**ending, "requests": model.requests}, sys.stdout)


if __name__ == "__main__":
    main()
