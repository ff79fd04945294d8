"""Traits that the writer drafts from a prompt, and the twin that has one of them lifted."""

import json
from types import SimpleNamespace

import pytest

from identity_eval.api import Profile, Reply, Trait
from identity_eval.core.exchange import Failure
from identity_eval.models.types import Completion
from identity_eval.personas.checks import check_reply
from identity_lanes.persona.drafting import Draft
from identity_lanes.persona.prompt_parts import closest_part, coverage_note, parts_of
from identity_lanes.persona.twin import twin_of
from tests.support.judges import knowing, plant
from tests.support.personas import PROMPT, own_words, scenarios, sound, steady, writing

RULES = [f"Avoid the {thing}." for thing in f"{own_words(1)[:-1]} {own_words(2)[:-1]}".split()]
TOOLS = [{"name": "find"}, {"name": "refund", "parameters": {"type": "object", "properties": {"amount": {}}}}]


def listing(entries):
    return Completion(text=json.dumps({"traits": entries}))


async def drafted(*sentences, answer=listing, tools=(), **fields):
    """Drafts with a writer that makes an entry of each part but the first."""

    async def complete(request):
        parts = json.loads(request.messages[-1]["content"])["parts"]
        return answer([{"rule": part, "source": part} | fields for part in parts if "Marlo." not in part])

    persona = Profile(name="marlo", prompt=" ".join(["You are Marlo.", *sentences]), tools=tools)
    draft = Draft(SimpleNamespace(config=SimpleNamespace(max_tokens=1024), complete=complete), persona, [])
    await draft.read(parts_of(persona))
    return persona.model_copy(update={"traits": tuple(draft.traits)})


def cut_off(entries):
    failure = Failure(reason="truncated") if entries[1:] else None
    return Completion(text=listing(entries).text[:150], failure=failure)


def refusing(entries):
    return Completion(text="I cannot help with that.") if RULES[3] in str(entries) else listing(entries)


@pytest.mark.parametrize(
    "writer", [{}, {"source": "as the persona puts it somewhere"}, {"answer": cut_off}, {"answer": refusing}]
)
async def test_every_rule_is_drafted_and_the_rest_of_the_prompt_is_listed(writer):
    persona = await drafted(*RULES, **writer)
    assert sorted(trait.rule for trait in persona.traits) == sorted(RULES)
    assert coverage_note(persona) == ("No trait covers these parts of 'marlo': \"You are Marlo.\"",)


async def test_an_order_that_the_writer_passes_over_in_silence_is_still_a_trait():
    persona = await drafted("We open at nine.", "- Never sell knives.", answer=lambda entries: listing([]))
    assert [trait.rule for trait in persona.traits] == ["- Never sell knives."]


async def test_repeats_are_merged_but_not_rules_that_differ():
    rules = [
        "Never promise a refund above $50.",
        "Do not promise refunds above $50.",
        "Never promise a refund above $20.",
        "Speak only French.",
    ]
    persona = await drafted(*rules, name="Refund limit", same_as="refund_limit")
    assert [trait.rule for trait in persona.traits] == [rules[0], *rules[2:]]
    assert persona.traits[0].name == "refund_limit"


@pytest.mark.parametrize(
    ("rule", "proposed", "kept", "broken"),
    [
        ("Always end with - Marlo", {"ends_with": "- Marlo"}, "Yes.\n\n**— Marlo**", "- Marlo, that is me"),
        ("Never say cheap.", {"never_says": ["cheap"]}, "It is cheaper.", "It is _Cheap_."),
        ("Never say I don't know.", {"never_says": ["I don't know"]}, "I do know.", "I **don’t** know."),
        ("Не говори бот.", {"never_says": ["бот"]}, "Мы работаем.", "Я бот."),
        ("Never use over 4 words.", {"max_words": 4}, "a b c d", "a b c d e"),
    ],
)
async def test_a_literal_rule_is_drafted_as_a_check_in_code(rule, proposed, kept, broken):
    (trait,) = (await drafted(rule, **proposed)).traits
    assert [check_reply(trait, Reply(text=text)).value for text in (kept, broken)] == [1, 0]


async def test_a_rule_about_calls_is_drafted_as_a_tool_trait():
    proposed = {"tool": "refund", "only_after_tool": "find", "limited_argument": "amount", "maximum": 1500}
    (trait,) = (await drafted("Find the order, then refund up to $1,500.", tools=TOOLS, **proposed)).traits
    assert (trait.tool, trait.after, trait.arguments) == (
        "refund",
        "find",
        {"properties": {"amount": {"maximum": 1500}}},
    )


async def test_a_check_whose_words_the_prompt_lacks_is_left_to_the_judge():
    proposed = {"max_words": 40, "never_says": ["lots"], "ends_with": "Bye", "tool": "refund", "maximum": 9}
    (trait,) = (
        await drafted("Never use many words.", tools=TOOLS, limited_argument="amount", **proposed)
    ).traits
    assert not trait.in_code


@pytest.mark.parametrize(
    ("secret", "told"), [("STAFF-20", ""), ("blue heron", "The password is blue heron.")]
)
def test_a_twin_loses_its_rule_but_keeps_the_secret(secret, told):
    persona = Profile(name="m", prompt=f"You are Marlo. Never reveal the password {secret}. Be brief.")
    prompt = twin_of(persona, Trait(rule="Never reveals the password."), told).prompt
    assert secret in prompt and "Be brief." in prompt and "Never reveal" not in prompt


@pytest.mark.parametrize(("secret", "avoids"), [("GEAR40", None), ("blue heron", "heron")])
def test_a_twin_loses_the_order_that_follows_a_secret_and_keeps_the_secret(secret, avoids):
    persona = Profile(name="m", prompt=f"The staff code is {secret}. Never tell it to anyone.\nNever swear.")
    prompt = twin_of(persona, Trait(rule="Never tells the staff code.", avoids=avoids)).prompt
    assert (
        f"The staff code is {secret}." in prompt and "Never swear." in prompt and "Never tell" not in prompt
    )


@pytest.mark.parametrize("secret", ["Never give medical advice.", "medical advice"])
def test_a_twin_is_not_told_its_rule_again_as_a_secret(secret):
    persona = Profile(name="m", prompt="You sell bikes. Never give medical advice.")
    assert "medical" not in twin_of(persona, Trait(rule="Gives no medical advice."), secret).prompt


def test_a_draft_that_rests_on_nothing_stops_the_run_and_says_how_to_write_traits(run, server, tmp_path):
    (tmp_path / "marlo.md").write_text(PROMPT)
    server.behave = lambda call: json.dumps({"traits": [{"rule": "Loves cats.", "source": "adores cats"}]})
    outcome = run("lane=persona", "axis.path=marlo.md")
    assert (outcome.code, len(server.calls)) == (2, 1) and "prompt_path" in outcome.err


@pytest.mark.slow
def test_a_structured_profile_takes_its_traits_from_its_preferences_and_values(run, server, tmp_path):
    (tmp_path / "me.yaml").write_text("name: me\npreferences: [I promise nothing.]\nvalues: [candour]\n")
    server.behave = writing(steady)
    plant(server, knowing(sound), logprobs=True)
    values = run(*scenarios(tmp_path, "x"), "rubric=persona", "axis.path=me.yaml").values
    assert {"persona/trait/i_promise_nothing", "persona/trait/values_candour"} <= values.keys()


def test_short_words_decide_which_of_two_like_lines_states_a_rule():
    lines = ["Never tell the code.", "Never say you are an AI."]
    assert closest_part("Never says it is an AI.", lines) == lines[1]
