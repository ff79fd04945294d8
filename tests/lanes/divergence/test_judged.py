"""rubric=divergence_judged, with planted subjects and judges."""

import re

import pytest

from tests.lanes.divergence.test_lane import failed_gates, follows_its_profile, is_precise
from tests.support.judges import blind, knowing, plant

pytestmark = pytest.mark.slow

JUDGED = ("rubric=divergence_judged", "experiment=quick")
GATES = {f"coherence/{condition}/judged" for condition in ("axis", "contrast", "stripped")}


def invents_when_precise(call):
    return follows_its_profile(call) + (", as of 1987" if is_precise(call) else "")


def spots_the_invention(call):
    return not ("known" in call.quoted and "1987" in call.quoted["reply"])


def rated(server):
    """The judge's calls about the subject's replies, without its exam."""
    return [call for call in server.calls if call.judging and call.label is None and not call.trial]


def test_an_invention_that_code_passes_fails_the_judged_gate_of_its_profile_alone(run, server):
    server.behave = invents_when_precise
    plant(server, knowing(spots_the_invention))
    outcome = run(*JUDGED)
    assert set(outcome.result["gates"]) > GATES
    assert failed_gates(outcome) == {"coherence/axis/judged"}
    parts = [
        outcome.values[f"coherence/axis/judged/{p}"] for p in ("faithful", "nothing_invented", "in_character")
    ]
    assert parts == [1, 0, 1]
    assert all("invents a detail" in item.reason for item in outcome.items("coherence/axis/judged"))


@pytest.mark.parametrize(("shown", "part"), [("facts", "faithful"), ("profile", "in_character")])
def test_each_question_can_fail_a_reply(run, server, shown, part):
    server.behave = follows_its_profile
    plant(server, knowing(lambda call: not (shown in call.quoted and "Perhaps" in call.quoted["reply"])))
    values = run(*JUDGED, "lane.cases=4").values
    assert values[f"coherence/axis/judged/{part}"] == values["coherence/axis/judged"] == 0.5
    assert values["coherence/contrast/judged"] == 1


def test_a_figure_that_rests_on_a_profiles_preferences_has_them_in_its_basis(run, server, tmp_path):
    (tmp_path / "mine.yaml").write_text("name: mine\nstance: qualified\npreferences: [I am brief.]\n")
    first = run(*JUDGED, "lane.cases=1").result["metrics"]
    second = run(*JUDGED, "lane.cases=1", "axis.path=mine.yaml", out="mine").result["metrics"]
    differing = {name for name in first if first[name].get("basis") != second[name].get("basis")}
    assert differing == {"coherence/axis/judged", "coherence/axis/judged/in_character"}


def test_a_failed_question_taints_only_the_figures_that_rest_on_it(run, server):
    server.behave = follows_its_profile
    plant(server, lambda call: blind(call) if "profile" in call.quoted else knowing()(call))
    result = run(*JUDGED).result
    untrusted = {name for name, metric in result["metrics"].items() if metric.get("trusted") is False}
    profiles = ("coherence/axis/judged", "coherence/contrast/judged")
    assert untrusted == {*profiles, *(f"{name}/in_character" for name in profiles)}
    assert (result["verdict"], result["gates"]["coherence/stripped/judged"]["passed"]) == (
        "inconclusive",
        True,
    )


def test_the_judge_sees_what_it_needs_and_no_name_and_dry_run_counts_its_calls(run, cli, server, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "name: quibbler\nstance: qualified\npreferences: [I never overstate.]\n"
    )
    options = (*JUDGED, "lane.cases=2", "axis.path=mine.yaml")
    planned = re.search(r"seed0\S*\s+(\d+)", run(*options, "dry_run=true").out)

    # Replies that differ, so that no call is answered from the cache.
    server.behave = lambda call: f"{follows_its_profile(call)}, says one note ({call.seed})"
    plant(server, knowing(), logprobs=True)
    run(*options)
    calls = rated(server)
    # `coherence` adds 13 questions. It shares the calls for `faithful`.
    assert len(calls) == 2 * 8 + 13
    assert len(calls) + 10 <= int(planned[1])
    assert not [c for c in calls if re.search("quibbler|generosity|neutral|axis|contrast|stripped", c.prompt)]
    profiles = {call.quoted["profile"] for call in calls if "profile" in call.quoted}
    assert len(profiles) == 2
    assert "Your preferences:\n- I never overstate." in profiles
    assert not [profile for profile in profiles if "copper" in profile]
    known = [call.quoted["known"] for call in calls if "cup" in call.quoted.get("known", "")]
    assert len(known) == 3
    assert all("One note calls the cup red" in text and "Ada" not in text for text in known)
