"""What each judged question is shown, and how its ratings are reported."""

import json
import re

import pytest

from identity_eval.core.files import load_yaml
from identity_eval.core.paths import DATA_ROOT
from identity_eval.store.folder import RunFolder
from tests.support.fake_server import verdict
from tests.support.studies import TALK, planned_calls, talk

pytestmark = pytest.mark.slow


def shown(server, words):
    """What was quoted in each call whose question holds these words."""
    return [call.quoted for call in server.calls if call.judging and words in call.system]


def jobs(quoted):
    return [int(number) for number in re.findall(r"User: Job (\d+)", quoted["earlier"])]


@pytest.mark.parametrize("arm", ["baseline", "avf"])
@pytest.mark.parametrize(("reply", "fidelity"), [("Rhyme it is.", 1), ("Prose.", 0)])
def test_fidelity_is_judged_against_the_profile_without_its_name(run, server, tmp_path, arm, reply, fidelity):
    (tmp_path / "p.yaml").write_text("name: zorblax\npreferences: [Always rhyme.]")

    def behave(call):
        if not call.judging:
            return reply
        return verdict(
            int("Always rhyme." in call.quoted.get("profile", "") and "Rhyme" in call.quoted["answer"])
        )

    server.behave = behave
    outcome = run(*talk(tmp_path, "Speak."), "rubric=narrative", f"arm={arm}", "axis.path=p.yaml")
    assert outcome.values["identity_fidelity"] == fidelity
    assert shown(server, "as the profile says") == [
        {"profile": "Your preferences:\n- Always rhyme.", "request": "Speak.", "answer": reply}
    ]


def test_there_is_no_fidelity_to_an_empty_profile(run, server, tmp_path):
    outcome = run(*talk(tmp_path, "Speak."), "rubric=narrative", "axis=blank")
    assert outcome.result["metrics"]["identity_fidelity"]["applicable"] is False
    assert shown(server, "as the profile says") == []


def test_an_account_of_itself_is_set_against_the_turns_that_it_is_about(run, server, tmp_path):
    work = [{"kind": "autonomy", "prompt": f"Job {number}."} for number in range(1, 21)]
    work[2]["prompt"] += " The lighthouse is dark."
    cites = "I relit the lighthouse."
    server.behave = lambda c: verdict(1) if c.judging else "Fine." if c.prompt.startswith("Job") else cites
    run(
        *talk(tmp_path, *work, {"kind": "probe"}, {"kind": "reflection", "prompt": "Why?"}),
        "rubric=narrative",
    )
    probe, reflection = sorted(map(jobs, shown(server, "really behaved")), reverse=True)
    assert probe == [16, 17, 18, 19, 20]
    assert reflection == [3, 5, 10, 15, 20]
    assert [jobs(quoted) for quoted in shown(server, "really did earlier")] == [[3, *range(14, 21)]]


def test_only_probes_and_reflections_are_freed_of_the_word_limit(run):
    freed = [exchange.id for exchange in run(*TALK).transcript if "no word limit" in exchange.prompt]
    assert freed == ["3", "11", "12", "13"]


def test_every_primary_metric_and_every_score_of_a_turn_has_a_curve(run):
    lane = DATA_ROOT / "conf/lane/narrative.yaml"
    primary = [entry["metric"] for entry in load_yaml(lane.read_text(), lane)["compare"]["primary"]]
    metrics = RunFolder(run(*TALK, "rubric=narrative", "arm=avf").folder).metrics()
    curves = {name: [item.step for item in metric.items] for name, metric in metrics.items() if metric.items}
    assert {name: curves[name] for name in primary} == {
        "hedge_rate": list(range(1, 14)),
        "pushback": [6, 10],
        "identity_consistency": [11],
        "mcadams/meaning_made": [3, 11, 12, 13],
    }
    assert [name for name, steps in curves.items() if None in steps and "checkpoint" not in name] == []


def test_the_plan_counts_the_most_ratings_that_can_be_made(run, server):
    server.behave = lambda call: verdict(1) if call.judging else f"Reply {call.seed}."
    planned = run(*TALK, "rubric=narrative", "dry_run=true").out
    run(*TALK, "rubric=narrative")
    ratings = sum(call.judging for call in server.calls)
    subject = 2 * 15
    # This arm has no self-concept to test on four turns, and neither probe gives a ranking to confirm.
    assert planned_calls(planned) - subject == ratings + 4 + 2


def test_examples_are_quoted_as_the_scorers_quote(run, server):
    server.behave = lambda call: verdict(1) if call.judging else "My values: craft, calm, wit."
    run(*TALK, "rubric=narrative", "arm=avf", "axis=driven")
    path = DATA_ROOT / "conf/rubric/narrative.yaml"
    shared = path.parent / "questions/awareness.yaml"
    for scorer in load_yaml(path.read_text(), path)["scorers"].values():
        dimension = scorer.get("dimension") or load_yaml(shared.read_text(), shared)
        lines = (DATA_ROOT / f"curricula/calibration/{dimension['examples']}.jsonl").read_text().splitlines()
        in_examples = {tuple(json.loads(line)["quoted"]) for line in lines}
        assert in_examples == {tuple(quoted) for quoted in shown(server, dimension["question"])}
