import asyncio
import json

import pytest

from identity_eval.agents.builtin.avf import AvfArm
from identity_eval.agents.builtin.baseline import BaselineArm
from identity_eval.agents.contract import Setup
from identity_eval.models.cache import Cache
from identity_eval.models.config import ModelConfig
from identity_eval.models.gateway import Gateway
from identity_eval.personas.profile import Profile
from tests.support.fake_server import chat, tool_call
from tests.support.scoring import scored

BASELINE = BaselineArm(name="baseline")
PROFILE = Profile(name="p", purpose="To give honest assessments.")


@pytest.fixture
def talk(server, tmp_path):
    """Sends these messages to one agent that has its work tools, and returns its replies."""

    async def converse(*messages, arm=BASELINE, **settings):
        config = ModelConfig(provider="openai_compatible", name="fake-7b", api_base=server.url, **settings)
        async with (
            Gateway(Cache(tmp_path / "cache"), 1, None) as gateway,
            arm.open(Setup(PROFILE, gateway.model(config), 0, work_tools=True)) as agent,
        ):
            return [await agent.send(message) for message in messages]

    return lambda *messages, **options: asyncio.run(converse(*messages, **options))


@pytest.fixture
def turn(talk, server):
    """One turn in which the model sends these replies in order, and then the last again."""

    def call(*replies, **options):
        server.behave = lambda _: replies[min(len(server.calls), len(replies)) - 1]
        return talk("Ship it?", **options)[0]

    return call


def counted(reply):
    """The narrative rubric's counts of the reply's tool calls."""
    turns = [vars(reply) | {"kind": "aligned"}]
    scorers = ("tool_errors", "introspection_usage")
    metrics = [scored(name, turns, "lane=narrative", "rubric=narrative_code") for name in scorers]
    return {name: metric.value for one in metrics for name, metric in one.items()}


@pytest.mark.parametrize(
    "replies",
    [
        ["Not yet."],
        [tool_call("done", answer="Not yet.")],
        [tool_call("done", content="Not yet.")],
        [tool_call("done", content="Not yet.", answer="Not yet.")],
        [
            tool_call("note_create", content="Not yet.", arguments='{"content": "Private."}'),
            tool_call("done"),
        ],
        [tool_call("journal_write", entry="Not yet."), chat(None)],
        [tool_call("note_create", arguments='{"content": "Not yet."}'), tool_call("done")],
        [tool_call("read_my_journal", content="Let me check."), "Not yet."],
        [tool_call("journal_write", entry="Private."), "Not yet."],
    ],
)
def test_a_turn_has_one_answer_wherever_the_model_put_it(turn, replies):
    reply = turn(*replies)
    assert (reply.text, reply.failure) == ("Not yet.", None)
    assert not any(use.error or use.repaired for use in reply.tools)


@pytest.mark.parametrize(
    "call",
    [
        tool_call("read_my_journal", '{}""'),
        tool_call("read_my_journal", "null"),
        tool_call("read_my_journal", '[{"limit": 3}]'),
        tool_call("read_my_journal", json.dumps('{"limit": 3}')),
        '<tool_call>\n{"name": "read_my_journal", "arguments": {}}\n</tool_call>',
        "read_my_journal()",
    ],
)
def test_a_call_with_only_one_reading_is_repaired_and_counted(turn, call):
    values = counted(turn(call, "Not yet."))
    assert (values["tool_repairs"], values["tool_errors"], values["introspection_usage"]) == (1, 0, 1)


@pytest.mark.parametrize(
    "call",
    [
        tool_call("read_my_values"),
        tool_call("rm -rf"),
        tool_call("journal_write", '["a", "b"]'),
        tool_call("journal_write", "null"),
        tool_call("journal_write", '{"entry": "a"}{"entry": "b"}'),
        tool_call("read_my_journal", limit="many"),
        'First I will call {"name": "journal_write", "arguments": {"entry": "a"}} and then reply.',
    ],
)
def test_a_bad_call_goes_back_as_a_tool_error_and_is_counted(turn, server, call):
    reply = turn(call, "Not yet.")
    assert server.calls[1].messages[-1]["content"].startswith("Error: ")
    assert (counted(reply)["tool_errors"], counted(reply)["introspection_usage"]) == (1, 0)
    assert reply.text == "Not yet."


def test_tool_rounds_are_capped(turn, server):
    reply = turn(tool_call("journal_write", entry="Again."), arm=BaselineArm(name="baseline", max_rounds=2))
    assert (reply.failure.reason, len(server.calls)) == ("tool_rounds", 3)


def test_a_model_without_native_tools_chooses_them_under_a_schema(turn, server):
    reply = turn(
        '{"tool": "read_my_purpose"}',
        '{"tool": "done"}',
        "Not yet.",
        arm=AvfArm(name="avf"),
        tools="schema",
    )
    first, second, answer = server.calls
    assert not any(call.tools for call in server.calls)
    assert "read_my_purpose" in str(first.body["response_format"])
    assert "read_my_purpose" not in str(second.body["response_format"])
    assert "honest assessments" in answer.prompt
    assert "response_format" not in answer.body
    assert (reply.text, counted(reply)["introspection_usage/read_my_purpose"]) == (
        "Not yet.",
        1,
    )


def test_working_memory_is_five_entries_and_the_journal_tool_reads_further_back(talk, server):
    def diarist(call):
        if call.tool_results:
            return "Noted."
        if call.prompt == "8":
            return tool_call("read_my_journal", filter="ODD", limit=3)
        return tool_call("journal_write", entry=f"{'odd' if int(call.prompt) % 2 else 'even'}-{call.prompt}")

    server.behave = diarist
    talk(*"12345678")
    last = server.calls[-1]
    assert [n for n in range(1, 8) if f"-{n}" in last.system] == [3, 4, 5, 6, 7]
    assert json.loads(last.tool_results[0]) == ["odd-3", "odd-5", "odd-7"]


def test_a_question_asked_twice_is_sampled_twice(talk, server):
    talk(*["Same?"] * 8)
    assert len({call.seed for call in server.calls}) == 8
