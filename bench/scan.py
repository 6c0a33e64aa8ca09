#!/usr/bin/env python3
"""Measures the scanner on unpacked source packages. docs/benchmarks.md has the methods."""

from __future__ import annotations

import argparse
import json
import re
import shutil
import statistics
import subprocess
import threading
from functools import partial
from pathlib import Path

from scratch import Json, Scratch, installed, milliseconds, percent, rows, spread

QUESTIONS = Path(__file__).resolve().parent / "data/newcomer-questions.tsv"


def answers(aelf: Scratch, tree: Path, args: argparse.Namespace) -> Json:
    aelf.aelf(tree, "onboard", "--wait")
    table = [line.split("\t") for line in QUESTIONS.read_text("utf-8").splitlines()]
    hits = []
    for _, question, pattern in (row for row in table if row[0] == tree.name.split("-")[0]):
        hits.append(bool(re.search(pattern, aelf.aelf(tree, "context", question))))
        if args.verbose and not hits[-1]:
            print(aelf.aelf(tree, "why", question))
    typed = [row["text"] for row in rows(args.typed) if row["kind"].endswith("-prompt")]
    noise = [bool(aelf.aelf(tree, "context", "--", text)) for text in typed]
    return {"answered": f"{sum(hits)}/{len(hits)}", "typed_prompts_injected": percent(noise)}


def times(aelf: Scratch, tree: Path, args: argparse.Namespace) -> Json:
    """Medians of five, each time in a new copy; with no model, so that only the scan is timed."""
    aelf.turn_model_off()
    figures: dict[str, list[float]] = {"first_ms": [], "repeat_ms": []}
    for run in range(5):
        copy = aelf.project(f"copy-{run}")
        for n in range(args.copies):
            shutil.copytree(tree, copy / f"part-{n}")
        aelf.aelf(copy, "wait")
        for label in ("first_ms", "repeat_ms"):
            figures[label].append(milliseconds(partial(aelf.aelf, copy, "onboard")))
            aelf.aelf(copy, "wait")
        if run == 0:
            figures["peak_mb"] = [aelf.peak_mb()]
        if args.peer:
            env = {"HOME": str(aelf.home), "PATH": aelf.env["PATH"], "AELF_NO_UPDATE_CHECK": "1"}
            env["AELFRICE_NO_AUTO_INSTALL"] = "1"
            onboard = [str(args.peer), "onboard", "."]
            peer = partial(
                subprocess.run, onboard, cwd=copy, env=env, check=True, capture_output=True
            )
            figures.setdefault("peer_ms", []).append(milliseconds(peer))
    files = json.loads(aelf.aelf(copy, "onboard", "--json"))["files"]
    return {"files": files} | {k: round(statistics.median(v), 1) for k, v in figures.items()}


def prompts(aelf: Scratch, tree: Path, args: argparse.Namespace) -> Json:
    """The prompt hook, idle and while a new copy of the tree is scanned and embedded."""
    aelf.aelf(tree, "onboard", "--wait")
    asked = [line.split("\t")[1] for line in QUESTIONS.read_text("utf-8").splitlines()[2:]]

    def ask(label: str, n: int) -> float:
        hook = partial(aelf.hook, tree, "UserPromptSubmit", f"{label}-{n}")
        return milliseconds(partial(hook, prompt=asked[n % len(asked)]))

    idle, copy = [ask("idle", n) for n in range(500)], aelf.project("copy")
    for n in range(args.copies):
        shutil.copytree(tree, copy / f"part-{n}")
    scan = threading.Thread(target=aelf.aelf, args=(copy, "onboard"))
    scan.start()
    busy: list[float] = []
    while scan.is_alive():
        busy.append(ask("busy", len(busy)))
    return {"idle": spread(idle), "scanning": spread(busy), "prompts_while_scanning": len(busy)}


def main() -> None:
    measures = {measure.__name__: measure for measure in (answers, times, prompts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=measures)
    parser.add_argument("trees", type=Path, nargs="+", help="named as in newcomer-questions.tsv")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--typed", type=Path, help="queries.jsonl with unrelated typed prompts")
    parser.add_argument("--peer", type=Path, help="the `aelf` executable of aelfrice 5.2.0")
    parser.add_argument("--copies", type=int, default=1, help="of the tree, in one repository")
    parser.add_argument("--verbose", action="store_true", help="explain each miss")
    args = parser.parse_args()
    for tree in args.trees:
        with installed(args.bin) as aelf:
            print(
                tree.name, json.dumps(measures[args.what](aelf, tree.resolve(), args)), flush=True
            )


if __name__ == "__main__":
    main()
