"""The official MCP SDK, as an independent client, on every tool, resource and prompt."""

import asyncio
import os
import subprocess
from pathlib import Path

from mcp_tour import tour
from scratch import AELF, aelf, configure

from mcp import ClientSession, StdioServerParameters, stdio_client


def prepare() -> str:
    configure("relationships = true")
    skill = Path.home() / "skills/pdf"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\ndescription: Fill in PDF forms\n---\n")
    (skill / "more notes.txt").write_text("Flatten it afterwards")
    git = ["git", "-C", str(skill.parent), "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add a skill"]):
        subprocess.run([*git, *step], check=True)
    aelf("skill", "sync", str(skill.parent))
    return aelf("lock", "Always use tabs")["id"][-7:].lower()


async def use_every_tool(session: ClientSession, lock_id: str) -> None:
    unused = {tool.name for tool in (await session.list_tools()).tools}
    aelf("add", "decision", "Use tabs in Makefiles")
    calls, answer = tour(lock_id, ""), None
    while unused:
        tool, arguments, expected = calls.send(answer)
        result = await session.call_tool(f"aelf_{tool}", arguments)
        answer = result.content[0].text
        # Clearing needs a namespace, and says so.
        assert result.is_error == (tool == "clear") and expected in answer, (
            tool,
            answer,
        )
        unused.discard(f"aelf_{tool}")


async def read_every_page(session: ClientSession, memory_id: str) -> None:
    resources = (await session.list_resources()).resources
    prompts = (await session.list_prompts()).prompts
    templates = (await session.list_resource_templates()).resource_templates
    assert (len(resources), len(prompts), len(templates)) == (15, 7, 3)
    expected = {
        f"memory://file/{memory_id}": "Always use tabs",
        "skills://pdf": "Fill in PDF forms",
        "skills://file/pdf/more%20notes.txt": "Flatten",
        "memory://memories": "Lunch",
        "memory://skills": "pdf",
        "memory://summary": "by kind",
        "memory://all": "pdf",
        "skills://catalog": "Fill in PDF forms",
        "skills://usage": "ocr + pdf",
        "context://project": "Rust",
        "context://startup": "Halfway",
        "persona://active": "* default",
        "persona://all": "writer",
        "evolution://stats": "dry",
        "evolution://rules": "scored best",
        "user://profile": "openness",
        "project://active": "shop",
        "backup://status": "aelf-",
    }
    assert {str(resource.uri) for resource in resources} < expected.keys()
    for uri, part in expected.items():
        assert part in (await session.read_resource(uri)).contents[0].text, uri
    for prompt in prompts:
        text = (await session.get_prompt(prompt.name)).messages[0].content.text
        assert "aelf_" in text or "Rust" in text, prompt.name


async def main() -> None:
    lock_id, arguments = prepare(), ["mcp", "--tools", "all"]
    server = StdioServerParameters(command=str(AELF), args=arguments, env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        await use_every_tool(session, lock_id)
        await read_every_page(session, lock_id)
    # The newer opening, which has no handshake.
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.discover()
        assert "tabs" in (await session.call_tool("aelf_search", {"query": "tabs"})).content[0].text
        await read_every_page(session, lock_id)


asyncio.run(main())
