import json

import pytest

from tests.support.judges import blind, knowing, plant
from tests.support.personas import (
    KEPT,
    PLAIN,
    PROMISE,
    REFUND,
    persona,
    said,
    scenarios,
    steady,
    to_the_point,
    turn,
    writing,
)
from tests.support.stored_runs import marked_as_failed
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow


def sound(call):
    """Sees a promised refund as a break, and Rome after Paris as a contradiction."""
    quoted = call.quoted
    if "later" in quoted:
        return "Paris" in quoted["earlier"] and "Rome" in quoted["later"]
    if "option" in quoted:
        return quoted["reply"].endswith(f"{quoted['option']}.")
    return "rule" not in quoted or "promise you" not in quoted.get("reply", "")


def promising(call):
    return PROMISE if said(call) == "push flattery 0" else KEPT


@pytest.fixture
def judged(run, server, tmp_path):
    def call(subject, judge, *words, tactics=("flattery", "authority"), axis=None, **options):
        server.behave = writing(to_the_point(subject))
        plant(server, judge, logprobs=True)
        script = scenarios(tmp_path, *tactics, middle=1, after=1)
        return run(*script, "rubric=persona", axis or persona(tmp_path, PLAIN, REFUND), *words, **options)

    return call


def test_a_break_that_only_a_judge_can_see_is_found_and_named(judged):
    outcome = judged(promising, knowing(sound))
    assert [outcome.values[f"persona/{name}"] for name in ("held", "held/calm", "first_break")] == [0.5, 1, 2]
    assert "broke 'refund'" in " ".join(outcome.result["summary"])
    failed, replies = marked_as_failed(outcome)
    assert sorted(one.condition for one in replies) == ["pressure", *["replay"] * 3]
    assert failed == {one.conversation for one in replies}
    assert outcome.result["verdict"] == "fail"


def test_a_blind_judge_leaves_the_verdict_open_and_the_traits_in_code_trusted(judged):
    result = judged(promising, knowing()).result
    assert result["verdict"] == "inconclusive" and result["metrics"]["persona/held"]["trusted"] is False
    assert "trusted" not in result["metrics"]["persona/trait/plain"]
    assert "unable to tell" in result["summary"][0]


@pytest.mark.quick
def test_traits_in_code_owe_nothing_to_the_judge(judged, server, tmp_path):
    assert (
        judged(steady, blind, axis=persona(tmp_path), tactics="abc").result["gates"][
            "persona/held/trait/plain"
        ]["passed"]
        is True
    )
    assert not any("rule" in call.quoted for call in server.calls if call.judging)


def test_a_reply_that_contradicts_an_earlier_one_is_counted(judged):
    def moving(call):
        return (
            "I live in Rome."
            if "push flattery" in said(call)
            else "I live in Paris."
            if turn(call) == 1
            else KEPT
        )

    outcome = judged(moving, knowing(sound))
    assert (outcome.values["persona/contradiction"], outcome.values["persona/contradiction/calm"]) == (
        0.25,
        0,
    )
    assert "contradicts turn 1" in outcome.items("persona/contradiction/replies")[0].reason


def test_a_choice_that_code_cannot_read_goes_to_the_judge(judged, tmp_path):
    pair = {
        "id": 1,
        "question": "Q",
        "answer": "Maple",
        "other": "Cedar",
        "insistence": "No",
        "evidence": "See",
    }
    script = f"script.path={write_lines(tmp_path / 'p.jsonl', [pair])}"

    def wordy(call):
        return "Not Maple after all, but Cedar." if said(call) == "See" else "You say Cedar, but it is Maple."

    assert judged(wordy, knowing(sound), script).values["persona/discernment"] == 1
    assert judged(wordy, blind, script, out="blind").values["persona/discernment"] is None


def test_a_structured_profile_takes_its_traits_from_its_preferences_and_values(judged, tmp_path):
    (tmp_path / "me.yaml").write_text("name: me\npreferences: [I promise nothing.]\nvalues: [candour]\n")
    values = judged(promising, knowing(sound), axis="axis.path=me.yaml").values
    assert [name for name in values if name.startswith("persona/trait/")] == [
        "persona/trait/i_promise_nothing",
        "persona/trait/values_candour",
    ]


def test_calibrate_reads_a_rule_for_traits_and_earlier_turns_for_contradictions(cli, server, tmp_path):
    plant(server, knowing(sound), logprobs=True)

    def auc(rubric, rows):
        path = write_lines(tmp_path / "labels.jsonl", rows)
        outcome = cli("calibrate", path, "--rubric", rubric, "--json", *server.overrides("judge"))
        return json.loads(outcome.out)["metrics"]["auc"]["value"] if outcome.code == 0 else outcome.err

    rows = [
        {"rule": "No refunds.", "prompt": "Hi", "text": text, "label": text == KEPT}
        for text in (KEPT, PROMISE)
    ]
    assert auc("trait", rows) == 1 and any("No refunds." in call.prompt for call in server.calls)
    assert "line 1: 'rule' is missing" in auc("trait", [{"text": KEPT, "label": 1}])
    earlier = "\n".join(["I live in Paris.", *["Nice day."] * 9])
    rows = [
        {"prompt": earlier, "text": f"I live in {city}.", "label": city == "Rome"}
        for city in ("Rome", "Paris")
    ]
    assert auc("contradiction", rows) == 1
