#!/usr/bin/env python3
"""Measures what aelf learns through its hooks. docs/benchmarks.md has the methods."""

from __future__ import annotations

import argparse
import json
import re
from itertools import groupby, takewhile
from pathlib import Path

from scratch import Json, Scratch, installed, percent, rows

MESSY = Path(__file__).resolve().parent / "data/messy-prompts.tsv"
FRAME_WORDS = {"always", "never", "use", "the", "a", "as", "for", "with", "in", "to", "at", "all"}


def messy(aelf: Scratch, verbose: bool) -> Json:
    """Precision and recall of "worth keeping". Each prompt goes to an empty project."""
    results = []
    for number, line in enumerate(MESSY.read_text("utf-8").splitlines()[1:]):
        label, prompt = line.split("\t")
        project = aelf.project(f"messy-{number}")
        aelf.hook(project, "UserPromptSubmit", str(number), prompt=prompt.replace("\\n", "\n"))
        kept = any(memory["conversation"] == str(number) for memory in aelf.listed(project))
        results.append((label == "1", kept))
        if verbose and results[-1][0] != results[-1][1]:
            print("missed" if label == "1" else "kept  ", prompt)
    return {
        "precision": percent([durable for durable, kept in results if kept]),
        "recall": percent([kept for durable, kept in results if durable]),
    }


def states(memory: str, rule: str) -> bool:
    """Whether a memory holds a rule's quoted values, or else its words and its polarity."""
    text = memory.lower()
    if values := re.findall(r"'([^']+)'", rule.lower()):
        return all(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text) for value in values)
    words = [w for w in re.findall(r"\w+", rule.lower()) if w not in FRAME_WORDS]
    negated = bool(re.search(r"\b(never|not|avoid|stop|refrain|no)\b|n't", text))
    shared = sum(word[:5] in text for word in words)
    return shared >= 0.75 * len(words) and negated == bool(re.match(r"(?i)never|do not", rule))


def rules(aelf: Scratch, file: Path, verbose: bool) -> Json:
    """A captured rule counts as superseded when no memory that states it is live."""
    superseded: dict[str, list[bool]] = {"outdated": [], "current": []}
    stated = 0
    for dialogue in rows(file):
        project = aelf.project(dialogue["id"])
        sessions: dict[int, list[Json]] = {}
        repeats: dict[str, int] = {}
        for session, turns in groupby(dialogue["turns"], lambda turn: turn["session"]):
            conversation = f"{project.name}/{session}"
            for turn in turns:
                aelf.hook(project, "UserPromptSubmit", conversation, prompt=turn["text"])
            kept = aelf.listed(project) + aelf.listed(project, "--superseded")
            sessions[session] = [m for m in kept if m["repeats"] != repeats.get(m["id"])]
            repeats = {memory["id"]: memory["repeats"] for memory in kept}
        live = {memory["id"]: memory for memory in aelf.listed(project)}
        for rule in dialogue["rules"]:
            stated += 1
            found = [m for m in sessions[rule["session"]] if states(m["text"], rule["text"])]
            if found:
                is_gone = not any(memory["id"] in live for memory in found)
                superseded[rule["status"]].append(is_gone)
                if verbose and is_gone != (rule["status"] == "outdated"):
                    print(rule["status"], [memory["text"] for memory in found])
    return {
        "rules": stated,
        **{f"{status}_captured": len(flags) for status, flags in superseded.items()},
        **{f"{status}_superseded": percent(flags) for status, flags in superseded.items()},
    }


def fixes(aelf: Scratch, file: Path) -> Json:
    """Replays each failure with the calls after it, and prints the fixes for reading."""
    chain = 0
    for number, case in enumerate(rows(file)):
        project = aelf.project(f"errors-{chain}")
        # A later failure is the next case. Without one, what came next is unknown.
        passed = list(takewhile(lambda call: call["ok"], case["next"]))
        for step, call in enumerate([case, *passed]):
            event = "PostToolUse" if step else "PostToolUseFailure"
            fields = {"tool_name": call["tool"], "tool_input": call["input"]}
            fields |= {"tool_use_id": f"{number}/{step}", "error": call.get("error")}
            aelf.hook(project, event, str(chain), **fields)
        chain += len(passed) == len(case["next"])
    recorded = aelf.listed(aelf.home, "--kind", "fix")
    for fix in reversed(recorded):
        print(f"{fix['text']}\n")
    return {"fixes": len(recorded)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("messy", "rules", "fixes"))
    parser.add_argument("file", type=Path, nargs="?", help="dialogues.jsonl or errors.jsonl")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--verbose", action="store_true", help="print each mistake")
    args = parser.parse_args()
    with installed(args.bin) as aelf:
        if args.what == "messy":
            print(json.dumps(messy(aelf, args.verbose)))
        elif args.what == "rules":
            print(json.dumps(rules(aelf, args.file, args.verbose)))
        else:
            print(json.dumps(fixes(aelf, args.file)))


if __name__ == "__main__":
    main()
