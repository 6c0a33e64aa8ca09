#!/usr/bin/env python3
"""Measures the dream: what it costs, and what it does to recall. See docs/benchmarks.md."""

from __future__ import annotations

import argparse
import json
import random
import threading
from functools import partial
from pathlib import Path

from scratch import Json, Scratch, installed, milliseconds, percent, rows, spread
from speed import questions, read_texts
from stores import populated

NEW_PER_NIGHT = 100
REWORDINGS = (
    (" cannot ", " can't "),
    (" does not ", " doesn't "),
    (" is not ", " isn't "),
    (" should ", " ought to "),
    (" when ", " whenever "),
    (" but ", " yet "),
    (" because ", " since "),
    (" the ", " this "),
)


def times(aelf: Scratch, project: Path, asked: list[str], new: list[str]) -> Json:
    """On a loaded store: the first dream, a quiet night's, and prompts during a whole one."""

    def dream(*flags: str) -> float:
        return round(milliseconds(partial(aelf.aelf, project, "dream", *flags)))

    def ask(label: str, n: int) -> float:
        hook = partial(aelf.hook, project, "UserPromptSubmit", f"{label}-{n}")
        return milliseconds(partial(hook, prompt=asked[n % len(asked)]))

    first = dream()
    add(aelf, project, new)
    figures: Json = {"first_ms": first, f"after_{len(new)}_new_ms": dream()}
    idle = [ask("idle", n) for n in range(200)]
    dreaming = threading.Thread(target=dream, args=("--all",))
    dreaming.start()
    busy: list[float] = []
    while dreaming.is_alive():
        busy.append(ask("busy", len(busy)))
    return figures | {"idle": spread(idle), "dreaming": spread(busy), "prompts": len(busy)}


def add(aelf: Scratch, project: Path, texts: list[str]) -> None:
    """Without keys, which would keep memories from being merged."""
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    aelf.run(project, ["aelf", "import", "--wait", "-"], lines.encode())


def reworded(text: str) -> str:
    for old, new in REWORDINGS:
        text = text.replace(old, new, 1)
    return f"Note: {text}"


def recall(aelf: Scratch, project: Path, folder: Path) -> Json:
    """A reworded copy counts as its original, whose id it is known by here."""
    memories, queries = rows(folder / "memories.jsonl"), rows(folder / "queries.jsonl")
    copies = random.sample(memories, len(memories) // 5)
    memories += [memory | {"text": reworded(memory["text"])} for memory in copies]
    lines = [{"text": m["text"], "metadata": {"origin": m["id"]}} for m in memories]
    aelf.run(project, ["aelf", "import", "--wait", "-"], "\n".join(map(json.dumps, lines)).encode())

    def hits() -> Json:
        ranks = []
        for query in queries:
            found = json.loads(aelf.aelf(project, "search", "--json", "--", query["text"]))
            ranks.append([hit["metadata"]["origin"] in query["relevant"] for hit in found])
        shares = {f"hit@{k}": percent([any(found[:k]) for found in ranks]) for k in (1, 5)}
        return shares | {"memories": len(aelf.listed(project))}

    before = hits()
    aelf.aelf(project, "dream")
    return {"before": before, "after": hits()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("times", "recall"))
    parser.add_argument("data", type=Path, help="texts as for speed.py, or a recall set's folder")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--size", type=int, default=10_000, help="memories in the store")
    parser.add_argument("--stores", type=Path, default=Path("target/bench-stores"))
    args = parser.parse_args()
    random.seed(1)
    if args.what == "recall":
        with installed(args.bin) as aelf:
            print(json.dumps(recall(aelf, aelf.project("shop"), args.data)))
        return
    texts = read_texts(args.data, args.size + NEW_PER_NIGHT)
    # In a new project of a kept store, which has these texts' vectors.
    with populated(args.bin, texts[: args.size], args.stores) as (aelf, _):
        add(aelf, project := aelf.project("unseen"), texts[: args.size])
        print(json.dumps(times(aelf, project, questions(texts, 500), texts[args.size :])))


if __name__ == "__main__":
    main()
