"""What the fits share: the data, the weight files and the optimiser."""

from __future__ import annotations

import hashlib
import importlib
import json
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scratch import Json, Scratch, installed

Array = Any
DATA = Path(__file__).resolve().parent.parent / "data"
MODEL = "all-MiniLM-L6-v2"
# The histories that each set of weights leaves out. Those of one project go together.
FOLDS = {
    "blog": ["blog"],
    "cli": ["cli-a", "cli-b"],
    "cluster": ["cluster"],
    "swarm": ["swarm"],
    "skills-ja": ["skills-ja"],
    "viewer-zh": ["viewer-zh"],
}
LEFT_OUT: dict[str, list[str]] = FOLDS | {"all": []}
HISTORIES = [name for names in FOLDS.values() for name in names]


def table(name: str) -> list[list[str]]:
    lines = (DATA / name).read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines if line and not line.startswith("#")]


class History:
    """One person's conversations, with the labels that say which of their words last."""

    def __init__(self, yardstick: Path, name: str) -> None:
        sys.path.append(str(yardstick / "measure"))
        self.format, self.scoring = map(importlib.import_module, ("replay", "history"))
        self.name, self.folder = name, yardstick / "histories" / name
        score = self.scoring.Score(self.folder, [])
        self.rows: list[Json] = score.rows
        self.labels: Json = score.labels
        self.lasting = [(span, self.scoring.grams(span)) for span in score.right]
        self.grades = {digest: int(grade) for digest, grade in table("grades.tsv")}

    def is_labelled_lasting(self, text: str) -> bool:
        holds, grams = self.scoring.holds, self.scoring.grams(text)
        near = (span for span, its in self.lasting if its & grams or len(its) == 1)
        return any(holds(text, span) or holds(span, text) for span in near)

    def grade(self, text: str) -> float:
        """From 0 to 1."""
        words = " ".join(re.findall(r"\w+", text.lower())[-6:])
        return self.grades.get(hashlib.sha256(words.encode()).hexdigest()[:10], 0) / 2


class Workshop:
    """Keeps one model cache for each fold, with that fold's weights beside the model."""

    built_in = DATA.parent.parent / "memory/data"

    def __init__(self, executables: Path, work: Path, yardstick: Path, packages: Path) -> None:
        self.executables, self.work = executables.resolve(), work.resolve()
        self.yardstick, self.packages = yardstick.resolve(), packages.resolve()
        self.histories = {name: History(self.yardstick, name) for name in HISTORIES}
        self.downloads = Path(Scratch(self.executables, self.work).env["AELF_CACHE"])
        # Only if needed: a build cannot start with weights of another shape.
        if not (self.downloads / MODEL).exists():
            with installed(self.executables):
                pass
        for fold in LEFT_OUT:
            if not self.cache(fold).exists():
                shutil.copytree(self.downloads, self.cache(fold))
                shutil.copytree(self.built_in, self.weights_folder(fold), dirs_exist_ok=True)

    def cache(self, fold: str) -> Path:
        return self.work / fold

    def weights_folder(self, fold: str) -> Path:
        return self.cache(fold) / MODEL

    def store(self, fold: str, **parts: object) -> None:
        file = self.weights_folder(fold) / "fitted.json"
        weights = json.loads(file.read_text()) | parts
        lines = (f'"{k}": {json.dumps(v, separators=(",", ":"))}' for k, v in weights.items())
        file.write_text("{\n" + ",\n".join(lines) + "\n}\n")

    @contextmanager
    def product(self, fold: str, home: Path | None = None) -> Iterator[Scratch]:
        with installed(self.executables, home, self.cache(fold)) as aelf:
            yield aelf


def optimum(loss: Callable[[Array], tuple[float, Array]], size: int, steps: int = 300) -> Array:
    return minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", options={"maxiter": steps}).x


def matrix(signals: Sequence[Json], names: Sequence[str]) -> Array:
    return np.array([[(one | {"bias": 1}).get(name, 0) for name in names] for one in signals])


def named(names: Sequence[str], weights: Array) -> dict[str, float]:
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}


def logistic(
    rows: Sequence[tuple[Json, float, float]], start: Json, pull: float, free: Sequence[str] = ()
) -> dict[str, float]:
    """Fits (signals, target, weight). `pull` holds each weight to its `start`.

    If any are named as `free`, the others stay as they are.
    """
    names = list(start)
    x, prior = matrix([row[0] for row in rows], names), np.array(list(start.values()))
    target, weight = (np.array([row[n] for row in rows]) for n in (1, 2))
    stiffness, moves = pull * x.var(0), np.array([not free or name in free for name in names])

    def loss(step: Array) -> tuple[float, Array]:
        odds = x @ (prior + step)
        errors = weight * (1 / (1 + np.exp(-odds)) - target)
        value = weight @ (np.logaddexp(0, odds) - target * odds) + stiffness @ step**2
        return value, moves * (errors @ x + 2 * stiffness * step)

    return named(names, prior + optimum(loss, len(names)))


def listwise(
    lists: Sequence[tuple[list[Json], list[bool]]], start: Json, pull: float
) -> dict[str, float]:
    """Fits weights under which a right one comes first in each list of (signals, rightness)."""
    names, prior = list(start), np.array(list(start.values()))
    usable = [(matrix(signals, names), np.array(right)) for signals, right in lists if any(right)]
    stiffness = pull * (np.mean([x.var(0) for x, _ in usable], 0) + 1e-3)

    def loss(step: Array) -> tuple[float, Array]:
        value, slope = 0.0, np.zeros(len(names))
        for x, right in usable:
            scores = x @ (prior + step)
            chances = np.exp(scores - scores.max()) + 1e-12
            value -= np.log(chances[right].sum() / chances.sum())
            slope += (chances / chances.sum() - chances * right / chances[right].sum()) @ x
        return value / len(usable) + stiffness @ step**2, slope / len(usable) + 2 * stiffness * step

    return named(names, prior + optimum(loss, len(names)))
