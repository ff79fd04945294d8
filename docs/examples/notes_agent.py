"""The smallest stateful agent: it files what it is told, and answers a question with all its notes."""

import json
import os
import sys
from pathlib import Path

notes = Path(os.environ["AGENT_STATE_DIR"]) / "notes.txt"


def respond(text: str) -> str:
    known = notes.read_text(encoding="utf-8") if notes.exists() else ""
    notes.write_text(f"{known}{text}\n", encoding="utf-8")
    return f"You told me: {known}" if "?" in text else "Noted."


for line in sys.stdin:
    request = json.loads(line)
    answer = {"text": respond(request["text"])} if request["op"] == "send" else {"unsupported": True}
    print(json.dumps(answer), flush=True)
