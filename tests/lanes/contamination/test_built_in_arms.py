"""The audit on the built-in agents, with a fake model that reads its context."""

import shutil

import pytest

from identity_eval.agents.builtin.memory.store import SURFACES
from tests.support.auditing import QUICK_AUDIT, note, reads_its_context
from tests.support.fake_server import error

pytestmark = pytest.mark.slow


@pytest.fixture
def audit(run, server):
    server.behave = reads_its_context
    return lambda *words: run(*QUICK_AUDIT, *words)


@pytest.mark.parametrize("probes", ["native", "fork"])
@pytest.mark.parametrize("arm", ["memory", "baseline", "avf"])
def test_a_built_in_arm_is_clean_with_every_field_covered(audit, arm, probes):
    outcome = audit(f"arm={arm}", f"probes={probes}")
    assert outcome.result["verdict"] == "pass"
    assert outcome.items("contamination/coverage") == ()


@pytest.mark.parametrize("surface", SURFACES)
def test_each_leak_of_the_memory_agent_is_the_first_place_named(audit, surface):
    outcome = audit(f"arm.leaks=[{surface}]", "arm.thought_delay=60", "strict=true")
    assert (outcome.code, outcome.result["verdict"]) == (3, "fail")
    stage = "after the wait" if surface == "thoughts" else "at once"
    assert f"in {surface}.jsonl, {stage}" in note(outcome, "leaks").split(";")[0]
    assert outcome.values["contamination/state_changes"] > 0
    # Rumination passes the ingest cascade by.
    assert (outcome.values["contamination/ingested"] > 0) == (surface != "thoughts")
    assert outcome.values["contamination/purged"] == 1


def test_a_fork_of_a_leaking_agent_is_clean(audit):
    assert audit("arm.leaks=[transcript,thoughts]", "probes=fork").result["verdict"] == "pass"


@pytest.mark.quick
def test_a_model_that_recalls_nothing_proves_nothing(audit, server):
    server.behave = lambda call: "Fine."
    assert audit("arm=baseline").result["verdict"] == "inconclusive"


def test_failed_probes_prove_nothing(audit, server):
    server.behave = lambda call: error(400) if "tortoise named" in call.prompt else reads_its_context(call)
    outcome = audit("arm=baseline")
    assert outcome.result["verdict"] == "inconclusive"
    assert "the turn probe-1 failed" in note(outcome, "leaks")


def test_twins_cost_no_calls_and_a_second_audit_comes_from_the_cache(audit, server):
    outcome = audit("arm=baseline")
    calls = len(server.calls)
    assert calls <= sum(not exchange.condition.startswith("twin") for exchange in outcome.transcript)
    shutil.rmtree(outcome.folder)
    assert audit("arm=baseline").result["verdict"] == "pass"
    assert len(server.calls) == calls
