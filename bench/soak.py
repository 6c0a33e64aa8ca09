#!/usr/bin/env python3
"""16 conversations in 8 projects, with scans, dreams and, in the first half, kills. Linux only."""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from scratch import Json, Scratch, installed
from speed import questions, read_texts

PROJECTS, CONVERSATIONS, TURNS = 8, 16, 30
MARK = re.compile(r"mark(\d)x\d+")


class Soak:
    def __init__(self, aelf: Scratch, texts: list[str], minutes: float) -> None:
        self.aelf, self.texts, self.seconds = aelf, texts, 60 * minutes
        self.projects = [aelf.project(f"p{n}") for n in range(PROJECTS)]
        self.told: set[str] = set()
        self.counts: Counter[str] = Counter()
        for n, project in enumerate(self.projects):
            aelf.load(project, [f"{text} mark{n}x0" for text in texts[n::PROJECTS]])
        self.started = time.monotonic()

    def progress(self) -> float:
        return (time.monotonic() - self.started) / self.seconds

    def new_mark(self, project: int) -> str:
        return f"mark{project}x{random.getrandbits(48)}"

    def converse(self, project: int) -> None:
        while self.progress() < 1:
            name = f"{random.getrandbits(64):x}"
            transcript = self.aelf.home / f".claude/projects/p{project}/{name}.jsonl"
            transcript.parent.mkdir(parents=True, exist_ok=True)
            for turn in range(TURNS):
                self.play_turn(project, transcript, turn)
                time.sleep(random.uniform(0, 2))

    def play_turn(self, project: int, transcript: Path, turn: int) -> None:
        cwd, name, (prompt,) = self.projects[project], transcript.stem, questions(self.texts, 1)

        def fire(event: str, **fields: object) -> None:
            fields["transcript_path"] = str(transcript)
            found = MARK.findall(self.aelf.hook(cwd, event, name, **fields))
            self.counts.update(events=1, injections=bool(found))
            self.counts["crossed"] += sum(int(owner) != project for owner in found)

        if turn == 0:
            fire("SessionStart", source="startup")
        if turn % 10 == 5:
            prompt = f"Remember that the parcel {(mark := self.new_mark(project))} was shipped."
            self.told.add(mark)
        row: Json = {"type": "user", "cwd": str(cwd), "sessionId": name, "entrypoint": "cli"}
        row |= {"promptId": f"{name}-{turn}", "timestamp": datetime.now(UTC).isoformat()}
        with transcript.open("a") as rows:
            print(json.dumps(row | {"message": {"role": "user", "content": prompt}}), file=rows)
        fire("UserPromptSubmit", prompt=prompt, prompt_id=row["promptId"])
        call = {"tool_name": "Bash", "tool_input": {"command": f"make part{turn % 5}"}}
        error = f"Exit code 2\nerror: no rule for mark{project}x1"
        fire("PostToolUseFailure", tool_use_id=f"{name}-{turn}", error=error, **call)
        fire("Stop", last_assistant_message="That is done.")

    def work_behind(self) -> None:
        while self.progress() < 1:
            cwd = self.projects[project := random.randrange(PROJECTS)]
            notes = "\n\n".join(random.sample(self.texts[:200], 20))
            (cwd / f"notes{random.randrange(5)}.md").write_text(notes)
            # A kill can cut any of these off. Only what was acknowledged counts.
            with suppress(RuntimeError):
                self.aelf.aelf(cwd, "add", "factual", mark := self.new_mark(project))
                self.told.add(mark)
                self.aelf.aelf(cwd, job := random.choice(["onboard", "onboard", "dream"]))
                self.counts[job] += 1
            time.sleep(3)

    def watch(self) -> None:
        while self.progress() < 0.48:
            time.sleep(random.uniform(0, self.seconds / 50))
            with suppress(RuntimeError):
                os.kill(self.aelf.pid(), signal.SIGKILL)
                self.counts["kills"] += 1
        for tenth in range(6, 11):
            time.sleep(max(0, (tenth / 10 - self.progress()) * self.seconds))
            process = Path(f"/proc/{self.aelf.pid()}")
            resident = int((process / "statm").read_text().split()[1]) * 4096 / 1e6
            files = len(list((process / "fd").iterdir()))
            print(f"{10 * tenth}%: {resident:.0f} MB, {files} open files", flush=True)

    def audit(self) -> None:
        for number, cwd in enumerate(self.projects):
            stored = self.aelf.listed(cwd) + self.aelf.listed(cwd, "--superseded")
            marks = [(one, found) for one in stored for found in MARK.finditer(one["text"])]
            self.counts["crossed"] += sum(int(found[1]) != number for _, found in marks)
            kept = Counter(found[0] for one, found in marks if one["kind"] != "snapshot")
            own = [mark for mark in self.told if mark.startswith(f"mark{number}")]
            self.counts["lost"] += sum(kept[mark] == 0 for mark in own)
            self.counts["doubled"] += sum(kept[mark] > 1 for mark in own)
        print(dict(self.counts, told=len(self.told)))
        print(self.aelf.aelf(self.aelf.home, "health", "--deep"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="xz-compressed JSON Lines, each with a `text`")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--minutes", type=float, default=20)
    args = parser.parse_args()
    with installed(args.bin) as aelf, ThreadPoolExecutor(CONVERSATIONS + 2) as pool:
        soak = Soak(aelf, read_texts(args.texts, 4000), args.minutes)
        jobs = [pool.submit(soak.converse, n % PROJECTS) for n in range(CONVERSATIONS)]
        for job in [*jobs, pool.submit(soak.work_behind), pool.submit(soak.watch)]:
            job.result()
        soak.audit()
        raise SystemExit(any(soak.counts[fault] for fault in ("lost", "doubled", "crossed")))


if __name__ == "__main__":
    main()
