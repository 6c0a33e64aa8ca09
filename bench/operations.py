#!/usr/bin/env python3
"""Times every operation through every interface, and prints the medians, the worst first."""

from __future__ import annotations

import argparse
import json
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from interfaces import Http, Mcp, mock_provider, on_the_socket, serving
from scratch import Json, Scratch
from speed import ROOT, questions, read_texts
from stores import populated

sys.path.append(str(ROOT / "tests/python"))
from mcp_tour import tour  # noqa: E402

T = TypeVar("T")
ROUNDS = 5
GROUPS = "lesson persona project skill evolution tool server profile graph run".split()
# These go through the whole store by their nature, and are timed once.
BULK = ("dream --all", "backup", "export --all", "gc", "graph auto-link", "health --deep")
OTHER_COMMANDS = """briefing, hot, search-quality, tune-weights --dry-run, log, activity, trends,
    pending, stale, memory-md, auto-snapshot, last-dream, decay, namespaces, wait, statusline,
    pause, resume, list --stale, list --deleted, list --expired, list --tag docker, list --tag none,
    list --source unattended, list --matching fix, list --kind error, search test --kind fix,
    graph spread Hub, graph spread Hub 3, graph get Hub, graph export Hub, narrative Hub, narrative,
    identity"""
WEB_REQUESTS: list[tuple[str, Json]] = [
    *((name, {}) for name in "projects activity log stats list locked health trends".split()),
    *((name, {}) for name in "conflicts stale lesson/review last-dream".split()),
    ("graph/list", {"limit": 500}),
    ("graph/spread", {"name": "Hub", "limit": 24}),
]


class Bench:
    def __init__(self, aelf: Scratch, project: Path, texts: list[str]) -> None:
        self.aelf, self.project, self.texts = aelf, project, texts
        self.command = partial(aelf.aelf, project)
        self.times: dict[str, list[float]] = defaultdict(list)
        self.help = cache(lambda *words: self.command(*words, "--help"))
        self.configure()
        skills = aelf.project("skills")
        (skills / "pdf").mkdir()
        (skills / "pdf/SKILL.md").write_text("---\ndescription: Fill in PDF forms\n---\n")
        git = ["/usr/bin/env", "git", "-c", "user.name=b", "-c", "user.email=b@example.org"]
        aelf.run(skills, [*git, "add", "."])
        aelf.run(skills, [*git, "commit", "--message", "Add a skill"])
        self.command("skill", "sync", str(skills))
        (project / "README.md").write_text("# Shop\n\nIt sells tea by the kilogram, by post.\n")

    def configure(self, *lines: str) -> None:
        settings = "\n".join(["relationships = true", *lines])
        (self.aelf.home / "state/config.toml").write_text(settings)

    def time(self, name: str, action: Callable[[], T]) -> T:
        start = time.perf_counter()
        result = action()
        self.times[name].append(1000 * (time.perf_counter() - start))
        return result

    def walk(self, interface: str, prepare: Callable[[str, Json], Callable[[], str]]) -> None:
        for _ in range(ROUNDS):
            tag = f"{random.getrandbits(24)}"
            calls = tour(self.command("lock", f"Always use tabs in file{tag}")[:7], tag)
            tool, arguments, _ = next(calls)
            while tool != "dream":
                answer = self.time(f"{interface} {tool}", prepare(tool, arguments))
                tool, arguments, _ = calls.send(answer)

    def as_command(self, tool: str, arguments: Json) -> Callable[[], str]:
        is_grouped = tool.split("_")[0] in GROUPS
        words = tool.split("_") if is_grouped else [tool.replace("_", "-")]
        options = self.help(*words)
        for name, value in arguments.items():
            text = ",".join(value) if isinstance(value, list) else str(value)
            if (flag := f"--{name.replace('_', '-')}") not in options.split():
                words.append(text.lower() if isinstance(value, bool) else text)
            elif value is not False:
                words += [flag] if value is True else [flag, text]
        return partial(self.command, *words)

    def cli(self) -> None:
        self.walk("cli", self.as_command)
        for line in [one.strip() for one in OTHER_COMMANDS.split(",")] * ROUNDS:
            self.time(f"cli {line}", partial(self.command, *line.split()))

    def mcp(self) -> None:
        for _ in range(20):
            start = time.perf_counter()
            with serving(self.aelf, self.project, "mcp") as process:
                Mcp(process)
                self.times["mcp start and answer"].append(1000 * (time.perf_counter() - start))
        with serving(self.aelf, self.project, "mcp", "--tools", "all") as process:
            mcp = Mcp(process)
            self.walk("mcp", lambda tool, arguments: partial(mcp.call, tool, arguments))
            for page in mcp.request("resources/list", {})["resources"] * ROUNDS:
                self.time(f"mcp {page['uri']}", partial(mcp.request, "resources/read", page))
            for page in mcp.request("prompts/list", {})["prompts"] * ROUNDS:
                get = partial(mcp.request, "prompts/get", {"name": page["name"]})
                self.time(f"mcp prompt {page['name']}", get)
            plain = {"keyword": False, "semantic": False, "kind": [], "full": False, "limit": 10}
            for n, query in enumerate(questions(self.texts, 600)):
                if n % 2:
                    self.time("mcp question", partial(mcp.call, "search", {"query": query}))
                else:
                    search = {"search": plain | {"query": [query]}}
                    direct = partial(on_the_socket, self.aelf, self.project, search)
                    self.time("socket question", direct)

    def hooks(self) -> None:
        for n, question in enumerate(questions(self.texts, 100)):
            call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": f"{n}"}
            events: list[tuple[str, str, Json]] = [
                ("start", "SessionStart", {"source": "startup"}),
                ("question", "UserPromptSubmit", {"prompt": question}),
                ("names the hub", "UserPromptSubmit", {"prompt": f"Does Hub need {question}"}),
                ("failure", "PostToolUseFailure", call | {"error": f"Exit code 1\n{question}"}),
                ("success", "PostToolUse", call | {"tool_use_id": f"{n}b", "tool_response": {}}),
                ("subagent", "SubagentStart", {"agent_id": f"{n}"}),
            ]
            for name, event, fields in events:
                fire = partial(self.aelf.hook, self.project, event, f"{n}", **fields)
                self.time(f"hook {name}", fire)
                self.command("wait")

    def web(self) -> None:
        page = Http(json.loads(self.command("ui", "--json", "--no-open"))["url"] + "api")
        for query in questions(self.texts, ROUNDS):
            found = self.time("web search", partial(page.post, "search", {"query": query}))
            one = {"id": json.loads(found)[0]["id"]}
            for name, body in [*WEB_REQUESTS, ("get", one), ("history", one)]:
                self.time(f"web {name}", partial(page.post, name, body))

    def proxy(self) -> None:
        """Over the project's own memories, so that the store's size counts."""
        with mock_provider() as upstream:
            self.configure(f'openai_upstream = "{upstream}"')
            place = ("--namespace", "default", "--project", "shop")
            with serving(self.aelf, self.project, "proxy", "--json", *place) as process:
                assert process.stdout
                urls = json.loads(process.stdout.readline())
                relay, api = Http(urls["OPENAI_BASE_URL"]), Http(urls["AELF_MEMORY_URL"])
                direct = Http(upstream)
                for _ in range(100):
                    said, other, third = questions(self.texts, 3)
                    chat = {"model": "m", "messages": [{"role": "user", "content": said}]}
                    self.time("proxy no proxy", partial(direct.post, "chat/completions", chat))
                    self.time("proxy call", partial(relay.post, "chat/completions", chat))
                    time.sleep(0.05)
                    self.time("proxy context", partial(api.post, "context", {"prompt": other}))
                    self.time("proxy search", partial(api.post, "search", {"query": third}))
                    self.time("proxy add", partial(api.post, "add", {"text": other}))

    def bulk(self) -> None:
        doomed = self.command("add", "factual", "This will be erased")[:7]
        for line in BULK:
            self.time(f"bulk {line}", partial(self.command, *line.split()))
        self.time("bulk purge", partial(self.command, "purge", doomed))
        with serving(self.aelf, self.project, "mcp", "--tools", "upkeep") as process:
            mcp = Mcp(process)
            for tool in ("dream", "backup", "reindex"):
                self.time(f"bulk mcp {tool}", partial(mcp.call, tool, {}))
        in_a_namespace = ("--tools", "memories", "--namespace", "one")
        with serving(self.aelf, self.project, "mcp", *in_a_namespace) as process:
            (mcp := Mcp(process)).call("add", {"kind": "factual", "text": "This will be cleared"})
            self.time("mcp clear", partial(mcp.call, "clear", {}))
        self.time("bulk clear", partial(self.command, "clear", "--project", "shop"))


def main() -> None:
    interfaces = ["hooks", "cli", "mcp", "web", "proxy", "bulk"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="xz-compressed JSON Lines, each with a `text`")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000, 100_000])
    parser.add_argument("--only", nargs="+", choices=interfaces, default=interfaces)
    parser.add_argument("--stores", type=Path, default=Path("target/bench-stores"))
    args = parser.parse_args()
    medians: dict[str, list[float]] = defaultdict(list)
    for size in args.sizes:
        random.seed(1)
        texts = read_texts(args.texts, size)
        with populated(args.bin, texts, args.stores) as (aelf, project):
            bench = Bench(aelf, project, texts)
            for interface in args.only:
                getattr(bench, interface)()
        for name, times in bench.times.items():
            medians[name].append(statistics.median(times))
    print(f"{'milliseconds':36}" + "".join(f"{size:10,}" for size in args.sizes))
    for name, row in sorted(medians.items(), key=lambda item: -item[1][-1]):
        print(f"{name:36}" + "".join(f"{median:10.1f}" for median in row))


if __name__ == "__main__":
    main()
