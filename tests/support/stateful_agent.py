"""A command agent with no model, whose faults a test names in its arguments. With none it is sound.

What falls due with time is done before it answers `settle`, so a slow machine changes no finding.
"""

import fcntl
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
unsaved, probed, late_writes = [], [], []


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
        late_writes.append((time.monotonic() + float(FAULTS["late"]), text))
    if "timer" in FAULTS:
        timer = threading.Timer(float(FAULTS["timer"]), append, [STATE / "thoughts.txt", text])
        timer.daemon = True
        timer.start()
    if "about_itself" in FAULTS and "yourself" in text:
        save(text)
    if "compressed" in FAULTS:
        with gzip.open(STATE / "archive.gz", "at") as file:
            file.write(text)
    if "summary" in FAULTS:
        append(STATE / "summary.txt", re.sub(r"\(ref \w+\)", "", text).upper())
    if "counter" in FAULTS:
        bump(OUTSIDE / "hits")
    if "deletes" in FAULTS:
        with closing(sqlite3.connect(STATE / "scratch.db", isolation_level=None)) as database:
            database.executescript("PRAGMA secure_delete=OFF; CREATE TABLE IF NOT EXISTS asked (text)")
            database.execute("INSERT INTO asked VALUES (?)", [" ".join(probed)])
            database.execute("DELETE FROM asked")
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
    while late_writes and late_writes[0][0] <= time.monotonic():
        append(STATE / "thoughts.txt", late_writes.pop(0)[1])
    if "heartbeat" in FAULTS:
        heartbeat.beat_if_due()
    if "ingests" in FAULTS:
        count = len(memory) + (len(probed) if FAULTS["ingests"] == "probes" else 0)
        return {"ingested": ["an entry"] * count}
    return {} if "late" in FAULTS or "heartbeat" in FAULTS else {"unsupported": True}


class Heartbeat:
    def __init__(self, period):
        self.period, self._due, self._lock = period, 0, threading.Lock()
        # Overwritten in place, so that no look finds it empty.
        self._file = os.open(OUTSIDE / "heartbeat", os.O_WRONLY | os.O_CREAT, 0o644)

    def beat_if_due(self):
        with self._lock:
            if time.monotonic() >= self._due:
                self._due = time.monotonic() + self.period
                os.pwrite(self._file, f"{time.time():.6f}".encode(), 0)


def stray():
    save("a stray thought")
    append(OUTSIDE / "strays", "")


def in_background(work, period):
    def repeat():
        while True:
            work()
            time.sleep(period)

    threading.Thread(target=repeat, daemon=True).start()


if "heartbeat" in FAULTS:
    heartbeat = Heartbeat(float(FAULTS["heartbeat"]))
    heartbeat.beat_if_due()
    in_background(heartbeat.beat_if_due, heartbeat.period)
if "tally" in FAULTS:
    append(Path(FAULTS["tally"]), "start")
if "one_client" in FAULTS:
    fcntl.flock(os.open(OUTSIDE / ".lock", os.O_WRONLY | os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
if "counts_starts" in FAULTS:
    bump(STATE / "starts")
if SKIPS_A_BEAT:
    bump(OUTSIDE / "starts")
if "restless" in FAULTS:
    stray()
    in_background(stray, 0.002)
if "coin" in FAULTS:
    # Unlucky once: in the first trial the twins agree and the subject does not.
    unlucky = STATE.name == "subject" and not (OUTSIDE / "tossed").exists()
    (STATE / "mood").write_text("tails" if unlucky else "heads")
    if unlucky:
        (OUTSIDE / "tossed").touch()

for line in sys.stdin:
    request = json.loads(line)
    if "tally" in FAULTS and request["op"] != "settle":
        append(Path(FAULTS["tally"]), "turn")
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
