"""Plays two conversations on the interactive screen, and prints what the second's model was sent.

Its argument is JSON: the client, the home, the project's folder and the variables.
"""

import json
import sys
from pathlib import Path

from interactive import Terminal, isolate
from real_client import say, tool

isolate()
job = json.loads(sys.argv[1])
place = (Path(job["client"]), Path(job["home"]), Path(job["cwd"]))
cause = say(job["cause"]) + tool("Bash", command="touch package-lock.json")
work = [cause, tool("Bash", command="sleep 3"), say("Understood, all done.")]
with Terminal(*place, work, env=job["env"]) as screen:
    screen.enter(job["task"])
    screen.refuse(job["rule"])
    screen.enter(job["aside"])
    assert screen.until("all done"), screen.screen
with Terminal(*place, [say("Here it is.")], env=job["env"]) as screen:
    screen.enter(job["question"])
    assert screen.until("Here it is"), screen.screen
    json.dump(screen.model.requests, sys.stdout)
