"""Memory for one user of an application. Run: aelf proxy -- python3 examples/manual_memory.py"""

import json
import os
from typing import Any
from urllib.parse import quote
from urllib.request import urlopen


def memory(user: str, operation: str, **parameters: object) -> Any:
    base = os.environ["AELF_MEMORY_URL"].removesuffix("/memory")
    url = f"{base}/ns/{quote(user, safe='')}/memory/{operation}"
    with urlopen(url, json.dumps(parameters).encode()) as response:
        return json.load(response)


memory("user_123", "add", text="User prefers dark mode", tags=["ui"], metadata={"priority": "high"})
print(memory("user_123", "search", query="dark mode", limit=5)[0]["text"])
print(memory("user_123", "context", prompt="user interface preferences")["context"])
memory("user_123", "clear")
