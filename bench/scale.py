#!/usr/bin/env python3
"""Many namespaces, PostgreSQL and the web page, each on the large store of operations.py."""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from interfaces import Http, serving
from scratch import Json, Scratch, installed, milliseconds, percent, spread
from speed import prompts, questions, read_texts
from stores import populated, send

NAMESPACE_SIZE = 100


@contextmanager
def api(aelf: Scratch) -> Iterator[Http]:
    with serving(aelf, aelf.home, "proxy", "--json") as process:
        assert process.stdout
        yield Http(json.loads(process.stdout.readline())["AELF_MEMORY_URL"].removesuffix("/memory"))


def namespaces(aelf: Scratch, _project: Path, texts: list[str]) -> Json:
    """The large project's texts again, a hundred to a namespace."""
    count = len(texts) // NAMESPACE_SIZE

    def fill(home: Scratch, n: int) -> None:
        lines = ({"key": f"{n}-{at}", "text": text} for at, text in enumerate(texts[n::count]))
        send(home, home.home, lines, "--namespace", f"n{n}")

    def search(http: Http, n: int, query: str) -> list[str]:
        found = json.loads(http.post(f"ns/n{n}/memory/search", {"query": query}))
        return [one["key"] for one in found]

    for n in range(count):
        fill(aelf, n)
    with installed(aelf.executables) as alone, api(aelf) as crowded, api(alone) as quiet:
        fill(alone, 0)
        probes = enumerate(questions(texts, count))
        crossed = [not key.startswith(f"{n}-") for n, q in probes for key in search(crowded, n, q)]
        asked = questions(texts[::count], 200)
        same = [search(crowded, 0, query) == search(quiet, 0, query) for query in asked]
        times = [[milliseconds(partial(search, h, 0, q)) for h in (crowded, quiet)] for q in asked]
    return {
        "results of probes, and crossed": [len(crossed), sum(crossed)],
        "same results as alone": percent(same),
        "search among the others": spread([pair[0] for pair in times]),
        "search alone": spread([pair[1] for pair in times]),
        "peak_mb": round(aelf.peak_mb()),
    }


@contextmanager
def server() -> Iterator[tuple[subprocess.Popen[str], str]]:
    programs, user = Path(os.environ["POSTGRES_BIN"]), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as free:
        os.chmod(folder, 0o777)
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
        free.close()
        run = partial(subprocess.Popen, cwd=folder, user=user, stdout=subprocess.DEVNULL)
        run([programs / "initdb", "-D", "data", "-U", "aelf", "-A", "trust"]).wait()
        options = ["-D", "data", "-p", str(port), "-k", folder, "-c", "log_min_messages=panic"]
        with run([programs / "postgres", *options]) as process:
            try:
                time.sleep(2)
                yield process, f"postgresql://aelf@127.0.0.1:{port}/postgres"
            finally:
                process.send_signal(signal.SIGINT)


def sharing(aelf: Scratch, project: Path, texts: list[str]) -> Json:
    with server() as (process, url), installed(aelf.executables) as other:
        settings = f'postgres_url = "{url}"\nauthor = "me"'
        figures: Json = {"prompts, not sharing": prompts(aelf, project, questions(texts, 200))}
        (aelf.home / "state/config.toml").write_text(settings)
        figures["seconds to send all"] = milliseconds(partial(aelf.aelf, project, "share")) / 1000
        (other.home / "state/config.toml").write_text(settings)
        there = other.project("shop")
        figures["seconds to get all"] = milliseconds(partial(other.aelf, there, "share")) / 1000
        stats = json.loads(other.aelf(there, "stats", "--json"))
        figures["arrived"] = {
            name: stats[name] for name in ("memories", "edges", "awaiting_vectors")
        }

        def carry(n: int) -> None:
            aelf.aelf(project, "add", "factual", f"The locker zq{n} opens with the blue tag.")
            asked = f"How does the locker zq{n} open?"
            while f"zq{n} opens" not in other.hook(there, "UserPromptSubmit", f"{n}", prompt=asked):
                time.sleep(0.02)

        figures["added here, injected there"] = spread(
            [milliseconds(partial(carry, n)) for n in range(30)]
        )
        figures["prompts, sharing"] = prompts(aelf, project, questions(texts, 200))
        send(
            aelf, project, ({"key": f"more{n}", "text": one} for n, one in enumerate(texts[:5000]))
        )
        process.send_signal(signal.SIGQUIT)
        process.wait()
        return figures | {"prompts, server killed": prompts(aelf, project, questions(texts, 200))}


def views(aelf: Scratch, project: Path, texts: list[str]) -> Json:
    """From the click on a view's link until Chromium has laid it out. Needs Playwright."""
    from playwright.sync_api import sync_playwright

    show = """(name) => new Promise((done) => {
        const start = performance.now();
        new MutationObserver((_, observer) => {
            if (document.querySelector("main h1")?.textContent !== name) return;
            observer.disconnect();
            done(document.body.offsetHeight && performance.now() - start);
        }).observe(document.querySelector("main"), {childList: true, subtree: true});
        location.hash = name.toLowerCase();
    })"""
    prompts(aelf, project, questions(texts, 1500))
    names = ["Memories", "Review", "Graph", "Health", "Activity"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto(json.loads(aelf.aelf(project, "ui", "--json", "--no-open"))["url"])
        time.sleep(5)
        rounds = [{name: page.evaluate(show, name) for name in names} for _ in range(10)]
    return {name: spread([times[name] for times in rounds]) for name in names}


def main() -> None:
    measures = {measure.__name__: measure for measure in (namespaces, sharing, views)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="xz-compressed JSON Lines, each with a `text`")
    parser.add_argument("what", nargs="+", choices=measures)
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--stores", type=Path, default=Path("target/bench-stores"))
    args = parser.parse_args()
    random.seed(1)
    texts = read_texts(args.texts, args.size)
    for name in args.what:
        with populated(args.bin, texts, args.stores) as (aelf, project):
            for label, figure in measures[name](aelf, project, texts).items():
                print(f"{name:10} {label:32} {json.dumps(figure)}", flush=True)


if __name__ == "__main__":
    main()
