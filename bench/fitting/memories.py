"""Fits the ranking of memories and their gate, to public sets and model-written questions."""

from __future__ import annotations

import json
import random
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from scratch import Json, Scratch, rows

from .common import LEFT_OUT, Workshop, listwise, logistic, matrix, table

# The fits start here, and stay near where the data says little.
RANKING = {
    "keyword": 10, "coverage": 1.5, "semantic": 8, "question": 0, "links": 12, "neighbours": 4.5,
    "reply": 2.8, "name": 2, "files": 0.7, "rule": 1, "period": 3.5, "substance": 1.4,
    "crowd": -0.5, "standing": 0.8, "recency": 0.2, "stale": -0.3, "priority": 0.5,
}  # fmt: skip
GATE = {
    "bias": -4.2, "keyword": 5.1, "coverage": 0.7, "semantic": 14, "substance": -2.7,
    "crowd": -0.95, "lead": 7.4,
}  # fmt: skip
OF_QUESTIONS = {
    "question": 0, "question_semantic": 0, "question_crowd": 0, "finding": -0.6,
    "question_finding": 2.6,
}  # fmt: skip
PACKAGES = ["httpx", "commander", "walkdir"]
# The gate is set so that this share of unrelated prompts gets a block.
FALSE_SHARE = 0.02
# The queries about work are few, and the most like real use.
WORK_WEIGHT = 10


@dataclass
class Store:
    project: Path
    # Each with what tells a right memory.
    queries: list[tuple[str, Callable[[Json], bool]]]
    unrelated: list[str] = field(default_factory=list)
    # Questions like its own, which it does not answer.
    unanswered: list[str] = field(default_factory=list)
    # Which part of the gate it is for.
    use: str = "questions"


def has_key(keys: list[str]) -> Callable[[Json], bool]:
    return lambda memory: memory["key"] in keys


def matches(pattern: str) -> Callable[[Json], bool]:
    def place(memory: Json) -> str:
        return "{path}:{line}".format(**memory["details"]["finding"])

    return lambda memory: bool(re.search(pattern, f"{place(memory)} {memory['text']}"))


def stores(shop: Workshop, aelf: Scratch) -> Iterator[Store]:
    def load(name: str, memories: list[Json]) -> Path:
        project = aelf.project(name)
        lines = "".join(
            json.dumps({"key": m["id"], "text": m["text"], "at": m.get("at")}) + "\n"
            for m in memories
        )
        aelf.run(project, ["aelf", "import", "--wait", "-"], lines.encode())
        return project

    recall = shop.yardstick / "recall"
    silent = rows(recall / "silence/queries.jsonl")
    for name in ("tasks", "bugs", "dialogue"):
        memories, queries = (
            rows(recall / name / file) for file in ("memories.jsonl", "queries.jsonl")
        )
        is_work = name != "dialogue"
        for group in sorted({m["group"] for m in memories}) if not is_work else [None]:
            project = load(f"{name}-{group}", [m for m in memories if group in (None, m["group"])])
            asked = [
                (q["text"], has_key(q["relevant"])) for q in queries if group in (None, q["group"])
            ]
            unrelated = [
                q["text"]
                for q in silent
                if is_work and (name, q["kind"]) != ("bugs", "foreign-bug")
            ]
            yield Store(
                project,
                asked if is_work else asked[::2],
                unrelated,
                use="work" if is_work else "ranking",
            )
    typed = [q["text"] for q in silent if q["kind"].endswith("-prompt")]
    pairs, pick = table("paraphrases.tsv"), random.Random(1)
    for start, size in [(at, 2) for at in range(0, 60, 2)] + [
        (60, 10),
        (70, 10),
        (80, 30),
        (110, 50),
    ]:
        own, others = pairs[start : start + size], pairs[:start] + pairs[start + size :]
        project = load(f"facts-{start}", [{"id": fact, "text": fact} for fact, _ in own])
        asked = [(question, has_key([fact])) for fact, question in own]
        yield Store(
            project, asked, pick.sample(typed, 2 * size), [q for _, q in pick.sample(others, size)]
        )
    questions = table("newcomer-questions.tsv") + table("layman-questions.tsv")
    for name in PACKAGES:
        project = aelf.home / name
        shutil.copytree(shop.packages / name, project, dirs_exist_ok=True)
        aelf.aelf(project, "onboard", "--wait")
        asked = [
            (question, matches(pattern))
            for package, question, pattern in questions
            if package == name
        ]
        yield Store(project, asked, typed, [q for _, q in pick.sample(pairs, 15)])


def ranking(aelf: Scratch, every: list[Store]) -> dict[str, float]:
    lists = []
    for store in every:
        for text, is_right in store.queries:
            hits = json.loads(
                aelf.aelf(store.project, "search", "--json", "--limit", "30", "--", text)
            )
            found = ([hit["signals"] for hit in hits], [is_right(hit) for hit in hits])
            lists += [found] * (WORK_WEIGHT if store.use == "work" else 1)
    return listwise(lists, RANKING, 3)


def gate(aelf: Scratch, every: list[Store]) -> dict[str, float]:
    def judged(store: Store, text: str) -> list[tuple[Json, Json]]:
        why = json.loads(aelf.aelf(store.project, "why", "--json", "--", text))
        return [(r["gate"], m) for r, m in zip(why["results"], why["memories"], strict=True)][:3]

    def examples(store: Store, weight: float) -> Iterator[tuple[Json, float, float]]:
        for text, is_right in store.queries:
            right = [signals for signals, memory in judged(store, text) if is_right(memory)]
            yield from ((signals, 1, weight) for signals in right[:1])
        for text in store.unrelated + store.unanswered:
            yield from ((signals, 0, 1) for signals, _ in judged(store, text)[:1])

    work = [store for store in every if store.use == "work"]
    weights = logistic([row for store in work for row in examples(store, 3)], GATE, 100)
    unrelated = [judged(store, text) for store in work for text in store.unrelated]
    odds = (
        matrix([signals for signals, _ in found], list(weights)) @ list(weights.values())
        for found in unrelated
        if found
    )
    edge = sorted(float(one.max()) for one in odds)[-int(FALSE_SHARE * len(unrelated))]
    weights["bias"] = round(weights["bias"] - edge, 2)
    # A question that gets no answer costs more than a wrong pointer does.
    asked = [row for store in every if store.use == "questions" for row in examples(store, 2.5)]
    return logistic(asked, weights | OF_QUESTIONS, 3, free=list(OF_QUESTIONS))


def fit(shop: Workshop) -> None:
    home = shop.work / "homes/memories"
    home.mkdir(parents=True, exist_ok=True)
    for name, fitted in (("ranking", ranking), ("gate", gate)):
        with shop.product("all", home) as aelf:
            weights = fitted(aelf, list(stores(shop, aelf)))
        for fold in LEFT_OUT:
            shop.store(fold, **{name: weights})
        print(name, weights, flush=True)
