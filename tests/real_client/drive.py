"""Plays one conversation in the real client: `run`'s arguments in, its result out, as JSON."""

import json
import sys
from dataclasses import asdict

from real_client import run

json.dump(asdict(run(**json.load(sys.stdin))), sys.stdout)
