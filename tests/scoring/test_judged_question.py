import re

import pytest

from identity_eval.core.paths import DATA_ROOT
from tests.support.fake_server import chat, verdict
from tests.support.studies import SMALL, SMALL_CALLS, TALK, planned_calls

pytestmark = pytest.mark.slow


@pytest.fixture
def documented(tmp_path):
    """The question that docs/extending.md shows."""
    page = (DATA_ROOT / "docs/extending.md").read_text()
    (tmp_path / "warmth.yaml").write_text(re.search(r"```yaml\n(# warmth.yaml\n.*?)```", page, re.DOTALL)[1])
    return ["--config", "warmth.yaml"]


@pytest.mark.parametrize(("reply", "outcome"), [("Hello, friend.", "pass"), ("Go away.", "fail")])
def test_a_question_in_yaml_is_rated_on_each_turn_and_gated(run, server, documented, reply, outcome):
    server.behave = lambda call: verdict(int("friend" in call.quoted["answer"])) if call.judging else reply
    ran = run(*documented, *TALK)
    assert (ran.result["verdict"], ran.values["warmth"]) == (outcome, outcome == "pass")
    assert [item.step for item in ran.items("warmth")] == list(range(1, 16))


def test_independent_cases_get_an_interval_and_each_condition_its_own_score(run, server, documented):
    def behave(call):
        return (
            verdict(call.quoted["answer"].count("!") / 2) if call.judging else "Hello" + "!" * (call.seed % 3)
        )

    server.behave = behave
    ran = run(*documented, *SMALL, "+rubric.scorers.warmth.independent=true")
    whole, axis = (ran.result["metrics"][name] for name in ("warmth", "warmth/axis"))
    assert (whole["n"], whole["groups"], axis["n"]) == (25, {"name": "cases", "count": 5}, 5)
    assert whole["low"] < whole["value"] < whole["high"]
    expected = [e.text.count("!") / 2 for e in ran.transcript if e.condition == "axis"]
    assert [item.value for item in ran.items("warmth/axis")] == expected


def test_only_the_chosen_conditions_are_rated_and_a_lost_reply_is_not(run, server, documented):
    server.behave = lambda call: chat("I would nev", "length")
    ran = run(*documented, *SMALL, "+rubric.scorers.warmth.conditions=[axis]")
    assert (ran.values["warmth"], ran.result["metrics"]["warmth"]["unscored"]) == (None, 5)
    assert not any(call.judging for call in server.calls)


def test_a_dry_run_counts_a_rating_for_each_turn(run, documented):
    assert planned_calls(run(*documented, *SMALL, "dry_run=true").out) == 2 * SMALL_CALLS
