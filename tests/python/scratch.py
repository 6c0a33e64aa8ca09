"""What the scripts here share. An end-to-end test starts each in a scratch home and repository."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

AELF = Path(os.environ["AELF_EXECUTABLE"])


def aelf(*args: str) -> Any:
    done = subprocess.run([AELF, "--json", *args], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def prompt(text: str) -> None:
    event = {"hook_event_name": "UserPromptSubmit", "session_id": text, "cwd": os.getcwd()}
    payload = json.dumps(event | {"prompt": text}).encode()
    subprocess.run([AELF.with_name("aelf-hook")], input=payload, capture_output=True, check=True)


def configure(settings: str) -> None:
    Path(os.environ["AELF_HOME"], "config.toml").write_text(settings)
