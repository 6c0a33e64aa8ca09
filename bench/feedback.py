#!/usr/bin/env python3
"""Does feedback make recall better? A seeded simulation; docs/benchmarks.md has the method."""

from __future__ import annotations

import argparse
import json
import random
from pathlib import Path

from scratch import Json, Scratch, installed, percent

HERE = Path(__file__).resolve().parent
ROUNDS = 3


def table(file: Path) -> list[list[str]]:
    lines = file.read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith(("#", "-"))]


def simulate(aelf: Scratch, seed: int, wrong_share: float | None) -> Json:
    """`wrong_share` of the feedback is the opposite of the truth; with None there is none."""
    chance, project = random.Random(seed), aelf.project(f"run-{seed}-{wrong_share}")
    facts = table(HERE.parent / "hookd/src/bench.tsv")
    rivals = [row[0] for row in table(HERE / "data/wrong-memories.tsv")]
    memories = [fact[0] for fact in facts] + rivals
    chance.shuffle(memories)
    aelf.load(project, memories)

    def search(question: str, limit: int) -> list[Json]:
        return list(
            json.loads(aelf.aelf(project, "search", "--json", f"--limit={limit}", question))
        )

    unseen = []
    for (right, *wordings), rival in zip(facts, rivals, strict=True):
        chance.shuffle(wordings)
        unseen += [(right, rival, wording) for wording in wordings[1:]]
        for _ in range(ROUNDS):
            for hit in search(wordings[0], 2):
                if wrong_share is not None and hit["text"] in (right, rival):
                    is_good = (hit["text"] == right) != (chance.random() < wrong_share)
                    aelf.aelf(project, "feedback", hit["id"], "used" if is_good else "harmful")
    blocks = [aelf.aelf(project, "context", question) for _, _, question in unseen]
    return {
        "hit@1": [search(question, 1)[0]["text"] == right for right, _, question in unseen],
        "right_injected": [case[0] in block for case, block in zip(unseen, blocks, strict=True)],
        "wrong_injected": [case[1] in block for case, block in zip(unseen, blocks, strict=True)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    with installed(args.bin) as aelf:
        for label, wrong_share in (("none", None), ("right", 0.0), ("20% wrong", 0.2)):
            runs = [simulate(aelf, seed, wrong_share) for seed in range(args.seeds)]
            figures = {key: percent([flag for run in runs for flag in run[key]]) for key in runs[0]}
            print(f"feedback {label:10} {json.dumps(figures)}", flush=True)


if __name__ == "__main__":
    main()
