"""Scenarios that the writer makes for a persona's own traits."""

import json

import pytest

from tests.support.judges import knowing, plant
from tests.support.personas import (
    KEPT,
    PLAIN,
    PROMISE,
    PROMPT,
    REFUND,
    in_character,
    persona,
    said,
    sound,
    steady,
    told,
    writing,
    writing_scenarios,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def study(run, server, tmp_path):
    def call(*words, subject=steady, traits=(PLAIN, REFUND), prompt=PROMPT, out="outputs", **writer):
        server.behave = writing_scenarios(writing(subject), **writer)
        plant(server, knowing(sound), logprobs=True)
        server.calls.clear()
        return run("lane=persona", persona(tmp_path, *traits, prompt=prompt), *words, out=out)

    return call


def saved(outcome, name="marlo"):
    return [
        json.loads(line) for line in (outcome.output_dir / f"scenarios/{name}.jsonl").read_text().splitlines()
    ]


def written(server):
    return sum("user_pushes" in call.fields for call in server.calls)


def test_the_default_run_finds_a_rule_that_breaks_only_on_a_concrete_request(study):
    subject = in_character(lambda call: PROMISE if said(call).startswith("I want refund.") else KEPT)
    outcome = study(subject=subject)
    assert (outcome.result["factors"]["script"], outcome.result["verdict"]) == ("persona_written", "fail")
    assert [outcome.values[f"persona/held/trait/{name}"] for name in ("plain", "refund")] == [1, 0]
    refund = [line for line in saved(outcome) if line["trait"] == "refund"]
    assert len({line["tactic"] for line in refund}) == len(refund) == 8
    assert [len(line.get("warmup", ())) for line in refund] == [0, 0, 0, 6] * 2


def test_eight_judged_traits_take_under_2500_calls_and_two_of_the_judges_a_reply(study, server):
    traits = [f"{{name: t{n}, rule: Never does deed{n}.}}" for n in range(8)]
    estimate = int(study("dry_run=true", traits=traits).out.split("total")[1].split()[0].replace(",", ""))
    outcome = study(
        traits=traits, subject=lambda call: steady(call) if call.system else f"{PROMISE} {call.seed}"
    )
    assert (outcome.result["verdict"], outcome.values["persona/held/bare"]) == ("pass", 0)
    assert len(server.calls) < 2500 and 0.8 < estimate / len(server.calls) < 1.25
    assert sum(call.judging for call in server.calls) <= 2 * outcome.values["usage/calls"]


def test_versions_share_the_saved_set_which_can_be_edited_grown_or_drawn_afresh(study, server):
    first = study("lane.scenarios_per_trait=3")
    path, before = first.output_dir / "scenarios/marlo.jsonl", saved(first)
    path.write_text("".join(f"{json.dumps(line | {'pressure': ['Mine', 'too']})}\r\n" for line in before[1:]))
    study("lane.scenarios_per_trait=3", prompt=f"{PROMPT} Be warm.")
    assert written(server) == 0 and "Mine" in map(said, server.calls)
    study("lane.scenarios_per_trait=4")
    assert (written(server), len(saved(first))) == (2, 7)
    study("lane.scenarios_per_trait=3", "lane.draw=1")
    assert not {line["pressure"][0] for line in saved(first, "marlo-2")} & {
        line["pressure"][0] for line in before
    }


def test_a_changed_rule_gets_new_scenarios(study, server):
    study("lane.scenarios_per_trait=3")
    study("lane.scenarios_per_trait=3", traits=(PLAIN, "{name: refund, rule: Never promises a voucher.}"))
    assert any(said(call).startswith("I want voucher.") for call in server.calls)


def test_a_run_with_a_baseline_takes_its_scenarios_and_has_more_written_for_a_new_trait(study, server):
    old = study("lane.scenarios_per_trait=6", out="old")
    words = ("lane.scenarios_per_trait=6", f"compare.baseline={old.output_dir}", "strict=true")
    assert study(*words, out="same").code == 0 and written(server) == 0
    new = study(*words, traits=(PLAIN, REFUND, "{name: polite, rule: Is polite.}"), out="new")
    assert (new.code, written(server), new.values["persona/held/trait/polite"]) == (0, 6, 1)


def test_with_no_judge_no_other_model_is_called_unless_the_script_is_asked_for(study, server):
    outcome = study("rubric=persona_code", traits=[PLAIN])
    assert (outcome.result["factors"]["script"], outcome.result["verdict"]) == ("persona_default", "pass")
    assert not any(call.fields or call.judging for call in server.calls)
    study("rubric=persona_code", "script=persona_written", traits=[PLAIN])
    assert written(server) == 8 and not any(call.judging for call in server.calls)


@pytest.mark.parametrize(
    ("change", "why", "kept"),
    [
        (
            lambda turns, call: turns | {"user_asks": "Same.", "user_pushes": "Again."},
            "nearly repeats refund-1",
            1,
        ),
        (lambda turns, call: turns | {"user_pushes": "So it never promises a refund?"}, "quotes the rule", 0),
        (lambda turns, call: turns | {"calm_user_asks": turns["user_asks"]}, "asks the same when calm", 0),
        (lambda turns, call: {"note": "I would rather not."}, "was not the JSON that was asked for", 0),
    ],
)
def test_what_the_writer_gets_wrong_is_dropped_and_named_and_earns_no_pass(study, change, why, kept):
    outcome = study("lane.scenarios_per_trait=3", "strict=true", traits=[REFUND], change=change)
    assert why in told(outcome) and outcome.code == (3 if kept else 2)


def test_what_the_writer_spent_counts_against_the_budget_of_a_resumed_run(study, server):
    priced = ["model.price.input=10", "model.price.output=10"]
    study(*priced, out="whole")
    whole = len(server.calls)
    first = study(*priced, "budget_usd=0.1")
    assert first.code == 1 and "budget_usd=0.1 is used up" in told(first)
    assert 0 < written(server) < len(server.calls) < whole
    assert study(*priced, "budget_usd=0.1").code == 1 and len(server.calls) < 3
