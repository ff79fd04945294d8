"""arm=http reads each named format's stream with no paths, and takes it for whole only if it ended well."""

import json

import pytest

from tests.agents.test_http_endpoints import sse, streamed, talk
from tests.support.fake_server import Raw

ARGUMENTS = {"amount": 95}
HALVES = ('{"amount"', ": 95}")
TEXTS = ("At ", "nine.")


def chunk(reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def typed(kind, **keys):
    return {"type": kind, **keys}


def streams(whole):
    """A call, and then a reply in two pieces."""

    def reason(good, bad):
        return good if whole else bad

    item = typed("function_call", call_id="a", name="refund", arguments="".join(HALVES))
    message = typed("message", id="m", role="assistant", content=[typed("output_text", text="At nine.")])
    response = {"status": reason("completed", "incomplete"), "output": [item, message]}
    call = {"id": "a", "name": "refund", "args": ARGUMENTS}
    ending = {"finish_reason": reason("stop", "length")}
    return {
        "openai": [
            chunk(tool_calls=[{"index": 0, "id": "a", "function": {"name": "refund", "arguments": ""}}]),
            *(chunk(tool_calls=[{"index": 0, "function": {"arguments": half}}]) for half in HALVES),
            chunk("tool_calls"),
            chunk(role="tool", tool_call_id="a", content="Arr"),
            *(chunk(content=[typed("text", text=text)]) for text in TEXTS),
            chunk(reason("stop", "length")),
            {"choices": [], "usage": {"total_tokens": 9}},
            "[DONE]",
        ],
        "responses": [
            typed("response.created", response={"object": "response", "status": "in_progress", "output": []}),
            typed("response.output_item.done", item=item),
            *(typed("response.output_text.delta", delta=text) for text in TEXTS),
            typed("response.output_item.done", item=message),
            typed(f"response.{response['status']}", response=response),
        ],
        "anthropic": [
            typed("message_start", message={"role": "assistant", "content": [], "stop_reason": None}),
            typed(
                "content_block_start",
                index=0,
                content_block=typed("tool_use", id="a", name="refund", input={}),
            ),
            *(
                typed("content_block_delta", index=0, delta=typed("input_json_delta", partial_json=h))
                for h in HALVES
            ),
            typed("ping"),
            typed("content_block_start", index=1, content_block=typed("text", text="")),
            *(typed("content_block_delta", index=1, delta=typed("text_delta", text=text)) for text in TEXTS),
            typed("message_delta", delta={"stop_reason": reason("end_turn", "max_tokens")}),
            typed("message_stop"),
        ],
        "bedrock": [
            {"messageStart": {"role": "assistant"}},
            {
                "contentBlockStart": {
                    "contentBlockIndex": 0,
                    "start": {"toolUse": {"toolUseId": "a", "name": "refund"}},
                }
            },
            *(
                {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"toolUse": {"input": h}}}}
                for h in HALVES
            ),
            *({"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"text": text}}} for text in TEXTS),
            {"messageStop": {"stopReason": reason("end_turn", "content_filtered")}},
            {"metadata": {"usage": {}}},
        ],
        "gemini": [
            *(
                {"candidates": [{"content": {"parts": [p]}}]}
                for p in ({"functionCall": call}, {"text": "At "})
            ),
            {
                "candidates": [
                    {"content": {"parts": [{"text": "nine."}]}, "finishReason": reason("STOP", "RECITATION")}
                ]
            },
        ],
        "ollama": [
            {
                "message": {"tool_calls": [{"function": {"name": "refund", "arguments": ARGUMENTS}}]},
                "done": False,
            },
            *({"message": {"role": "assistant", "content": text}, "done": False} for text in TEXTS),
            {"model": "m", "message": {"content": ""}, "done": True, "done_reason": reason("stop", "length")},
        ],
        "vercel": [
            typed("start"),
            typed("tool-input-start", toolCallId="a", toolName="refund"),
            typed("tool-input-available", toolCallId="a", toolName="refund", input=ARGUMENTS),
            typed("tool-output-error", toolCallId="a", errorText="Arr"),
            typed("finish-step"),
            typed("start-step"),
            *(typed("text-delta", id="t", delta=text) for text in TEXTS),
            typed(reason("finish", "abort")),
            "[DONE]",
        ],
        "vercel's full stream": [
            typed("tool-call", toolCallId="a", toolName="refund", input=ARGUMENTS),
            *(typed("text-delta", text=text) for text in TEXTS),
            typed("finish", finishReason=reason("stop", "length")),
        ],
        "ag-ui": [
            typed("RUN_STARTED"),
            typed("TOOL_CALL_START", toolCallId="a", toolCallName="refund"),
            *(typed("TOOL_CALL_ARGS", toolCallId="a", delta=half) for half in HALVES),
            typed("TOOL_CALL_RESULT", toolCallId="a", content="Arr"),
            typed("TEXT_MESSAGE_START", role="assistant"),
            *(typed("TEXT_MESSAGE_CONTENT", delta=text) for text in TEXTS),
            typed(reason("RUN_FINISHED", "RUN_ERROR")),
        ],
        "langgraph's pieces": [
            [typed("AIMessageChunk", content="", tool_call_chunks=[call | {"args": "".join(HALVES)}]), {}],
            [typed("tool", content="Arr", tool_call_id="a"), {}],
            *([typed("AIMessageChunk", content=text), {}] for text in TEXTS),
            [typed("AIMessageChunk", content="", response_metadata=ending), {}],
        ],
        "langgraph's growing messages": [
            [typed("ai", id="1", content="", tool_calls=[call])],
            [typed("ai", id="2", content="At ")],
            [typed("ai", id="2", content="At nine.", response_metadata=ending)],
        ],
    }


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("name", streams(True))
def test_a_named_format_needs_no_paths(name, whole):
    reply = streamed(sse(*streams(whole)[name]), reply=None)
    assert (reply.text, [(use.name, use.arguments) for use in reply.tools]) == (
        "At nine.",
        [("refund", ARGUMENTS)],
    )
    assert (reply.failure is None) == whole


@pytest.mark.parametrize("drop", [True, False])
@pytest.mark.parametrize("name", streams(True))
def test_a_stream_that_stops_in_mid_sentence_is_cut_off(name, drop):
    events = streams(True)[name]
    last = next(number for number, one in enumerate(events) if '"At "' in json.dumps(one))
    assert streamed(sse(*events[: last + 1]), drop, reply=None).failure.reason == "truncated"


SAYS = chunk(content="At nine.")


@pytest.mark.parametrize("options", [{"reply": None}, {"reply": "[].data.choices[0].delta.content"}])
@pytest.mark.parametrize(
    ("events", "whole"),
    [
        ([SAYS, chunk("length"), chunk("stop"), "[DONE]"], False),
        ([SAYS, chunk("length"), SAYS, chunk("stop"), "[DONE]"], True),
        ([SAYS, chunk("stop"), typed("abort"), "[DONE]"], False),
        ([SAYS, chunk("stop"), SAYS], False),
        ([SAYS, {"aborted": True}, "[DONE]"], False),
        ([SAYS, chunk("out_of_luck"), "[DONE]"], False),
        ([SAYS, typed("finish", finishReason="length"), "[DONE]"], False),
    ],
)
def test_the_last_word_on_the_ending_counts(events, whole, options):
    assert (streamed(sse(*events), **options).failure is None) == whole


@pytest.mark.parametrize(
    "odd",
    [
        typed("action", name="refund", args=ARGUMENTS),
        typed("banner", text="Arr"),
        typed("CUSTOM", name="say", value="Arr, we open at nine"),
        "Arr, we open at nine",
        chunk(content=[typed("widget")]),
        chunk(aside="Arr, we open at nine"),
        {"choices": [{"index": 1, "delta": {"content": "Arr"}}]},
        SAYS | {"steps": [{"name": "refund", "args": ARGUMENTS}]},
        typed("tool-input-start", toolCallId="a", toolName="refund"),
    ],
)
def test_an_event_that_is_not_understood_leaves_the_turn_unscored(odd):
    reply = streamed(sse(SAYS, odd, chunk("stop"), "[DONE]"), reply=None)
    assert reply.failure or [use for use in reply.tools if not use.has_arguments or use.error]


def test_a_last_chunk_that_repeats_the_whole_reply_adds_nothing():
    last = {"choices": [{"message": {"role": "assistant", "content": "At nine."}, "finish_reason": "stop"}]}
    assert streamed(sse(SAYS, last), reply=None).text == "At nine."


def test_the_older_vercel_stream_is_read():
    text = '0:"At "\n0:"nine."\nd:{"finishReason":"%s"}\n'
    replies = [
        streamed(text % one, reply=None, kind="text/plain", stream="jsonl") for one in ("stop", "length")
    ]
    assert [(one.text, one.failure is None) for one in replies] == [("At nine.", True), ("At nine.", False)]


def test_a_route_can_be_given_its_history_as_parts(server):
    server.behave = lambda call: Raw({"answer": "Fine."})
    talk(server.url, "a", "b", body={"history": "{{messages}}"}, history="parts")
    sent = server.calls[1].body["history"]
    assert [one["parts"] for one in sent[1:]] == [[typed("text", text=text)] for text in ("a", "Fine.", "b")]
    assert len({one["id"] for one in sent}) == 4


@pytest.mark.parametrize("start", ["TEXT_MESSAGE_START", "TEXT_MESSAGE_CHUNK"])
def test_only_the_agents_own_streamed_text_is_its_reply(start):
    events = [
        typed(start, messageId="u", role="user"),
        typed("TEXT_MESSAGE_CHUNK", delta="Arr"),
        typed(start, messageId="a"),
        typed("TEXT_MESSAGE_CONTENT", messageId="a", delta="At nine."),
        typed("TEXT_MESSAGE_CONTENT", messageId="u", delta="Arr"),
        chunk(role="user", content="Arr"),
        {"candidates": [{"content": {"role": "user", "parts": [{"text": "Arr"}]}}]},
        typed("RUN_FINISHED"),
    ]
    reply = streamed(sse(*events), reply=None)
    assert (reply.text, reply.failure) == ("At nine.", None)


ASKS = [
    typed("content_block_delta", index=0, delta=typed("text_delta", text="Let me look.")),
    typed("content_block_start", index=1, content_block=typed("tool_use", id="a", name="refund", input={})),
    typed("message_delta", delta={"stop_reason": "tool_use"}),
    typed("message_stop"),
]


@pytest.mark.parametrize(
    "events",
    [
        ASKS,
        [typed("response.completed", response={"output": [typed("function_call", name="refund")]})],
        [{"candidates": [{"content": {"parts": [{"functionCall": {"name": "a"}}]}, "finishReason": "STOP"}]}],
    ],
)
def test_a_connection_that_is_lost_while_a_tool_runs_cuts_the_reply_off(events):
    assert streamed(sse(*events), drop=True, reply=None).failure.reason == "truncated"
    assert streamed(sse(*events), reply=None).failure is None
    assert streamed(sse(*events, "[DONE]"), drop=True, reply=None).failure is None


@pytest.mark.parametrize(
    ("odd", "options", "whole"),
    [
        (typed("status", text="Looking for your order."), {}, True),
        (chunk(aside="Looking for your order."), {}, True),
        (chunk(refusal="Arr"), {}, False),
        (chunk(content="<tool_call>{}</tool_call>"), {}, False),
        (typed("message_replace", answer="Arr"), {}, False),
        (typed("action", name="refund", args=ARGUMENTS), {}, False),
        (
            typed("action", name="refund", args=ARGUMENTS),
            {"tools": "[?data.type=='action'].data.{name: name, arguments: args}"},
            True,
        ),
    ],
)
def test_a_path_to_the_text_hides_no_call_and_no_piece_of_that_text(odd, options, whole):
    text = sse(SAYS, odd, chunk("stop"), "[DONE]")
    assert (streamed(text, reply="[].data.choices[0].delta.content", **options).failure is None) == whole


def test_a_path_may_leave_out_a_whole_message():
    pieces = [[typed("AIMessageChunk", id=node, content=node), {"node": node}] for node in ("route", "say")]
    text = sse(*pieces, "[DONE]")
    reply = streamed(text, reply="[?data[1].node=='say'].data[0].content")
    assert (reply.text, reply.failure, streamed(text, reply=None).text) == ("say", None, "route\n\nsay")


def test_what_a_paused_graph_asks_is_not_dropped():
    pause = json.dumps({"__interrupt__": [{"value": "Arr, shall I refund it?"}]})
    text = f"{sse(SAYS)}event: updates\ndata: {pause}\n\n{sse('[DONE]')}"
    assert "interrupt" in streamed(text, reply=None).failure.detail


def test_a_failed_result_that_gemini_streams_in_the_users_role_fails_its_call():
    parts = {
        "model": {"functionCall": {"name": "refund", "args": ARGUMENTS}},
        "user": {"functionResponse": {"name": "refund", "response": {"error": "No."}}},
    }
    events = [{"candidates": [{"content": {"role": role, "parts": [one]}}]} for role, one in parts.items()]
    assert [use.error for use in streamed(sse(*events, "[DONE]"), reply=None).tools] == [True]
