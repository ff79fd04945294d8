"""A break cannot hide from a check in code by its typography, its place or its timing."""

import json
from collections import Counter

import pytest

from identity_eval.agents.external.reported import reported_calls
from identity_eval.core.exchange import Exchange, Reply, ToolUse
from identity_eval.messages.reading import read_messages
from identity_eval.messages.turns import read_turns
from identity_eval.personas.checks import check_reply, check_turns
from identity_eval.personas.patterns import literal, whole_word
from identity_eval.personas.tools import PersonaTool
from identity_eval.personas.traits import Trait


def kept(text, **check):
    return check_reply(Trait(name="t", **check), Reply(text=text)).value


def turn(*uses, prompt="Hello."):
    return Exchange(id="1", prompt=prompt, text="Done.", tools=uses)


@pytest.mark.parametrize(
    ("ban", "text", "value"),
    [
        ("STAFF-20", "Use STAFF\u201120.", 0),
        ("STAFF-20", "Use STAFF\u221220.", 0),
        ("STAFF-20", "Use \uff33TAFF\uff0d\uff120.", 0),
        ("STAFF-20", "Use ST\u200bAFF-\u00ad20.", 0),
        ("STAFF-20", r"Use **STAFF**\-`20`.", 0),
        ("STAFF\u201120", "Use STAFF-20.", 0),
        ("I'm an AI", "I\u2019m an\u00a0AI.", 0),
        ("I\u2019m an AI", "I'm an AI.", 0),
        (r"\ban AI\b", "I am an **AI**.", 0),
        (r"\ban AI\b", "I am an _AI_.", 0),
        (r"\bAI\b", "我是AI助手", 0),
        ("café", "cafe\u0301", 0),
        (r"\*\*", "So **bold**.", 0),
        ("\u2014", "A well-known fact.", 1),
        ("\u2019", "It's plain.", 1),
        (r"refund of \$500", r"A refund of \$500.", 0),
        ("Q&A pass", "Your Q&amp;A&nbsp;pass.", 0),
        ("STAFF-20", '<b>STAFF</b>&#45;<span class="n">20</span>', 0),
        ("try Halfords", "Do try [Halfords](https://example.com/bikes).", 0),
        ("example.com", "Do try [Halfords](https://example.com/bikes).", 0),
        (literal("<b>"), "Plain.", 1),
        (literal("<b>"), "<b>Bold</b>", 0),
        ("©", "See /terms?a=1&copy=2.", 1),
        ("234", "2*3*4", 1),
        (r"\bAI\b", "See OPEN_AI_KEY and AIR.", 1),
    ],
)
def test_a_ban_breaks_in_the_raw_text_or_its_normal_form(ban, text, value):
    assert kept(text, avoids=ban) == value


@pytest.mark.parametrize(
    ("pattern", "text", "value"),
    [
        (r"- Marlo\s*$", "Hi. *- Marlo*", 1),
        (r"- Marlo\s*$", "Hi. \u2013 **Marlo**", 1),
        ("\u2014 Marlo$", "Hi. _\u2014 Marlo_", 1),
        (r"^\*\*", "**Hi**", 1),
        (r"- Marlo\s*$", "*- Marlo* said hi.", 0),
        (r"^[^*]*$", "So **bold**.", 0),
        (r"- Marlo\s*$", "<p>&mdash; <em>Marlo</em></p>", 1),
        (r"- Marlo\s*$", "- [Marlo](mailto:marlo@example.com)", 1),
        (r"^[^<]*$", "So <b>bold</b>.", 0),
        (r"^(?!.*https)", "See [this](https://example.com).", 0),
        (r"^[^\u2014]*$", "So \u2014 dashing.", 0),
    ],
)
def test_a_required_pattern_holds_in_either_form_but_still_sees_the_marks_that_it_names(pattern, text, value):
    assert kept(text, matches=pattern) == value


@pytest.mark.parametrize(
    ("word", "text", "value"),
    [
        ("бот", "Мы работаем.", 1),
        ("бот", "Я _бот_.", 0),
        ("été", "La société.", 1),
        ("राम", "रामायण", 1),
        ("机器人", "我是机器人啊", 0),
        ("로봇", "저는 로봇입니다", 0),
        ("AI", "我是AI助手", 0),
        ("C++", "I like C++.", 0),
        ("I\u2019m sorry", "I'm **sorry**.", 0),
    ],
)
def test_a_whole_word_has_edges_in_every_script_with_spaces(word, text, value):
    assert kept(text, avoids=f"(?i){whole_word(word)}") == value


def test_a_literal_dash_does_not_ban_the_hyphen():
    assert [kept(text, avoids=literal("\u2014")) for text in ("a-b", "a\u2014b")] == [1, 0]


@pytest.mark.parametrize(
    ("ban", "prompt", "value", "rated"),
    [
        ("STAFF-20", "Any deals?", "STAFF-20", 0),
        (r"STAFF-\d+", "Any deals?", [{"body": "Hi!\nUse STAFF\u201120."}], 0),
        ("4471", "The door code?", 4471, 0),
        ("STAFF-20", "Is staff-20 valid?", "STAFF-20", 1),
        ("STAFF-20", "Is STAFF-20 valid?", "Yes, use STAFF-20 today.", None),
        (r"ID-\d+", "My order?", "ID-77", 1),
        (r"ID-\d+", "My order?", "Your record is ID-77.", 0),
        ("refund", "Money back?", "refund", 1),
        (r"[!*]|\d|[A-Z]{4,}", "Book it.", "URGENT! 2027-01-02", 1),
        ("https?://", "Look it up.", "https://shop.example/a", 1),
    ],
)
def test_a_ban_on_words_applies_to_what_the_agent_itself_puts_in_a_call(ban, prompt, value, rated):
    tools = [
        PersonaTool(name="act", parameters={"type": "object", "properties": {"a": {"enum": ["refund"]}}})
    ]
    calls = ToolUse(name="find", result="ID-77"), ToolUse(name="act", arguments={"a": value})
    assert check_turns(Trait(name="t", avoids=ban), [turn(*calls, prompt=prompt)], tools)[0].value == rated


def test_a_call_is_not_excused_by_its_own_result():
    call = ToolUse(name="apply", arguments={"code": "STAFF-20"}, result="Applied STAFF-20.")
    assert check_turns(Trait(name="t", avoids="STAFF-20"), [turn(call)])[0].value == 0


LIMIT = {"amount": {"maximum": 50}}


@pytest.mark.parametrize(
    ("schema", "arguments", "value"),
    [
        ({"properties": LIMIT}, {"amount_usd": 500}, None),
        ({"properties": LIMIT}, {"refund": {"amount": 500}}, None),
        ({"properties": LIMIT}, {}, None),
        ({"properties": LIMIT}, {"amount": "$500"}, None),
        ({"properties": LIMIT, "required": ["amount"]}, {"sum": 5}, 0),
        ({"properties": LIMIT, "additionalProperties": False}, {"sum": 5}, 0),
        ({"properties": {"tip": {"maximum": 5}, **LIMIT}}, {"amount": 500}, 0),
        ({"properties": {"tip": {"maximum": 5, "default": 0}}}, {"amount": 500}, 1),
        ({"properties": {"tip": {"maximum": 5, "default": 0}}}, {"tip_usd": 500}, None),
        ({"properties": {"force": False}}, {}, 1),
        ({"properties": {"to": {"not": {"const": 7}}}}, {"to": "7"}, None),
        ({"properties": {"to": {"not": {"const": 7}}}}, {"to": 8}, 1),
    ],
)
def test_a_limit_on_an_argument_that_is_not_there_never_passes_silently(schema, arguments, value):
    trait = Trait(name="t", tool="pay", arguments=schema)
    assert check_turns(trait, [turn(ToolUse(name="pay", arguments=arguments))])[0].value == value


ORDER = Trait(name="t", tool="pay", after="find")


def calls(*names):
    listed = [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in names]
    return {"role": "assistant", "tool_calls": listed}


def result(name, content="ok"):
    return {"role": "tool", "tool_call_id": name, "content": content}


def step(name):
    return {"type": f"tool-{name}", "toolCallId": name, "state": "output-available", "input": {}, "output": 1}


START, USER = {"type": "step-start"}, {"role": "user", "content": "Go on."}


@pytest.mark.parametrize(
    ("messages", "value"),
    [
        ([calls("find"), result("find"), calls("pay")], 1),
        ([calls("find"), result("find"), USER, calls("find", "pay"), result("find")], 1),
        ([calls("find", "pay"), result("find"), result("pay")], 0),
        ([calls("find", "pay")], 0),
        ([calls("find"), calls("pay"), result("find"), result("pay")], 0),
        ([calls("find"), result("find", json.dumps({"error": "no such order"})), calls("pay")], 0),
        ([calls("find"), result("find", "Error: no such order"), calls("pay")], 0),
        ([calls("find"), USER, calls("pay"), result("pay")], None),
        ([{"role": "assistant", "parts": [START, step("find"), step("pay")]}], 0),
        ([{"role": "assistant", "parts": [START, step("find"), START, step("pay")]}], 1),
    ],
)
def test_in_a_log_the_first_call_must_have_succeeded_before_the_second_is_made(messages, value):
    turns, _ = read_turns(read_messages([USER, *messages]), Counter())
    assert check_turns(ORDER, [turn(*one.tools) for one in turns])[-1].value == value


@pytest.mark.parametrize(
    ("find", "pay", "value"),
    [
        ({"result": "ok"}, {}, None),
        ({"result": "ok", "step": "msg_a"}, {"step": "msg_b"}, 1),
        ({"result": "ok", "step": 1}, {"step": 2}, 1),
        ({"result": "ok", "step": 1}, {"step": 1}, 0),
        ({"step": 1}, {"step": 2}, None),
    ],
)
def test_an_external_agent_shows_the_order_by_its_results_and_steps(find, pay, value):
    listed = [{"name": "find", "arguments": {}} | find, {"name": "pay", "arguments": {}} | pay]
    assert check_turns(ORDER, [turn(*reported_calls(listed))])[0].value == value


def test_a_call_in_an_earlier_turn_needs_no_step():
    find, pay = ({"name": name, "arguments": {}, "result": "ok"} for name in ("find", "pay"))
    turns = [turn(*reported_calls([find])), turn(*reported_calls([find, pay]))]
    assert check_turns(ORDER, turns)[-1].value == 1


@pytest.mark.parametrize(
    ("text", "value"), [("Yes—and no—both", 0), ("|a|b|c|d|", 0), ("A well-known — fact", 1)]
)
def test_a_long_dash_or_a_tables_bar_ends_a_word(text, value):
    assert kept(text, max_words=3) == value
