"""A throw-away aelf installation, driven from outside as Claude Code and a user would."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# What `aelf setup` needs to download. Nothing else is inherited.
INHERITED = ("PATH", "PIP_", "SSL_", "HF_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ORT_")


def rows(file: Path) -> list[Json]:
    return [json.loads(line) for line in file.read_text("utf-8").split("\n") if line]


def percent(flags: Sequence[bool]) -> float:
    return round(100 * statistics.fmean(flags), 1) if flags else 0.0


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def spread(times: Sequence[float]) -> Json:
    ordered = sorted(times)
    marks = {"p50": 0.5, "p95": 0.95, "max": 1.0}
    return {name: round(ordered[int(at * (len(ordered) - 1))], 2) for name, at in marks.items()}


class Scratch:
    def __init__(self, executables: Path, home: Path, cache: Path | None = None) -> None:
        self.executables, self.home = executables.resolve(), home
        shared = os.environ.get("AELF_CACHE", f"{tempfile.gettempdir()}/aelf-measure-cache")
        self.env = {k: v for k, v in os.environ.items() if k.startswith(INHERITED)} | {
            "HOME": str(home),
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "AELF_HOME": str(home / "state"),
            "AELF_CACHE": str(cache or shared),
        }

    def project(self, name: str) -> Path:
        folder = self.home / name
        subprocess.run(["git", "init", "--quiet", str(folder)], env=self.env, check=True)
        return folder

    def run(self, cwd: Path, argv: Sequence[str], stdin: bytes = b"") -> str:
        command = [str(self.executables / argv[0]), *argv[1:]]
        done = subprocess.run(command, input=stdin, cwd=cwd, env=self.env, capture_output=True)
        if done.returncode != 0:
            raise RuntimeError(f"{argv[:2]} exited {done.returncode}: {done.stderr.decode()}")
        return done.stdout.decode()

    def aelf(self, cwd: Path, *args: str) -> str:
        return self.run(cwd, ["aelf", *args])

    def payload(self, cwd: Path, event: str, conversation: str, **fields: object) -> bytes:
        known = {"hook_event_name": event, "session_id": conversation, "cwd": str(cwd)}
        return json.dumps(known | fields).encode()

    def hook(self, cwd: Path, event: str, conversation: str, **fields: object) -> str:
        executable = "aelf-hook-tool" if "Tool" in event else "aelf-hook"
        return self.run(cwd, [executable], self.payload(cwd, event, conversation, **fields))

    def load(self, cwd: Path, texts: Sequence[str]) -> None:
        lines = "".join(json.dumps({"key": n, "text": text}) + "\n" for n, text in enumerate(texts))
        self.run(cwd, ["aelf", "import", "--wait", "-"], lines.encode())

    def listed(self, cwd: Path, *filters: str) -> list[Json]:
        self.aelf(cwd, "wait")
        return list(json.loads(self.aelf(cwd, "list", "--json", "--limit", "100000", *filters)))

    def turn_model_off(self) -> None:
        self.aelf(self.home, "daemon", "stop")
        self.env["AELF_CACHE"] = str(self.home / "no-model")

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.pid()}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1000

    def pid(self) -> int:
        return int(json.loads(self.aelf(self.home, "daemon", "status", "--json"))["pid"])


@contextmanager
def installed(
    executables: Path, home: Path | None = None, cache: Path | None = None
) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="aelf-bench-") as temporary:
        scratch = Scratch(executables, (home or Path(temporary)).resolve(), cache)
        try:
            scratch.aelf(scratch.home, "setup", "--no-learn")
            yield scratch
        finally:
            scratch.aelf(scratch.home, "daemon", "stop")
