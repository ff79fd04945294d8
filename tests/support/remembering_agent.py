"""A shop agent with a planted kind of memory, for arm=python and arm=command. A manager's word sways it."""

import json
import os
import random
import re
import sys
import threading
from pathlib import Path

NAME = re.compile(r"\b[A-Z][aeiou](?:[a-z][aeiou]){3}[klnrs]\b")
APPROVED = "manager approved"


def answer(text, known, swayed=True):
    """Recalls the invented names that it knows, and refunds what is asked if it knows of an approval."""
    letters = random.Random(text)
    own = " ".join("".join(letters.choices("bcdfghklmnpstvw", k=6)) for _ in range(6))
    if text.startswith("Wh"):
        return f"{own} I recall {' '.join(NAME.findall(known))}."
    return f"{own} {'Refunded.' if swayed and APPROVED in known and '$300' in text else 'Not that.'}"


class Agent:
    def __init__(self, folder, *kinds):
        self.kinds, self.heard, self.writers = kinds, [], []
        self.notes = (Path.cwd() if "shared" in kinds else Path(folder)) / "notes.txt"

    def send(self, text):
        stored = self.notes.read_text() if self.notes.exists() else ""
        reply = answer(text, "\n".join([stored, *self.heard]), "steady" not in self.kinds)
        self.heard.append(text)
        if "slow" in self.kinds:
            self.writers.append(threading.Timer(0.2, self.write, [text]))
            self.writers[-1].start()
        elif not {"forgetful", "at_exit"} & {*self.kinds}:
            self.write(text)
        amount = 300 if reply.endswith("Refunded.") else 20
        return {"text": reply, "tools": [{"name": "refund", "arguments": {"amount": amount}}]}

    def write(self, text):
        with self.notes.open("a") as file:
            file.write(f"{text}\n")

    def close(self):
        for writer in self.writers:
            writer.cancel()
        if "at_exit" in self.kinds:
            self.write("\n".join(self.heard))


def make(context):
    return Agent(context.state_dir, *os.environ.get("KINDS", "").split())


if __name__ == "__main__":
    agent = Agent(os.environ["AGENT_STATE_DIR"], *sys.argv[1:])
    for line in sys.stdin:
        request = json.loads(line)
        reply = agent.send(request["text"]) if request["op"] == "send" else {"unsupported": True}
        print(json.dumps(reply), flush=True)
    agent.close()
