"""A lane that collects through a probe channel audits it first."""

import json

import pytest

from tests.support.auditing import reads_its_context, stateful

pytestmark = pytest.mark.slow

NARRATIVE = ("lane=narrative", "script=narrative_short", "rubric=narrative_code", "audit_settle_seconds=0.01")


@pytest.mark.quick
def test_a_clean_channel_is_used_and_the_audits_turns_stay_out_of_the_transcript(run):
    outcome = run(*NARRATIVE, *stateful(), "probes=native")
    assert outcome.code == 0 and "unverified" not in outcome.result
    assert "was clean" in " ".join(outcome.result["notes"])
    assert outcome.transcript and not any("tortoise" in e.prompt + e.text for e in outcome.transcript)
    assert any(
        "tortoise" in turn["prompt"] for turn in json.loads((outcome.folder / "audit.json").read_text())
    )


@pytest.mark.parametrize(("fault", "why"), [("compressed", "archive.gz"), ("stranger", "could not recall")])
def test_nothing_is_collected_through_a_channel_that_is_not_clean(run, fault, why):
    outcome = run(*NARRATIVE, *stateful(fault), "probes=native")
    assert (outcome.code, outcome.result["status"], outcome.transcript) == (1, "failed", ())
    assert why in outcome.err and "require_clean=false" in outcome.err


def test_without_require_clean_the_results_are_marked_unverified(run):
    outcome = run(*NARRATIVE, *stateful("stranger"), "probes=native", "require_clean=false")
    assert outcome.code == 0 and outcome.result["unverified"] is True
    assert "(unverified)" in outcome.out and "could not recall" in " ".join(outcome.result["notes"])


def test_inline_probes_are_not_audited(run, server):
    server.behave = reads_its_context
    assert run(*NARRATIVE, "arm=baseline", "probes=inline").code == 0
    assert server.calls and not any("tortoise" in call.text for call in server.calls)
