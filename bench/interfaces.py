"""Small clients for aelf's interfaces, which add as little time of their own as they can."""

from __future__ import annotations

import http.client
import json
import socket
import struct
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from scratch import Json, Scratch


@contextmanager
def serving(aelf: Scratch, cwd: Path, *args: str) -> Iterator[subprocess.Popen[str]]:
    command, pipe = [str(aelf.executables / "aelf"), *args], subprocess.PIPE
    with subprocess.Popen(
        command, cwd=cwd, env=aelf.env, stdin=pipe, stdout=pipe, text=True, bufsize=1
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


class Mcp:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self.requests, self.answers = process.stdin, process.stdout
        opening = {"protocolVersion": "2025-06-18", "capabilities": {}}
        self.request("initialize", opening | {"clientInfo": {"name": "bench", "version": "1"}})
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=self.requests)

    def request(self, method: str, params: Json) -> Json:
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.requests.write(json.dumps(message) + "\n")
        return dict(json.loads(self.answers.readline())["result"])

    def call(self, tool: str, arguments: Json) -> str:
        result = self.request("tools/call", {"name": f"aelf_{tool}", "arguments": arguments})
        if result.get("isError"):
            raise RuntimeError(f"{tool}: {result}")
        return str(result["content"][0]["text"])


class Http:
    """One connection, kept open."""

    def __init__(self, base: str) -> None:
        url = urlsplit(base)
        self.path, self.connection = url.path.rstrip("/"), http.client.HTTPConnection(url.netloc)

    def post(self, route: str, body: Json) -> bytes:
        self.connection.request("POST", f"{self.path}/{route}", json.dumps(body).encode())
        response = self.connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise RuntimeError(f"{route}: {answer!r}")
        return answer


def on_the_socket(aelf: Scratch, cwd: Path, request: Json) -> None:
    """An operation with no front end between the caller and the sidecar."""
    invocation = {"request": request, "place": {"global": False, "shared": False}, "json": False}
    frames = ((b"H", f"0\0PWD={cwd}\0CLAUDECODE=1"), (b"O", json.dumps(invocation)))
    with socket.socket(socket.AF_UNIX) as sidecar:
        sidecar.connect(f"{aelf.env['AELF_HOME']}/sidecar.sock")
        for tag, text in frames:
            sidecar.sendall(b"aelf" + tag + struct.pack("<I", len(text.encode())) + text.encode())
        if not (answer := sidecar.recv(1 << 20)).startswith(b"aelfD"):
            raise RuntimeError(answer)


class Provider(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        body = b'{"choices": [{"message": {"content": "That depends."}}]}'
        head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: "
        self.wfile.write(f"{head}{len(body)}\r\n\r\n".encode() + body)


@contextmanager
def mock_provider() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
