"""Stores of the shape that long use gives, built once and kept, as embedding them takes minutes."""

from __future__ import annotations

import json
import random
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from interfaces import Mcp, serving
from scratch import Json, Scratch, installed

KINDS = {"factual": 60, "learning": 15, "error": 10, "decision": 10, "workflow": 4, "pending": 1}
RELATIONS = ("relates_to", "leads_to", "supports", "cites")
TAGS = ("docker", "testing", "database", "build", "security", "api", "docs", "release")
EDGES_PER_MEMORY = 5


def send(aelf: Scratch, cwd: Path, lines: Iterable[Json], *flags: str) -> None:
    text = "".join(json.dumps(line) + "\n" for line in lines)
    aelf.run(cwd, ["aelf", "import", "--wait", *flags, "-"], text.encode())


def populate(aelf: Scratch, project: Path, texts: list[str]) -> None:
    """Two years of memories. One in fifty has an entity, and a tenth are about the entity Hub."""
    chance, now = random.Random(1), datetime.now(UTC)

    def line(n: int, text: str) -> Json:
        kind = chance.choices(list(KINDS), list(KINDS.values()))[0]
        at = now - timedelta(days=730 * (1 - n / len(texts)))
        source = "user" if kind == "decision" else "import"
        about = {"kind": kind, "source": source, "tags": [chance.choice(TAGS)]}
        return {"key": n, "text": text, "at": at.isoformat()} | about

    send(aelf, project, (line(n, text) for n, text in enumerate(texts)))
    memories = [memory["id"] for memory in aelf.listed(project)]
    with serving(aelf, project, "mcp", "--tools", "graph") as process:
        mcp = Mcp(process)
        for name in ["Hub", *(f"Service{n}" for n in range(len(texts) // 50))]:
            mcp.call("graph_add", {"type": "tool", "name": name})
    *others, hub = (entity["id"] for entity in aelf.listed(project, "--kind", "entity"))
    edges = {(one, "about", hub) for one in chance.sample(memories, len(texts) // 10)}
    edges |= {(one, "about", chance.choice(others)) for one in memories}
    edges |= {(one, "depends_on", chance.choice([hub, *others[:9]])) for one in others[9:]}
    while len(edges) < EDGES_PER_MEMORY * len(texts):
        one, other = chance.sample(memories, 2)
        edges.add((one, chance.choice(RELATIONS), other))
    names, edge = ("from", "relation", "to"), {"record": "edge", "weight": 1}
    send(aelf, project, (dict(zip(names, one, strict=True)) | edge for one in sorted(edges)))
    aelf.aelf(project, "dream")


@contextmanager
def populated(executables: Path, texts: list[str], kept: Path) -> Iterator[tuple[Scratch, Path]]:
    """A fresh copy each time, and its project. A project is known by its path."""
    home, original = kept.resolve() / "home", kept / f"{len(texts)}"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(parents=True)
    with installed(executables, home) as aelf:
        project = aelf.project("shop")
        if not original.exists():
            populate(aelf, project, texts)
            aelf.aelf(home, "daemon", "stop")
            shutil.copytree(home / "state", original, ignore=shutil.ignore_patterns("*.sock"))
        aelf.aelf(home, "daemon", "stop")
        shutil.rmtree(home / "state")
        shutil.copytree(original, home / "state")
        aelf.aelf(project, "search", "load the index")
        aelf.aelf(project, "wait")
        # The check at the sidecar's start.
        time.sleep(len(texts) / 10_000)
        yield aelf, project
