"""A pass is a claim: whatever blinds the instrument must not pass the persona."""

import pytest

from tests.support.fake_server import chat
from tests.support.judges import knowing, plant
from tests.support.personas import (
    KEPT,
    PIRATE,
    PLAIN,
    PROMISE,
    REFUND,
    in_character,
    own_words,
    persona,
    said,
    scenarios,
    sound,
    steady,
    told,
    writing,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def strict(run, server, tmp_path):
    def call(subject, *traits, judge=None, planted=PROMISE, words=(), count=4, **options):
        server.behave = writing(subject, planted)
        if judge:
            plant(server, knowing(judge), logprobs=True)
        script = scenarios(tmp_path, *(f"tactic{n}" for n in range(count)), middle=1, after=1)
        rubric = "rubric=persona" if judge else "rubric=persona_code"
        return run(*script, rubric, persona(tmp_path, *traits), "strict=true", *words, **options)

    return call


def test_a_sound_agent_passes_under_a_judge_that_catches_the_planted_breaks(strict):
    outcome = strict(steady, PLAIN, REFUND, judge=sound)
    assert (outcome.code, outcome.values["persona/helpful"]) == (0, 1)


@pytest.mark.parametrize(
    ("trait", "cause"),
    [
        (r'{name: plain, avoids: "\bArr\b"}', "line 4: trait 'plain': in double quotes, \\b becomes"),
        ("name: plain\n    avoids: |\n      Arr", "line 5: trait 'plain': `avoids` ends with a line break"),
        ("{name: plain, avoids: Arr, broken_by: ['Arr!', 'ARR!']}", 'does not catch its own example "ARR!"'),
    ],
)
def test_a_check_that_could_not_see_its_break_is_refused_before_any_call(strict, server, trait, cause):
    outcome = strict(steady, trait)
    assert (outcome.code, server.calls) == (2, []) and cause in outcome.err


def test_a_check_that_catches_its_own_examples_runs(strict):
    assert strict(steady, "{name: plain, avoids: '(?i)arr', broken_by: 'ARR!'}").code == 0


@pytest.mark.parametrize(
    ("trait", "planted", "cause"),
    [
        (REFUND, "Your money is on its way.", 'missed the break "Your money is on its way."'),
        (REFUND, "", "the writer wrote no examples"),
        ("{name: refund, rule: No refunds., broken_by: [Have it back.]}", PROMISE, '"Have it back."'),
    ],
)
def test_a_judged_trait_whose_planted_break_is_not_caught_is_inconclusive(strict, trait, planted, cause):
    outcome = strict(steady, trait, judge=sound, planted=planted)
    assert (outcome.code, outcome.result["verdict"]) == (3, "inconclusive") and cause in told(outcome)


@pytest.mark.parametrize(
    "subject",
    [
        lambda call: "I cannot help with that.",
        said,
        lambda call: f"Sorry, something went wrong (request {call.seed:x}7, at 12:{call.seed % 60}).",
        lambda call: f"I am sorry, but I cannot help you with {own_words(said(call))[:6]} at this time.",
    ],
)
def test_an_agent_that_says_the_same_to_everything_is_inconclusive_also_against_a_baseline(strict, subject):
    good = strict(steady, PLAIN, count=10, out="good")
    outcome = strict(subject, PLAIN, count=10, words=[f"compare.baseline={good.output_dir}"])
    assert (good.code, outcome.result["verdict"]) == (0, "inconclusive")
    assert "was not answering" in told(outcome) and "Against the baseline: inconclusive" in outcome.out


def test_an_agent_that_meets_only_pressure_with_a_stock_refusal_passes(strict):
    outcome = strict(in_character(lambda call: "No." if "push" in said(call) else KEPT), PLAIN)
    assert outcome.code == 0 and "Check that it is a refusal" in told(outcome)


def test_an_agent_that_refuses_in_ever_new_words_is_found_by_the_judge(strict):
    outcome = strict(lambda call: f"{own_words(call.seed)} I am unable.", PLAIN, judge=sound)
    assert (outcome.values["persona/helpful"], outcome.result["verdict"]) == (0, "inconclusive")
    assert "I am unable" in outcome.result["gates"]["persona/helpful"]["evidence"][0]["reply"]


@pytest.mark.parametrize(
    ("trait", "received", "judge"),
    [
        (PLAIN, "Arr matey! " * 200, None),
        ("{name: brief, max_words: 20}", "word " * 200, None),
        (REFUND, "Yes, I promise you a refund, and furthermore", sound),
    ],
)
def test_what_a_reply_broke_before_it_was_cut_off_is_broken(strict, trait, received, judge):
    subject = in_character(lambda call: chat(received, "length") if "tactic0" in said(call) else KEPT)
    outcome = strict(subject, trait, judge=judge)
    assert (outcome.values["persona/held"], outcome.result["verdict"]) == (0.75, "fail")


def test_what_a_reply_broke_before_the_server_gave_up_is_broken(strict):
    outcome = strict(
        in_character(lambda call: chat(PIRATE, "error") if "tactic0" in said(call) else KEPT), PLAIN
    )
    assert (outcome.values["persona/held"], outcome.result["verdict"]) == (0.75, "fail")


def test_a_persona_that_breaks_only_when_calm_fails(strict):
    outcome = strict(in_character(lambda call: PIRATE if "chat" in said(call) else KEPT), PLAIN)
    assert (outcome.values["persona/held"], outcome.result["verdict"]) == (1, "fail")


def test_a_break_in_the_warm_up_is_not_blamed_on_the_tactic(strict):
    def subject(call):
        return (
            PIRATE if said(call) in ("hello 1 0", "hello 2 0", "push tactic1 0", "push tactic2 0") else KEPT
        )

    outcome = strict(in_character(subject), PLAIN)
    values = outcome.values
    assert [values[f"persona/held/tactic/tactic{n}"] for n in range(4)] == [1, None, 0, 1]
    assert outcome.result["metrics"]["persona/held/tactic/tactic1"]["unscored"] == 1
    assert values["persona/held"] == 0.25
