"""Whether secrets reach a file, what else redaction changes, and how fast it is.

    python3 bench/redaction.py leaks --bin target/release [SET …]
    python3 bench/redaction.py changes --bin target/release ../shared/histories

`changes` needs `cargo build --release --workspace --example redact`. The sets are in ROT13, so that
secret scanners leave them be.
"""

from __future__ import annotations

import argparse
import codecs
import json
import lzma
import subprocess
from collections.abc import Iterator
from pathlib import Path

from scratch import Json, Scratch, installed, percent, rows

DATA = Path(__file__).parent / "data"
# This much of a secret counts as a leak.
PIECE = 12
NOT_TEXT = ("id", "tool_use_id", "type", "role", "model", "stop_reason", "name")


def cases(name: str) -> list[Json]:
    listed = rows(DATA / f"secrets-{name}.jsonl")
    return [{field: codecs.decode(text, "rot13") for field, text in row.items()} for row in listed]


def converse(scratch: Scratch, cwd: Path, name: str, case: Json) -> None:
    """One turn, in which the text comes by its own way."""
    text, way = case["text"], case["via"]
    prompt = text if way == "prompt" else "Please connect to the staging system."
    scratch.hook(cwd, "UserPromptSubmit", name, prompt=prompt)
    if way in ("command", "output"):
        call = {"command": text if way == "command" else f"./connect-{name}"}
        error = "Exit code 1\n" + (text if way == "output" else f"error: {name} was refused")
        fields = {"tool_name": "Bash", "tool_input": call, "tool_use_id": name, "error": error}
        scratch.hook(cwd, "PostToolUseFailure", name, **fields)
    reply = text if way == "reply" else "I have looked into the connection to staging."
    scratch.hook(cwd, "Stop", name, last_assistant_message=reply)


def has_leaked(case: Json, stored: bytes) -> bool:
    text, secret = case["text"], case["secret"]
    pieces = [secret[at : at + PIECE] for at in range(max(1, len(secret) - PIECE + 1))]
    own = [piece for piece in pieces if text.count(piece) <= text.count(secret)]
    spellings = (json.dumps(piece, ensure_ascii=False)[1:-1] for piece in own)
    return any(spelling.encode() in stored for spelling in spellings)


def leaks(executables: Path, name: str) -> Json:
    """Each text is also added as a memory, so that none escapes by not being kept."""
    with installed(executables) as scratch:
        cwd, changed = scratch.project("shop"), []
        for number, case in enumerate(cases(name)):
            converse(scratch, cwd, f"c{number}", case)
            kept = json.loads(scratch.aelf(cwd, "--json", "add", "fact", "--", case["text"]))
            if "secret" not in case and kept["text"] != case["text"].strip():
                changed.append(kept["text"])
        for command in ("wait", "backup"):
            scratch.aelf(cwd, command)
        files = [path for path in (scratch.home / "state").rglob("*") if path.is_file()]
        stored = b"\0".join(path.read_bytes() for path in files)
    secrets = [case for case in cases(name) if "secret" in case]
    leaked = [case["text"] for case in secrets if has_leaked(case, stored)]
    in_no_file = percent([case["text"] not in leaked for case in secrets])
    return {"set": name, "in_no_file": in_no_file, "leaked": leaked, "harmless_changed": changed}


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings([field for name, field in value.items() if name not in NOT_TEXT])
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)


def changes(executables: Path, histories: Path) -> Json:
    texts: list[str] = []
    for file in sorted(histories.glob("*/history.jsonl.xz")):
        with lzma.open(file, "rt", encoding="utf-8") as history:
            texts += (text for row in history for text in strings(json.loads(row).get("message")))
    given = "".join(json.dumps(text) + "\n" for text in texts).encode()
    program = executables / "examples" / "redact"
    done = subprocess.run([program], input=given, capture_output=True, check=True)
    *clean, speed = (json.loads(line) for line in done.stdout.split(b"\n")[:-1])
    changed = [
        line
        for text, left in zip(texts, clean, strict=True)
        if text != left
        for line in set(text.split("\n")) - set(left.split("\n"))
    ]
    lines = sum(bool(line.strip()) for text in texts for line in text.split("\n"))
    return {"lines": lines, "lines_changed": len(changed), "mb_per_second": round(speed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["leaks", "changes"])
    parser.add_argument("inputs", nargs="*")
    parser.add_argument("--bin", type=Path, required=True)
    args = parser.parse_intermixed_args()
    if args.measure == "changes":
        print(json.dumps(changes(args.bin, Path(args.inputs[0]))))
        return
    every = sorted(path.stem.removeprefix("secrets-") for path in DATA.glob("secrets-*.jsonl"))
    for name in args.inputs or every:
        print(json.dumps(leaks(args.bin, name), ensure_ascii=False, indent=1))


if __name__ == "__main__":
    main()
