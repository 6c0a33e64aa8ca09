"""The official OpenAI and Anthropic SDKs under `aelf proxy --`, against a mock on loopback."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from scratch import AELF, aelf, configure

PIECES = ["Use ", "OAuth2."]
ANSWER = "".join(PIECES)
received: list[str] = []


def reply(path: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The whole reply, and the same as a stream's events."""
    if path == "/v1/chat/completions":
        whole = {"choices": [{"index": 0, "message": {"role": "assistant", "content": ANSWER}}]}
        return whole, [{"choices": [{"index": 0, "delta": {"content": one}}]} for one in PIECES]
    if path == "/v1/responses":
        message = {"type": "message", "content": [{"type": "output_text", "text": ANSWER}]}
        deltas = [{"type": "response.output_text.delta", "delta": one} for one in PIECES]
        return {"output": [message]}, [*deltas, {"type": "response.completed", "response": {}}]
    assert path == "/v1/messages"
    deltas = [
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": one}}
        for one in PIECES
    ]
    return {"content": [{"type": "text", "text": ANSWER}]}, [*deltas, {"type": "message_stop"}]


class Upstream(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        received.append(body)
        assert "test-key" in str(self.headers)
        (whole, events), is_stream = reply(self.path), json.loads(body).get("stream")
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
        self.end_headers()
        if not is_stream:
            self.wfile.write(json.dumps(whole).encode())
            return
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if "chat" in self.path:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass


def application(api: str, stream: bool) -> None:
    """It knows nothing of aelf."""
    assert os.environ["OPENAI_BASE_URL"].startswith("http://127.0.0.1:")
    assert os.environ["ANTHROPIC_BASE_URL"].startswith("http://127.0.0.1:")
    if api == "messages":
        from anthropic import Anthropic as Client
    else:
        from openai import OpenAI as Client
    client = Client(api_key="test-key")
    for said in ("I'm building a FastAPI project", "How do I add authentication?"):
        call = {"model": "m", "stream": stream}
        messages = [{"role": "user", "content": said}]
        if api == "chat":
            got = client.chat.completions.create(messages=messages, **call)
            parts = [one.choices[0].delta for one in got] if stream else [got.choices[0].message]
            text = "".join(part.content for part in parts)
        elif api == "responses":
            got = client.responses.create(input=said, **call)
            text = "".join(getattr(one, "delta", "") for one in got) if stream else got.output_text
        else:
            got = client.messages.create(messages=messages, max_tokens=9, **call)
            parts = [one.delta for one in got if hasattr(one, "delta")] if stream else got.content
            text = "".join(part.text for part in parts)
        assert text == ANSWER


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    base = f"http://127.0.0.1:{server.server_port}"
    configure(f'openai_upstream = "{base}/v1"\nanthropic_upstream = "{base}"')
    for api in ("chat", "responses", "messages"):
        for mode in ("whole", "stream"):
            namespace = ["--namespace", f"{api}-{mode}"]
            program = [sys.executable, "-B", __file__, api, mode]
            subprocess.run([AELF, "proxy", *namespace, "--", *program], check=True)
            first, second = received[-2:]
            assert "aelfrice-memory" not in first and "FastAPI project" in second, (api, mode)
            stored = [one["text"] for one in aelf("list", "--kind", "exchange", *namespace)]
            assert stored[0] == f"User: How do I add authentication?\nAssistant: {ANSWER}", stored
    example = Path(__file__).parents[2] / "examples/manual_memory.py"
    printed = subprocess.check_output([AELF, "proxy", "--", sys.executable, example], text=True)
    assert printed.count("User prefers dark mode") == 2, printed


if sys.argv[1:]:
    application(sys.argv[1], sys.argv[2] == "stream")
else:
    main()
