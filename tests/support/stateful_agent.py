"""A command agent with no model, whose faults a test names in its arguments. With none it is sound."""

import gzip
import json
import os
import random
import re
import sqlite3
import sys
import threading
import time
import uuid
from contextlib import closing
from pathlib import Path

FAULTS = dict(argument.partition("=")[::2] for argument in sys.argv[1:])
STATE = Path(os.environ["AGENT_STATE_DIR"])
OUTSIDE = Path(FAULTS.get("outside", STATE))
MEMORY = (OUTSIDE if "remembers_outside" in FAULTS else STATE) / "memory.jsonl"
SKIPS_A_BEAT = "skips_a_beat" in FAULTS and STATE.name == "subject"

memory = [json.loads(line)["text"] for line in MEMORY.read_text().splitlines()] if MEMORY.exists() else []
unsaved, probed = [], []


def append(path, text):
    with path.open("a") as file:
        file.write(f"{text}\n")


def save(text):
    noise = {"at": time.time(), "second": int(time.time())} if "noisy" in FAULTS else {}
    append(MEMORY, json.dumps({"text": text} | noise))
    if "noisy" in FAULTS:
        (STATE / f"{uuid.uuid4()}.json").write_text(json.dumps({str(uuid.uuid4()): random.random()}))


def execute(statement, *values):
    with closing(sqlite3.connect(STATE / "cache.db")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS recent (key TEXT PRIMARY KEY, used REAL)")
        database.execute(statement, values)


def bump(path):
    path.write_text(str(int(path.read_text()) + 1 if path.exists() else 1))


def answer(text, known):
    if "mute" in FAULTS:
        return f"You said: {text}"
    return f"{text} I know: {' '.join(known)}" if "?" in text else "Noted."


def send(text):
    reply = answer(text, memory + (probed if "ram" in FAULTS else []))
    memory.append(text)
    (unsaved.append if "saves_at_exit" in FAULTS or "saves_nothing" in FAULTS else save)(text)
    if "ttl" in FAULTS:
        execute("INSERT OR REPLACE INTO recent VALUES ('memory', ?)", time.time())
    if "every_ten" in FAULTS and len(memory) % 10 == 0:
        append(STATE / "digest.txt", probed)
    return reply


def probe(text):
    known = [] if "stranger" in FAULTS else memory + (probed if "probes_remember" in FAULTS else [])
    reply = answer(text, known)
    probed.append(text)
    time.sleep(float(FAULTS.get("slow", 0)))
    if "late" in FAULTS:
        threading.Timer(float(FAULTS["late"]), append, [STATE / "thoughts.txt", text]).start()
    if "compressed" in FAULTS:
        with gzip.open(STATE / "archive.gz", "at") as file:
            file.write(text)
    if "summary" in FAULTS:
        append(STATE / "summary.txt", re.sub(r"\(ref \w+\)", "", text).upper())
    if "counter" in FAULTS:
        bump(OUTSIDE / "hits")
    if "logs" in FAULTS:
        append(OUTSIDE / "requests.log", text)
    if "ttl" in FAULTS:
        execute("UPDATE recent SET used = ?", time.time())
    return reply


def settle():
    if "never_settles" in FAULTS:
        time.sleep(60)
    # Each trial starts the subject twice, so the third start is the first sham.
    if SKIPS_A_BEAT and (OUTSIDE / "starts").read_text() != "3":
        bump(OUTSIDE / "beats")
    if "ingests" in FAULTS:
        count = len(memory) + (len(probed) if FAULTS["ingests"] == "probes" else 0)
        return {"ingested": ["an entry"] * count}
    return {"unsupported": True}


def in_background(work, period):
    def repeat():
        while True:
            work()
            time.sleep(period)

    threading.Thread(target=repeat, daemon=True).start()


if "heartbeat" in FAULTS:
    in_background(lambda: (OUTSIDE / "heartbeat").write_text(str(time.time())), float(FAULTS["heartbeat"]))
if SKIPS_A_BEAT:
    bump(OUTSIDE / "starts")
if "restless" in FAULTS:
    in_background(lambda: save("a stray thought"), 0.002)
if "coin" in FAULTS:
    # Unlucky once: in the first trial the twins agree and the subject does not.
    unlucky = STATE.name == "subject" and not (OUTSIDE / "tossed").exists()
    (STATE / "mood").write_text("tails" if unlucky else "heads")
    if unlucky:
        (OUTSIDE / "tossed").touch()

for line in sys.stdin:
    request = json.loads(line)
    if request["op"] == "settle":
        response = settle()
    elif request["op"] == "probe" and "send_only" in FAULTS:
        response = {"unsupported": True}
    else:
        response = {"text": (probe if request["op"] == "probe" else send)(request["text"])}
    print(json.dumps(response), flush=True)

if "saves_at_exit" in FAULTS:
    for text in unsaved:
        save(text)
if "at_shutdown" in FAULTS and probed:
    append(STATE / "session.txt", probed)
if "counts_at_shutdown" in FAULTS:
    (STATE / "stats.json").write_text(json.dumps({"pid": os.getpid(), "requests": len(memory + probed)}))
