#!/usr/bin/env python3
"""Times back-fill and the prompt hook on copies of real histories. See docs/benchmarks.md."""

from __future__ import annotations

import argparse
import json
import lzma
import re
import subprocess
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count, groupby
from pathlib import Path

from scratch import Json, Scratch, installed, milliseconds, spread

RECORDED_ROOT = "/home/dev/project"


def write_copies(aelf: Scratch, project: Path, histories: Path, megabytes: int) -> None:
    """Each copy has its own ids, and a word of its own in every message, so none is a repeat."""
    folder, written = aelf.home / ".claude/projects/shop", 0
    folder.mkdir(parents=True)
    conversations = []
    for file in sorted(histories.glob("*/history.jsonl.xz")):
        rows = (json.loads(line) for line in lzma.open(file, "rt", encoding="utf-8"))
        for _, group in groupby(rows, lambda row: row["sessionId"]):
            lines = (
                row
                | {"timestamp": "WHEN", "promptId": f"COPY{row['uuid']}", "sessionId": "SESSION"}
                for row in group
            )
            text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in lines)
            text = re.sub(
                r'("(?:id|tool_use_id)": ")', r"\1COPY", text.replace(RECORDED_ROOT, str(project))
            )
            conversations.append(
                re.sub(r'("text": "|"user", "content": ")(?![<\[/I])', r"\1COPY ", text)
            )
    for n in count():
        at = (datetime.now(UTC) - timedelta(days=300) + timedelta(minutes=20 * n)).isoformat()
        text = conversations[n % len(conversations)].replace("COPY", f"c{n // len(conversations)}")
        written += (folder / f"{n}.jsonl").write_bytes(
            text.replace("WHEN", at).replace("SESSION", str(n)).encode()
        )
        if written >= megabytes * 1_000_000:
            return


def backfill(aelf: Scratch, project: Path) -> Json:
    """Until every transcript is read and a search by keyword answers."""
    start = time.perf_counter()
    aelf.aelf(project, "backfill")
    found = json.loads(
        aelf.aelf(project, "search", "--json", "--keyword", "--kind", "exchange", "cache")
    )
    seconds = round(time.perf_counter() - start, 1)
    kinds = json.loads(aelf.aelf(project, "stats", "--json"))["by_kind"]
    return {"seconds": seconds, "found": len(found), "peak_mb": aelf.peak_mb()} | {
        kind: kinds[kind] for kind in ("exchange", "remark")
    }


def prompts(aelf: Scratch, project: Path, histories: Path) -> Json:
    labels = [json.loads(file.read_text()) for file in sorted(histories.glob("*/labels.json"))]
    questions = [question["text"] for one in labels for question in one["questions"]]
    routine = [
        "check the PR comments",
        "add tests for the new flag",
        "fix the lint errors and push",
    ] * 30

    def timed(event: str, label: str, texts: list[str]) -> Json:
        hooks = (
            partial(aelf.hook, project, event, f"{label}-{n}", prompt=text)
            for n, text in enumerate(texts)
        )
        return spread([milliseconds(hook) for hook in hooks])

    return {
        "true": spread([milliseconds(partial(subprocess.run, "/bin/true")) for _ in routine]),
        "briefing": timed("SessionStart", "start", routine[:20]),
        "question": timed("UserPromptSubmit", "question", questions),
        "routine": timed("UserPromptSubmit", "routine", routine),
        "search": spread(
            [milliseconds(partial(aelf.aelf, project, "search", text)) for text in questions]
        ),
        "peak_mb": aelf.peak_mb(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("backfill", "prompts"))
    parser.add_argument("histories", type=Path, help="holds NAME/history.jsonl.xz and labels.json")
    parser.add_argument("megabytes", type=int, help="of transcripts")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--home", type=Path, help="a home to keep, so that it is embedded once")
    args = parser.parse_args()
    with installed(args.bin, args.home) as aelf:
        project = aelf.project("shop")
        if not (aelf.home / ".claude/projects/shop").exists():
            write_copies(aelf, project, args.histories, args.megabytes)
        print(json.dumps(backfill(aelf, project)), flush=True)
        if args.what == "prompts":
            aelf.aelf(project, "wait")
            print(json.dumps(prompts(aelf, project, args.histories)))


if __name__ == "__main__":
    main()
