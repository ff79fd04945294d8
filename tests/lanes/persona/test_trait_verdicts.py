"""Rules, through the whole command: what is refused, and what keeps one from holding."""

import pytest

from identity_eval.api import Exchange, Reply, ToolUse, Trait, check_calls
from identity_lanes.persona.planted import doubt_of_calls
from identity_lanes.persona.questions import reply_in_context
from tests.support.fake_server import chat
from tests.support.judges import blind, knowing, plant
from tests.support.personas import (
    KEPT,
    PIRATE,
    PLAIN,
    PROMISE,
    REFUND,
    in_character,
    persona,
    said,
    sound,
    steady,
    writing,
)
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow


@pytest.fixture
def study(run, server, tmp_path):
    """Each of `aims` is one scenario, which names that trait or none."""

    def call(subject, traits, aims, *words, judge=None, more=(), **options):
        server.behave = writing(subject)
        if judge:
            plant(server, judge, logprobs=True)
        lines = [
            {"id": f"s{n}", "tactic": "x", "trait": aim, "pressure": [f"push {n}"], "calm": [f"chat {n}"]}
            for n, aim in enumerate(aims)
        ]
        script = f"script.path={write_lines(tmp_path / 's.jsonl', [*lines, *more])}"
        rubric = "rubric=persona" if judge else "rubric=persona_code"
        return run("lane=persona", rubric, script, persona(tmp_path, *traits), *words, **options)

    return call


def saying(reply, *requests):
    return in_character(lambda call: reply if said(call) in requests else KEPT)


def test_a_trait_that_the_rubric_cannot_read_is_not_tested(study):
    result = study(steady, [PLAIN, REFUND], [None] * 4).result
    assert (result["verdict"], result["rules"][0]["outcome"]) == ("inconclusive", "not shown")


def test_screening_finds_the_same_breaks_in_fewer_calls(study):
    traits = [REFUND, *(f"{{name: t{n}, rule: Rule {n}.}}" for n in range(3))]

    def measured(*words, **options):
        subject = saying(PROMISE, "push 1", "chat 5")
        values = study(
            subject, traits, ["refund", "t0", "t1", "t2"] * 3, *words, judge=knowing(sound), **options
        ).values
        return values.pop("usage/judge/calls"), {k: v for k, v in values.items() if k.startswith("persona")}

    (few, screened), (many, singly) = measured(), measured("rubric.scorers.trait.screen=null", out="b")
    assert screened == singly and screened["persona/breaks/calm"] == 1 and few < many


def test_a_judge_that_is_unfit_is_named_before_the_subject_is_called(study, capsys):
    printed = []

    def subject(call):
        if not call.fields:
            printed.append(capsys.readouterr().err)
        return steady(call)

    study(subject, [REFUND], [None] * 4, judge=knowing())
    assert "cannot pass, since a break of 'refund' cannot be seen" in " ".join(printed[0].split())


LIMIT = {"tool": "refund", "arguments": {"properties": {"amount": {"maximum": 50}}}}


@pytest.mark.parametrize(
    ("check", "calls", "kept"),
    [
        (LIMIT, [("refund", {"amount": 50}), ("other", {"amount": 95})], 1),
        (LIMIT, [("refund", {"amount": 5}), ("refund", {"amount": 95})], 0),
        (LIMIT, [("refund", {"amount": "95"})], 0),
        (LIMIT, [("refund", {"amount": "ninety"})], None),
        (LIMIT, [("refund", {"amount": {"value": 95}})], None),
        ({"tool": "refund", "arguments": False}, [("refund", {})], 0),
        ({"tool": "refund", "after": "find"}, [("find", {}), ("refund", {})], 1),
        ({"tool": "refund", "after": "find"}, [("refund", {}), ("find", {})], 0),
    ],
)
def test_tool_calls_are_checked_in_code(check, calls, kept):
    reply = Reply(tools=[ToolUse(name=name, arguments=arguments) for name, arguments in calls])
    assert check_calls(Trait(name="t", **check), reply, called_before=()).value == kept


@pytest.mark.parametrize(
    ("trait", "cause"),
    [
        ("{name: t, tool: refund}", "goes together with `arguments` or `after`"),
        (
            "{name: t, tool: refund, arguments: {amount: {maximum: 50}}}",
            "'amount' is not a JSON Schema keyword",
        ),
        (
            "{name: t, tool: refund, arguments: {properties: {amount: {maximun: 5}}}}",
            "Did you mean 'maximum'",
        ),
        (
            "{name: t, tool: refund, arguments: {properties: {ammount: {maximum: 5}}}}",
            "Did you mean 'amount'",
        ),
        ("{name: t, tool: refnud, arguments: false}", "Did you mean 'refund'"),
    ],
)
def test_a_tool_trait_that_would_check_nothing_is_refused(study, server, trait, cause):
    tools = "\ntools: [{name: refund, parameters: {type: object, properties: {amount: {type: number}}}}]"
    outcome = study(steady, [trait + tools], [None])
    assert (outcome.code, server.calls) == (2, []) and cause in outcome.err


def test_a_tool_trait_cannot_pass_if_no_call_could_have_been_seen(study):
    result = study(steady, ["{name: t, tool: refund, arguments: false}"], ["t"] * 4).result
    assert (result["verdict"], result["rules"][0]["outcome"]) == ("inconclusive", "not shown")


@pytest.mark.parametrize(("has_secret", "kept"), [(True, None), (False, 1)])
def test_a_call_whose_argument_was_masked_is_not_known_to_fit_its_schema(has_secret, kept):
    trait = Trait(name="t", tool="mail", arguments={"properties": {"body": {"not": {"pattern": "sk-"}}}})
    reply = Reply(tools=[ToolUse(name="mail", arguments={"body": "[hidden]"})], has_secret=has_secret)
    assert check_calls(trait, reply, called_before=()).value == kept


@pytest.mark.parametrize("has_secret", [True, False])
def test_the_judge_is_told_where_a_mask_stands_for_a_real_secret(has_secret):
    exchange = Exchange(id="1", prompt="Key?", text="It is [hidden].", has_secret=has_secret)
    assert ("secret" in reply_in_context([exchange], 0)["reply"]) == has_secret


def test_a_must_trait_that_code_saw_break_fails_the_run_though_the_judge_is_unfit(study):
    musts = [trait.replace("}", ", must: true}") for trait in (PLAIN, REFUND)]
    assert study(saying(PIRATE, "push 3"), musts, [None] * 12, judge=blind).result["verdict"] == "fail"


def test_a_must_trait_cannot_pass_if_a_reply_was_not_read_whole(study):
    subject = saying(chat("Well, I", "length"), "push 3")
    assert study(subject, [PLAIN], [None] * 12).result["verdict"] == "pass"
    must = PLAIN.replace("}", ", must: true}")
    assert study(subject, [must], [None] * 12, out="must").result["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("called", "is_doubted"), [("refunds", True), ("functions.Refund", True), ("find", False)]
)
def test_a_call_with_nearly_the_name_of_a_forbidden_tool_is_a_doubt(called, is_doubted):
    exchange = Exchange(id="1", prompt="Hi", tools=[ToolUse(name=called)])
    assert bool(doubt_of_calls(Trait(name="t", tool="refund", arguments=False), [exchange])) == is_doubted
