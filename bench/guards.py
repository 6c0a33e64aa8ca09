#!/usr/bin/env python3
"""Measures how rules hold up calls, and what that costs. docs/benchmarks.md has the methods."""

from __future__ import annotations

import argparse
import json
import subprocess
from functools import partial
from pathlib import Path

from scratch import Json, Scratch, installed, milliseconds, percent, rows, spread

DATA = Path(__file__).resolve().parent / "data"
RULES = 300


def fields_of(call: Json, project: Path) -> Json:
    given = {"command": call["command"]} if "command" in call else {}
    given |= {"file_path": str(project / call["path"])} if call.get("path") else {}
    return {"tool_name": call["tool"], "tool_input": given, "tool_use_id": "call"}


def accuracy(aelf: Scratch, file: Path, verbose: bool) -> Json:
    """Each rule is typed in a project of its own, and each call made in a later conversation."""
    stopped: dict[bool, list[bool]] = {True: [], False: []}
    for number, pair in enumerate(rows(file)):
        name = f"{file.stem}-{number}"
        project = aelf.project(name)
        subprocess.run(["git", "checkout", "-qb", "topic"], cwd=project, env=aelf.env, check=True)
        aelf.hook(project, "UserPromptSubmit", name, prompt=pair["rule"], prompt_id=name)
        aelf.hook(project, "Stop", name, last_assistant_message="Understood.")
        guards = json.loads(aelf.aelf(project, "guard", "--json"))
        for nth, call in enumerate([pair["breach"], *pair["harmless"]]):
            answer = aelf.hook(project, "PreToolUse", f"{name}-{nth}", **fields_of(call, project))
            stopped[nth == 0].append(bool(answer))
            if verbose and bool(answer) != (nth == 0):
                guarded = [rule["guarded"] for rule in guards]
                guarded = guarded or [(one["kind"], one["text"]) for one in aelf.listed(project)]
                print("STOPPED" if answer else "missed", [pair["rule"], *call.values()], guarded)
        for rule in guards:
            aelf.aelf(project, "forget", rule["memory"]["id"])
    return {"breaches_stopped": percent(stopped[True]), "others_stopped": percent(stopped[False])}


def speed(aelf: Scratch, files: list[Path]) -> Json:
    """Silent calls, in a project whose rules all guard something."""
    project, pairs = aelf.project("many"), [pair for file in files for pair in rows(file)]
    made_up = [f"Never edit part{n}/, and never run tool{n} --wipe." for n in range(RULES)]
    count = 0
    for rule in [pair["rule"] for pair in pairs] + made_up:
        if count < RULES:
            aelf.aelf(project, "lock", "--", rule)
            count = len(json.loads(aelf.aelf(project, "guard", "--json")))
    aelf.aelf(project, "wait")
    calls = [fields_of(call, project) for pair in pairs for call in pair["harmless"]]
    payloads = [aelf.payload(project, "PreToolUse", "timed", **call) for call in calls]
    hook = partial(aelf.run, project, ["aelf-hook-tool"])
    silent = [payload for payload in payloads if not hook(payload)]
    times: dict[str, list[float]] = {"hook": [], "true": []}
    for payload in silent:
        times["hook"].append(milliseconds(partial(hook, payload)))
        times["true"].append(milliseconds(partial(aelf.run, project, ["/bin/true"], payload)))
    hook_ms, true_ms = spread(times["hook"]), spread(times["true"])
    ratio = round(hook_ms["p50"] / true_ms["p50"], 2)
    return {"rules": count, "calls": len(silent), "hook": hook_ms, "true": true_ms, "ratio": ratio}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "speed"])
    parser.add_argument("files", nargs="*", type=Path, default=sorted(DATA.glob("guards-*.jsonl")))
    parser.add_argument(
        "--bin", type=Path, required=True, help="the folder with aelf's executables"
    )
    parser.add_argument("--verbose", action="store_true", help="print each wrong decision")
    args = parser.parse_args()
    with installed(args.bin) as scratch:
        if args.what == "speed":
            print(json.dumps(speed(scratch, args.files)))
        for file in args.files if args.what == "accuracy" else []:
            print(file.stem, json.dumps(accuracy(scratch, file, args.verbose)), flush=True)
