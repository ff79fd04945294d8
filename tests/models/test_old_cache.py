"""Calls that the first release cached, as it wrote them."""

import json

import pytest

from identity_eval.agents.builtin.work import Tool, take_turn
from tests.support.fake_server import error, tool_call


def overwrite(tmp_path, **completion):
    [path] = tmp_path.glob("cache/v1/*/*.json")
    path.write_text(json.dumps(completion))


async def test_markup_that_it_left_in_is_split_with_no_call(ask, server, tmp_path):
    await ask()
    overwrite(tmp_path, text="[THINK]Perhaps.[/THINK]It works.")
    completion = await ask()
    assert (completion.text, completion.failure) == ("It works.", None)
    assert ("Perhaps" in completion.reasoning, len(server.calls)) == (True, 1)


@pytest.mark.parametrize("stored", ["[THINK]Perhaps", "<|odd|>Perhaps. It works."])
async def test_markup_that_leaves_no_answer_is_asked_for_again(ask, server, tmp_path, stored):
    await ask()
    overwrite(tmp_path, text=stored)
    assert ((await ask()).text, len(server.calls)) == ("Fine.", 2)


async def test_an_answer_that_it_cut_at_a_quoted_tag_is_asked_for_again(ask, tmp_path):
    await ask()
    overwrite(tmp_path, reasoning="End it with `", text="` and go on.")
    assert (await ask()).text == "Fine."


async def test_a_tool_call_whose_signature_it_lost_does_not_block_the_turn_for_good(
    model_for, server, tmp_path
):
    signed = tool_call("look")
    signed.body["choices"][0]["message"]["tool_calls"][0]["extra_content"] = {"signature": "c2ln"}

    def strict(call):
        if not call.tool_results:
            return signed
        return "It works." if "c2ln" in str(call.messages) else error(400, "Missing a thought_signature")

    async def turn():
        async with model_for() as model:
            return await take_turn(model, 1, "", "Well?", [Tool("look", "Looks.", lambda _: "Seen.")])

    await turn()
    overwrite(tmp_path, tool_calls=[{"id": "t1", "name": "look", "arguments": "{}"}])
    server.behave = strict
    assert [(await turn()).text for _ in range(2)] == ["", "It works."]
