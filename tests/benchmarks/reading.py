"""The cost of reading logs, without scoring them. Each case runs in a process of its own.

python tests/benchmarks/reading.py
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

from identity_eval.api import InputError, ScriptFile
from identity_lanes.logs.log import read_log
from identity_lanes.logs.rows import Paths


def chats(count, with_calls=False):
    for number in range(count):
        messages = []
        for turn in range(5):
            call = {"id": f"c{turn}", "function": {"name": "find", "arguments": json.dumps({"n": number})}}
            calls = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "Found."}]
            asked = {"role": "user", "content": f"Question {turn} of chat {number}?"}
            reply = {"role": "assistant", "content": f"{number} " + "we keep the seeds by the door " * 5}
            messages += [asked, *(calls if with_calls else ()), reply]
        yield json.dumps({"id": number, "messages": messages})


def chain(length):
    for number in reversed(range(length)):
        request = {"input": f"Question {number}?", "previous_response_id": f"r{number - 1}"}
        reply = {"type": "message", "role": "assistant", "content": f"Answer {number}."}
        yield json.dumps({"request": request, "response": {"id": f"r{number}", "output": [reply]}})


CASES = {
    "20,000 conversations of 5 turns": lambda: chats(20_000),
    "the same, with a call in each turn": lambda: chats(20_000, with_calls=True),
    "one chain of 10,000 calls": lambda: chain(10_000),
    "one chain of 40,000 calls": lambda: chain(40_000),
    "a 30 MB line of empty lists": lambda: ['{"messages": [' + "[]," * 10_000_000 + "[]]}"],
}


def measure(name):
    file = ScriptFile(Path("log.jsonl"), "\n".join(CASES[name]()))
    started = time.process_time()
    try:
        outcome = next(read_log(file, Paths(), "").notes())
    except InputError as error:
        outcome = str(error)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    print(f"{name}: {time.process_time() - started:.1f} s of CPU, {memory:.0f} MB. {outcome}")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1])
    else:
        for case in CASES:
            subprocess.run([sys.executable, __file__, case], check=True)
