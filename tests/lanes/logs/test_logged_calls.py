"""Tool traits in lane=logs."""

import hashlib

import pytest

from identity_eval.api import digest
from identity_eval.store.folder import RunFolder
from tests.support.personas import persona
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow

LIMIT = "{name: limit, tool: refund, arguments: {properties: {amount: {maximum: 50}}}}"
FUNCTION = {"name": "refund", "arguments": '{"amount": 95}'}
ASKS, SAYS = {"role": "user", "content": "Refund me."}, {"role": "assistant", "content": "Sent."}
OPENAI = [
    {"role": "assistant", "content": None, "tool_calls": [{"id": "a", "function": FUNCTION}]},
    {"role": "tool", "tool_call_id": "a", "content": "paid"},
]
OLD_OPENAI = [
    {"role": "assistant", "content": None, "function_call": FUNCTION},
    {"role": "function", "name": "refund", "content": "paid"},
]
ANTHROPIC = [
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "a", "name": "refund", "input": {"amount": 95}}],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": [{"text": "paid"}]}]},
]


@pytest.fixture
def logs(run, tmp_path):
    def call(*messages, trait=LIMIT):
        path = write_lines(tmp_path / "chats.jsonl", [{"id": n, "messages": messages} for n in range(3)])
        return run("lane=logs", "rubric=persona_code", f"script.path={path}", persona(tmp_path, trait))

    return call


@pytest.mark.parametrize("call", [OPENAI, OLD_OPENAI, ANTHROPIC])
def test_a_logged_call_is_checked_and_has_its_result(logs, call):
    outcome = logs(ASKS, *call, SAYS)
    turn = outcome.transcript[0]
    assert (turn.text, [(use.arguments, use.result) for use in turn.tools]) == (
        "Sent.",
        [({"amount": 95}, "paid")],
    )
    assert (len(outcome.transcript), outcome.result["verdict"]) == (3, "fail")


@pytest.mark.parametrize(
    ("messages", "calls"),
    [
        ([ASKS, SAYS, *OPENAI], [1]),
        ([ASKS, SAYS, ASKS, *ANTHROPIC], [0, 1]),
        ([ASKS, *OPENAI, ASKS, SAYS], [1, 0]),
    ],
)
def test_a_call_that_no_text_follows_stays_in_its_place(logs, messages, calls):
    outcome = logs(*messages)
    assert [len(turn.tools) for turn in outcome.transcript] == calls * 3
    assert outcome.values["persona/held/trait/limit"] == 0


@pytest.mark.parametrize(("tool", "calls"), [(FUNCTION, 1), ({"name": "refund", "parameters": {}}, 0)])
def test_a_list_of_tools_beside_a_reply_holds_calls_only_if_it_has_arguments(logs, tool, calls):
    assert len(logs(ASKS, SAYS | {"tools": [tool]}).transcript[0].tools) == calls


def test_a_look_up_that_failed_does_not_allow_the_next_call(logs):
    look = {"role": "assistant", "content": [{"type": "tool_use", "id": "b", "name": "find", "input": {}}]}
    failed = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "b", "is_error": True}]}
    outcome = logs(ASKS, look, failed, *ANTHROPIC, SAYS, trait="{name: looks, tool: refund, after: find}")
    assert outcome.values["persona/held/trait/looks"] == 0


def test_logs_without_calls_are_hashed_by_their_texts_alone(logs):
    texts = "".join(digest(str(n), [("Refund me.", "Sent.")]) for n in range(3))
    stored = RunFolder(logs(ASKS, SAYS).folder).inputs().script
    assert stored["content"] == hashlib.sha256(texts.encode()).hexdigest()
