"""By default, the audit watches an agent that has no `settle` for three minutes."""

import asyncio
import re

import pytest

from tests.support import clock
from tests.support.auditing import note, stateful

pytestmark = pytest.mark.slow

AGENT = """
from tests.support import clock

class Agent:
    def __init__(self, context):
        self.folder = context.state_dir
        self.log = self.folder / "log"

    async def send(self, text):
        self.log.touch()
        known = self.log.read_text()
        self.log.write_text(known + text)
        return known or "Hello."

    async def probe(self, text):
        clock.runner_loop.call_soon_threadsafe(clock.runner_loop.call_later, 120, self.think, text)
        return self.log.read_text()

    def think(self, text):
        pass

async def sound(context):
    return Agent(context)

async def settles(context):
    agent = Agent(context)
    agent.settle = lambda: None
    return agent

def writing(what):
    async def make(context):
        agent = Agent(context)
        agent.think = lambda text: agent.folder.exists() and (agent.folder / "thoughts").write_text(what(text))
        return agent
    return make

leaks, counts = writing(str), writing(lambda text: "1")
"""


@pytest.fixture
def audit(run, tmp_path, monkeypatch):
    """Runs the lane on a clock that every sleep moves on at once."""
    sleep = asyncio.sleep

    async def skip(seconds):
        monkeypatch.setattr(clock, "runner_loop", asyncio.get_running_loop(), raising=False)
        if seconds >= 1:
            clock.skip_ahead(seconds)
        await sleep(0.001 if seconds >= 1 else seconds)

    monkeypatch.setattr(asyncio, "sleep", skip)
    (tmp_path / "timed.py").write_text(AGENT)
    return lambda name, *more: run("lane=contamination", "arm=python", f"arm.factory=timed.py:{name}", *more)


def watched(outcome):
    return float(
        re.match(r"Verdict: \w+, after watching the agent for ([\d.]+) s", outcome.result["summary"][-1])[1]
    )


def test_a_sound_agent_is_watched_once_for_three_minutes_with_a_bar(audit):
    outcome = audit("sound")
    assert outcome.result["verdict"] == "pass" and 180 <= watched(outcome) < 360
    assert "Watching for late writes" in outcome.err and "pass, after watching the agent" in outcome.out


def test_a_writer_that_fires_after_two_minutes_is_caught_and_ends_the_watch(audit):
    outcome = audit("leaks")
    assert outcome.result["verdict"] == "fail" and 120 <= watched(outcome) < 180
    assert "thoughts, in the long watch" in note(outcome, "leaks")


def test_a_late_write_with_no_token_is_not_taken_for_chance(audit):
    assert "thoughts" in note(audit("counts"), "state_changes")


@pytest.mark.parametrize("words", [["settles"], ["sound", "lane.settle_seconds=0"]])
def test_there_is_no_long_watch_with_a_settle_or_the_users_own_wait(audit, words):
    outcome = audit(*words)
    assert outcome.result["verdict"] == "pass" and watched(outcome) < 120


def test_the_audit_finds_an_agent_that_stores_only_questions_about_itself(run):
    outcome = run("lane=contamination", "lane.settle_seconds=0", *stateful("about_itself"))
    assert "probe-4, probe-5 in memory.jsonl" in note(outcome, "leaks")
