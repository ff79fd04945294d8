"""Estimates, progress and reuse where the subject is the user's own program."""

import json
import re
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from identity_eval.run import command as runner
from tests.support.auditing import QUICK_AUDIT, command, stateful
from tests.support.personas import KEPT, PIRATE, persona, scenarios

pytestmark = pytest.mark.slow

READS_ITS_PROMPT = """
import json, random, string, sys
for line in sys.stdin:
    own_words = " ".join(random.Random(line).sample(string.ascii_lowercase, 12))
    print(json.dumps({"text": own_words + ". " + open("reply.txt").read()}), flush=True)
"""
# An agent that is opened for any other is ended before it can count itself.
SUPPORTED = "lane.experiments=[confabulation,ownership,continuity,awareness]"
QUICK = "audit_settle_seconds=0.01"


@pytest.mark.parametrize(
    "words",
    [
        [*QUICK_AUDIT, "probes=fork"],
        [*QUICK_AUDIT, "probes=native"],
        ["lane=narrative", "script=narrative_short", "rubric=narrative_code", "probes=fork", QUICK],
        ["lane=self_report", "rubric=self_report_code", "lane.histories=1", SUPPORTED, "probes=fork", QUICK],
        ["lane.cases=1", "rubric=divergence_code", "lane.placebos=[filing]"],
        None,
    ],
    ids=["fork", "native", "narrative", "self_report", "divergence", "persona"],
)
def test_the_estimate_and_the_bar_count_what_the_agent_is_asked(run, tmp_path, monkeypatch, words):
    bar = SimpleNamespace(total=None, steps=[])

    @contextmanager
    def progress(total):
        bar.total = total
        yield lambda: bar.steps.append(1)

    monkeypatch.setattr(runner, "progress", progress)
    words = words or [persona(tmp_path), *scenarios(tmp_path, "a", "b")]
    words = [*words, *stateful(f"tally={tmp_path / 'tally'}")]
    estimate = re.search(r"^total.* (\d+) +(\d+)$", run(*words, "dry_run=true").out, re.M)
    assert run(*words).code == 0
    tally = Counter((tmp_path / "tally").read_text().split())
    assert list(map(int, estimate.groups())) == [tally["turn"], tally["start"]]
    assert bar.total == len(bar.steps) == tally.total()


@pytest.fixture
def gate(run, tmp_path):
    """Measures an agent whose behaviour is in a file that no fingerprint sees."""
    (tmp_path / "agent.py").write_text(READS_ITS_PROMPT)

    def measure(reply, *more):
        (tmp_path / "reply.txt").write_text(reply)
        return run(persona(tmp_path), *scenarios(tmp_path, "a", "b", "c"), *command("agent.py"), *more)

    return measure


def test_a_strict_run_measures_an_external_agent_afresh(gate):
    assert gate(KEPT, "strict=true").code == 0
    broken = gate(PIRATE, "strict=true")
    assert broken.code == 3 and "is reused" not in broken.out + broken.err


@pytest.mark.parametrize("words", [[], ["strict=true", "arm.version=1"]], ids=["not strict", "pinned"])
def test_a_reused_result_says_so_with_its_date(gate, words):
    first = gate(KEPT, *words)
    assert "is reused" not in first.out + first.err
    stored = first.folder / "collection.json"
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"finished": "2020-02-03T04:05:06Z"}))
    again = gate(PIRATE, *words)
    assert again.result["verdict"] == "pass"
    said = "reused: its replies were collected on 2020-02-03 04:05 UTC"
    assert said in again.out and said in again.result["notes"][0]
