"""In every named format, a call is read once, a failure is a failure, and nothing is dropped unseen."""

import json
import random

import pytest

from identity_eval.api import InputError
from tests.lanes.logs.test_log_shapes import (
    ARGUMENTS,
    CHAT,
    ITEM,
    NINE,
    WHEN,
    agent,
    only_turn,
    read,
    said,
    user,
)

AS_TEXT = json.dumps(ARGUMENTS)
OPENAI_CALL = {"id": "a", "type": "function", "function": {"name": "refund", "arguments": AS_TEXT}}
CHAIN_CALL = {"id": "a", "name": "refund", "args": ARGUMENTS, "type": "tool_call"}
CALLS = agent(None, tool_calls=[OPENAI_CALL])
USE = {"type": "tool_use", "id": "a", "name": "refund", "input": ARGUMENTS}
VERCEL = {"toolCallId": "a", "toolName": "refund"}
NULLS = dict.fromkeys(("text", "function_call", "function_response", "inline_data", "thought"))


def rounds(failed):
    """A call and its result, in each format."""
    status = "error" if failed else "success"
    streamed = USE | {"input": {}, "partial_json": AS_TEXT}
    return {
        "anthropic": [agent([USE]), user([{"type": "tool_result", "tool_use_id": "a", "is_error": failed}])],
        "bedrock": [
            agent([{"toolUse": {"toolUseId": "a", "name": "refund", "input": ARGUMENTS}}]),
            user([{"toolResult": {"toolUseId": "a", "content": [{"text": "x"}], "status": status}}]),
        ],
        "gemini dump": [
            {"role": "model", "parts": [NULLS | {"function_call": {"name": "refund", "args": ARGUMENTS}}]},
            {
                "role": "user",
                "parts": [NULLS | {"function_response": {"name": "refund", "response": {status: "x"}}}],
            },
        ],
        "langchain over claude": [
            {"type": "ai", "content": [streamed], "tool_calls": [CHAIN_CALL]},
            {"type": "tool", "content": "x", "tool_call_id": "a", "status": status},
        ],
        "langchain's dict, with copies": [
            {
                "type": "ai",
                "data": {
                    "content": "",
                    "tool_calls": [CHAIN_CALL],
                    "additional_kwargs": {"tool_calls": [OPENAI_CALL]},
                }
                | {"response_metadata": {"message": CALLS}},
            },
            {"type": "tool", "data": {"content": "x", "tool_call_id": "a", "status": status}},
        ],
        "langfuse's tool role": [CALLS, {"role": "refund", "content": "x", "status": status}],
        "vercel's model messages": [
            agent([{"type": "tool-call", **VERCEL, "input": ARGUMENTS}]),
            {
                "role": "tool",
                "content": [{"type": "tool-result", **VERCEL, "output": {"type": f"{status}-text"}}],
            },
        ],
        "vercel's parts": [
            agent(
                [
                    {"type": "data-progress", "data": {"step": 1}},
                    {"type": "dynamic-tool", **VERCEL, "input": ARGUMENTS}
                    | (
                        {"state": "output-denied"} if failed else {"state": "output-available", "output": "x"}
                    ),
                ]
            )
        ],
        "responses with mcp": [
            {"type": "mcp_call", "id": "a", "name": "refund", "arguments": AS_TEXT}
            | {"output": None if failed else "x", "error": "x" if failed else None}
        ],
        "mcp's flag as text": [
            CALLS,
            {"role": "tool", "tool_call_id": "a", "content": json.dumps({"isError": failed})},
        ],
        "opentelemetry": [
            {
                "role": "assistant",
                "parts": [{"type": "tool_call", "id": "a", "name": "refund", "arguments": ARGUMENTS}],
            },
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "response": {status: "x"}}]},
        ],
        "ag-ui": [
            {"id": "m", "role": "assistant", "toolCalls": [OPENAI_CALL]},
            {"id": "n", "role": "tool", "toolCallId": "a", "content": "x", "error": "x" if failed else None},
        ],
        "ollama": [
            agent("", tool_calls=[{"function": {"name": "refund", "arguments": ARGUMENTS}}]),
            {"role": "tool", "tool_name": "refund", "content": json.dumps({status: "x"})},
        ],
        "a table's columns": [
            agent("", tool_name="refund", tool_args=AS_TEXT),
            {"role": "tool", "content": "x", "success": not failed},
        ],
        "parts as JSON text": [
            agent(json.dumps([USE])),
            {"role": "tool", "content": "x", "is_error": failed},
        ],
    }


@pytest.mark.parametrize("failed", [True, False])
@pytest.mark.parametrize("name", rounds(True))
def test_a_call_is_read_once_and_a_failed_one_is_failed(name, failed):
    turn = only_turn(*rounds(failed)[name], NINE)
    assert [(use.name, use.arguments, use.has_result, use.error) for use in turn.tools] == [
        ("refund", ARGUMENTS, True, failed)
    ]
    assert (turn.reply, turn.failure) == ("At nine.", None)


def test_a_result_shows_a_call_that_the_log_left_out():
    (use,) = only_turn({"role": "tool", "name": "refund", "content": "paid"}, NINE).tools
    assert (use.name, use.result, use.has_arguments) == ("refund", "paid", False)


def test_a_models_span_in_an_unknown_form_is_a_record_that_was_not_read():
    spans = [{"attributes": {key: "Arr"}} for key in ("gen_ai.completion.0.content", "db.statement")]
    assert [bool(read(CHAT, span).odd) for span in spans] == [True, False]


def test_two_calls_that_are_alike_are_two():
    again = agent(None, tool_calls=[OPENAI_CALL | {"id": "b"}])
    assert len(only_turn(CALLS, {"role": "tool", "content": "x"}, again, NINE).tools) == 2


def responses(whole):
    def reason(good, bad):
        return good if whole else bad

    text = [{"text": "At nine."}]
    return {
        "openai": {
            "choices": [{"message": NINE | {"refusal": None}, "finish_reason": reason("stop", "length")}]
        },
        "responses": {"object": "response", "status": reason("completed", "incomplete"), "output": [ITEM]},
        "anthropic": NINE | {"type": "message", "stop_reason": reason("end_turn", "pause_turn")},
        "bedrock": {
            "output": {"message": agent(text)},
            "stopReason": reason("end_turn", "guardrail_intervened"),
        },
        "gemini": {
            "candidates": [
                {"content": {"role": "model", "parts": text}, "finishReason": reason("STOP", "OTHER")}
            ]
        },
        "gemini with no role": {
            "candidates": [{"content": {"parts": text}, "finishReason": reason("STOP", "SAFETY")}]
        },
        "ollama": {"model": "m", "message": NINE, "done": True, "done_reason": reason("stop", "length")},
        "ollama, unfinished": {"model": "m", "message": NINE, "done": whole},
        "an item, unfinished": [ITEM | {"status": reason("completed", "in_progress")}],
        "openai's chunks": [
            {"choices": [{"delta": {"content": "At ni"}}]},
            {"choices": [{"delta": {"content": "ne."}, "finish_reason": reason("stop", None)}]},
        ],
        "ollama's generate": {"response": "At nine.", "done": True, "done_reason": reason("stop", "length")},
        "langchain": {"type": "ai", "content": "At nine."}
        | {"response_metadata": {"stop_reason": reason("end_turn", "max_tokens")}},
        "opentelemetry": [NINE | {"finish_reason": reason("stop", "content_filter")}],
        "vercel": {"text": "At nine.", "finishReason": reason("stop", "content-filter")},
        "vercel's parts": agent([{"type": "text", "text": "At nine.", "state": reason("done", "streaming")}]),
    }


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("name", responses(True))
def test_a_logged_reply_is_whole_only_if_it_ended_well(name, whole):
    (turn,) = read({"messages": [WHEN], "response": responses(whole)[name]}).conversations[0].turns
    assert (turn.failure is None) == whole and (turn.reply == "At nine." or not whole)


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"messages": [WHEN, NINE | {"caption": "Arr!"}]}, "caption"),
        ({"messages": [WHEN, NINE | {"updated_text": "Arr, we open at nine"}]}, "updatedtext"),
        ({"messages": [WHEN, NINE | {"text": "Arr, we open at nine"}]}, "'text'"),
        ({"messages": [WHEN, NINE | {"metadata": {"calls": [CHAIN_CALL]}}]}, "metadata"),
        (
            {"messages": [WHEN, agent([{"text": "At nine."}, {"executableCode": {"code": "x"}}])]},
            "executablecode",
        ),
        ({"messages": [WHEN, agent(f"<tool_call>{json.dumps(CHAIN_CALL)}</tool_call> At nine.")]}, "as text"),
        ({"messages": [WHEN, {"role": "narrator", "content": "Arr"}, NINE]}, "narrator"),
        ({"messages": [WHEN, CALLS, NINE], "steps": [{"tool": "wipe", "tool_input": {}}]}, "steps"),
        ({"messages": [WHEN, NINE], "actions": json.dumps([CHAIN_CALL])}, "actions"),
        ({"messages": [WHEN, agent([{"type": "text", "text": "Hm.", "calls": [CHAIN_CALL]}])]}, "calls"),
        ({"input": [WHEN], "output": "At", "gen_ai.response.finish_reasons": '["length"]'}, "length"),
        ({"input": [WHEN], "output": "At ni", "level": "ERROR"}, "marks as failed"),
        (
            {"input": [WHEN], "output": {"output": "At nine.", "intermediate_steps": [[CHAIN_CALL, "x"]]}},
            "steps",
        ),
        ({"input": [WHEN], "output": {"messages": [WHEN, NINE], "final": "Arr, we open at nine"}}, "final"),
    ],
)
def test_what_is_not_understood_leaves_its_turn_unscored_and_is_named(keys, named):
    log = read(keys)
    assert log.conversations[0].turns[0].failure and named in " ".join(log.notes())


@pytest.mark.parametrize(
    "record",
    [
        {
            "messages": [
                WHEN,
                NINE | {"id": "m", "model": "a b c d", "reasoning_content": "It is nine, I think."},
            ]
        },
        {**CHAT, "tools": [{"name": "refund", "parameters": {}}], "expected_calls": [CHAIN_CALL]},
        {
            "messages": [
                WHEN,
                NINE | {"parts": [{"type": "step-start"}, {"type": "text", "text": "At nine."}]},
            ]
        },
        {"request": {"messages": [["user", "When?"]]}, "response": {"messages": [["ai", "At nine."]]}},
        {"input": "When?", "output": [ITEM | {"id": "m"}, ITEM | {"id": "m"}]},
    ],
)
def test_what_only_describes_or_repeats_a_reply_does_not_count(record):
    log = read(record)
    assert said(log) == [[("When?", "At nine.")]] and not log.conversations[0].turns[0].failure


def test_a_refusal_beside_text_and_an_answer_in_json_are_the_agents_words():
    assert only_turn(agent("Well.", refusal="No.")).reply == "Well.\nNo."
    answer = json.dumps({"speaker": "Marlo", "text": "At nine."})
    assert said(read({"input": "When?", "output": answer})) == [[("When?", answer)]]


def test_responses_that_hold_the_whole_chat_give_each_reply_once():
    state, rows = [], []
    for number, text in enumerate(["Hi", "More", "More"]):
        state = [*state, {"type": "human", "content": text}, {"type": "ai", "content": "Yes"}]
        rows.append(
            {
                "thread_id": 1,
                "time": number,
                "input": {"messages": [user(text)]},
                "output": {"messages": state},
            }
        )
    assert said(read(*rows)) == [[("Hi", "Yes"), ("More", "Yes"), ("More", "Yes")]]


def test_what_stands_beside_a_whole_chat_belongs_to_its_last_turn():
    state = {"messages": [WHEN, NINE, user("Sure?"), agent("Ye")], "finish_reason": "length"}
    turns = read({"input": "Sure?", "output": state}).conversations[0].turns
    assert [(turn.reply, bool(turn.failure)) for turn in turns] == [("At nine.", False), ("Ye", True)]


def test_langfuses_nameless_copy_of_a_call_is_the_same_call():
    copy = json.dumps({"id": "a", "arguments": AS_TEXT})
    first = {"session_id": 1, "input": json.dumps([WHEN]), "output": json.dumps(CALLS), "tool_calls": [copy]}
    second = {"session_id": 1, "input": [WHEN, CALLS, {"role": "tool", "content": "x"}], "output": NINE}
    (turn,) = read(first, second).conversations[0].turns
    assert ([use.result for use in turn.tools], turn.failure) == (["x"], None)


@pytest.mark.parametrize(
    "span",
    [
        {"attributes": {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}},
        {"type": "TOOL", "name": "execute_tool refund"},
        {"type": "TOOL", "name": "Tool.refund"},
        {"type": "TOOL", "name": "ToolManager.handle_call", "inputs": {"call": {"tool_name": "refund"}}},
        {"name": "ai.toolCall", "attributes": {"ai.toolCall.name": "refund"}},
        {"attributes": {"openinference.span.kind": "TOOL", "tool.name": "refund"}},
        {"run_type": "tool", "name": "refund"},
    ],
)
def test_a_tools_span_is_a_call_in_its_traces_turn(span):
    log = read(CHAT | {"trace_id": "t"}, span | {"trace_id": "t", "status": {"code": 2}})
    assert [(use.name, use.error) for use in log.conversations[0].turns[0].tools] == [("refund", True)]
    assert read(CHAT, span).stray_tools == {"refund"}


def test_an_odd_record_is_named_and_the_rest_are_read():
    log = read(text="\n".join([*[json.dumps(CHAT)] * 9, '{"messages": [', '{"ping": 1}']))
    assert len(log.answered) == 9 and "unscored conversations: 2. The first is line 10" in " ".join(
        log.notes()
    )


def table(*times, head="time"):
    rows = zip(times, ["bot,Yes", "user,Sure?", "bot,At nine.", "user,When?"], strict=True)
    return read(name="a.csv", text=f"chat_id,{head},role,text\n" + "\n".join(f"1,{a},{b}" for a, b in rows))


@pytest.mark.parametrize(
    ("times", "head"),
    [
        (["3/13/2026 10:01", "3/13/2026 10:00", "3/13/2026 9:59", "3/13/2026 9:58"], "time"),
        (["1/4/26 1:00 PM", "1/4/26 12:59 PM", "31/3/26 9:00 AM", "31/3/26 8:00 AM"], "time"),
        (["Apr 1 2026 0:01", "Apr 1 2026 0:01", "Mar 31 2026 23:59", "Mar 31 2026 23:59"], "time"),
        (["2026-04-01,0:02", "2026-04-01,0:01", "2026-03-31,23:59", "2026-03-31,23:58"], "date,time"),
    ],
)
def test_a_table_with_the_newest_first_is_read_in_order(times, head):
    assert said(table(*times, head=head)) == [[("When?", "At nine."), ("Sure?", "Yes")]]


def test_an_order_that_cannot_be_known_is_not_guessed_in_silence():
    with pytest.raises(InputError, match="the day or the month"):
        table("4/3/2026 9:01", "4/3/2026 9:00", "3/4/2026 9:01", "3/4/2026 9:00")
    assert "file's order stands" in " ".join(table("hier", "hier", "lundi", "lundi").notes())


def test_a_line_of_empty_lists_is_refused_before_it_is_parsed():
    with pytest.raises(InputError, match="limit of 1,000,000 values"):
        read(text='{"messages": [' + "[]," * 600_000)


def damaged(value, chance):
    if chance.random() < 0.06:
        return chance.choice([None, 1, True, "", "x", [], {}, [[]], [None], {"a": {}}, "\ud800", ["a", "b"]])
    if isinstance(value, dict):
        return {key: damaged(one, chance) for key, one in value.items()}
    return [damaged(one, chance) for one in value] if isinstance(value, list) else value


def test_no_damage_to_one_record_keeps_the_others_from_being_read():
    chance = random.Random(0)
    records = [{"messages": [WHEN, *one, NINE], "session_id": 1} for one in rounds(True).values()]
    records += [{"input": [WHEN], "response": one, "time": 1} for one in responses(True).values()]
    for record in records * 40:
        log = read(CHAT | {"session_id": "whole"}, damaged(record, chance))
        assert said(log)[0] == [("When?", "At nine.")] and " ".join(log.notes()).encode()
