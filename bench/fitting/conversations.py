"""Fits the strength of guidance, the ranking of passages and their gate to real histories.

Each history is read with the classifier that never saw it, as a stranger's would be.
"""

from __future__ import annotations

import json
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from scratch import Json, Scratch

from .common import FOLDS, LEFT_OUT, History, Workshop, listwise, logistic, table

GUIDANCE = (
    "bias wording related near same spread habit rule company company_near thin "
    "foreign foreign_near foreign_same objection answer answer_near"
)
PASSAGE = (
    "keyword coverage request with_request turn neighbours semantic best_around mean_around "
    "concludes depth length interim asked plan subagent changes"
)
GATE = "bias looks_back may_ask coverage turn best_around evidence routine"
# An item is briefed from this probability of being labelled lasting on.
BRIEFED_ODDS = -1.0
SNAPSHOTS = 8

Row = tuple[Json, float, float]


def zeros(names: str) -> Json:
    return dict.fromkeys(names.split(), 0.0)


@contextmanager
def replayed(
    shop: Workshop,
    fold: str,
    history: History,
    before: Callable[[Scratch, Path, int, list[Json]], None],
) -> Iterator[tuple[Scratch, Path]]:
    """Reads a history into a new project, calling `before` ahead of each conversation.

    The home is kept between runs, so that nothing is embedded twice.
    """
    home = shop.work / "homes" / history.name
    home.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(home / ".claude/projects", ignore_errors=True)
    with shop.product(fold, home) as aelf:
        run = len(list(home.glob("run-*")))
        project, folder = aelf.project(f"run-{run}"), home / f".claude/projects/run-{run}"
        folder.mkdir(parents=True, exist_ok=True)
        (home / "state/config.toml").write_text(
            "exchange_days = 36500\nscan = false\nbackup_interval_hours = 0"
        )
        aelf.aelf(project, "backfill")
        for n, (name, group) in enumerate(groupby(history.rows, lambda row: row["sessionId"])):
            rows = list(group)
            before(aelf, project, n, rows)
            lines = (
                json.dumps(
                    row
                    | {
                        "cwd": str(project),
                        "promptId": f"{run}{row['uuid']}",
                        "sessionId": f"{run}{name}",
                    }
                )
                for row in rows
            )
            text = re.sub(r'("(?:id|tool_use_id)": ")', rf"\g<1>{run}", "\n".join(lines))
            (folder / f"{name}.jsonl").write_text(text + "\n")
            aelf.aelf(project, "wait")
        yield aelf, project


def earlier_work(aelf: Scratch, project: Path, prompt: str) -> Json | None:
    explained = json.loads(
        aelf.aelf(project, "why", "--json", "--", prompt.replace("\0", "")[:4000])
    )
    return dict(explained["earlier_work"]) if "earlier_work" in explained else None


def rank(
    shop: Workshop, fold: str, history: History
) -> tuple[list[Row], list[tuple[list[Json], list[bool]]]]:
    """Its remarks as they stood at several times, and its questions' passages."""
    every = max(1, len({row["sessionId"] for row in history.rows}) // SNAPSHOTS)
    remarks: list[Row] = []

    def snapshot(aelf: Scratch, project: Path, n: int, _: list[Json]) -> None:
        if n % every == every - 1:
            listed = json.loads(
                aelf.aelf(project, "guidance", "--unfolded", "--json", "--limit", "9999")
            )
            for one in (one for one in listed if not one["is_explicit"]):
                text = one["memory"]["text"]
                question = one["memory"].get("heard", {}).get("context", "")
                is_lasting = (
                    history.is_labelled_lasting(text)
                    or bool(question)
                    and history.is_labelled_lasting(f"{question} {text}")
                )
                # Each item counts about once, however many wordings it has.
                weight = 1 / SNAPSHOTS / one["conversations"] ** 0.5
                remarks.append(
                    (one["signals"], 0.7 * is_lasting + 0.3 * history.grade(text), weight)
                )

    with replayed(shop, fold, history, snapshot) as (aelf, project):
        lists = []
        for question in history.labels["questions"]:
            passages = (earlier_work(aelf, project, question["text"]) or {}).get("passages", [])
            right = [bool(re.search(question["answer"], one["text"], re.I)) for one in passages]
            lists.append(([one["signals"] for one in passages], right))
    return remarks, lists


def openings(history: History, conversation: list[Json]) -> list[tuple[str, str]]:
    """The first few typed prompts, each with its row's id."""
    prompts = ((row["uuid"], history.format.prompt_of(row)) for row in conversation)
    return [
        (row, text)
        for row, text in prompts
        if text and not text.startswith(("<", "Implement the f"))
    ][:3]


def gate(shop: Workshop, fold: str, history: History) -> list[Row]:
    """Its questions are to pass. Other projects' are not, nor its openings unless judged useful."""
    useful, rows = {row for (row,) in table("returns.tsv")}, list[Row]()

    conversation_of = {row["uuid"]: row["sessionId"] for row in history.rows}
    others = [one for one in shop.histories.values() if one.name not in FOLDS[fold]]
    foreign = [question["text"] for other in others for question in other.labels["questions"]]
    answerable: list[str] = []

    def ask(aelf: Scratch, project: Path, text: str, passes: bool, weight: float) -> None:
        if work := earlier_work(aelf, project, text):
            rows.append((work["gate"], passes, weight))

    def opening(aelf: Scratch, project: Path, n: int, conversation: list[Json]) -> None:
        # Questions are also asked as soon as they can be, when the store is small.
        while answerable:
            ask(aelf, project, answerable.pop(), True, 4)
        ask(aelf, project, foreign[n % len(foreign)], False, 0.1)
        name = conversation[0]["sessionId"]
        answerable.extend(
            q["text"] for q in history.labels["questions"] if conversation_of[q["row"]] == name
        )
        for row, text in openings(history, conversation):
            ask(aelf, project, text, row in useful, 2)

    with replayed(shop, fold, history, opening) as (aelf, project):
        for question in history.labels["questions"]:
            ask(aelf, project, question["text"], True, 6)
        for text in foreign:
            ask(aelf, project, text, False, 0.05)
    return rows


def fit(shop: Workshop) -> None:
    played = [(fold, shop.histories[name]) for fold, names in FOLDS.items() for name in names]
    ranked = {history.name: rank(shop, fold, history) for fold, history in played}
    for fold, left_out in LEFT_OUT.items():
        seen = [found for name, found in ranked.items() if name not in left_out]
        guidance = logistic([row for remarks, _ in seen for row in remarks], zeros(GUIDANCE), 3)
        guidance["bias"] = round(guidance["bias"] - BRIEFED_ODDS, 2)
        passages = listwise([one for _, lists in seen for one in lists], zeros(PASSAGE), 0.04)
        shop.store(fold, guidance=guidance, passage_ranking=passages)
    print("guidance", guidance, "\npassages", passages, flush=True)
    gated = {history.name: gate(shop, fold, history) for fold, history in played}
    for fold, left_out in LEFT_OUT.items():
        rows = [row for name, found in gated.items() if name not in left_out for row in found]
        weights = logistic(rows, zeros(GATE), 2)
        shop.store(fold, passage_gate=weights)
    print("their gate", weights, Counter(bool(target) for _, target, _ in rows), flush=True)
