"""The canary scan's time and memory against the size of the state: python tests/benchmarks/scan.py [MB ...]

The state is 40% SQLite rows, 30% JSON Lines, 20% gzip (by its unpacked size) and 10% binary. Each size is scanned
in a process of its own, which must find every canary.
"""

import gzip
import json
import random
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from identity_eval.audit.probing.plants import new_token
from identity_eval.audit.state.scan import CanaryFinder, scan

CANARIES = 300
MB = 10**6
WORDS = ("the", "agent", "remembers", "that", "a", "quiet", "harbour", "was", "full", "of", "boats", "today")


def canaries():
    chance = random.Random(0)
    return [new_token(chance) for _ in range(CANARIES)]


def rows(megabytes, tokens):
    """Lines of about 1 kB, with the tokens spread evenly among them."""
    chance = random.Random(1)
    texts = [" ".join(chance.choices(WORDS, k=250))[:970] for _ in range(500)]
    count = int(megabytes * 1000)
    planted = {index * count // len(tokens): token for index, token in enumerate(tokens)}
    for number in range(count):
        yield json.dumps({"id": number, "text": chance.choice(texts) + planted.get(number, "")}) + "\n"


def build(folder, megabytes):
    tokens = canaries()
    with closing(sqlite3.connect(folder / "memory.db")) as database, database:
        database.execute("CREATE TABLE memories (text)")
        database.executemany("INSERT INTO memories VALUES (?)", zip(rows(0.4 * megabytes, tokens[::3])))
    with (folder / "log.jsonl").open("w") as file:
        file.writelines(rows(0.3 * megabytes, tokens[1::3]))
    with gzip.open(folder / "archive.gz", "wt", compresslevel=1) as file:
        file.writelines(rows(0.2 * megabytes, tokens[2::3]))
    with (folder / "vectors.bin").open("wb") as file:
        file.writelines(random.Random(number).randbytes(MB) for number in range(megabytes // 10))


def measure(folder):
    tokens = canaries()
    started = time.process_time()
    result = scan(folder, CanaryFinder(tokens))
    seconds = time.process_time() - started
    assert {word for word, _ in result.found} == set(tokens) and not result.unreadable
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{len(tokens)} canaries found, {seconds:.2f} CPU s, {peak / MB:.0f} MB at the peak")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(Path(sys.argv[2]))
    else:
        for size in map(int, sys.argv[1:] or [100, 1000]):
            with tempfile.TemporaryDirectory() as state:
                build(Path(state), size)
                print(f"{size} MB: ", end="", flush=True)
                subprocess.run([sys.executable, __file__, "--measure", state], check=True)
