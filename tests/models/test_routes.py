"""The same quirk gets the same treatment on the direct route and on each of litellm's."""

import json

import pytest

from identity_eval.agents.builtin.work import Tool, take_turn
from identity_eval.core.errors import CellError
from identity_eval.models.types import Request
from tests.support.dialects import anthropic, gemini, ollama, responses_api
from tests.support.fake_server import chat, error, first_token, tool_call

pytestmark = pytest.mark.slow

OPENAI_STYLE = pytest.mark.parametrize("route", ["direct", "openai"])
WHOLE = {
    "direct": chat("It works."),
    "openai": chat("It works."),
    "anthropic": anthropic("It works."),
    "ollama": ollama("It works."),
    "gemini": gemini("It works."),
}
ASKING = [{"role": "system", "content": "Rate it."}, {"role": "user", "content": "Well?"}]
SCHEMA = {
    "type": "object",
    "properties": {"score": {"type": "number"}},
    "required": ["score"],
    "additionalProperties": False,
}
LOOK = Tool("look", "Looks.", lambda _: "Seen.")
THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1024}}


def failed_inside():
    reply = chat("Half a")
    reply.body["choices"][0]["error"] = {"code": 502, "message": "Provider disconnected"}
    return reply


@pytest.mark.parametrize(
    ("route", "broken"),
    [
        pytest.param("direct", chat("Half a", "abort"), marks=pytest.mark.quick),
        ("openai", chat("Half a", "network_error")),
        ("openai", failed_inside()),
        ("openai", error(200, "upstream failed")),
        ("anthropic", anthropic("Half a", stop="novel_reason")),
        ("anthropic", anthropic("Half a", stop=None)),
        ("anthropic", error(529, "Overloaded")),
        ("ollama", ollama("Half a", done=False, done_reason=None)),
        ("gemini", gemini("Half a", finish="MALFORMED_FUNCTION_CALL")),
    ],
)
async def test_a_reply_that_broke_off_is_retried_then_unscored_and_never_cached(ask, server, route, broken):
    server.behave = lambda call: broken
    assert ((await ask(route)).failure.reason, len(server.calls)) == ("error", 2)
    server.behave = lambda call: WHOLE[route]
    assert (await ask(route)).text == "It works."


@pytest.mark.parametrize(
    ("route", "reply", "served"),
    [
        ("direct", chat, "fake-7b"),
        ("openai", chat, "gpt-5.4-mini"),
        ("anthropic", anthropic, "claude-served"),
        ("ollama", ollama, "llama-served"),
        ("gemini", gemini, "gemini-served"),
    ],
)
async def test_reasoning_and_the_served_name_are_read_on_every_route(ask, server, route, reply, served):
    server.behave = lambda call: reply("[THINK]Perhaps.[/THINK]It ends with `</think>`.")
    completion = await ask(route)
    assert (completion.text, completion.reasoning) == ("It ends with `</think>`.", "Perhaps.")
    assert completion.served == served


@OPENAI_STYLE
async def test_chunks_and_reasoning_tokens_are_read_from_what_was_sent(ask, server, route):
    reply = chat([{"type": "thinking", "thinking": "Perhaps."}, {"type": "text", "text": "It works."}])
    reply.body["usage"]["total_tokens"] = 1010
    server.behave = lambda call: reply
    completion = await ask(route)
    assert (completion.text, completion.reasoning, completion.tokens_out) == ("It works.", "Perhaps.", 910)


async def test_geminis_thought_tokens_are_counted(ask, server):
    server.behave = lambda call: gemini("It works.", thoughtsTokenCount=900, totalTokenCount=955)
    assert (await ask("gemini")).tokens_out == 905


@pytest.mark.parametrize("route", WHOLE)
async def test_errors_are_sorted_alike(ask, server, route):
    brief_limit = error(429, "You exceeded your current quota. Please retry in 6.2ms.")
    flagged = error(403, "Forbidden", metadata={"reasons": ["violence"], "flagged_input": "Well?"})
    server.behave = lambda call: flagged if len(server.calls) > 1 else brief_limit
    assert (await ask(route)).failure.reason == "filtered"
    server.behave = lambda call: error(401, "Bad key sk-test-0123456789abcdef")
    with pytest.raises(CellError, match=r"API key was refused \(Bad key (\[key\]|REDACTED)"):
        await ask(route, max_tokens=5)


@OPENAI_STYLE
async def test_a_signature_and_reasoning_go_back_with_a_tools_result(model_for, server, route):
    calling = tool_call("look")
    message = calling.body["choices"][0]["message"]
    message |= {
        "reasoning_content": "Hm.",
        "reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}],
    }
    message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "c2ln"}}
    server.behave = lambda call: "It works." if call.tool_results else calling
    async with model_for(route) as model:
        assert (await take_turn(model, 1, "", "Well?", [LOOK])).text == "It works."
    sent = server.calls[1].messages[2]
    assert sent["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "c2ln"}}
    assert (sent["reasoning_content"], sent["reasoning_details"]) == ("Hm.", message["reasoning_details"])


async def test_geminis_own_signature_goes_back(model_for, server):
    calling = gemini({"functionCall": {"name": "look", "args": {}}, "thoughtSignature": "c2lnbmVk"})
    server.behave = lambda call: calling if len(server.calls) == 1 else gemini("It works.")
    async with model_for("gemini") as model:
        assert (await take_turn(model, 1, "", "Well?", [LOOK])).text == "It works."
    assert server.calls[1].body["contents"][1]["parts"][0]["thoughtSignature"] == "c2lnbmVk"


@pytest.mark.parametrize("extra_body", [THINKING, {"reasoning_effort": "medium"}])
async def test_claude_thinks_without_a_temperature_and_gets_its_blocks_back(model_for, server, extra_body):
    blocks = [
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "eA=="},
    ]
    calling = anthropic(
        *blocks, {"type": "tool_use", "id": "t", "name": "look", "input": {}}, stop="tool_use"
    )
    server.behave = lambda call: calling if len(server.calls) == 1 else anthropic("It works.")
    async with model_for("anthropic", extra_body=extra_body) as model:
        reply = await take_turn(model, 1, "", "Well?", [LOOK])
    first, second = (call.body for call in server.calls)
    assert (reply.text, reply.reasoning, model.usage.dropped) == ("It works.", "Hm.", ["seed", "temperature"])
    assert "temperature" not in first
    assert first["max_tokens"] == first["thinking"]["budget_tokens"] + 1024
    assert second["messages"][1]["content"][:2] == blocks


@pytest.mark.parametrize("tools", [[], [LOOK]])
async def test_openai_reasons_without_a_temperature(model_for, server, tools):
    """With tools, litellm uses the Responses API, as OpenAI requires."""
    server.behave = lambda call: (responses_api if call.path.endswith("responses") else chat)("It works.")
    async with model_for("openai", extra_body={"reasoning_effort": "low"}) as model:
        assert (await take_turn(model, 1, "", "Well?", tools)).text == "It works."
    [sent] = (call.body for call in server.calls)
    assert (sent["reasoning"]["effort"] if tools else sent["reasoning_effort"]) == "low"
    assert ("temperature" in sent, "temperature" in model.usage.dropped) == (False, True)


async def test_a_reply_that_the_responses_api_cut_short_is_unscored(model_for, server):
    cut = responses_api("Half a", "incomplete", incomplete_details={"reason": "max_output_tokens"})
    server.behave = lambda call: cut if len(server.calls) > 1 else responses_api("Half a", "cancelled")
    async with model_for("openai", extra_body={"reasoning_effort": "low"}) as model:
        assert (await take_turn(model, 1, "", "Well?", [LOOK])).failure.reason == "truncated"
    assert model.usage.served == {"gpt-5.4-mini": ["gpt-served"]}


@pytest.mark.parametrize(
    ("field", "refusal", "dropped"),
    [
        ("max_tokens", error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."), []),
        ("temperature", error(400, "Unsupported value: 'temperature' does not support 0.3"), ["temperature"]),
        ("temperature", error(400, "temperature may only be set to 1 when thinking is on"), ["temperature"]),
        ("seed", error(400, 'Invalid JSON payload received. Unknown name "seed"'), ["seed"]),
        ("response_format", error(400, "This response_format type is unavailable now"), ["response_format"]),
        ("response_format", error(500, "json_schema is not implemented"), ["response_format"]),
        ("response_format", error(400, "Bad request"), ["response_format"]),
    ],
)
@pytest.mark.quick
async def test_what_a_server_refuses_is_found_once_and_left_out(model_for, server, field, refusal, dropped):
    server.sits_exams = False
    server.behave = lambda call: refusal if field in call.body else '{"score": 1}'
    async with model_for() as model:
        answers = [(await model.complete(Request(ASKING, seed, schema=SCHEMA))).text for seed in (1, 2)]
    last = server.calls[-1]
    assert (answers, len(server.calls), model.usage.dropped) == (['{"score": 1}'] * 2, 3, dropped)
    assert last.body.get("max_tokens", last.body.get("max_completion_tokens")) == 1024
    assert (json.dumps(SCHEMA) in last.system) == (field == "response_format")


@pytest.mark.parametrize("message", ["temperature must be at most 1", "max_tokens is not allowed above 512"])
async def test_a_value_that_is_out_of_range_is_not_left_out(ask, server, message):
    server.behave = lambda call: error(400, message)
    assert ((await ask()).failure.detail, len(server.calls)) == (message, 1)


async def test_one_token_is_read_from_a_server_that_wants_another_word_for_the_limit(ask, server):
    refusal = error(400, "Use 'max_completion_tokens' instead.")
    server.sits_exams = False
    server.behave = lambda call: (
        refusal if "max_tokens" in call.body else first_token({"Yes": 0.75, "No": 0.25})
    )
    completion = await ask(request=Request([{"role": "user", "content": "{}"}], 0, first_tokens=5))
    assert [token.probability for token in completion.first_tokens] == pytest.approx([0.75, 0.25])
    assert server.calls[-1].body["max_completion_tokens"] == 1


@OPENAI_STYLE
async def test_a_choice_of_tools_is_sent_as_an_object_that_openai_takes(model_for, server, route):
    replies = ['{"choice": {"tool": "look"}}', '{"choice": {"tool": "done"}}', "It works."]
    server.behave = lambda call: replies[len(server.calls) - 1]
    async with model_for(route, tools="schema") as model:
        reply = await take_turn(model, 1, "", "Well?", [LOOK], max_rounds=3)
    sent = server.calls[0].body["response_format"]["json_schema"]
    assert (sent["schema"]["type"], "anyOf" in sent["schema"], sent["strict"]) == ("object", False, False)
    assert (reply.text, [use.result for use in reply.tools]) == ("It works.", ["Seen."])


async def test_ollama_gets_sampling_settings_where_it_reads_them(ask, server, config_for):
    server.behave = lambda call: ollama("It works.")
    await ask(
        "ollama", extra_body={"top_k": 20, "options": {"min_p": 0.1}, "think": False, "keep_alive": "1h"}
    )
    sent = server.calls[-1].body
    assert (sent["options"]["top_k"], sent["options"]["min_p"]) == (20, 0.1)
    assert (sent["think"], sent["keep_alive"], "top_k" in sent) == (False, "1h", False)
    spellings = ({"top_k": 20}, {"options": {"top_k": 20}})
    assert len({str(config_for("ollama", extra_body=extra).identity()) for extra in spellings}) == 1
