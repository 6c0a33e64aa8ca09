"""Fits the sentence classifier: its sorts, whether a sentence lasts, and whether it looks back."""

from __future__ import annotations

import json
import random
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

import numpy as np
from scipy import sparse
from scratch import rows

from .common import DATA, LEFT_OUT, MODEL, Array, History, Workshop, optimum, table

# In the order of `Sort` in memory/src/capture/classifier.rs.
STATEMENTS = ["requirement", "preference", "decision", "factual", "convention", "correction"]
OTHERS = ["temporary", "supposition", "reported", "leaning", "steps", "passing"]
SORTS = [
    *STATEMENTS,
    "temporary",
    "supposition",
    "reported",
    "leaning",
    "opening",
    "steps",
    "passing",
]
SORT_PENALTY, LASTING_PENALTY = 0.04, 0.15
WEIGHT_SCALE = 8
MIN_USES = 3
# Of a history's sentences, those in longer messages are mostly pasted.
TYPED_SENTENCES = 10


@dataclass
class Example:
    """Each target has a weight, which is 0 if the example says nothing about it."""

    text: str
    # Any of these sorts is right.
    sorts: tuple[list[str], float]
    lasting: tuple[float, float] = (0, 0)
    looks_back: tuple[float, float] = (0, 0)
    history: str | None = None


class Features:
    """Asks the `features` example."""

    def __init__(self, shop: Workshop) -> None:
        runtime = next(shop.downloads.glob("onnxruntime-*/*onnxruntime*"))
        model = [
            shop.downloads / MODEL / name for name in ("model_quantized.onnx", "tokenizer.json")
        ]
        command = [shop.executables / "examples/features", runtime, *model]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        self.fingerprint = self.ask("fingerprint")

    def ask(self, request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def written() -> Iterator[Example]:
    for label, text in table("sentences.tsv"):
        sort = label.rstrip("!")
        sorts = {
            "statement": STATEMENTS,
            "other": OTHERS,
            "lookback": ["passing"],
            "factual!": ["convention"],
        }.get(label, [sort])
        lasts = label.endswith("!") or sort in ("requirement", "preference")
        # Tidy sentences are unlike real remarks, so they are to teach little about those.
        weight = 0 if sort in ("statement", "leaning") else 0.03
        yield Example(text, (sorts, 1), (lasts, weight), (sort == "lookback", 1))
    for label, text in table("habits.tsv"):
        sorts = ["passing", "requirement", "preference"] if label == "habit" else OTHERS
        yield Example(text, (sorts, 0.3), (label == "habit", 0.2), (0, 0.3))


def unknown() -> Iterator[Example]:
    """Words that the classifier has never seen are to state nothing."""
    pick = random.Random(1)
    for length in [*range(2, 12)] * 30:
        text = " ".join("".join(pick.choices(ascii_lowercase, k=6)) for _ in range(length))
        yield Example(
            text.capitalize() + pick.choice(["", ".", " 2"]), (["passing"], 1), (0, 0.2), (0, 0.3)
        )


def said(history: History, features: Features) -> Iterator[Example]:
    messages = [history.format.said_in(row) for row in history.rows]
    typed = [
        text
        for text in messages
        if text and not text.startswith(("Implement the f", "User has a", "<", "/"))
    ]
    split = [features.ask({"split": text}) for text in typed]
    uses = Counter(sentence for sentences in split for sentence in sentences)
    for text in uses:
        grade, is_lasting = history.grade(text), history.is_labelled_lasting(text)
        is_typed = any(
            text in sentences and len(sentences) <= TYPED_SENTENCES for sentences in split
        )
        sorts = OTHERS if text.endswith(":") else ["passing"]
        yield Example(
            text,
            (sorts, 0 if grade or is_lasting else 1),
            (0.8 * grade + 0.2 * is_lasting, 1 if is_typed else 0.3),
            history=history.name,
        )
    for text in dict.fromkeys(typed):
        yield Example(text[:400].strip(), (OTHERS, 0), looks_back=(0, 0.5), history=history.name)
    for question in history.labels["questions"]:
        yield Example(question["text"], (OTHERS, 0.5), looks_back=(1, 1), history=history.name)


def public(shop: Workshop) -> Iterator[Example]:
    for prompt in rows(shop.yardstick / "recall/capture/prompts.jsonl"):
        if "\n" not in prompt["text"]:
            yield Example(prompt["text"], (STATEMENTS if prompt["durable"] else OTHERS, 1))


def weights_of(x: Array, examples: list[Example], penalty: Array) -> Array:
    """One column for each sort, then one for lasting and one for looking back.

    The last row is for being written and not real. It takes up how much more often a written
    sentence lasts, which the wording would otherwise be made to tell.
    """
    allowed = np.array([[sort in one.sorts[0] for sort in SORTS] for one in examples])
    sort_weight = np.array([[one.sorts[1]] for one in examples])
    targets, weights = np.array(
        [[one.lasting, one.looks_back] for one in examples], float
    ).transpose(2, 0, 1)
    words, dense = x[0], np.c_[x[1], [3.0 * (one.history is None) for one in examples]]
    penalty = np.r_[penalty, 1]
    outputs, split = len(SORTS) + 2, words.shape[1]
    # Sorts are told by their words, and what lasts is a matter of taste and of subject.
    stiffness = np.outer(penalty, [SORT_PENALTY] * len(SORTS) + [LASTING_PENALTY, 0.04])
    stiffness[split:, : len(SORTS)] *= 3
    stiffness[:split, -2] *= 2
    stiffness[split:, -2] /= 1.5
    stiffness[-1, [*range(len(SORTS)), -1]] = 1e9
    # In these units every weight has about the same say, which the optimiser needs.
    squares = np.r_[np.asarray(words.power(2).sum(0)).ravel(), (dense**2).sum(0)]
    unit = 1 / np.sqrt(0.02 * squares[:, None] + 2 * stiffness)

    def loss(flat: Array) -> tuple[float, Array]:
        w = flat.reshape(-1, outputs) * unit
        odds = words @ w[:split] + dense @ w[split:]
        raised = np.exp(odds[:, :-2] - odds[:, :-2].max(1, keepdims=True)) + 1e-12
        every, right = raised.sum(1, keepdims=True), (raised * allowed).sum(1, keepdims=True)
        binary = odds[:, -2:]
        value = (sort_weight * np.log(every / right)).sum() + (stiffness * w**2).sum()
        value += (weights * (np.logaddexp(0, binary) - targets * binary)).sum()
        errors = np.c_[
            sort_weight * (raised / every - raised * allowed / right),
            weights * (1 / (1 + np.exp(-binary)) - targets),
        ]
        return value, (
            (np.r_[words.T @ errors, dense.T @ errors] + 2 * stiffness * w) * unit
        ).ravel()

    return optimum(loss, len(penalty) * outputs, 100).reshape(-1, outputs) * unit


def fit(shop: Workshop) -> None:
    features = Features(shop)
    every = [*written(), *unknown(), *public(shop)]
    every += [one for history in shop.histories.values() for one in said(history, features)]
    inputs = {text: features.ask({"features": text}) for text in {one.text for one in every}}
    prototypes = (DATA / "conclusions.txt").read_text("utf-8").splitlines()
    conclusion = np.mean(
        [features.ask({"features": text})["meaning"] for text in prototypes], 0
    ).round(3)
    for fold, left_out in LEFT_OUT.items():
        examples = [one for one in every if one.history not in left_out]
        uses = Counter(
            word
            for one in examples
            if one.sorts[1] or one.lasting[1]
            for word, _ in inputs[one.text]["words"]
        )
        columns = {word: n for n, word in enumerate(sorted(w for w in uses if uses[w] >= MIN_USES))}
        cells = [
            (value, n, columns[word])
            for n, one in enumerate(examples)
            for word, value in inputs[one.text]["words"]
            if word in columns
        ]
        values, at_row, at_column = zip(*cells, strict=True)
        words = sparse.csr_matrix((values, (at_row, at_column)), (len(examples), len(columns)))
        meaning = np.array([inputs[one.text]["meaning"] for one in examples])
        english = [n for n, one in enumerate(examples) if not inputs[one.text]["foreign"]]
        penalty = np.r_[np.full(len(columns), 1.3), np.ones(meaning.shape[1])]
        alone = weights_of((words, meaning[:, :0]), examples, np.ones(len(columns)))
        both = weights_of(
            (words[english], meaning[english]), [examples[n] for n in english], penalty
        )
        stored = (
            (WEIGHT_SCALE * np.c_[alone[:-1], both[: len(columns)]])
            .round()
            .clip(-127, 127)
            .astype(np.int8)
        )
        table_rows = (word.to_bytes(4, "big") + stored[n].tobytes() for word, n in columns.items())
        (shop.weights_folder(fold) / "fitted-words.bin").write_bytes(b"".join(table_rows))
        by_meaning = both[len(columns) : -1].T.round(2).tolist()
        shop.store(
            fold, model=features.fingerprint, classifier=by_meaning, conclusion=conclusion.tolist()
        )
        print(f"classifier, {fold}: {len(examples)} sentences, {len(columns)} features", flush=True)
