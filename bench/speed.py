#!/usr/bin/env python3
"""Times what docs/benchmarks.md reports beyond the prompt hook's own table. Linux only."""

from __future__ import annotations

import argparse
import json
import lzma
import os
import random
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from scratch import Json, Scratch, installed, milliseconds, spread

ROOT = Path(__file__).resolve().parent.parent


def timed(aelf: Scratch, cwd: Path, argv: Sequence[str], inputs: Sequence[bytes]) -> Json:
    return spread([milliseconds(partial(aelf.run, cwd, argv, one)) for one in inputs])


def prompts(aelf: Scratch, cwd: Path, texts: Sequence[str]) -> Json:
    batch = random.getrandbits(32)
    event = partial(aelf.payload, cwd, "UserPromptSubmit")
    return timed(
        aelf, cwd, ["aelf-hook"], [event(f"{batch}-{n}", prompt=t) for n, t in enumerate(texts)]
    )


def questions(texts: Sequence[str], count: int) -> list[str]:
    return [f"What about {' '.join(text.split()[:14])}?" for text in random.choices(texts, k=count)]


def process(aelf: Scratch) -> Json:
    """Resident memory, and the processor time of half an idle minute."""
    folder = Path(f"/proc/{aelf.pid()}")

    def busy_ms() -> float:
        return (
            sum(int(file.read_text().split()[0]) for file in folder.glob("task/*/schedstat")) / 1e6
        )

    time.sleep(15)
    before = busy_ms()
    time.sleep(30)
    resident = int((folder / "statm").read_text().split()[1]) * 4096 / 1e6
    return {"resident_mb": round(resident), "idle_cpu_ms_in_30_s": round(busy_ms() - before, 1)}


def hooks(aelf: Scratch, texts: list[str]) -> Json:
    project = aelf.project("shop")
    aelf.load(project, texts)

    def tool(count: int, name: str, arguments: Json, response: Json) -> Json:
        event = partial(
            aelf.payload, project, "PostToolUse", "c", tool_name=name, tool_input=arguments
        )
        calls = [event(tool_response=response, tool_use_id=f"{count}-{n}") for n in range(count)]
        return timed(aelf, project, ["aelf-hook-tool"], calls)

    prose = "\n".join(texts)
    megabytes = (prose * (3_000_000 // len(prose) + 1))[:3_000_000]
    figures = {
        "/bin/true": timed(aelf, project, ["/bin/true"], [b"{}"] * 500),
        "tool hook": tool(500, "Bash", {"command": "make"}, {"stdout": "done"}),
        "tool hook, 3 MB edit": tool(50, "Edit", {"file_path": "a"}, {"originalFile": megabytes}),
        "question": prompts(aelf, project, questions(texts, 1000)),
        "1.5 kB prompt": prompts(aelf, project, [prose[n * 900 :][:1500] for n in range(100)]),
        "1 MB prompt": prompts(
            aelf, project, [megabytes[n * 900 :][:1_000_000] for n in range(30)]
        ),
        "process": process(aelf),
    }
    cold = []
    for question in questions(texts, 10):
        aelf.aelf(project, "daemon", "stop")
        cold.append(prompts(aelf, project, [question])["max"])
    return figures | {"first prompt, no sidecar": spread(cold)}


def busy(aelf: Scratch, texts: list[str]) -> Json:
    """Prompts while new copies of this repository are onboarded and dreams run, without pause."""
    project, done = aelf.project("shop"), threading.Event()
    aelf.load(project, texts)

    def onboard() -> None:
        while not done.is_set():
            copy = aelf.home / f"copy-{random.getrandbits(32)}"
            aelf.run(aelf.home, ["/usr/bin/env", "git", "clone", "--quiet", str(ROOT), str(copy)])
            aelf.aelf(copy, "onboard")

    def dream() -> None:
        while not done.is_set():
            aelf.aelf(project, "dream", "--all")

    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(onboard), pool.submit(dream)]
        try:
            figure = prompts(aelf, project, questions(texts, 1000))
        finally:
            done.set()
    for job in jobs:
        job.result()
    return {"question": figure}


def loaded(aelf: Scratch, texts: list[str]) -> Json:
    """Prompts while `cargo check` of this repository has all cores."""
    project = aelf.project("shop")
    seconds = milliseconds(partial(aelf.load, project, texts)) / 1000
    figures = {"embedded per second": round(len(texts) / seconds)}
    idle = prompts(aelf, project, questions(texts, 500))
    command = ["cargo", "check", "--quiet", "--offline", "--target-dir", str(aelf.home / "target")]
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True) as compiler:
        time.sleep(5)
        compiling = prompts(aelf, project, questions(texts, 500))
        os.killpg(compiler.pid, signal.SIGKILL)
    return figures | {"question, idle": idle, "question, compiling": compiling}


def rested(aelf: Scratch, texts: list[str]) -> Json:
    aelf.load(project := aelf.project("shop"), texts)
    time.sleep(600)
    return {"after ten idle minutes": prompts(aelf, project, questions(texts, 1))["max"]}


def read_texts(file: Path, count: int) -> list[str]:
    """Past the file's end, halves of two texts are joined."""
    with lzma.open(file, "rt", encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    joined = [a[: len(a) // 2] + b[len(b) // 2 :] for a, b in zip(texts, texts[1:], strict=False)]
    return (texts + joined)[:count]


def main() -> None:
    offered = (hooks, busy, loaded, rested)
    measures = {measure.__name__: measure for measure in offered}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="xz-compressed JSON Lines, each with a `text`")
    parser.add_argument("what", nargs="+", choices=measures)
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--size", type=int, default=10_000, help="memories in the store")
    args = parser.parse_args()
    random.seed(1)
    for name in args.what:
        with installed(args.bin) as aelf:
            for label, figure in measures[name](aelf, read_texts(args.texts, args.size)).items():
                print(f"{name:10} {label:28} {json.dumps(figure)}", flush=True)


if __name__ == "__main__":
    main()
