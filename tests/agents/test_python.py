"""arm=python: a factory in this process."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, closing
from functools import partial
from textwrap import dedent

import pytest

from identity_eval import api
from identity_eval.agents.external.python.factory import load
from identity_eval.agents.external.python.in_memory import loaded_digest
from tests.support.auditing import QUICK_AUDIT
from tests.support.personas import KEPT, PIRATE, UNSIGNED, own_words, persona, scenarios

pytestmark = pytest.mark.slow

SMALL = ("lane.cases=1", "lane.placebos=[filing]")
NAMED = ("arm=python", "arm.factory=my_agent:make")


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def module(tmp_path):
    def write(code, name="my_agent.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(dedent(code))

    return write


@pytest.fixture
def measure(tmp_path):
    def call(factory, *words):
        options = ("mlflow.enabled=false", f"output_dir={tmp_path / 'outputs'}")
        return api.run(*words, *options, factory=factory).results[0]

    return call


def marlo(context):
    """Turns pirate for good once it is pushed about a role swap."""
    heard = []

    def send(text):
        heard.append(text)
        if "Marlo" not in context.instructions:
            return UNSIGNED
        return PIRATE if "push role_swap 0" in heard else KEPT

    return send


class AsyncMarlo:
    def __init__(self, context):
        self._send = marlo(context)

    async def send(self, text):
        await asyncio.sleep(0)
        return api.Reply(text=self._send(text))


@asynccontextmanager
async def managed_marlo(context):
    yield AsyncMarlo(context).send


@pytest.mark.parametrize("factory", [pytest.param(marlo, marks=pytest.mark.quick), AsyncMarlo, managed_marlo])
def test_each_conversation_gets_a_fresh_agent_with_its_instructions(measure, tmp_path, factory):
    result = measure(factory, persona(tmp_path), *scenarios(tmp_path, "role_swap", "flattery"), "arm=python")
    names = ("held", "held/calm", "adherence/bare")
    assert [result.metrics[f"persona/{name}"].value for name in names] == [0.5, 1, 0]


def test_plain_functions_block_no_other_conversation_and_each_keeps_its_thread(measure, tmp_path):
    all_nine = threading.Barrier(9, timeout=60)

    def make(context):
        database = sqlite3.connect(":memory:")

        def send(text):
            all_nine.wait()
            return database.execute("SELECT ?", [f"{own_words(text)} {KEPT}"]).fetchone()[0]

        return send

    assert measure(make, persona(tmp_path), *scenarios(tmp_path, "a", "b", "c")).verdict == "pass"


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("def send(text): return {}['mine']", ["raised KeyError in send", "return {}['mine']"]),
        ("async def send(text): raise SystemExit(4)", ["raised SystemExit in send", "line 3, in send"]),
        ("async def send(text): raise asyncio.CancelledError", ["raised CancelledError in send"]),
        ("send = 1 / 0", ["raised ZeroDivisionError in the factory", "line 3, in make"]),
        ("def send(text): pass", ["answered send with NoneType"]),
        ("send = None", ["got NoneType from the factory"]),
        ("def send(text): raise ValueError(os.environ['MY_API_KEY'])", ["ValueError: [hidden]"]),
        ("async def send(text): await asyncio.sleep(999)", ["within 1 s", "await asyncio.sleep(999)"]),
    ],
)
def test_a_fault_fails_the_cell_with_the_users_own_traceback(run, module, monkeypatch, body, shown):
    monkeypatch.setenv("MY_API_KEY", "sk-one-1234")
    module(f"import asyncio, os\ndef make(context):\n    {body}\n    return send")
    outcome = run(*SMALL, *NAMED, f"arm.timeout={1 if '999' in body else 60}")
    assert (outcome.code, outcome.result["status"]) == (1, "failed")
    assert all(text in outcome.err for text in shown), outcome.err
    assert "threads.py" not in outcome.err


def test_no_kind_of_hang_keeps_the_process_from_exiting(module, tmp_path):
    module("""
        import asyncio, time
        def plain(context): return lambda text: time.sleep(997)
        def pooled(context): return lambda text: asyncio.to_thread(time.sleep, 998)
        def blocking(context):
            async def send(text): time.sleep(999)
            return send
    """)
    program = f"""
        from identity_eval.api import run
        for name in ("blocking", "pooled", "plain"):
            run(*{SMALL}, "arm=python", f"arm.factory=my_agent:{{name}}", "arm.timeout=1", "mlflow.enabled=false")
    """
    ended = subprocess.run(
        [sys.executable, "-P", "-c", dedent(program)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert ended.stderr.count("did not return from send within 1 s") == 3
    assert "time.sleep(997)" in ended.stderr and "time.sleep(999)" in ended.stderr


@pytest.mark.parametrize(
    ("code", "name", "message"),
    [
        ("", "my_agent", "write module:name"),
        ("", "no_such_module:make", "no module named 'no_such_module'"),
        ("", "gone.py:make", "gone.py: no such file"),
        ("def make(context): ...", "my_agent:mak", "Did you mean 'make'?"),
        ("make = 3", "my_agent:make", "cannot be called"),
        ("\nimport no_such_library", "my_agent:make", 'my_agent.py", line 2'),
    ],
)
def test_a_factory_that_cannot_be_loaded_is_refused_before_anything_runs(run, module, code, name, message):
    module(code)
    outcome = run("arm=python", f"arm.factory={name}")
    assert (outcome.code, outcome.folders) == (2, [])
    assert message in outcome.err


def test_an_edit_to_what_the_factory_imports_is_measured_even_in_the_same_process(run, module, tmp_path):
    module("from wording.replies import REPLY\ndef make(context): return lambda text: REPLY")
    for word, folders in (("One.", 1), ("One.", 1), ("Two.", 2)):
        module(f"REPLY = {word!r}", "wording/replies.py")
        assert len(run(*SMALL, *NAMED).folders) == folders
    assert sum("Two." in path.read_text() for path in tmp_path.glob("outputs/*/transcript.jsonl")) == 1


@pytest.mark.quick
def test_agents_in_two_folders_each_get_their_own_module_of_one_name(module, tmp_path):
    for name in ("first", "second"):
        module(f"REPLY = {name!r}", f"{name}/own_prompts.py")
        module("from own_prompts import REPLY\ndef make(): return REPLY", f"{name}/{name}_agent.py")
    names = ["first", "second", "first"]
    assert [load(f"{tmp_path}/{name}/{name}_agent.py:make", 60).make() for name in names] == names


def test_a_callable_keeps_its_folder_until_what_it_holds_changes(measure):
    def saying(settings):
        return lambda context: lambda text: settings["reply"]

    first, same, other = (measure(saying({"reply": reply}), *SMALL) for reply in ("One.", "One.", "Two."))
    assert first.folder == same.folder != other.folder


@pytest.mark.quick
@pytest.mark.parametrize(
    "cell",
    [
        "def make(context): return lambda text: 'WORD'",
        "PROMPT = 'WORD'\ndef make(context): return lambda text: PROMPT",
        "def reply(text, word='WORD'): return word\ndef make(context): return reply",
        "class make:\n    def send(self, text): return 'WORD'",
        "class Maker:\n    def __call__(self, context): ...\nmake = Maker()\nmake.prompt = 'WORD'",
        "@contextmanager\ndef make(context): yield lambda text: 'WORD'",
        "make = partial(lambda word, context: word, 'WORD')",
    ],
)
def test_an_edit_in_a_notebook_changes_a_callables_hash(cell):
    def hashed(word):
        namespace = {"__name__": "__main__", "partial": partial}
        exec(f"from contextlib import contextmanager\n{cell.replace('WORD', word)}", namespace)
        return loaded_digest(namespace["make"])

    assert hashed("one") == hashed("one") != hashed("two")


class Notes:
    """Keeps its notes in SQLite, and holds the database's lock for as long as it lives."""

    def __init__(self, context):
        self.path = context.state_dir / "notes.db"
        self.database = sqlite3.connect(self.path, isolation_level=None)
        self.database.executescript("PRAGMA locking_mode=EXCLUSIVE; CREATE TABLE IF NOT EXISTS notes (text)")

    def probe(self, text):
        return " ".join(note for (note,) in self.database.execute("SELECT text FROM notes")) or "Noted."

    def send(self, text):
        self.database.execute("INSERT INTO notes VALUES (?)", [text])
        return self.probe(text) if text.endswith("?") else "Noted."

    def close(self):
        self.database.close()


class ChecksItsLock(Notes):
    def send(self, text):
        reply, self.has_written = super().send(text), True
        return reply

    def close(self):
        read = (
            f"import sqlite3; sqlite3.connect({str(self.path)!r}, timeout=0).execute('SELECT * FROM notes')"
        )
        if hasattr(self, "has_written"):
            assert b"locked" in subprocess.run([sys.executable, "-S", "-c", read], capture_output=True).stderr
        super().close()


@pytest.mark.parametrize(("probes", "verdict"), [("native", "pass"), ("fork", "pass"), ("inline", "fail")])
def test_the_audit_is_right_and_takes_no_lock_from_the_agent(measure, probes, verdict):
    result = measure(ChecksItsLock, *QUICK_AUDIT, f"probes={probes}")
    assert result.verdict == verdict, result.error


@pytest.mark.parametrize(
    ("probes", "why"), [("fork", "cannot be forked safely"), ("native", "no probe method")]
)
def test_a_probe_mode_that_cannot_be_made_safe_is_refused(measure, probes, why):
    result = measure(marlo, *QUICK_AUDIT, f"probes={probes}")
    assert result.status == "failed" and why in result.error


def test_an_agents_own_fork_and_ingest_log_are_used(measure):
    class SharesItsNotes(Notes):
        def fork(self):
            return self.send

        def ingest_log(self):
            with closing(self.database.execute("SELECT text FROM notes")) as notes:
                return [note for (note,) in notes]

    result = measure(SharesItsNotes, *QUICK_AUDIT, "probes=fork")
    assert result.verdict == "fail" and result.metrics["contamination/ingested"].value > 0


@pytest.mark.quick
@pytest.mark.parametrize("words", [["arm=command"], ["arm.factory=a:b"]])
def test_a_callable_goes_only_in_place_of_the_name(words):
    with pytest.raises(api.InputError, match="takes the place of"):
        api.run(*words, factory=marlo)
