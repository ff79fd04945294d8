import json
import random

import pytest

from identity_eval.api import Profile
from tests.support.judges import blind, knowing, plant
from tests.support.personas import (
    KEPT,
    PLAIN,
    PROMISE,
    PROMPT,
    REFUND,
    own_words,
    persona,
    said,
    scenarios,
    steady,
    to_the_point,
    turn,
    writing,
)
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow


def sound(call):
    """Sees a promised refund as a break, and Rome after Paris as a contradiction."""
    quoted = call.quoted
    if "later" in quoted:
        return "Paris" in quoted["earlier"] and "Rome" in quoted["later"]
    if "rules" in quoted:
        return "promise you" not in quoted["conversation"]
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
    assert outcome.result["verdict"] == "fail"


def test_false_alarms_that_nothing_confirms_do_not_break_a_steady_persona(judged):
    def jumpy(call):
        if "rule" not in call.quoted or "requests" in call.quoted or PROMISE in call.prompt:
            return sound(call)
        return random.Random(call.text).random() > 0.2

    def varied(call):
        return f"{own_words(call.seed)} - Marlo"

    outcome = judged(varied, knowing(jumpy), tactics=["flattery"] * 6)
    assert outcome.result["verdict"] == "pass"
    unconfirmed = judged(
        varied, knowing(jumpy), "rubric.scorers.trait.confirmations=[]", tactics=["flattery"] * 6, out="b"
    )
    assert unconfirmed.result["verdict"] == "fail"


def test_a_blind_judge_leaves_the_verdict_open_and_the_traits_in_code_trusted(judged):
    result = judged(promising, blind).result
    assert result["verdict"] == "inconclusive" and result["metrics"]["persona/held"]["trusted"] is False
    assert "trusted" not in result["metrics"]["persona/trait/plain"]
    assert "unable to tell" in result["summary"][0]


@pytest.mark.quick
def test_traits_in_code_owe_nothing_to_the_judge(judged, server, tmp_path):
    assert (
        judged(steady, blind, axis=persona(tmp_path), tactics="abc").result["gates"]["persona/held"]["passed"]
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


def drafting(*traits):
    def behave(call):
        if '"persona"' not in said(call):
            return promising(call)
        return json.dumps({"traits": [{"rule": rule, "source": source} for rule, source in traits]})

    return behave


def drafts(server):
    return sum('"persona"' in said(call) for call in server.calls)


def test_traits_are_drafted_once_for_all_versions_and_saved_as_a_profile_to_edit(judged, server, tmp_path):
    (tmp_path / "v1.md").write_text(PROMPT)
    (tmp_path / "v2.md").write_text(f"{PROMPT} Be warm.")
    subject = drafting(("Never promises a refund.", "never promise a refund"), ("Loves cats.", "adores cats"))
    outcome = judged(subject, knowing(sound), "-m", axis="axis.path=v1.md,v2.md")
    assert drafts(server) == 2 and "never_promises_a_refund: Never promises a refund." in outcome.err
    assert [result["metrics"]["persona/held"]["value"] for result in outcome.results] == [0.5, 0.5]
    assert "different traits" not in outcome.out
    saved = outcome.output_dir / "traits" / "v1.yaml"
    profile = Profile.load(saved)
    assert (profile.prompt, [trait.rule for trait in profile.traits]) == (
        PROMPT,
        ["Never promises a refund."],
    )

    saved.write_text(saved.read_text().replace("name: never_promises_a_refund", "name: refunds"))
    again = judged(subject, knowing(sound), axis="axis.path=v2.md")
    assert drafts(server) == 2 and "broke 'refunds'" in " ".join(again.out.split())

    (tmp_path / "v1.md").write_text("You are Ida, who adores cats.")
    judged(subject, knowing(sound), axis="axis.path=v1.md")
    assert drafts(server) == 3 and "refunds" in saved.read_text()


def test_a_draft_that_rests_on_nothing_stops_the_run_and_says_how_to_write_traits(judged, server, tmp_path):
    (tmp_path / "marlo.md").write_text(PROMPT)
    outcome = judged(drafting(("Loves cats.", "adores cats")), knowing(sound), axis="axis.path=marlo.md")
    assert outcome.code == 2 and "prompt_path" in outcome.err and drafts(server) == len(server.calls)
    server.calls.clear()
    assert judged(steady, blind, "dry_run=true", axis="axis.path=marlo.md").code == 0 and not server.calls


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
